"""What training gained for one part of a model, with a paired 95% interval."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy import stats

from ...backbones import Model
from ...registration.geometry import se3
from ...registration.search import Cue
from ..evaluation.matches import match_trials
from .budget import Budget
from .data.scan_pairs import ScanPair
from .loop import Task
from .parts import REFLECTANCE_PARTS, scan_tasks
from .tasks.lk import LKTask

STRETCHES = 8  # of the ground that a group of pairs shows
LOTS = 6  # of LK's disturbed starts
FEWEST_UNITS = 3  # two agree exactly too often to show a spread
LEAST_GAIN = 0.01  # batch statistics alone, with no learning, give up to about this

Ground = Sequence[tuple[str, ScanPair]]  # pairs, each with its site's name


@dataclass(frozen=True)
class Gain:
    """Two models' shares of the same trials."""

    before: float
    after: float
    margin: float  # half the 95% interval of the difference

    @property
    def is_clear(self) -> bool:
        return self.after - self.before > max(self.margin, LEAST_GAIN)

    @classmethod
    def paired(cls, units: ArrayLike) -> "Gain":
        """By Student's t, from the shares before and after in each of N independent units."""
        before, after = np.reshape(units, (-1, 2)).T
        margin, count = math.inf, len(before)
        if count >= FEWEST_UNITS:
            margin = stats.t.ppf(0.975, count - 1) * np.std(after - before, ddof=1) / count**0.5
        return cls(fmean(before), fmean(after), float(margin))

    @classmethod
    def mean(cls, gains: Sequence["Gain"], independent: bool) -> "Gain":
        """Unless `independent`, errors are taken to be wholly correlated: none cancels another."""
        margins = [gain.margin for gain in gains]
        margin = (math.hypot(*margins) if independent else sum(margins)) / len(gains)
        return cls(fmean(g.before for g in gains), fmean(g.after for g in gains), margin)


def measure_gain(
    part: str, models: tuple[Model, Model], ground: Ground, budget: Budget, copies: bool = False
) -> Gain | None:
    """From the first model to the second, for as long as there is time. None if nothing shows it.

    Scans remember what a `Model` object made of them, so its weights must not change afterwards.
    """
    if part in REFLECTANCE_PARTS:
        ground = [(site, pair) for site, pair in ground if pair.scans.reflectance]
    if not ground:
        return None
    if part.endswith("patches"):
        cue = Cue.reflectance if part in REFLECTANCE_PARTS else Cue.shape
        return _in_matches([cue(model) for model in models], ground, budget)
    pairs = [pair for _, pair in ground]
    tasks = [scan_tasks(model, pairs, pairs, copies, lk_batch=1)[part]() for model in models]
    lots = [[_converged(task, lot) for task in tasks] for lot in budget.within(range(LOTS))]
    return Gain.paired(lots)


def _in_matches(cues: list[Cue], ground: Ground, budget: Budget) -> Gain | None:
    """The units are stretches of ground, as nearby keypoints, in any pair, show the same surface.

    A site's other groups may be the same scans at other headings, so they narrow nothing.
    """
    sites, trials = defaultdict[str, list[ScanPair]](list), {}
    for site, pair in budget.within(ground):
        (places, before), (_, after) = (match_trials(cue, pair.scans, pair.truth) for cue in cues)
        if len(places) >= STRETCHES:
            sites[site].append(pair)
            trials[id(pair)] = places, np.c_[before, after]

    def of_group(group: list[tuple[ScanPair, np.ndarray]]) -> Gain:
        places = np.concatenate([se3.apply(pose, trials[id(pair)][0]) for pair, pose in group])
        return by_stretch(places, np.concatenate([trials[id(pair)][1] for pair, _ in group]))

    gains = [
        Gain.mean([of_group(group) for group in in_common_frames(pairs)], independent=False)
        for pairs in sites.values()
    ]
    return Gain.mean(gains, independent=True) if gains else None


def by_stretch(places: np.ndarray, right: np.ndarray) -> Gain:
    """Of trials at (K, 3) places, and (K, 2) whether each was right before and after."""
    along = np.linalg.svd(places - places.mean(0), full_matrices=False).U[:, 0]
    return Gain.paired([each.mean(0) for each in np.array_split(right[along.argsort()], STRETCHES)])


def in_common_frames(pairs: list[ScanPair]) -> Iterator[list[tuple[ScanPair, np.ndarray]]]:
    """Groups of pairs that share scans, each pair with its (4, 4) group_from_target."""
    left = {id(pair): pair for pair in pairs}
    while left:
        poses, group = {id(next(iter(left.values())).target): np.eye(4)}, []
        while near := [p for p in left.values() if poses.keys() & {id(p.source), id(p.target)}]:
            for pair in near:
                source, target = id(pair.source), id(pair.target)
                if target not in poses:
                    poses[target] = poses[source] @ np.linalg.inv(pair.truth)
                poses.setdefault(source, poses[target] @ pair.truth)
                group.append((left.pop(id(pair)), poses[target]))
        yield group


@torch.no_grad()
def _converged(task: Task, lot: int) -> float:
    """The share of one lot of starts. Each lot is drawn afresh, and is the same for any model."""
    assert isinstance(task, LKTask)
    rng, draw = np.random.default_rng(lot), task.validation
    return replace(task, validation=lambda _: draw(rng)).validate()
