"""PointNetLK as a module, and the page that shows it."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.data import default_collate

from pointlk.backbones import BACKBONES, Architecture, Model, PointNet, load_model
from pointlk.data import InputError
from pointlk.registration import PointNetLK, RotatedPairs, align, pose_loss
from pointlk.registration.geometry import se3
from pointlk.registration.lk import point_distance

PAGE = Path(__file__).parents[2] / "docs/python.md"
EXAMPLES = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.S)


@pytest.fixture
def shapes(rng):
    """Four random boxes each."""
    corners, sizes = rng.random((2, 48, 4, 1, 3))
    return (corners + sizes * rng.random((48, 4, 64, 3))).reshape(48, -1, 3)


def batch(shapes, protocol="copy", **options):
    return default_collate(list(RotatedPairs(shapes, protocol, seed=1, **options)))


@pytest.mark.parametrize("example", [each for each in EXAMPLES if "optimiser" not in each])
def test_the_examples_run(example):
    exec(example, {})


def test_the_training_loop_lowers_the_error_on_unseen_shapes(shapes, tmp_path, monkeypatch):
    (example,) = (each for each in EXAMPLES if "optimiser" in each)
    monkeypatch.chdir(tmp_path)
    exec(example, names := {})
    source, target, truth = batch(shapes, "noisy")
    with torch.no_grad():
        untrained, trained = (
            point_distance(PointNetLK(model, 5)(source, target).transform, truth, source).mean()
            for model in (Model(names["model"].architecture), names["trained"])
        )
    assert trained < 0.8 * untrained
    assert align(source[0], target[0], model="mine.safetensors").settings["stages"] == [
        "lk",
        "refine",
    ]


@pytest.mark.parametrize("backbone", BACKBONES)
def test_each_backbone_recovers_a_known_pose_and_gets_gradients(shapes, backbone):
    source, target, truth = batch(shapes[:2], max_degrees=20)
    lk = PointNetLK(load_model(f"{backbone}-modelnet").features, 10)
    out = lk(source, target[:, torch.randperm(target.shape[1])])
    assert out.transform.dtype == torch.float32
    assert torch.allclose(out.transform, truth, atol=0.01)
    pose_loss(out.steps, truth, source).backward()
    gradients = torch.cat(
        [each.grad.flatten() for each in lk.parameters() if each.grad is not None]
    )
    assert gradients.isfinite().all()
    assert gradients.any()


def test_gradients_reach_the_points_and_the_start(shapes):
    torch.manual_seed(0)
    source, target, _ = (each.double() for each in batch(shapes[:1, :16], max_degrees=10))
    lk, twist = PointNetLK(PointNet(widths=(8, 32)).double(), 2), torch.zeros(1, 6).double()
    assert torch.autograd.gradcheck(
        lambda points, twist: lk(points, target, se3.exp(twist)).transform,
        (source.requires_grad_(), twist.requires_grad_()),
        eps=1e-8,
        atol=1e-4,
    )


def test_it_gives_the_pose_that_align_gives(shapes):
    source, target, _ = (each.double() for each in batch(shapes[:1], "partial"))
    model = load_model("pointnet-modelnet")
    with torch.no_grad():
        pose = PointNetLK(model, restarts=True)(source, target).transform[0]
    assert np.allclose(
        pose, align(source[0], target[0], model=model, stages=["lk"]).transform, atol=1e-4
    )


def test_a_start_is_used_at_any_size_and_place(shapes, random_pose):
    source, truth = 300 * shapes[:1] + 1e6, random_pose(1e6)[None]
    clouds = torch.tensor(source), torch.tensor(se3.apply(truth, source))
    with torch.no_grad():
        pose = PointNetLK(load_model("pointnet-modelnet"))(*clouds, torch.tensor(truth)).transform
    assert point_distance(pose, torch.tensor(truth), clouds[0]) < 1e-3


def test_autocast_changes_nothing(shapes):
    source, target, _ = batch(shapes[:2], "noisy")
    lk = PointNetLK(Model(Architecture(patches=None)), 3)
    with torch.autocast("cpu"):
        rounded = lk(source, target).transform
    assert torch.equal(rounded, lk(source, target).transform)


def test_a_pair_has_its_true_pose_and_is_drawn_anew_without_a_seed(shapes):
    source, target, truth = RotatedPairs(1000 * shapes, "copy")[3]
    assert torch.allclose(se3.apply(truth, source), target, atol=1e-6)
    assert 0.8 < np.ptp(target.numpy(), axis=0).max() <= 1
    unseeded, seeded = RotatedPairs(shapes), RotatedPairs(shapes, seed=4)
    assert not torch.equal(unseeded[3][2], unseeded[3][2])
    assert torch.equal(seeded[3][2], seeded[3][2])


def test_the_loss_is_the_logarithm_of_the_distance():
    shifted = torch.tensor(se3.translation(np.array([[0.3, 0.4, 0]])))
    loss = pose_loss(shifted, torch.eye(4), torch.rand(1, 9, 3), floor=0.5)
    assert loss.item() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [((9, 3), (1, 9, 3), "source must be"), ((1, 9, 3), (2, 9, 3), "1 sources but 2 targets")],
)
def test_bad_shapes_are_named(source, target, message):
    with pytest.raises(InputError, match=message):
        PointNetLK(PointNet())(torch.rand(source), torch.rand(target))
