import numpy as np
import pytest
import torch

from pointlk.backbones import Backbone, PointNet, load_model
from pointlk.data import InputError
from pointlk.registration import align, align_batch
from pointlk.registration.geometry import se3
from pointlk.registration.lk import batch
from pointlk.registration.lk import solver as lk


@pytest.fixture
def chair(rng):
    """1,024 points on a seat, a back, an arm and three legs."""
    boxes = np.array(
        [
            [[-0.3, -0.3, 0], [0.3, 0.3, 0]],
            [[-0.3, -0.3, 0], [-0.3, 0.3, 0.55]],
            [[-0.3, 0.3, 0], [0.2, 0.3, 0.2]],
            *(
                [[x, y, -0.45], [x + 0.04, y + 0.04, 0]]
                for x, y in [(-0.3, 0), (0.2, -0.3), (0.2, 0.3)]
            ),
        ]
    )
    chosen = boxes[rng.choice(6, 1024, p=[0.3, 0.3, 0.1, 0.1, 0.1, 0.1])]
    return rng.uniform(chosen[:, 0], chosen[:, 1])


@pytest.fixture
def problem(chair):
    points = torch.from_numpy(chair[None, :200])
    return lk.Problem.whole(points, points)


@pytest.fixture
def starts(rng):
    return torch.from_numpy(se3.exp(rng.normal(0, 0.08, (4, 6))))


@pytest.fixture
def network():
    torch.manual_seed(0)
    return PointNet(widths=(16, 64)).double()


class Moments(Backbone):
    """Gives no Jacobian of its own."""

    width = 12

    def encode(self, cells, graph):
        points = cells.points
        return torch.cat([points.mean(1), (points.mT @ points).flatten(1) / points.shape[1]], 1)


def test_a_batch_converges_as_each_start_would_alone(network, problem, starts):
    with torch.no_grad():
        together = lk.Solver(network, problem).solve(starts, 30)
        alone = lk.Solver(network, problem).solve(starts[2:3], 3)
    assert torch.allclose(together[:3, 2:3], alone)
    assert torch.allclose(together[-1], torch.eye(4).double(), atol=1e-4)


def test_a_backbone_without_a_jacobian_is_solved_by_finite_differences(problem, starts):
    poses = lk.Solver(Moments(), problem).solve(starts, 200, lk.LENIENT)[-1]
    assert torch.allclose(poses, torch.eye(4).double(), atol=0.01)


def test_gradients_pass_through_the_steps(network, problem, starts):
    def error():
        return (lk.Solver(network, problem).solve(starts, 2)[-1] - torch.eye(4)).square().sum()

    weight, direction = network.last.weight, torch.randn_like(network.last.weight)
    slope = (torch.autograd.grad(before := error(), weight)[0] * direction).sum()
    with torch.no_grad():
        weight += 1e-8 * direction
        assert (error() - before) / 1e-8 == pytest.approx(slope.item(), rel=1e-3)


def test_what_the_features_cannot_see_does_not_move(network, problem, starts):
    torch.nn.init.zeros_(network.hidden[0].weight)
    assert torch.equal(lk.Solver(network, problem).solve(starts, 3)[-1], starts)


def test_a_levelled_solve_never_tilts(network, problem, starts):
    poses = lk.Solver(network, problem, levelled=True).solve(starts, 5)[-1]
    assert torch.allclose(poses[:, 2, :3], starts[:, 2, :3])


@pytest.mark.parametrize(("views", "degrees"), [("copy", 0.01), ("halves", 3), ("partial", 3)])
def test_lk_alone_aligns_a_turned_object(case, chair, rng, views, degrees):
    source, target = {
        "copy": (chair, rng.permutation(chair)),
        "halves": np.split(chair, 2),
        "partial": (chair[chair[:, 2] < 0.3], chair[chair[:, 1] > -0.15]),
    }[views]
    pair = case(source, target, np.eye(4)).moved(se3.exp(np.r_[0.4, -0.4, 0.4, 3, 1, 2]), np.eye(4))
    result = pair.align(model="pointnet-modelnet", stages=["lk"])
    assert {step.stage for step in result.steps} == {"start", "lk"}
    assert pair.errors(result.transform)[0] < degrees
    assert pair.errors(result.transform)[1] < degrees / 100


def test_a_symmetric_object_is_ambiguous_and_turned_the_short_way(case, rng):
    points = rng.uniform(-1, 1, (2, 1000, 3))
    boxes = points / np.abs(points).max(-1, keepdims=True) * [0.5, 0.3, 0.15]
    pair = case(*boxes, np.eye(4)).moved(se3.exp(np.r_[0.4, -0.4, 0.4, 3, 1, 2]), np.eye(4))
    result = pair.align(model="pointnet-modelnet")
    assert result.status == "ambiguous"
    assert pair.errors(result.transform)[0] < 3


def test_lk_on_cells_brings_a_scan_in(scanned):
    case = scanned("workings")
    start = se3.exp(np.r_[0.03, 0.03, 0.12, 0.6, -0.5, 0.2]) @ case.truth
    result = align(case.source, case.target, model=load_model(), init=start, stages=["lk"])
    degrees, metres = case.errors(result.transform)
    assert degrees < 1
    assert metres < 0.15


@pytest.mark.parametrize("backbone", ["pointnet", "mgsagc"])
def test_a_batch_of_pairs_is_aligned_at_any_size_and_place(chair, rng, monkeypatch, backbone):
    monkeypatch.setattr(batch, "CPU_POINTS", 1024)
    truths = se3.exp(rng.normal(0, [0.2, 0.2, 0.2, 1e5, 1e5, 1e5], (3, 6)))
    sources = chair[:512] * np.array([1, 1000, 3])[:, None, None]
    targets = se3.apply(truths, sources)[:, rng.permutation(512)]
    poses = align_batch(sources, targets, model=f"{backbone}-modelnet")
    assert np.allclose(poses[:, :3, :3], truths[:, :3, :3], atol=1e-3)
    assert np.allclose(poses[:, :3, 3], truths[:, :3, 3], rtol=0, atol=[[1e-3], [1], [3e-3]])


def test_a_batch_restarts_the_pairs_that_need_it(chair):
    truth = se3.exp(np.r_[0.4, -0.4, 0.4, 3, 1, 2])
    low, wide = chair[chair[:, 2] < 0.3][:700], chair[chair[:, 1] > -0.15][:700]
    poses = align_batch([low, low], se3.apply(truth, np.stack([low, wide])))
    assert (np.degrees(se3.angle(poses @ np.linalg.inv(truth))) < [0.01, 3]).all()


def test_a_bad_batch_is_named(chair):
    holed = np.where(chair > 0.5, np.nan, chair)
    for sources, targets, message in [
        (chair, chair, r"the sources must be \(P"),
        ([chair], [chair, chair], "1 sources but 2 targets"),
        ([chair, chair[:50]], [chair, chair], "as many points"),
        ([chair, chair], [chair, holed], r"targets\[1\]"),
    ]:
        with pytest.raises(InputError, match=message):
            align_batch(sources, targets)
