"""Receive a request's form: its files go to disk, and its fields become options."""
