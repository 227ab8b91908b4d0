"""What can be checked of CUDA without a GPU."""

import copy
import subprocess
import sys

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from pointlk.backbones import BACKBONES, Architecture, Model
from pointlk.registration.lk import solver as lk
from pointlk.tools.benchmark import device_check
from pointlk.tools.training.parts import PARTS

aten = torch.ops.aten


class OneDevice(TorchDispatchMode):
    """Refuses what CUDA would. The meta device alone lets some mixtures through."""

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        checked = arguments, keywords
        if operation is aten.nonzero.default and arguments[0].is_meta:  # which has no values
            return arguments[0].new_empty(100, arguments[0].ndim, dtype=torch.int64)
        if operation.overloadpacket in (aten.index, aten.copy_):  # these take the CPU's too
            checked = () if arguments[0].is_meta else checked
        tensors = [each for each in tree_leaves(checked) if isinstance(each, torch.Tensor)]
        devices = {each.device.type for each in tensors if each.ndim}
        assert len(devices) < 2, f"{operation} got a tensor that was left on the CPU"
        return operation(*arguments, **keywords or {})


@pytest.fixture(scope="module")
def sample():
    return device_check.Sample.simulated(step=1.5)


def on_meta(backbone):
    return Model(Architecture.for_scans(backbone)).with_reflectance().to("meta")


def test_a_tensor_left_on_the_cpu_is_caught():
    with OneDevice(), pytest.raises(AssertionError, match="left on the CPU"):
        torch.ones(3, 3, device="meta") @ torch.eye(3)


@pytest.mark.parametrize("backbone", BACKBONES)
def test_lk_leaves_nothing_on_the_cpu_and_keeps_poses_in_float64(backbone):
    points = torch.empty(2, 64, 3, device="meta")
    starts = torch.eye(4, dtype=torch.float64, device="meta").expand(2, 4, 4)
    with OneDevice(), torch.no_grad():
        solver = lk.Solver(on_meta(backbone).features, lk.Problem.whole(points, points), True)
        path = solver.solve(starts, 2)
    assert (path.shape, path.dtype, path.is_meta) == ((2, 2, 4, 4), torch.float64, True)


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("backbone", BACKBONES)
def test_training_leaves_nothing_on_the_cpu(backbone, part, sample, monkeypatch):
    monkeypatch.setattr("pointlk.tools.training.tasks.lk.LKTask.unrolled", 2)
    model = on_meta(backbone)
    with OneDevice():
        gradient = device_check.training_gradient(sample.pair, part, model)
    assert gradient.is_meta
    assert len(gradient) > 1000


def test_the_checks_notice_a_device_that_computes_something_else(sample):
    model = device_check.model_of("pointnet")
    faulty = copy.deepcopy(model)
    for parameter in faulty.features.parameters():
        parameter.data = parameter.data.flip(-1)
    verdicts = {
        each.name: each.agrees for each in device_check.run_checks(model, faulty, sample, 1)
    }
    assert not verdicts["training step: lk"]
    assert verdicts["training step: patches"]


def test_the_command_runs_with_the_cpu_standing_in_and_without_open3d():
    program = "import sys; sys.modules['open3d'] = None; from pointlk.tools.cli import main; main()"
    options = ["--device", "cpu", "--backbone", "pointnet", "--repeats", "1"]
    command = [sys.executable, "-c", program, "check-device", *options]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "standing in" in printed
    assert "7 of 7 checks agree" in printed


@pytest.mark.parametrize("backbone", BACKBONES)
def test_an_lk_step_never_waits_for_the_device(backbone):
    """Reading a meta tensor's value raises. A copy to or from the host would wait too."""

    class NoCopies(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
            result = operation(*arguments, **keywords or {})
            tensors = [each for each in tree_leaves((arguments, result)) if torch.is_tensor(each)]
            assert all(each.is_meta or not each.ndim for each in tensors), operation
            return result

    points = torch.empty(2, 64, 3, device="meta")
    starts = torch.eye(4, dtype=torch.float64, device="meta").expand(2, 4, 4)
    with OneDevice(), torch.no_grad():
        solver = lk.Solver(on_meta(backbone).features, lk.Problem.whole(points, points))
        solver.solve(starts, 1)  # builds the source's graph
    with NoCopies(), torch.no_grad():
        assert len(solver.solve(starts, 3)) == 3
