"""Intervals, G, the gate and the studies, as pure functions of counts."""
