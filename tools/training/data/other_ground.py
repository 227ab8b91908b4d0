"""Small simulated sites of many kinds, on which a tuned model is checked for forgetting."""

import numpy as np

from ....data.simulation import simulate
from ....registration.geometry import choose_voxel
from .scan_pairs import ScanPair, View, random_heading

KINDS = ("drift", "bolted", "sprayed", "shaft", "hall", "street", "room", "object", "trees")
SEED = 7001  # which no shipped model trained on
STEP = 0.9  # degrees between beams


def other_ground() -> list[tuple[str, ScanPair]]:
    """One pair of each kind, with its name."""
    return [(kind, simulated_pair(kind)) for kind in KINDS]


def simulated_pair(kind: str) -> ScanPair:
    target, source = simulate(kind, SEED, step=STEP)
    voxel, rng = choose_voxel([source.points, target.points]), np.random.default_rng(SEED)
    ours, theirs = (View.of(each.cloud, voxel, random_heading(rng)) for each in (source, target))
    return ours.paired_with(theirs, source.pose_in(target))
