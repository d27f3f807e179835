"""Arithmetic on counts and sums: bounds, intervals and tests."""
