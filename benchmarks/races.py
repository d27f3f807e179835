"""Run the sides of a race in turns, and print its row of the table."""

import sys

import numpy as np

ROUNDS = 5
# Near a tie, two ways of summing floats can disagree.
ALLOWED_DISAGREEMENT = 1e-5


def medians(*racers, rounds=ROUNDS):
    """All in turn, after a round to warm up. Every answer is checked against that of the last, the peer."""
    seconds, *answers = np.array([[racer() for racer in racers] for _ in range(rounds + 1)])[1:].transpose(2, 0, 1)
    for answer in answers:
        if not np.allclose(answer, answer[:, -1:], rtol=ALLOWED_DISAGREEMENT):
            sys.exit(f"The answers differ: {answer.tolist()}")
    return np.median(seconds, axis=0)


def row(work, against, figures, result, target, met):
    print(f"| {work} | {against} | {figures} | {result} | {target}{'' if met else ' (missed)'} |", flush=True)


def faster(work, against, ours, peer, target):
    mine, theirs = medians(ours, peer)
    ratio = theirs / mine
    row(work, against, f"{mine:.3f} s, {theirs:.3f} s", f"{ratio:.1f} times faster", target, ratio >= target)


def within(work, against, mine, theirs, target, unit="time"):
    ratio = mine / theirs
    row(work, against, f"{mine:.3f} s, {theirs:.3f} s", f"{ratio:.2f} times its {unit}", target, ratio <= target)
