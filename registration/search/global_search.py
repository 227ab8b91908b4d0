"""The global search: poses from patches that look alike and agree on where they are."""

from collections.abc import Iterator

import numpy as np

from ...backbones import Model
from ..geometry.threads import tensors_in_parallel
from ..hypotheses import Hypotheses
from ..preprocess.pair import Pair
from ..preprocess.up_axis import up_axis_pairs
from .consensus import Matches, consensus
from .descriptors import Cue, Description, describe, describe_mirrored, describe_turns
from .height_maps import search_from_above, seen_from_above
from .matching import match
from .patches import TURNS

MIRROR = np.diag([1.0, -1, 1, 1])


def search(model: Model, pair: Pair) -> Iterator[Hypotheses]:
    """Rounds of poses, the likeliest first. Each is worked out only when it is asked for.

    There is at least one, and each ends with the pose that the scans came in.
    """
    rounds, as_given = _rounds(model, pair.oriented_alike), Hypotheses.starting_at(pair.as_given)
    yield next(rounds, Hypotheses()) + as_given
    for found in rounds:
        yield found + as_given


def search_reflectance(model: Model, pair: Pair) -> Iterator[Hypotheses]:
    """The same by patches of contrast, in a round for each up axis."""
    config, counts = pair.config.reflectance, (None, pair.config.search.queries)
    for ups in up_axis_pairs(pair.source, pair.target, pair.levelled):
        tiers = _tiers(Cue.reflectance(model), pair, ups, counts, (config.searched,))
        yield next(tiers, Hypotheses())


def search_mirrored(model: Model, pair: Pair) -> Hypotheses:
    """The best few poses of a short search for the source's mirror image. They reflect."""
    pair = pair.oriented_alike
    source_up, target_up = up_axis_pairs(pair.source, pair.target, pair.levelled)[0]
    keypoints, queries = pair.config.search.mirror_keypoints
    target = describe(cue := Cue.shape(model), pair.target, target_up, keypoints)
    points, frames, descriptors = describe_mirrored(cue, pair.source, source_up, queries)
    source = Description(points @ MIRROR[:3, :3], frames @ MIRROR[:3, :3], descriptors)
    tiers = (pair.config.ranking.favoured,)
    found = next(consensus(pair, *_matched(pair, source, target), tiers=tiers), Hypotheses())
    return found.moved("search", found.poses @ MIRROR)


def _rounds(model: Model, pair: Pair) -> Iterator[Hypotheses]:
    config, cue = pair.config.search, Cue.shape(model)
    axes = up_axis_pairs(pair.source, pair.target, pair.levelled)
    if min(len(pair.source.flat), len(pair.target.flat)) > config.first_pass_min_points:
        found = next(_tiers(cue, pair, axes[0], config.first_pass_keypoints, config.tiers), None)
        if found and found.best.clear_winner:
            yield found
    if seen_from_above(pair):
        yield search_from_above(pair)
    for ups in axes:
        yield from _tiers(cue, pair, ups, (None, config.queries), config.tiers)
    yield from _tier_at_any_turn(cue, pair)


def _tiers(
    cue: Cue,
    pair: Pair,
    ups: tuple[np.ndarray, np.ndarray],
    counts: tuple[int | None, int],
    tiers: tuple[int, ...],
) -> Iterator[Hypotheses]:
    """From so many keypoints of the larger scan and of the smaller, whose are the queries."""
    order = pair.larger_first
    jobs = zip((pair.source, pair.target)[::order], ups[::order], counts, strict=True)
    larger, smaller = tensors_in_parallel(lambda job: describe(cue, *job), list(jobs))
    return consensus(pair, *_matched(pair, smaller, larger)[::-order], tiers=tiers)


def _tier_at_any_turn(cue: Cue, pair: Pair) -> Iterator[Hypotheses]:
    """With no up axis: for things that have no floor, and for ground that is all floor."""
    config, order = pair.config.search, pair.larger_first
    larger, smaller = (pair.source, pair.target)[::order]
    queries = describe_turns(cue, smaller, config.turned_queries)
    matches = _matched(pair, queries, describe(cue, larger, None), TURNS)
    return consensus(pair, *matches[::-order], tiers=config.tiers[:1])


def _matched(
    pair: Pair, queries: Description, others: Description, turns: int = 1
) -> list[Matches]:
    """The queries' end of each match, and the other end."""
    rows = np.empty((2, 0), int)
    if min(len(queries.points), len(others.points)) >= 3:
        rows = match(
            queries.descriptors, others.descriptors, pair.config.search.matches_per_query, turns
        )
    sides = zip((queries, others), rows, strict=True)
    return [Matches(side.points[row], side.frames[row]) for side, row in sides]
