from genscore.report.gate import decide, passed_on_repeats

__all__ = ["decide", "passed_on_repeats"]
