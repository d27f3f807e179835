"""All that crosses the sandbox, as JSON: requests go in, and plans and measurements come out."""
