"""Studies across evaluations, from their reports and predictions."""
