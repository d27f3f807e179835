from genscore.contract.measurement import Count, Points


def distinct_count(points: Points) -> Count:
    return Count(rows=points.distinct, correct=points.correct, effective_rows=points.effective)
