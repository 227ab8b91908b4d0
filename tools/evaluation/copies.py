"""The IGCN paper's case study: each scan is aligned with a rotated copy of itself."""

from dataclasses import replace

import numpy as np

from ...data import Cloud, InputError
from ...data.datasets.object_pairs import random_rotations
from ...data.datasets.site import PosedPair, Site
from ...data.rigid import move_points
from ...registration.geometry import sample, se3

PROTOCOLS = ("overlap", "copy")
MAX_DEGREES = 45.0  # the paper gives no range; PointNetLK's twists of up to 0.8 come to this
MAX_SHIFT = 0.5  # along each axis, in the cloud's standard deviations
STAGES = ("lk",)


def is_copy(protocol: str) -> bool:
    if protocol not in PROTOCOLS:
        raise InputError(f"there is no protocol {protocol!r}; there are: {', '.join(PROTOCOLS)}")
    return protocol == "copy"


def random_turn(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A (4, 4) turn about the middle of (N, 3) points, with a shift."""
    few, turn = sample(points), np.eye(4)
    turn[:3, :3] = random_rotations(1, MAX_DEGREES, rng)[0]
    shift = rng.uniform(-MAX_SHIFT, MAX_SHIFT, 3) * np.linalg.norm(few.std(0))
    return se3.translation(few.mean(0) + shift) @ turn @ se3.translation(-few.mean(0))


def with_copies(site: Site) -> Site:
    """Each scan paired with itself. `rotated_copy` turns one side once the scan is read."""
    return replace(site, pairs=[PosedPair(path, path, np.eye(4), 1.0) for path in site.scans])


def rotated_copy(pair: PosedPair, cloud: Cloud, seed: int) -> tuple[PosedPair, Cloud]:
    """The pair with its true pose, and its source."""
    turn = random_turn(cloud.points, np.random.default_rng(seed))
    scanner = None if cloud.scanner is None else move_points(turn, cloud.scanner)
    copy = replace(cloud, points=move_points(turn, cloud.points), scanner=scanner)
    return replace(pair, target_from_source=np.linalg.inv(turn)), copy
