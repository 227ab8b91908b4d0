"""Trees of unit height that stand on the origin: rods for wood, and porous balls for leaves."""

import numpy as np
from numpy.random import Generator

from .parts import BALL, joined, parts, placed, rods

CONIFERS = 0.25  # their share of all trees


def draw_tree(rng: Generator, forks: int) -> np.ndarray:
    """It has about 3 ** `forks` twigs."""
    tree = _conifer(rng, min(3**forks + 20, 300)) if rng.random() < CONIFERS else _broad(rng, forks)
    return placed(tree, 0, scale=1 / (tree["centre"][:, 2] + tree["half"][:, 0]).max())


def in_season(thing: np.ndarray, leaves: float) -> np.ndarray:
    """With a share of its foliage left. Even a bare tree has twigs that stop some beams."""
    thing = thing.copy()
    thing["opacity"] *= leaves
    return thing


def _broad(rng: Generator, forks: int) -> np.ndarray:
    """Each branch ends in a leader and two that spread."""
    spread, shrink, rise, radius = rng.uniform((0.7, 0.68, 0.08, 0.04), (1.4, 0.82, 0.35, 0.08))
    headings = np.array([[*rng.normal(0, 0.06, 2), 1]])
    tips, lengths = headings * rng.uniform(0.5, 1.3), np.ones(1)
    pieces, opacity = [rods((0, 0, -0.2), tips, radius)], rng.uniform(0.4, 1.6) * 0.7**forks
    for fork in range(forks):
        starts, headings, lengths = (np.repeat(a, 3, axis=0) for a in (tips, headings, lengths))
        aside = np.cross(headings, rng.normal(size=headings.shape))
        aside /= np.linalg.norm(aside, axis=1, keepdims=True)
        headings = headings + aside * np.resize([0.25, spread, spread], len(aside))[:, None]
        headings[:, 2] += rise
        headings /= np.linalg.norm(headings, axis=1, keepdims=True)
        lengths, radius = lengths * shrink * rng.uniform(0.7, 1.3, len(lengths)), 0.66 * radius
        tips = starts + headings * lengths[:, None]
        pieces.append(rods(starts, tips, radius))
        if fork >= forks - 2:
            sizes = shrink**forks * rng.uniform((1.4, 1.4, 1), (2.8, 2.8, 2), tips.shape)
            pieces.append(parts(BALL, tips, sizes, opacity=opacity))
    return joined(*pieces)


def _conifer(rng: Generator, boughs: int) -> np.ndarray:
    lowest, width, droop, taper = rng.uniform((0.1, 0.14, -0.4, 0.6), (0.45, 0.3, 0.3, 1.1))
    shares, headings = rng.random(boughs) ** 1.2, rng.uniform(0, 2 * np.pi, boughs)
    lengths = width * (1.03 - shares) ** taper * rng.uniform(0.6, 1.2, boughs)
    starts = np.outer(lowest + (1 - lowest) * shares, (0, 0, 1))
    ends = starts + lengths[:, None] * np.c_[np.cos(headings), np.sin(headings), droop + 0 * shares]
    girths = (0.03 + lengths) * 2 / np.sqrt(boughs)
    return joined(
        rods([(0, 0, -0.05), (0, 0, 0.5)], [(0, 0, 0.5), (0, 0, 1)], (0.013, 0.007)),
        rods(starts, ends, 0.002),
        rods(starts, ends, girths, BALL, opacity=rng.uniform(0.2, 0.8)),
    )
