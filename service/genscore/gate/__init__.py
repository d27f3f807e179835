"""The conditions of a gate, and how each is decided."""
