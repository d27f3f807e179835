from genscore.studies.cross_validation import cross_validation

__all__ = ["cross_validation"]
