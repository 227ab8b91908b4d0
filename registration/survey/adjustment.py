"""One least-squares adjustment of links, sightings of marks, control and levelling.

The unknowns are a twist for each station, a position for each mark, and the direction of up.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from ..geometry import se3
from .link import Link
from .targets import Marks

MOST_ITERATIONS = 10
CONVERGED = 1e-8  # the fall in the sum of squares, of residuals in standard deviations
BLOCKS_AT_ONCE = 64

Term = tuple[np.ndarray, np.ndarray]  # (N,) first columns, and (N, R, K) derivatives
Equations = tuple[np.ndarray, list[Term]]  # (N, R) residuals, in standard deviations


class Control(NamedTuple):
    marks: np.ndarray = np.empty(0, int)  # (C,)
    positions: np.ndarray = np.empty((0, 3))  # (C, 3)
    sigmas: np.ndarray = np.empty((0, 3))  # (C, 3)

    def keeping(self, rows: np.ndarray) -> "Control":
        return Control(*(values[rows] for values in self))


@dataclass(frozen=True)
class Network:
    poses: np.ndarray  # (S, 4, 4) to start from
    pivots: np.ndarray  # (S, 3) in each file, to turn about: a map's origin is too far away
    fixed: np.ndarray  # (S,) bool
    links: list[Link]
    levelled: bool = False  # stations turn about their z alone
    tilts: dict[int, float] = field(default_factory=dict)  # the sigma of each level station's z
    vertical: bool = False  # whether up is the frame's z, or only common to the level stations
    marks: Marks = field(default_factory=Marks.none)
    control: Control = field(default_factory=Control)


@dataclass(frozen=True)
class Adjustment:
    poses: np.ndarray  # (S, 4, 4)
    positions: np.ndarray  # (T, 3) of the marks
    _free: np.ndarray  # which unknowns were solved for
    _factors: Any  # of the normal matrix

    def station_covariances(self) -> np.ndarray:
        """(S, 6, 6) of twists about the pivots."""
        return self._covariances(6 * np.arange(len(self.poses)), 6)

    def mark_covariances(self, marks: np.ndarray) -> np.ndarray:
        """(N, 3, 3)"""
        return self._covariances(6 * len(self.poses) + 3 * marks, 3)

    def _covariances(self, firsts: np.ndarray, size: int) -> np.ndarray:
        blocks = np.zeros((len(firsts), size, size))
        for start in range(0, len(firsts) if self._factors else 0, BLOCKS_AT_ONCE):
            wanted = firsts[start : start + BLOCKS_AT_ONCE, None] + np.arange(size)
            inverse = np.zeros((len(self._free), wanted.size))
            columns = np.arange(wanted.size).reshape(wanted.shape)
            inverse[wanted, columns] = self._free[wanted]
            inverse[self._free] = self._factors.solve(inverse[self._free])
            blocks[start : start + len(wanted)] = inverse[wanted[..., None], columns[:, None]]
        return blocks


def adjust(network: Network) -> Adjustment:
    """Gauss-Newton. Each connected part needs a fixed station, or control that determines it."""
    poses, positions = network.poses, network.marks.positions(network.poses)
    first_mark, pivots = 6 * len(poses), se3.translation(network.pivots)
    free = np.concatenate(
        [
            np.outer(~network.fixed, np.isin(range(6), se3.free_axes(network.levelled))).ravel(),
            np.isfinite(positions).ravel(),
            [bool(network.tilts) and not network.vertical] * 2,
        ]
    )
    factors, links = None, _LinkEquations(network)
    for _ in range(MOST_ITERATIONS if free.any() else 0):
        residuals, jacobian = _stacked(
            len(free),
            links.at(poses),
            _sightings(network, poses, positions),
            _control(network, positions),
            _levelling(network, poses, len(free) - 2),
        )
        jacobian, steps = jacobian[:, free], np.zeros(len(free))
        factors, gradient = splu((jacobian.T @ jacobian).tocsc()), jacobian.T @ residuals
        steps[free] = -factors.solve(gradient)
        moves = pivots @ se3.exp(steps[:first_mark].reshape(-1, 6)) @ np.linalg.inv(pivots)
        poses = np.where(network.fixed[:, None, None], poses, poses @ moves)
        positions = positions + steps[first_mark:-2].reshape(-1, 3)
        if -steps[free] @ gradient < CONVERGED:
            break
    return Adjustment(poses, positions, free, factors)


class _LinkEquations:
    """A link's error is its turn, and the shift of the middle of its overlap."""

    def __init__(self, network: Network) -> None:
        links = network.links
        self._ends = np.reshape([link.pair for link in links], (-1, 2)).astype(int)
        self._frames = np.reshape([link.frames for link in links], (-1, 2, 4, 4))
        information = np.reshape([link.information for link in links], (-1, 6, 6))
        self._whitening = np.linalg.cholesky(information).mT
        pivots = se3.translation(network.pivots[self._ends])
        blocks = self._whitening[:, None] @ se3.adjoint(np.linalg.solve(self._frames, pivots))
        self._terms = [(6 * self._ends[:, 0], blocks[:, 0]), (6 * self._ends[:, 1], -blocks[:, 1])]

    def at(self, poses: np.ndarray) -> Equations:
        placed = poses[self._ends] @ self._frames
        relative = np.linalg.solve(placed[:, 1], placed[:, 0])
        errors = np.c_[se3.log(relative)[:, :3], relative[:, :3, 3]]
        return (self._whitening @ errors[..., None])[..., 0], self._terms


def _sightings(network: Network, poses: np.ndarray, positions: np.ndarray) -> Equations:
    seen, weights = network.marks, 1 / network.marks.sigmas[:, None, None]
    turns, arms = poses[seen.stations, :3, :3], seen.points - network.pivots[seen.stations]
    by_station = np.concatenate([-turns @ se3.hat(arms), turns], 2)
    return weights[:, 0] * (seen.placed(poses) - positions[seen.marks]), [
        (6 * seen.stations, weights * by_station),
        (6 * len(poses) + 3 * seen.marks, -weights * np.eye(3)),
    ]


def _control(network: Network, positions: np.ndarray) -> Equations:
    marks, listed, sigmas = network.control
    by_mark = np.eye(3) / sigmas[..., None]
    return (positions[marks] - listed) / sigmas, [(6 * len(network.poses) + 3 * marks, by_mark)]


def _levelling(network: Network, poses: np.ndarray, column: int) -> Equations:
    stations = np.array(list(network.tilts), int)
    turns, weights = poses[stations, :3, :3], 1 / np.reshape([*network.tilts.values()], (-1, 1, 1))
    up = np.eye(3)[2] if network.vertical or not len(turns) else turns[:, :, 2].mean(0)
    across = weights * np.linalg.svd(up[None]).Vh[1:]
    return (across @ turns)[..., 2], [
        (6 * stations, -across @ turns @ se3.hat(np.eye(3)[2])),
        (np.full(len(stations), column), -weights * np.eye(2)),
    ]


def _stacked(width: int, *equations: Equations) -> tuple[np.ndarray, sparse.csc_array]:
    entries, height = [], 0
    for residuals, terms in equations:
        rows = height + np.arange(residuals.size).reshape(*residuals.shape, 1)
        height += residuals.size
        for firsts, values in terms:
            columns = firsts[:, None, None] + np.arange(values.shape[2])
            entries.append([each.ravel() for each in np.broadcast_arrays(values, rows, columns)])
    values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    stacked = np.concatenate([residuals.ravel() for residuals, _ in equations])
    return stacked, sparse.csc_array((values, (rows, columns)), (height, width))
