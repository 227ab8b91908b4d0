"""Times a classifier's training step, fast form beside plain form, on one thread.

    python tests/backbones/benchmark.py MODELNET

A step is graphs, forward, loss and backward. Both forms take turns, and the least processor time
of each counts, so that other work on the machine matters little.
"""

import sys
import time
from functools import partial

import torch
from plain import PLAIN

from pointlk.backbones import Architecture, Model
from pointlk.backbones.shapes import whole_shapes
from pointlk.data.modelnet import load_modelnet

BATCH = 32
ROUNDS = 5


def step(model, encode, cells, labels):
    """Its seconds, and its gradient."""
    torch.manual_seed(0)  # the same dropout
    model.zero_grad()
    began = time.process_time()
    scores, _ = model.classifier(encode(cells, model.features.build_graph(cells)))
    torch.nn.functional.cross_entropy(scores, labels).backward()
    return time.process_time() - began, torch.cat(
        [each.grad.ravel() for each in model.parameters()]
    )


def main(folder):
    torch.set_num_threads(1)
    shapes = load_modelnet(folder, "test")
    cells = whole_shapes(torch.from_numpy(shapes.points[:BATCH]))
    labels = torch.from_numpy(shapes.labels[:BATCH])
    for name, plain in PLAIN.items():
        model = Model(Architecture.for_classes(name, shapes.classes))
        forms = model.features.encode, partial(plain, model.features)
        rounds = [[step(model, form, cells, labels) for form in forms] for _ in range(ROUNDS)]
        fast, slow = (1000 * min(each[form][0] for each in rounds) / len(labels) for form in (0, 1))
        (_, ours), (_, theirs) = rounds[-1]
        print(
            f"{name}: fast {fast:.1f} ms a shape, plain {slow:.1f} ms, {slow / fast:.1f} times;"
            f" gradients differ by {(ours - theirs).norm() / theirs.norm():.0e} of their length"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
