"""Rows for aligning: two scans, the peers on the same two, hard pairs, and LK on shapes."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ...data import read_cloud
from ...registration import Result, align, align_batch
from ...registration.geometry import se3
from ..evaluation.shape_pairs import LIMITS
from . import peers
from .bench import Bench, Row
from .clock import ENOUGH, Finished, Timing, time_calls, time_module, time_processes
from .scans import SIZES, Scans, copy_pairs

BACKBONES = "pointnet", "igcn", "mgsagc"
VOXELS = 0.25, 0.5  # metres; a peer is given the better of them
BATCH = 16
STAINS = 0.15  # RMS of the log reflectance


def first_run(bench: Bench) -> Iterator[Row]:
    command = ["align", *bench.scans.pair, "--device", bench.device]
    no_kernels = {"NUMBA_CACHE_DIR": str(bench.out)}
    once = replace(bench, repeats=0)
    yield once.time("align, compiling", command=command, environment=no_kernels)


def two_scans(bench: Bench) -> Iterator[Row]:
    scans = bench.scans
    for model in (f"{backbone}-tunnel" for backbone in BACKBONES):
        call = partial(align, *scans.points, model=model, device=bench.device)
        command = ["align", *scans.pair, "--model", model, "--device", bench.device]
        yield bench.time(model, call, command, partial(_verdict, scans))
    command = ["align", *scans.pair, "-o", bench.out / "moved.laz", "--write-anyway"]
    yield bench.time("with -o .laz", command=[*command, "--device", bench.device])


def by_intensity(bench: Bench) -> Iterator[Row]:
    """Tunnels whose stains decide the pose, after the usual pair with its intensity."""
    sites = {
        bench.scans.kind: bench.scans,
        "stained tube": bench.scans.another("blank", STAINS),
        "stained lining": bench.scans.another("niches", STAINS),
    }
    for name, scans in sites.items():
        yield _with_intensity(bench, name, scans.pair, partial(_verdict, scans))


def refusals(bench: Bench) -> Iterator[Row]:
    """Pairs that no pose should be accepted for."""
    usual = bench.scans
    elsewhere = usual.another(usual.kind, seed=usual.seed + 1)
    pairs = {
        "two different sites": (elsewhere.pair[0], usual.pair[1]),
        "painted tube": usual.another("blank", stains=0).pair,
        "painted lining": usual.another("niches", stains=0).pair,
    }

    def verdict(result: Result) -> str:
        return "wrongly accepted" if result.status == "aligned" else result.status

    for name, pair in pairs.items():
        yield _with_intensity(bench, name, pair, verdict)


def _with_intensity(
    bench: Bench, name: str, pair: tuple[Path, Path], note: Callable[[Result], str]
) -> Row:
    call = partial(align, *map(read_cloud, pair), device=bench.device)
    return bench.time(name, call, ["align", *pair, "--device", bench.device], note)


def _verdict(scans: Scans, result: Result) -> str:
    if result.status != "aligned":
        return result.status
    return "right" if scans.is_right(result.transform) else "wrong"


def other_tools(bench: Bench) -> Iterator[Row]:
    for name, peer in peers.PEERS.items():
        if missing := [module for module in peer.needs if not find_spec(module)]:
            yield Row(name, note=f"skipped: needs {' and '.join(missing)}, in pointlk[peers]")
        else:
            yield _peer(bench, name)


def _peer(bench: Bench, name: str) -> Row:
    scans, patience = bench.scans, SIZES[bench.scans.size].patience

    def run(voxel: float, repeats: int, limit: float) -> Finished:
        return time_module(peers.__name__, [name, *scans.pair, voxel, repeats], limit)

    def answer(process: Finished) -> dict[str, Any]:
        return json.loads(process.output.splitlines()[-1])

    def is_right(process: Finished) -> bool:
        return process.status == 0 and scans.is_right(np.array(answer(process)["pose"]))

    def merit(process: Finished) -> tuple[bool, float]:
        seconds = Timing(*answer(process)["timing"]).seconds if process.status == 0 else np.inf
        return is_right(process), -seconds

    tries = {voxel: run(voxel, 0, patience) for voxel in VOXELS}
    voxel, best = max(tries.items(), key=lambda each: merit(each[1]))
    if best.status == 0:
        best = time_processes(partial(run, voxel, 0, patience), bench.repeats, good=[0])
    if best.status != 0:
        return Row(name, note=f"gave no pose: {best.complaint}")
    warm = run(voxel, bench.repeats, 2 * patience + ENOUGH)
    python = Timing(*answer(warm)["timing"]) if warm.status == 0 else None
    note = f"{'right' if is_right(best) else 'wrong'}, with voxels of {voxel} m"
    return Row(name, best.timing, python, note)


def shapes(bench: Bench) -> Iterator[Row]:
    targets, turns = copy_pairs(BATCH, bench.scans.seed)
    for backbone in BACKBONES:
        yield _one_by_one(bench, f"{backbone}-modelnet", targets, turns)
        yield _in_a_batch(bench, f"{backbone}-modelnet", targets, turns)


def _one_by_one(bench: Bench, model: str, targets: np.ndarray, turns: np.ndarray) -> Row:
    """The LK stage alone, on another pair each time."""
    solve = partial(align, model=model, stages=["lk"], device=bench.device)
    pairs = zip(targets @ turns, targets, strict=True)
    _, results = time_calls(lambda: solve(*next(pairs)), BATCH - 1)
    right = _count_right(np.array([each.transform for each in results]), turns[1:])
    return Row(model, None, Timing.over([Timing(each.seconds["lk"]) for each in results]), right)


def _in_a_batch(bench: Bench, model: str, targets: np.ndarray, turns: np.ndarray) -> Row:
    solve = partial(align_batch, targets @ turns, targets, model=model, device=bench.device)
    return bench.time(f"{model}, {BATCH} pairs", solve, note=lambda p: _count_right(p, turns))


def _count_right(poses: np.ndarray, turns: np.ndarray) -> str:
    """Of (P, 4, 4) poses that should be the first P of (Q, 3, 3) turns."""
    errors = poses.copy()
    errors[:, :3, :3] = poses[:, :3, :3] @ turns[: len(poses)].mT
    right = sum(np.degrees(se3.angle(error)) < LIMITS.max_degrees for error in errors)
    return f"{right} of {len(poses)} right"
