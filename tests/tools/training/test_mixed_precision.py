"""Every backbone's training steps under autocast: on a GPU, and with the CPU standing in."""

from contextlib import contextmanager, nullcontext

import numpy as np
import pytest
import torch

from pointlk.backbones import BACKBONES, Architecture, Model, load_model
from pointlk.data.datasets.shapenet_part import PART_COUNTS, PartShapes
from pointlk.data.modelnet import Shapes
from pointlk.registration.search import Cue
from pointlk.tools.benchmark.device_check import Sample
from pointlk.tools.training.batches import draw
from pointlk.tools.training.tasks import classification
from pointlk.tools.training.tasks.classification import ClassTask
from pointlk.tools.training.tasks.descriptor import PatchTask
from pointlk.tools.training.tasks.segmentation import PartTask

NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
TASKS = [(name, task) for name in BACKBONES for task in ("classes", "shape", "reflectance")] + [
    ("igcn", "parts")
]


@contextmanager
def cuda_switch():
    """It casts nothing on the CPU, but reaches all code that asks whether autocast is on."""
    torch.set_autocast_enabled("cuda", True)
    try:
        yield
    finally:
        torch.set_autocast_enabled("cuda", False)


@pytest.fixture(scope="module")
def pair():
    return Sample.simulated(step=1.5).pair


def gradients(backbone, kind, pair, device, context):
    torch.manual_seed(0)
    points = np.random.default_rng(0).random((8, 64, 3), "f4") * np.float32([1, 0.6, 0.3])
    if kind in ("shape", "reflectance"):
        task = PatchTask(getattr(Cue, kind)(load_model(f"{backbone}-tunnel")), [pair], [pair])
    elif kind == "classes":
        model = load_model(f"{backbone}-classifier")
        shapes = Shapes(points, np.arange(8), model.architecture.classes)
        task = ClassTask(model, shapes, shapes)
    else:
        shapes = PartShapes(points, np.zeros(8, int), (points[..., 0] > 0.5).astype(int))
        task = PartTask(Model(Architecture.for_parts(backbone, PART_COUNTS)), shapes, shapes)
    task.network.to(device).train()
    with context:
        loss = task.loss(draw(task, np.random.default_rng(0)))
    loss.backward()
    return loss.item(), {name: each.grad for name, each in task.network.named_parameters()}


@pytest.mark.parametrize("way", ["switch", "cpu", pytest.param("cuda", marks=NEEDS_GPU)])
@pytest.mark.parametrize(("backbone", "kind"), TASKS)
def test_a_step_under_autocast_reaches_every_weight_with_the_same_loss(
    backbone, kind, way, pair, monkeypatch
):
    monkeypatch.setattr(classification, "quick_dtype", lambda device: torch.float32)
    device = "cuda" if way == "cuda" else "cpu"
    context = cuda_switch() if way == "switch" else torch.autocast(device, torch.bfloat16)
    expected, exact = gradients(backbone, kind, pair, device, nullcontext())
    loss, rounded = gradients(backbone, kind, pair, device, context)
    assert loss == pytest.approx(expected, rel=0.05)
    assert all(each is not None and each.isfinite().all() for each in rounded.values())
    ours, theirs = (torch.cat([g.flatten() for g in each.values()]) for each in (exact, rounded))
    assert torch.cosine_similarity(ours, theirs, 0) > 0.8
