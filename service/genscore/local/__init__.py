"""Evaluation without a server: `calls` is what Python users call, and `machine` what the command line shares."""
