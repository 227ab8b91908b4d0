"""The fast forms and the compiled graphs, against plain references."""

import numpy as np
import pytest
import torch
from numpy.polynomial.chebyshev import chebval
from torch.testing import assert_close

from pointlk.backbones import Cells, create_backbone, finite_difference_jacobian
from pointlk.backbones.igcn.messages import Terms, find_winners, winners_by_gathering
from pointlk.backbones.mgsagc.chebyshev import ChebyshevKernel, azimuth_waves
from pointlk.backbones.ops import graphs
from pointlk.backbones.ops.jet import Jet
from pointlk.backbones.presets import presets

SMALL = {"depths": [2, 1], "growth": 8, "width": 24, "neighbours": 7, "radius": 0.4}
ABLATIONS = [{"fusion": "pre"}, {"aggregation": "sum"}, {"aggregation": "mean"}, {"width": None}]
MATRICES = {"weights": "matrix", "convolved": 16}
VARIANTS = [
    *(("igcn", SMALL | ablation) for ablation in ABLATIONS),
    *((name, {}) for name in ("igcn", "mgsagc")),
    *((name, presets(name).patches) for name in ("igcn", "mgsagc")),
    ("mgsagc", {"modules": 1, "scales": 1, "order": 8, "harmonics": 3}),
    ("mgsagc", MATRICES),
]


@pytest.mark.parametrize("faded", [False, True])
@pytest.mark.parametrize(("name", "settings"), VARIANTS, ids=str)
def test_outputs_and_gradients_match_the_plain_form(name, settings, faded, plain, make_cells):
    backbone, cells = create_backbone(name, **settings).double().eval(), make_cells(faded)
    for norm in (each for each in backbone.modules() if isinstance(each, torch.nn.BatchNorm1d)):
        norm.running_mean.normal_(0, 0.1), norm.running_var.uniform_(0.5, 2)
    graph, pull = backbone.build_graph(cells), torch.randn(3, backbone.width, dtype=torch.float64)
    fast, slow = backbone.encode(cells, graph), plain[name](backbone, cells, graph)
    assert_close(fast, slow, atol=1e-5, rtol=1e-5)
    ours, theirs = (torch.autograd.grad(each, backbone.parameters(), pull) for each in (fast, slow))
    assert_close(ours, theirs, atol=1e-3, rtol=1e-4)


def test_the_compiled_differences_match_the_plain_form(plain, make_cells):
    """Only single precision, in cells with no rim, takes that route."""
    backbone, cells = create_backbone("mgsagc", **MATRICES).eval(), make_cells(dtype=torch.float32)
    graph, pull = backbone.build_graph(cells), torch.randn(3, backbone.width)
    fast, slow = backbone.encode(cells, graph), plain["mgsagc"](backbone, cells, graph)
    assert_close(fast, slow, atol=1e-4, rtol=1e-4)
    ours, theirs = (torch.autograd.grad(each, backbone.parameters(), pull) for each in (fast, slow))
    assert_close(ours, theirs, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(("name", "settings"), [("igcn", {}), ("mgsagc", {}), ("mgsagc", MATRICES)])
def test_gradients_for_a_rigid_motion_match_the_plain_form(name, settings, plain, make_cells):
    """Only for those: the fast forms take the lengths of edges from the graph."""
    backbone, cells = create_backbone(name, **settings).double().eval(), make_cells(faded=True)
    graph, twists = backbone.build_graph(cells), torch.zeros(3, 6).double().requires_grad_()
    moved = cells.nudged(twists)
    outputs = backbone.encode(moved, graph), plain[name](backbone, moved, graph)
    ours, theirs = (torch.autograd.grad(each.sum(), twists, retain_graph=True) for each in outputs)
    assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


def test_a_classifier_normalises_by_its_batch_as_the_plain_form_does(plain, make_cells):
    backbone, cells = create_backbone("mgsagc").double(), make_cells(count=1)
    frozen = backbone(cells)
    backbone.batch_statistics = True
    expected = plain["mgsagc"](backbone, cells, backbone.build_graph(cells))
    assert_close(backbone(cells), expected, atol=1e-4, rtol=0)
    assert not torch.allclose(backbone(cells), frozen)


@pytest.mark.parametrize(("name", "settings"), [*VARIANTS[: len(ABLATIONS)], VARIANTS[-1]], ids=str)
def test_other_settings_have_exact_jacobians_too(name, settings, make_cells):
    backbone, cells = create_backbone(name, **settings).double(), make_cells(faded=True)
    graph = backbone.build_graph(cells)
    expected = finite_difference_jacobian(backbone, cells, graph, 1e-8)
    assert_close(backbone.linearise(cells, graph)[1], expected, atol=1e-4, rtol=1e-5)


def test_the_gpu_route_picks_the_same_winners(make_cells):
    balls = graphs.ball_query(make_cells(dtype=torch.float32), 0.4, 9)
    terms = Terms(Jet(torch.randn(3, 96, 20)), Jet(torch.randn(3, 96, 20)), torch.randn(20))
    assert_close(find_winners(terms, balls), winners_by_gathering(terms, balls))


def distances_in(cells, row):
    distances = torch.cdist(cells.points[row], cells.points[row])
    return distances.masked_fill(~(cells.present[row] & cells.present[row, :, None]), torch.inf)


def test_a_ball_holds_the_nearest_points_within_its_radius(make_cells):
    cells = make_cells()
    distances, balls = distances_in(cells, 1), graphs.ball_query(cells, 0.4, 8)
    sizes = set()
    for point in cells.present[1].nonzero()[:, 0].tolist():
        nearest = {
            row for row in distances[point].argsort()[:8].tolist() if distances[point, row] <= 0.4
        }
        assert balls.neighbours[1, point, 0] == point
        assert set(balls.neighbours[1, point].tolist()) == nearest
        sizes.add(len(nearest))
    assert min(sizes) < max(sizes) == 8


def test_each_pooled_point_is_the_farthest_from_those_before(make_cells):
    cells = make_cells()
    rows, present = graphs.farthest_points(cells, 4)
    assert present.sum(1).tolist() == [24, 16, 24]
    distances = distances_in(cells, 0)
    assert all(rows[0, n] == distances[rows[0, :n]].amin(0).argmax() for n in range(1, 24))


def test_scales_are_multiples_of_the_mean_nearest_distance(make_cells):
    cells = make_cells(count=1)
    distances = distances_in(cells, 0)
    spacing = distances.sort().values[:, 1].mean()
    for multiple, edges in zip([2, 30], graphs.radius_graphs(cells, [2, 30]), strict=True):
        pairs = torch.stack([edges.centres, edges.neighbours], 1)
        assert sorted(pairs.tolist()) == (distances <= multiple * spacing).nonzero().tolist()
        assert torch.equal(pairs[edges.reverse], pairs.flip(1))
        exact = distances[*pairs.T] / (multiple * spacing) * graphs.DISTANCE_STEPS
        assert (edges.steps - exact).abs().max() < 0.501


def test_a_point_that_is_not_finite_joins_no_graph(make_cells):
    cells = make_cells(count=1)
    cells.points[0, 5, 1] = torch.nan
    assert (graphs.ball_query(cells, 0.4, 8).neighbours == 5).sum() == 8
    assert 5 not in graphs.radius_graphs(cells, [4])[0].neighbours


def test_the_kernel_is_the_product_of_the_two_chebyshev_series():
    """Where the series in azimuth is smooth already, cutting its harmonics changes nothing."""
    azimuths, lengths = np.linspace(-3, 3, 16), np.arange(1, 17) / 16
    ends = np.c_[np.sin(azimuths), np.cos(azimuths), 0 * azimuths] * lengths[:, None]
    cells = Cells(torch.tensor(np.r_[[[0, 0, 0]], ends])[None].float(), torch.ones(1, 17).bool())
    spacing = distances_in(cells, 0).sort().values[:, 1].mean().item()
    edges = graphs.radius_graphs(cells, [1.0001 / spacing])[0]

    def around(x):
        return 0.5 + np.cos(np.pi * x) - 2 * np.sin(2 * np.pi * x)

    kernel = ChebyshevKernel(order=120, harmonics=2).requires_grad_(False)
    kernel.azimuth[:] = torch.tensor(np.polynomial.chebyshev.chebinterpolate(around, 120))
    weights = kernel(edges, azimuth_waves(cells.points[0], edges, 2, turning=False)).value
    outward = (edges.centres == 0) & (edges.neighbours > 0)
    by_distance = chebval(2 * lengths - 1, kernel.distance.numpy() / np.arange(1, 122))
    expected = (by_distance * around(azimuths / np.pi))[edges.neighbours[outward] - 1]
    assert outward.sum() == 16
    np.testing.assert_allclose(weights[outward], expected, atol=1e-4)
