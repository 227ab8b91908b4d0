"""How far a result is from the true pose, and what many results add up to."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any

import numpy as np

from ...data.datasets.site import Limits
from ...registration.geometry import se3

TIGHT = Limits(0.1, 0.1)


@dataclass(frozen=True)
class PoseError:
    rotation_mdeg: float
    centre_mm: float  # at the source's centroid
    origin_mm: float  # at the source's (0, 0, 0), where a turn acts on a long lever

    @classmethod
    def between(
        cls, pose: np.ndarray, truth: np.ndarray, centre: np.ndarray, unit: float = 1.0
    ) -> "PoseError":
        """Of two (4, 4) poses, for a source with a (3,) centroid. `unit` is metres per length."""
        degrees, at_centre = se3.pose_error(pose, truth, centre)
        _, at_origin = se3.pose_error(pose, truth, np.zeros(3))
        return cls(1000 * degrees, 1000 * unit * at_centre, 1000 * unit * at_origin)

    def within(self, limits: Limits, at_origin: bool = False) -> bool:
        shift = self.origin_mm if at_origin else self.centre_mm
        return self.rotation_mdeg < 1000 * limits.max_degrees and shift < 1000 * limits.max_metres


@dataclass(frozen=True)
class Trial:
    """One method on one pair. If the pair was refused, the status is "error" and the rest None."""

    status: str
    reasons: tuple[str, ...]
    limits: Limits
    solvable: bool = True
    transform: np.ndarray | None = None  # (4, 4)
    error: PoseError | None = None
    seconds: float | None = None
    right_matches: float | None = None  # where it was asked for

    def is_right(self, limits: Limits | None = None, at_origin: bool = False) -> bool:
        """On a pair that is marked unsolvable, being close is luck."""
        accepted = self.status == "aligned" and self.solvable
        return bool(accepted and self.error and self.error.within(limits or self.limits, at_origin))

    @property
    def outcome(self) -> str:
        """One of "right", "wrong", "lucky", or the status of a pair that was not accepted."""
        if self.status != "aligned" or not self.error:
            return self.status
        if not self.error.within(self.limits):
            return "wrong"
        return "right" if self.solvable else "lucky"


def recall(trials: Sequence[Trial], limits: Limits | None = None, at_origin: bool = False) -> float:
    """The share that is aligned and within `limits`; by default, each trial's own."""
    return sum(trial.is_right(limits, at_origin) for trial in trials) / len(trials)


def summarise(trials: Sequence[Trial]) -> dict[str, Any]:
    """Errors are medians over the right pairs unless named so, and seconds over all that ran."""
    outcomes = [trial.outcome for trial in trials]
    errors = [trial.error for trial in trials if trial.error and trial.is_right()]
    guesses = [(trial.error, trial.limits) for trial in trials if trial.error]
    matches = [trial.right_matches for trial in trials if trial.right_matches is not None]
    return {
        "recall": recall(trials),
        "recall_500mdeg_100mm": recall(trials, Limits()),
        "recall_100mdeg_100mm": recall(trials, TIGHT),
        "recall_100mdeg_100mm_at_origin": recall(trials, TIGHT, at_origin=True),
        "count": len(trials),
        "right": outcomes.count("right"),
        "wrong_and_accepted": outcomes.count("wrong"),
        "within_limits": sum(error.within(limits) for error, limits in guesses),
        "ambiguous": outcomes.count("ambiguous"),
        "failed": outcomes.count("failed"),
        "errors": outcomes.count("error"),
        "unsolvable": sum(not trial.solvable for trial in trials),
        "median_rotation_mdeg": _median([error.rotation_mdeg for error in errors]),
        "median_centre_mm": _median([error.centre_mm for error in errors]),
        "median_origin_mm": _median([error.origin_mm for error in errors]),
        "median_centre_mm_of_all": _median([error.centre_mm for error, _ in guesses]),
        "right_matches": fmean(matches) if matches else None,
        "median_seconds": _median([each.seconds for each in trials if each.seconds is not None]),
    }


def _median(values: list[float]) -> float | None:
    return median(values) if values else None
