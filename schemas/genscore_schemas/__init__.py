"""The JSON that genscore reads and writes, as pydantic models."""
