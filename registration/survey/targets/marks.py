"""Which sightings, from several stations, are of one and the same mark."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ...geometry import se3
from .sighting import Sighting
from .spheres import DIAMETER_SLACK_MM, DIAMETERS_MM

SAME_MARK_METRES = 0.05
PICKED_ON_METRES = 0.15  # a pick so near a target's centre means that target
FLOOR_MM, FLOOR_MM_PER_METRE = (
    1.0,
    0.05,
)  # a scanner's errors in range and angle, which no fit shows


@dataclass(frozen=True)
class Marks:
    """K sightings of T marks."""

    stations: np.ndarray  # (K,)
    marks: np.ndarray  # (K,)
    points: np.ndarray  # (K, 3) in each station's file
    sigmas: np.ndarray  # (K,) in the files' unit
    names: tuple[str, ...] = ()  # T, empty where the user gave none
    kinds: tuple[str, ...] = ()  # T, in words

    @classmethod
    def none(cls) -> "Marks":
        return cls(np.empty(0, int), np.empty(0, int), np.empty((0, 3)), np.empty(0))

    @classmethod
    def of(
        cls,
        sightings: Sequence[Sequence[Sighting]],
        groups: np.ndarray,
        poses: np.ndarray,
        scanners: np.ndarray,
        unit: float,
    ) -> "Marks":
        """By station. Their (S, 4, 4) poses share a frame in each of the (S,) groups."""
        rows = [(n, each) for n, own in enumerate(sightings) for each in _named_by_picks(own, unit)]
        if not rows:
            return cls.none()
        stations, seen = np.array([n for n, _ in rows]), [each for _, each in rows]
        points = np.array([each.position for each in seen])
        metres = unit * se3.apply(poses[stations], points[:, None])[:, 0]
        marks = _numbered(seen, np.c_[metres, groups[stations]])
        diameters = _diameters(seen, marks)
        for row, each in enumerate(seen):
            points[row] += np.multiply(each.slope, diameters[marks[row]] - each.diameter_mm)
        ranges = unit * np.linalg.norm(points - scanners[stations], axis=1)
        floors = np.hypot(FLOOR_MM, FLOOR_MM_PER_METRE * ranges)
        sigmas = np.hypot([each.sigma_mm for each in seen], floors) / (1000 * unit)
        names, kinds = [""] * len(diameters), [""] * len(diameters)
        for mark, each in zip(marks, seen, strict=True):
            names[mark] = names[mark] or each.name
            size = f"{diameters[mark]:.0f} mm " * (each.kind == "sphere")
            kinds[mark] = kinds[mark] if each.kind == "pick" and kinds[mark] else size + each.kind
        return cls(stations, marks, points, sigmas, tuple(names), tuple(kinds))

    def keeping(self, rows: np.ndarray) -> "Marks":
        """Some of the sightings. The marks keep their numbers."""
        arrays = {
            key: getattr(self, key)[rows] for key in ("stations", "marks", "points", "sigmas")
        }
        return replace(self, **arrays)

    def placed(self, poses: np.ndarray) -> np.ndarray:
        """(K, 3) where (S, 4, 4) poses put each sighting."""
        return se3.apply(poses[self.stations], self.points[:, None])[:, 0]

    def positions(self, poses: np.ndarray) -> np.ndarray:
        """(T, 3) the weighted mean of each mark's sightings; NaN if it has none."""
        sums, weights = np.zeros((len(self.names), 4)), self.sigmas[:, None] ** -2.0
        np.add.at(sums, self.marks, np.c_[self.placed(poses), np.ones(len(weights))] * weights)
        return sums[:, :3] / np.where(sums[:, 3:], sums[:, 3:], np.nan)


def _named_by_picks(sightings: Sequence[Sighting], unit: float) -> list[Sighting]:
    """A pick on a target gives it a name, and the fitted centre stands for both."""
    found = [each for each in sightings if each.kind != "pick"]
    targets = len(found)
    for pick in (each for each in sightings if each.kind == "pick"):
        gaps = [np.linalg.norm(np.subtract(e.position, pick.position)) for e in found[:targets]]
        if gaps and unit * min(gaps) < PICKED_ON_METRES:
            row = int(np.argmin(gaps))
            found[row] = replace(found[row], name=pick.name)
        else:
            found.append(pick)
    return found


def _numbered(seen: list[Sighting], metres: np.ndarray) -> np.ndarray:
    """(K,) each one's mark: those of one name, or of one kind at one of (K, 4) places."""
    first: dict[str, int] = {}
    pairs = [(first.setdefault(each.name, n), n) for n, each in enumerate(seen) if each.name]
    pairs += [
        (a, b)
        for a, b in KDTree(metres).query_pairs(SAME_MARK_METRES)
        if seen[a].kind == seen[b].kind and not (seen[a].name and seen[b].name)
    ]
    ends = np.reshape(pairs, (-1, 2)).astype(int).T
    return connected_components(coo_array((np.ones(len(pairs)), tuple(ends)), (len(seen),) * 2))[1]


def _diameters(seen: list[Sighting], marks: np.ndarray) -> np.ndarray:
    """(T,) each sphere's size. One that could be 139 or 145 mm is like the job's other spheres."""
    sums = np.zeros((marks.max() + 1, 2))
    for mark, each in zip(marks, seen, strict=True):
        if each.kind == "sphere":
            sums[mark] += np.array([each.diameter_mm, 1]) / each.diameter_sigma_mm**2
    diameters, spheres = np.zeros(len(sums)), sums[:, 1] > 0
    if spheres.any():
        fitted, variances = sums[spheres, :1] / sums[spheres, 1:], 1 / sums[spheres, 1:]
        costs = (fitted - DIAMETERS_MM) ** 2 / (variances + (DIAMETER_SLACK_MM / 2) ** 2) / 2
        chances = likelihoods = np.exp(costs.min(1, keepdims=True) - costs)
        for _ in range(10):
            shares = (chances / chances.sum(1, keepdims=True)).mean(0)
            chances = likelihoods * (shares + 1e-3)
        diameters[spheres] = DIAMETERS_MM[chances.argmax(1)]
    return diameters
