"""Whether a device gives the CPU's results, and how fast, on one simulated pair of scans."""

import copy
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from ...backbones import Architecture, Model, load_model, shipped_models
from ...backbones.devices import keeping_random_state
from ...data import Cloud
from ...data.simulation import simulate
from ...registration import align
from ...registration.geometry import choose_voxel, se3
from ..training.batches import draw
from ..training.data.scan_pairs import ScanPair, View
from ..training.loop import Objective
from ..training.parts import PARTS, SHAPE_PARTS, scan_tasks

ROUGH = 0, 0, 0.03, 0.2, 0.1, 0  # the twist by which LK's start is off
# Rounding can change a maximum's winner or a robust weight, so nothing agrees to the last digit.
SAME_RESULT, SAME_LK = 0.002, 0.05  # metres
SAME_GRADIENT = 0.05  # of its length


@dataclass(frozen=True)
class Check:
    name: str
    difference: float
    limit: float
    unit: str
    cpu_seconds: float
    device_seconds: float

    @property
    def agrees(self) -> bool:
        return self.difference <= self.limit  # NaN does not


@dataclass(frozen=True)
class Sample:
    source: Cloud
    target: Cloud
    truth: np.ndarray  # (4, 4)
    pair: ScanPair

    @classmethod
    def simulated(cls, step: float = 0.6, kind: str = "drift") -> "Sample":
        first, second = simulate(kind, 1, step=step, spacing=5, stains=0.15)
        source, target, truth = second.cloud, first.cloud, second.pose_in(first)
        voxel = choose_voxel([source.points, target.points])
        ours, theirs = (View.of(cloud, voxel, np.eye(4)) for cloud in (source, target))
        return cls(source, target, truth, ours.paired_with(theirs, truth))


def model_of(backbone: str) -> Model:
    """The shipped one for tunnels. A backbone without one gets seeded weights."""
    if (name := f"{backbone}-tunnel") in shipped_models():
        return load_model(name)
    with keeping_random_state():
        torch.default_generator.manual_seed(0)
        return Model(Architecture.for_scans(backbone)).eval()


def run_checks(model: Model, other: Model, sample: Sample, repeats: int = 3) -> Iterator[Check]:
    """`model` is on the CPU, and `other` is its copy on the device."""

    def check(name: str, work: Callable[[Model], Tensor], limit: float, unit: str) -> Check:
        (expected, cpu), (found, device) = (_timed(work, each, repeats) for each in (model, other))
        difference = (found - expected).norm(dim=-1).max()
        scale = 1 if unit == "m" else expected.norm()
        return Check(name, float(difference / scale), limit, unit, cpu, device)

    start = se3.exp(np.array(ROUGH)) @ sample.truth
    yield check("align", partial(_moved, sample, None, None), SAME_RESULT, "m")
    yield check("LK alone", partial(_moved, sample, ["lk"], start), SAME_LK, "m")
    if model.reflectance:
        tube = partial(_moved, Sample.simulated(kind="blank"), None, None)
        yield check("align by reflectance", tube, SAME_RESULT, "m")
    for part in PARTS if model.reflectance else SHAPE_PARTS:
        gradient = partial(training_gradient, sample.pair, part)
        yield check(f"training step: {part}", gradient, SAME_GRADIENT, "of the gradient")


def training_gradient(pair: ScanPair, part: str, model: Model) -> Tensor:
    """(W,) for one seeded batch. A copy is trained, as a batch changes running statistics."""
    task = scan_tasks(copy.deepcopy(model), [pair], [pair])[part]()
    objective = Objective(task).train()
    objective(draw(task, np.random.default_rng(0))).backward()
    gradients = [each.grad for each in objective.parameters() if each.grad is not None]
    return nn.utils.parameters_to_vector(each.contiguous() for each in gradients)


def _moved(
    sample: Sample, stages: list[str] | None, start: np.ndarray | None, model: Model
) -> Tensor:
    """(N, 3) where an alignment puts some of the source's points."""
    result = align(sample.source, sample.target, model=model, stages=stages, init=start)
    return torch.from_numpy(se3.apply(result.transform, sample.source.points[::500]))


def _timed(work: Callable[[Model], Tensor], model: Model, repeats: int) -> tuple[Tensor, float]:
    """The result and the best time: the first run also loads kernels."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = work(model).cpu()  # which waits for the device
        times.append(time.perf_counter() - began)
    return result, min(times)
