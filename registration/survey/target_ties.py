"""Links from three or more targets that two scans share, where their surfaces give none."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy.spatial.distance import pdist

from ..geometry import se3
from .candidates import Candidates
from .link import Basis, Ends, Link, weak_sigmas
from .link_cache import LinkCache
from .pose_graph import PoseGraph
from .targets import Marks, match_by_geometry
from .tasks import Request

SLACK_METRES = 0.012  # between two scans' distances from one target to another
MOST_TURN_DEGREES = 0.2  # one standard deviation, about a line that the targets nearly lie on


def tie_by_targets(cache: LinkCache, candidates: Candidates, graph: PoseGraph) -> None:
    """Adds a link for each such pair in separate groups, unless the surfaces speak against it."""
    stations, groups = cache.stations, graph.groups
    apart = [n for n in stations.readable if groups[n] != np.bincount(groups).argmax()]
    stations.search_for_targets(apart)
    if all(len(stations.targets.get(number, ())) < 3 for number in apart):
        return
    stations.search_for_targets(stations.readable)
    ties = list(_ties(cache, candidates, graph))
    checks = cache.align([Request(tie.pair, Basis.HYPOTHESIS, tie.transform) for tie, _ in ties])
    for (tie, count), check in zip(ties, checks, strict=True):
        # Among many pairs of scans, some three targets agree by chance.
        fits = check.status != "failed" and check.overlap > 0
        if not check.refutes_start(stations.voxel) and (fits or count > 3):
            cache.add(tie)


def _ties(cache: LinkCache, candidates: Candidates, graph: PoseGraph) -> Iterator[tuple[Link, int]]:
    """With how many targets each has."""
    stations, count, slack = cache.stations, len(graph.groups), SLACK_METRES / cache.stations.unit
    sightings = [stations.targets.get(number, ()) for number in range(count)]
    marks = Marks.of(sightings, np.arange(count), graph.poses, stations.positions, stations.unit)
    seen = {n: marks.keeping(marks.stations == n) for n in range(count) if len(sightings[n]) > 2}
    sides = {number: pdist(own.points) for number, own in seen.items()}
    only = cache.told.only
    for pair in (candidates.ordered(*p) for p in combinations(seen, 2)) if only is None else only:
        tied = any(link.basis == Basis.TARGETS for link in cache.of_pair(pair))
        if tied or graph.connects(pair) or not (cache.may_align(pair) and seen.keys() >= {*pair}):
            continue
        if (np.abs(sides[pair[0]][:, None] - sides[pair[1]]) < slack).sum() < 3:
            continue
        ours, theirs = seen[pair[0]], seen[pair[1]]
        if (match := match_by_geometry(ours.points, theirs.points, slack)) and not match.doubtful:
            rows, others = np.transpose(list(match.pairs.items()))
            if link := _link(cache, pair, ours.keeping(rows), theirs.keeping(others)):
                yield link, len(rows)


def _link(cache: LinkCache, pair: Ends, ours: Marks, theirs: Marks) -> Link | None:
    """None if the targets lie on a line."""
    weights = 1 / (ours.sigmas**2 + theirs.sigmas**2)
    pose = se3.kabsch(ours.points, theirs.points, weights, cache.levelled)
    centre = theirs.points.mean(0)
    rows = np.dstack([-se3.hat(theirs.points - centre), np.tile(np.eye(3), (len(weights), 1, 1))])
    information = np.einsum("nij,n,nik->jk", rows, weights, rows)
    turns = information[2:3, 2:3] if cache.levelled else information[:3, :3]
    if np.linalg.eigvalsh(turns)[0] < np.radians(MOST_TURN_DEGREES) ** -2:
        return None
    misses = se3.apply(pose, ours.points) - theirs.points
    return Link(
        *pair,
        basis=Basis.TARGETS,
        start=pose,
        transform=pose,
        status="aligned",
        reason=f"the scans share {len(weights)} targets",
        rivals=np.empty((0, 4, 4)),
        observable=True,
        centre=centre,
        information=information + np.diag(weak_sigmas(cache.stations.voxel) ** -2.0),
        overlap=0.0,
        rms_mm=float(1000 * cache.stations.unit * np.sqrt((misses**2).sum(1).mean())),
        exhaustive=False,
    )
