"""From scored rows to counts, holding a few bytes for each row at a time."""
