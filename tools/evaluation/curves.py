"""Recall against the limits and against overlap, with a line for each method."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ...data.datasets.site import Limits
from ..terminal.columns import printable
from .run import Method, ScoredPair
from .scoring import recall

THRESHOLDS = np.geomspace(0.1, 10_000, 300)  # mdeg or mm
OVERLAP_BANDS = np.array([0, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1])
UNLIMITED = 1e300
STYLES = ("-", "--", "-.", ":")  # methods often agree, and one line would hide the other


def recall_figure(scored: Sequence[ScoredPair]) -> Figure:
    figure = Figure(figsize=(12, 4.4), layout="constrained")
    turn, shift, overlap = figure.subplots(1, 3, sharey=True)
    methods = list(scored[0].trials)
    for index, method in enumerate(methods):
        trials = [each.trials[method] for each in scored]
        style = {"color": f"C{index}", "linestyle": STYLES[index % len(STYLES)]}
        limits = (THRESHOLDS / 1000).tolist()
        turn.plot(THRESHOLDS, [recall(trials, Limits(at, UNLIMITED)) for at in limits], **style)
        shift.plot(THRESHOLDS, [recall(trials, Limits(UNLIMITED, at)) for at in limits], **style)
        overlaps, recalls, counts = recall_by_overlap(scored, method)
        overlap.plot(overlaps, recalls, marker="o", **style)
    for place, count in zip(overlaps, counts, strict=True):
        overlap.text(place, 1.04, f"n={count}", ha="center", fontsize="x-small", color="0.3")
    turn.set(xscale="log", xlabel="Rotation limit (mdeg)", ylabel="Recall", ylim=(-0.03, 1.1))
    shift.set(xscale="log", xlabel="Translation limit at the source's centroid (mm)")
    overlap.set(xlabel="Overlap of the source", xlim=(0, 1))
    for axis in turn.yaxis, overlap.xaxis:
        axis.set_major_formatter(PercentFormatter(1))
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    names = [printable(str(method)) for method in methods]
    legend = figure.legend(turn.lines, names, loc="outside lower center", ncols=3, frameon=False)
    for text in legend.get_texts():
        text.set(parse_math=False)
    return figure


def recall_by_overlap(scored: Sequence[ScoredPair], method: Method) -> tuple[np.ndarray, ...]:
    """For the B bands that hold pairs of known overlap: (B,) mean overlaps, recalls and counts."""
    known = [each for each in scored if each.overlap is not None]
    overlaps = np.array([each.overlap for each in known], float)
    right = np.array([each.trials[method].is_right() for each in known], float)
    counts, overlap_sums, right_sums = (
        np.histogram(overlaps, OVERLAP_BANDS, weights=weights)[0]
        for weights in (None, overlaps, right)
    )
    held = counts > 0
    return overlap_sums[held] / counts[held], right_sums[held] / counts[held], counts[held]
