"""Rows for `compare`, alone and beside py4dgeo's M3C2."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from ...data import read_matrix
from ...data.rigid import move_points
from ...registration.change import Seen, compare
from .bench import Bench, Row

RADIUS, NORMAL_RADIUS, MAX_CHANGE = 0.15, 0.3, 1.0  # metres, for both tools


def comparing(bench: Bench) -> Iterator[Row]:
    scans, outputs = bench.scans, ["-o", bench.out / "change.laz", "--device", bench.device]
    call = partial(compare, *scans.points, device=bench.device)
    yield bench.time("-o", call, ["compare", *scans.pair, *outputs])
    report = ["--report", bench.out / "change.html"]
    yield bench.time("-o --report", command=["compare", *scans.pair, *outputs, *report])


def beside_py4dgeo(bench: Bench) -> Iterator[Row]:
    """Both get the true pose, the same radii and the same core points, and fit their own normals.

    pointlk's time also covers thinning, the normals' signs, the centre line and the volumes.
    """
    if not find_spec("py4dgeo"):
        yield Row("py4dgeo", note="skipped: py4dgeo is not installed")
        return
    (later, earlier), pose = bench.scans.points, read_matrix(bench.scans.matrix)
    sizes: dict[str, Any] = {
        "radius": RADIUS,
        "normal_radius": NORMAL_RADIUS,
        "max_change": MAX_CHANGE,
    }
    ours = partial(compare, later, earlier, matrix=pose, registration_mm=0, **sizes)
    change = ours()
    cores = change.seen != Seen.LATER_ONLY
    yield bench.time("pointlk", ours, note=lambda _: f"{cores.sum():,} core points")

    def agreement(theirs: np.ndarray) -> str:
        return f"{np.nanmedian(np.abs(theirs - change.change_mm[cores])):.2f} mm from pointlk's"

    peer = partial(
        peer_distances,
        move_points(pose, later),
        earlier,
        change.points[cores],
        change.normals[cores],
    )
    yield replace(bench, repeats=0).time("py4dgeo", peer, note=agreement)


def peer_distances(
    later: np.ndarray, earlier: np.ndarray, cores: np.ndarray, inward: np.ndarray
) -> np.ndarray:
    """(M,) py4dgeo's millimetres at (M, 3) cores. (M, 3) `inward` gives only their signs."""
    import py4dgeo

    logging.getLogger("py4dgeo").disabled = True  # or it leaves a log in the user's folder
    epochs = py4dgeo.Epoch(earlier), py4dgeo.Epoch(later)
    sizes = {"cyl_radius": RADIUS, "normal_radii": [NORMAL_RADIUS], "max_distance": MAX_CHANGE}
    method = py4dgeo.M3C2(epochs=epochs, corepoints=cores, **sizes)
    return 1000 * method.run()[0] * np.sign(np.vecdot(method.directions(), inward))
