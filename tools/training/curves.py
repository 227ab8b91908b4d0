"""A picture of a run: loss and held-out score against steps."""

from pathlib import Path
from typing import Any


def draw_curves(tasks: dict[str, list[dict[str, Any]]], path: Path) -> None:
    """A column for each task, from its rows of the metrics log."""
    from matplotlib.figure import Figure

    from ..viewing.plots import write_figure

    figure = Figure(figsize=(4.5 * len(tasks), 5.5), layout="constrained")
    columns = figure.subplots(2, len(tasks), sharex="col", squeeze=False).T
    for (name, rows), (losses, scores) in zip(tasks.items(), columns, strict=True):
        steps = [row["step"] for row in rows]
        losses.plot(steps, [row["loss"] for row in rows], marker=".")
        losses.set(title=name, ylabel="training loss")
        scores.plot(steps, [100 * row["score"] for row in rows], marker=".")
        scores.set(xlabel="step", ylabel=f"{rows[0]['metric']}, held out (%)")
    write_figure(figure, path)
