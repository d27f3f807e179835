"""Evaluation without a server: `calls` is what Python users call, and `local` what the command line shares."""
