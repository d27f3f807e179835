"""The metrics, in a module for each family, and the rows that they are computed from."""
