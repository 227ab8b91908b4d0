"""Data snooping: the observations that the rest of the network does not bear out."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...geometry import se3
from ..adjustment import Adjustment, Control, Network, adjust

CHI_SQUARED = 16.3  # which three normal errors exceed once in a thousand times
MEDIAN_CHI_SQUARED = 2.37
CLEARLY_WORSE = 6.0  # variances, between the worst point and the next
LEAST_REDUNDANCY = 1e-6
DETECTED_SIGMAS = 4.1  # an error that the test finds four times in five
STRAY_SIGMAS = 5.0
MOST_TURN_DEGREES = 0.2  # one standard deviation, of a datum that counts as determined


@dataclass(frozen=True)
class Screened:
    """By mark."""

    blunders: set[int]  # left out
    suspects: set[int]  # one of them is wrong, and they are too few to tell which
    undetectable: dict[int, float]  # the largest error in a listed point that might pass


def screen_control(
    network: Network, tolerance: float, holds: Callable[[Control], bool]
) -> tuple[Network, Screened]:
    """Leaves out the worst point, while it is off by more than chance and than the tolerance.

    `holds` tells whether some of the control still determines the datum.
    """
    blunders, suspects, count = set[int](), set[int](), len(network.control.marks)
    while len(marks := network.control.marks):
        scores, misses, _ = _tests(network, adjust(network))
        order = np.argsort(-scores)
        if scores[order[0]] < CHI_SQUARED or misses[order[0]] < tolerance:
            break
        rest = replace(network, control=network.control.keeping(np.sort(order[1:])))
        # A chain drifts more than its links' errors explain, so the other points set the scale.
        others = _tests(rest, adjust(rest))[0] if holds(rest.control) else np.empty(0)
        factor = max(1, np.median(others) / MEDIAN_CHI_SQUARED) if len(others) > 4 else 1
        if scores[order[0]] < CHI_SQUARED * factor:
            break
        alike = scores > scores[order[0]] - CLEARLY_WORSE * factor
        (blunders if alike.sum() == 1 else suspects).update(marks[alike].tolist())
        rest = replace(network, control=network.control.keeping(~alike))
        if not holds(rest.control) or 2 * len(rest.control.marks) < count:
            suspects |= blunders.intersection(marks.tolist())
            break
        network = rest
    marks = network.control.marks.tolist()
    undetectable = _tests(network, adjust(network))[2].tolist() if marks else []
    return network, Screened(
        blunders - suspects, suspects, dict(zip(marks, undetectable, strict=True))
    )


def undetermined(control: Control, tilt: float | None) -> str | None:
    """What the points leave free, if anything. `tilt` is the sigma of any levelling, in radians."""
    if len(control.marks) < 2:
        return "the heading" if len(control.marks) else "the position"
    arms = control.positions - control.positions.mean(0)
    rows = np.dstack([-se3.hat(arms), np.tile(np.eye(3), (len(arms), 1, 1))])
    rows = (rows / control.sigmas[..., None]).reshape(-1, 6)
    normal = rows.T @ rows
    turns = normal[:3, :3] - normal[:3, 3:] @ np.linalg.solve(normal[3:, 3:], normal[3:, :3])
    weights, axes = np.linalg.eigh(turns + np.diag([1.0, 1, 0]) * (tilt**-2 if tilt else 0))
    if weights[0] > np.radians(MOST_TURN_DEGREES) ** -2:
        return None
    return "the heading" if abs(axes[2, 0]) > 0.7 else "the roll about the line that they lie on"


def without_stray_sightings(network: Network) -> tuple[Network, list[tuple[int, int, float]]]:
    """A target may be knocked, or a pick misnamed. Gives each one's station, mark and miss."""
    strays = []
    while (np.bincount((seen := network.marks).marks) > 1).any():
        fit = adjust(network)
        misses = np.linalg.norm(seen.placed(fit.poses) - fit.positions[seen.marks], axis=1)
        ratios = misses / seen.sigmas
        if ratios.max() < STRAY_SIGMAS:
            break
        order = np.argsort(-ratios)[: (ratios >= max(STRAY_SIGMAS, ratios.max() / 2)).sum()]
        worst = order[np.unique(seen.marks[order], return_index=True)[1]]  # one of each mark
        strays += [(int(seen.stations[n]), int(seen.marks[n]), float(misses[n])) for n in worst]
        network = replace(network, marks=seen.keeping(~np.isin(np.arange(len(misses)), worst)))
    return network, strays


def _tests(network: Network, fit: Adjustment) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(C,) each: Baarda's statistic, the miss if it were left out, and the undetectable error."""
    marks, listed, sigmas = network.control
    known = fit.mark_covariances(marks) / sigmas[:, None] / sigmas[..., None]
    redundancies, axes = np.linalg.eigh(np.eye(3) - known)
    redundancies = redundancies.clip(LEAST_REDUNDANCY)
    residuals = (axes.mT @ ((fit.positions[marks] - listed) / sigmas)[..., None])[..., 0]
    misses = np.linalg.norm(sigmas * (axes @ (residuals / redundancies)[..., None])[..., 0], axis=1)
    undetectable = DETECTED_SIGMAS * sigmas.max(1) / np.sqrt(redundancies[:, 0])
    return (residuals**2 / redundancies).sum(1), misses, undetectable
