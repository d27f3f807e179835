from genscore.wording import counted, number, percent, points

__all__ = ["counted", "number", "percent", "points"]
