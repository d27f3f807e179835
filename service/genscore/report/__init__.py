"""From what was counted to the report that people read: its figures, the gate, the findings and the summary."""
