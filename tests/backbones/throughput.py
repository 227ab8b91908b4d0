"""Shapes and pairs a second on a device, for docs/speed.md. Not a test.

python tests/backbones/throughput.py ModelNet40 cuda 4
"""

import sys
import time
from functools import partial

import numpy as np

from pointlk.backbones import BACKBONES, choose_device, load_model
from pointlk.data.datasets.object_pairs import random_rotations
from pointlk.data.modelnet import load_modelnet
from pointlk.registration import align_batch
from pointlk.tools.training.data import objects
from pointlk.tools.training.loop import stepping
from pointlk.tools.training.tasks import classification
from pointlk.tools.training.tasks.lk_on_shapes import ShapeTask

EPOCH = 9843  # ModelNet40's training shapes
PAIRS = 256


def calls_a_second(call, seconds):
    """Over at least `seconds`, after half as long to warm up. Each call waits for the device."""
    for length in seconds / 2, seconds:
        began, calls = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - began) < length:
            call()
            calls += 1
    return calls / elapsed


def main(folder, device, seconds):
    shapes, device, seconds = load_modelnet(folder, "train"), choose_device(device), float(seconds)
    targets = shapes.points[:PAIRS]
    turns = random_rotations(len(targets), 40, np.random.default_rng(0))
    problem = partial(objects.object_problem, shapes.points, device)
    for name in BACKBONES:
        task = classification.ClassTask(load_model(f"{name}-classifier").to(device), shapes, shapes)
        rate = classification.BATCH * calls_a_second(stepping(task), seconds)
        print(f"{name}: pretraining, {rate:.0f} shapes a second, {EPOCH / rate:.1f} s an epoch")
        task = ShapeTask(load_model(f"{name}-modelnet").to(device).features, problem, problem)
        rate = objects.BATCH * calls_a_second(stepping(task), seconds)
        print(f"{name}: training LK, {rate:.0f} pairs a second")
        solve = partial(align_batch, targets @ turns, targets, model=f"{name}-modelnet")
        poses = solve(device=device)
        cosines = ((poses[:, :3, :3] * turns).sum((1, 2)) - 1) / 2
        right = (cosines > np.cos(np.radians(5))).sum()
        rate = len(targets) * calls_a_second(partial(solve, device=device), seconds)
        print(f"{name}: aligning, {rate:.0f} pairs a second, {right} of {len(targets)} right")


if __name__ == "__main__":
    main(*sys.argv[1:])
