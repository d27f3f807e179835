"""Studies across evaluations, from their reports and predictions. The arithmetic is in `statistics.studies`."""
