"""A client for the genscore service."""
