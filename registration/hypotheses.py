"""Poses with their scores and history: the immutable value that each stage takes and gives."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from .result import Step

if TYPE_CHECKING:
    from .icp.majority import Dispute
    from .icp.plane_pairs import PlanePairs
    from .verify.degeneracy import Settled
    from .verify.evidence import Evidence


@dataclass(frozen=True, eq=False)
class Hypothesis:
    history: tuple[Step, ...]  # between the scans' local coordinates; the last is the pose
    vote_share: float = 0.0  # its votes in the search, over the winner's
    favoured: bool = False  # verified before any that only look better at first sight
    clear_winner: bool = False  # no other place came near it in votes
    rival_only: bool = False  # it can make the result ambiguous, but cannot become the result
    explored: bool = False  # its weak direction has been searched
    relief_score: float = 0.0  # against the poses along that direction
    singled_out: bool = False  # by that score or by reflectance, whatever else has changed
    reflectance_matches: bool = False  # beyond chance
    settled: "Settled | None" = None  # the directions that LK has fixed by reflectance
    held: np.ndarray | None = None  # (6, H) twists along which ICP must not move it
    # Each of these is measured at the pose, so a move clears it.
    rough_violation_ratio: float = np.nan
    planes: "PlanePairs | None" = None
    dispute: "Dispute | None" = None
    verified: "Evidence | None" = None

    @property
    def pose(self) -> np.ndarray:
        """(4, 4)"""
        return self.history[-1].transform

    @property
    def evidence(self) -> "Evidence":
        assert self.verified is not None, "this pose has not been verified"
        return self.verified

    def moved(self, stage: str, *poses: np.ndarray) -> "Hypothesis":
        """After `stage` took it through some (4, 4) poses."""
        history = (*self.history, *(Step(stage, pose) for pose in poses))
        return replace(
            self,
            history=history,
            rough_violation_ratio=np.nan,
            planes=None,
            dispute=None,
            verified=None,
        )


@dataclass(frozen=True)
class Hypotheses:
    """A batch of hypotheses, the most promising first."""

    items: tuple[Hypothesis, ...] = ()

    @classmethod
    def of(cls, items: Iterable[Hypothesis]) -> "Hypotheses":
        return cls(tuple(items))

    @classmethod
    def starting_at(cls, pose: np.ndarray | None) -> "Hypotheses":
        """One (4, 4) pose, or none."""
        return cls() if pose is None else cls((Hypothesis((Step("start", pose),)),))

    def __iter__(self) -> Iterator[Hypothesis]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, rows: slice) -> "Hypotheses":
        return Hypotheses(self.items[rows])

    def __add__(self, others: Iterable[Hypothesis]) -> "Hypotheses":
        return Hypotheses((*self.items, *others))

    @property
    def best(self) -> Hypothesis:
        return self.items[0]

    @property
    def poses(self) -> np.ndarray:
        """(P, 4, 4)"""
        return np.array([each.pose for each in self]).reshape(-1, 4, 4)

    def where(self, test: Callable[[Hypothesis], object]) -> "Hypotheses":
        return Hypotheses.of(filter(test, self))

    def moved(self, stage: str, poses: np.ndarray) -> "Hypotheses":
        """Each at its row of (P, 4, 4) poses."""
        return Hypotheses.of(
            each.moved(stage, pose) for each, pose in zip(self, poses, strict=True)
        )
