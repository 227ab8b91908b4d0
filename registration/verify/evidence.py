"""A pose together with the evidence for and against it."""

from dataclasses import dataclass

import numpy as np

from ..geometry import se3
from ..icp.plane_pairs import FEWEST_PLANES, Contact
from ..preprocess.pair import Pair
from .degeneracy import Constraint
from .free_space import Testimony, testify

PROBES = 2500
NOISE_ALONE = 0.4  # a misfit below this is no better
CHANCE = 0.005  # and nor is a doubt far below this

Track = tuple[tuple[str, np.ndarray], ...]  # the stages that led to a pose, each with its own


def cost(doubt: np.ndarray | float, misfit: float) -> np.ndarray | float:
    """What ranks poses: contradiction and differing relief, not the size of the overlap."""
    return (doubt + CHANCE) * max(misfit, NOISE_ALONE)


@dataclass(frozen=True, eq=False)
class Candidate:
    track: Track
    testimony: Testimony
    contact: Contact
    constraint: Constraint | None  # None where the scans barely touch

    @classmethod
    def assess(cls, pair: Pair, track: Track, contact: Contact) -> "Candidate":
        touching = len(contact) >= FEWEST_PLANES
        constraint = Constraint.of(contact, pair.levelled) if touching else None
        probes = min(PROBES, max(len(pair.source.flat), len(pair.target.flat)))
        return cls(track, testify(pair, track[-1][1][None], probes), contact, constraint)

    @property
    def pose(self) -> np.ndarray:
        """(4, 4) between the scans' local coordinates."""
        return self.track[-1][1]

    @property
    def doubt(self) -> float:
        return float(self.testimony.doubt[0])

    @property
    def cost(self) -> float:
        return float(cost(self.doubt, self.contact.misfit)) if self.constraint else np.inf

    @property
    def facing(self) -> tuple[float, float]:
        """The shares of the probes that face along the weakest axis: confirmed, contradicted."""
        if self.constraint is None:
            return 0.0, 0.0
        return self.testimony.facing(se3.screw(self.constraint.weakest, self.contact.centre)[1])

    @property
    def disputed(self) -> bool:
        """Whether those speak largely against the pose."""
        confirmed, contradicted = self.facing
        return contradicted > 0.5 * confirmed + 0.004
