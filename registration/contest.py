"""Taking many rough poses through LK and refinement to a few well-examined candidates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from ..backbones import Model
from .geometry import se3
from .geometry.threads import alongside, in_parallel, serial_torch
from .icp.loop import refine
from .icp.nearest_points import settle
from .icp.plane_pairs import find_contact
from .lk.cells import lk_on_cells
from .lk.restarts import turned
from .lk.whole_clouds import lk_on_whole_clouds
from .preprocess.pair import Pair
from .search.consensus import Proposals
from .search.weak_direction import slide
from .stopwatch import Stopwatch
from .verify.evidence import Candidate, Track, cost
from .verify.free_space import testify
from .verify.verdict import CLOSE_RIVAL, fits

FAVOURED = 3  # of the proposals are examined first, if they have at least...
STRONG_SUPPORT = 0.6  # ...this share of the most votes
FINALISTS = 7
HOPELESS = 0.3  # doubt
SAME_POSE = 1.5  # voxels
EXAMINED = 0.5  # voxels from a candidate, within which a pose would only end up the same
BALLS = 1000
HOPS = np.r_[-28:0:2, 2:30:2]  # voxels
ELONGATED = 2.5  # the ratio of variances
OBJECT_POINTS = 10_000

Settling = tuple[int, tuple[float, ...]]  # probes and reaches for `settle`
FROM_AFAR = 1000, (4, 4, 4, 3, 3, 3, 2, 2, 2, 1.5, 1.5, 1, 1)
FROM_NEARBY = 300, (2.5, 2, 1.5, 1)
ONTO_A_RIB = 300, (2.5, 2, 1.5, 1) * 2


@dataclass
class Contest:
    pair: Pair
    model: Model
    stages: tuple[str, ...]
    cells: int
    clock: Stopwatch
    allows: Callable[[np.ndarray], np.ndarray] | None = None  # which of (P, 4, 4) poses may enter
    ranking: list[Candidate] = field(default_factory=list)  # distinct, the best first

    @property
    def on_object(self) -> bool:
        """Whether these are small clouds that LK takes as one cell each."""
        points = max(scan.fine.weights.sum() for scan in (self.pair.source, self.pair.target))
        return bool(self.cells == 1 and points <= OBJECT_POINTS)

    def enter_start(self, pose: np.ndarray) -> list[Candidate]:
        """A (4, 4) pose that may be far off, or exact already."""
        start: Track = (("start", pose),)
        tracks = self._through_lk([start], from_afar=True)
        if "refine" in self.stages:  # LK may carry off a pose that was right
            tracks = self._settled([start, *tracks] if tracks else [start], *FROM_AFAR)
        entered = self._examine(self._distinct(tracks or [start]))
        if self._worth_restarting():
            tracks = self._through_lk(
                [(*start, ("lk", each)) for each in turned(self.pair, pose)], True
            )
            entered += self._examine(self._distinct(self._settled(tracks, *FROM_AFAR)))
        return entered

    @serial_torch()
    def enter_proposals(self, proposals: Proposals, given: np.ndarray) -> None:
        """The search's poses, and the (4, 4) pose that the scans came in."""
        tracks: list[Track] = [(("search", pose),) for pose in proposals.poses]
        strong = (proposals.votes >= STRONG_SUPPORT * proposals.votes[0]).sum()
        favoured = [] if proposals.beaten_by else [each[0] for each in tracks[:FAVOURED][:strong]]
        polish = "refine" in self.stages
        field = [*tracks, (("start", given),)]
        with alongside(self._screened, field, FROM_NEARBY if polish else None) as screening:
            if not proposals.beaten_by:
                leaders = self._through_lk(tracks[:1], from_afar=False) or tracks[:1]
                self._examine(self._settled(leaders, *FROM_NEARBY) if polish else leaders)
            with self.clock("verify"):
                screened = screening()
        self._shortlist(*screened, polish, favoured)

    def enter_slides(self, candidate: Candidate) -> None:
        """The places along a candidate's weak axis that might do as well."""
        assert candidate.constraint is not None
        with self.clock("verify"):
            poses = slide(self.pair, candidate.pose, candidate.constraint.weakest, self.allows)
        self._enter_moves(candidate, poses, FROM_NEARBY)

    def enter_hops(self, candidate: Candidate) -> None:
        """The places a few ribs either way along an overlap that is long."""
        spreads, axes = np.linalg.eigh(np.cov(candidate.contact.source.centroids.T))
        if spreads[2] < ELONGATED * spreads[1]:
            return
        starts = se3.translation(HOPS[:, None] * self.pair.voxel * axes[:, 2]) @ candidate.pose
        self._enter_moves(candidate, starts, ONTO_A_RIB)

    def _enter_moves(self, candidate: Candidate, poses: np.ndarray, how: Settling) -> None:
        with self.clock("verify"):
            screened = self._screened([(*candidate.track, ("slide", pose)) for pose in poses], how)
        self._shortlist(*screened, polish=True)

    def _worth_restarting(self) -> bool:
        """Whether LK on cells has found nothing that fits, and no search will follow."""
        local = self.stages == ("lk", "refine") and self.cells > 1
        return local and not fits(self.ranking[0])

    def _through_lk(self, tracks: list[Track], from_afar: bool) -> list[Track]:
        """With one cell, there is one track at most."""
        if "lk" not in self.stages or not tracks:
            return []
        model, pair, poses = self.model, self.pair, _poses(tracks)
        with self.clock("lk"):
            if self.cells == 1:
                clouds = pair.source.excerpt[None], pair.target.excerpt[None]
                paths = lk_on_whole_clouds(model, *clouds, poses, pair.levelled, from_afar)
            else:
                paths = lk_on_cells(model, pair, poses, from_afar, self.cells)
        return [
            (*track, *(("lk", pose) for pose in path))
            for track, path in zip(tracks, paths, strict=True)
        ]

    def _screened(
        self, tracks: list[Track], how: Settling | None
    ) -> tuple[list[Track], np.ndarray]:
        """The distinct tracks that are allowed once settled, and (T,) rough doubts about them."""
        if how:
            tracks = _extended(tracks, settle(self.pair, _poses(tracks), *how))
        tracks = self._distinct(tracks)
        if self.allows:
            tracks = list(compress(tracks, self.allows(_poses(tracks))))
        return tracks, testify(self.pair, _poses(tracks), 400).doubt if tracks else np.empty(0)

    def _shortlist(
        self, tracks: list[Track], doubts: np.ndarray, polish: bool, favoured: Sequence[tuple] = ()
    ) -> None:
        """Examine those with a `favoured` first step, then any that might rival the best."""
        leads = [any(track[0] is first for first in favoured) for track in tracks]
        order = sorted(range(len(tracks)), key=lambda n: (not leads[n], doubts[n]))[:FINALISTS]
        order = [n for n in order if self._is_new(tracks[n])]
        while order := [n for n in order if self._has_a_chance(doubts[n])]:
            self._examine([tracks[n] for n in order[:2]], polish)
            order = [n for n in order[2:] if self._is_new(tracks[n])]
        if tracks and not any(each.doubt < HOPELESS for each in self.ranking):
            least = tracks[doubts.argmin()]
            if self._is_new(least):
                self._examine([least], polish)

    def _is_new(self, track: Track) -> bool:
        known = _poses([each.track for each in self.ranking])
        return not (self.pair.apart(track[-1][1][None], known) < EXAMINED * self.pair.voxel).any()

    def _has_a_chance(self, doubt: float) -> bool:
        best = self.ranking[0].cost if self.ranking else np.inf
        # Halved, since a rough pose and a small sample both overstate it.
        return bool(doubt < HOPELESS and cost(doubt / 2, 0) < CLOSE_RIVAL * best)

    def _settled(self, tracks: list[Track], probes: int, reaches: tuple[float, ...]) -> list[Track]:
        with self.clock("refine"):
            return _extended(tracks, settle(self.pair, _poses(tracks), probes, reaches))

    def _distinct(self, tracks: list[Track]) -> list[Track]:
        return [tracks[n] for n in self.pair.distinct(_poses(tracks), SAME_POSE)]

    def _examine(self, tracks: list[Track], polish: bool | None = None) -> list[Candidate]:
        work = (
            self._polished
            if ("refine" in self.stages if polish is None else polish)
            else self._as_is
        )
        with self.clock("verify"):
            entered = in_parallel(work, tracks)
        ranking = sorted(self.ranking + entered, key=lambda each: each.cost)
        poses = np.stack([each.pose for each in ranking])
        self.ranking = [ranking[n] for n in self.pair.distinct(poses, SAME_POSE)]
        return entered

    def _as_is(self, track: Track) -> Candidate:
        return Candidate.assess(self.pair, track, find_contact(self.pair, track[-1][1], BALLS))

    def _polished(self, track: Track) -> Candidate:
        pair = self.pair
        pose = settle(pair, track[-1][1][None], 1000, (1.5, 1, 1))[0]
        pose, contact = refine(pair, pose, BALLS, rounds=2)
        if pair.levelled and len(contact):
            # No scanner is quite level, and a pose must not be doubted for that.
            tilted, closer = refine(replace(pair, levelled=False), pose, BALLS)
            if len(closer) and closer.misfit < 0.8 * contact.misfit:
                pose, contact = tilted, closer
        return Candidate.assess(pair, (*track, ("refine", pose)), contact)


def _extended(tracks: list[Track], poses: np.ndarray) -> list[Track]:
    return [(*track, ("refine", pose)) for track, pose in zip(tracks, poses, strict=True)]


def _poses(tracks: list[Track]) -> np.ndarray:
    return np.array([track[-1][1] for track in tracks]).reshape(-1, 4, 4)
