"""Fold scored rows into counts, keeping at most a few bytes for each row."""
