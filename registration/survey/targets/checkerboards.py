"""Flat targets of two dark and two light quarters, at any turn, of 14 cm or more across."""

import numpy as np
from scipy.optimize import least_squares

from ....data import Cloud
from ...geometry import fit_planes, sample
from ...geometry.neighbours import Grid, ball_means, neighbours
from .sighting import Sighting

RADIUS = 0.07  # of the part that is fitted
LEAST_CONTRAST = 0.3  # half the difference between light and dark, over their mean
LEAST_HARMONIC = 0.45  # of what a perfect board gives
LEAST_EXPLAINED = 0.8  # of the intensity's variance
MOST_THICKNESS = 0.004
FEWEST_POINTS = 32
MOST_SEED_POINTS = 48
BATCH = 20_000


def likely_checkerboards(
    grid: Grid, intensity: np.ndarray, seeds: np.ndarray, radius: float
) -> np.ndarray:
    """(K, 3) of the seeds around which (N,) intensity goes light, dark, light, dark; best first."""
    values = _above_black(intensity)
    mean, square = (ball_means(grid, each, seeds, radius)[:, 0] for each in (values, values**2))
    seeds = seeds[square > (1 + (0.8 * LEAST_CONTRAST) ** 2) * mean**2]
    planes = fit_planes(grid, seeds, radius, radius)
    flat = (planes.support > 0) & (planes.thickness < MOST_THICKNESS)
    seeds, axes, scores = seeds[flat], _axes_across(planes.normals[flat]), [np.empty(0)]
    for start in range(0, len(seeds), BATCH):
        rows = slice(start, start + BATCH)
        around = neighbours(grid, seeds[rows], radius, MOST_SEED_POINTS)
        places = (grid.points[around] - seeds[rows, None]) @ axes[rows]
        score = np.abs(_harmonic(places, values[around], around >= 0))
        scores.append(score * ((around >= 0).sum(1) > FEWEST_POINTS / 2))
    score = np.concatenate(scores)
    return seeds[np.argsort(-score)[: (score > LEAST_HARMONIC).sum()]]


def fit_checkerboard(near: Cloud, centre: np.ndarray, eye: np.ndarray | None) -> Sighting | None:
    """From the points around a rough (3,) centre; None unless they show a target."""
    for _ in range(2):  # the second time, about the centre that was found
        board = near.take(np.linalg.norm(near.points - centre, axis=1) < RADIUS)
        if board.intensity is None or len(board.points) < FEWEST_POINTS:
            return None
        middle = board.points.mean(0)
        variances, axes = np.linalg.eigh(np.cov(board.points.T))
        if variances[0] > MOST_THICKNESS**2:
            return None
        normal, across, points = axes[:, 0], axes[:, 1:], board.points
        if eye is not None:  # the noise is along each beam
            points = (
                eye + (rays := points - eye) * ((middle - eye) @ normal / (rays @ normal))[:, None]
            )
        spacing = RADIUS * np.sqrt(np.pi / len(points))
        places = (points - middle) @ across
        start = (centre - middle) @ across
        if (crossing := _crossing(places, board.intensity, start, spacing)) is None:
            return None
        centre = middle + across @ crossing
    # An edge may lie anywhere between two rows of points.
    sigma = np.hypot(spacing / np.sqrt(12), np.sqrt(variances[0] / len(points)))
    return Sighting("checkerboard", tuple(centre), float(1000 * sigma))


def _crossing(
    places: np.ndarray, intensity: np.ndarray, start: np.ndarray, spacing: float
) -> np.ndarray | None:
    """(2,) where the quarters meet, from (N, 2) places in the board's plane."""
    if not np.ptp(intensity):
        return None
    values = (intensity - intensity.mean()) / intensity.std()
    turn = np.angle(_harmonic(places - start, values, np.ones(len(values), bool))) / 2 - np.pi / 4

    def turned(guess: np.ndarray) -> np.ndarray:
        cos, sin = np.cos(guess[2]), np.sin(guess[2])
        return (places - RADIUS * guess[:2]) @ [[cos, -sin], [sin, cos]]

    def misfits(guess: np.ndarray, blur: float) -> np.ndarray:
        return guess[3] + guess[4] * np.tanh(turned(guess) / blur).prod(1) - values

    guess = np.r_[start / RADIUS, turn, 0, 1]
    for blur in RADIUS / 5, max(spacing / 3, 0.001):
        guess = least_squares(misfits, guess, args=(blur,), method="lm", max_nfev=120).x
    quarters = np.bincount((turned(guess) > 0) @ [1, 2], minlength=4)
    fits = np.mean(misfits(guess, blur) ** 2) < 1 - LEAST_EXPLAINED
    return RADIUS * guess[:2] if fits and quarters.min() > len(values) / 16 else None


def _harmonic(places: np.ndarray, values: np.ndarray, present: np.ndarray) -> np.ndarray:
    """(...,) how (..., N) values vary twice in a turn about the origin of (..., N, 2) places.

    Its size is 1 at the centre of a perfect board.
    """
    mean = (values * present).sum(-1, keepdims=True) / present.sum(-1, keepdims=True).clip(1)
    contrast, angles = (values - mean) * present, np.arctan2(places[..., 1], places[..., 0])
    return np.pi / 2 * (contrast * np.exp(2j * angles)).sum(-1) / (np.abs(contrast).sum(-1) + 1e-30)


def _axes_across(normals: np.ndarray) -> np.ndarray:
    """(N, 3, 2) unit vectors at right angles to (N, 3) normals and to each other."""
    first = np.cross(normals, np.eye(3)[np.abs(normals).argmin(1)])
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    return np.stack([first, np.cross(normals, first)], 2)


def _above_black(intensity: np.ndarray) -> np.ndarray:
    """From 0 to about 1. Some scales go below zero, and some start well above it."""
    black, white = np.quantile(sample(intensity), [0.001, 0.999])
    return ((intensity - black) / (white - black + 1e-30)).clip(0) + 0.02
