"""Robust plane-to-plane refinement on the finest level."""

import numpy as np

from ..geometry import se3
from ..preprocess.pair import Pair
from .gauss_newton import Motions, normal_equations, plane_rows
from .plane_pairs import FEWEST_PLANES, Contact, find_contact

DAMPING = 1e-6
# One step each. The few planes that fix a weak direction look like outliers until it is right.
LENIENCIES = 8.0, 3.0, 1.5, 1.0
STILL = 0.03  # voxels: after a round that moves less, the planes would be the same again


def refine(
    pair: Pair, pose: np.ndarray, balls: int, held: np.ndarray | None = None, rounds: int = 5
) -> tuple[np.ndarray, Contact]:
    """The (4, 4) pose that closes the gaps, from one that is within about half a voxel.

    It does not move along the (6, H) twists that are `held`. Also gives the contact at that pose.
    """
    for _ in range(rounds):
        contact = find_contact(pair, pose, balls)
        if len(contact) < FEWEST_PLANES:
            break
        motions = contact.motions(pair.levelled).without(held)
        twist = closing_twist(contact, motions)
        step = se3.exp(twist)
        pose, contact = step @ pose, contact.moved(step)
        if np.linalg.norm(np.linalg.pinv(motions.twists) @ twist) < STILL * pair.voxel:
            break
    return pose, contact


def closing_twist(contact: Contact, motions: Motions) -> np.ndarray:
    """The (6,) twist, within `motions`, that best closes a contact's gaps."""
    rows, twist = plane_rows(contact.source.centroids, contact.normals), np.zeros(6)
    for leniency in LENIENCIES:
        gaps = contact.gaps + rows @ twist
        equations = normal_equations(rows, gaps, contact.weights_at(gaps, leniency))
        twist += motions.step(*equations, DAMPING)[0]
    return twist
