"""The fast forms, against plain references."""

import numpy as np
import pytest
import torch
from numpy.polynomial.chebyshev import chebval
from torch.testing import assert_close

from pointlk.backbones import Cells, create_backbone, finite_difference_jacobian
from pointlk.backbones.igcn.messages import Terms, find_winners, winners_by_gathering
from pointlk.backbones.mgsagc.chebyshev import ChebyshevKernel, azimuth_waves
from pointlk.backbones.ops import graphs
from pointlk.backbones.ops.edge_sums import dots_by_autograd, sum_over_edges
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


def test_the_gpu_route_gives_the_same_gradient_for_edge_weights(make_cells):
    edges = graphs.radius_graphs(make_cells(), [3])[0]
    features, weights = torch.randn(288, 5), torch.randn(2, len(edges.steps), requires_grad=True)
    sums, pull = sum_over_edges(Jet(features), Jet(weights), edges).value, torch.randn(2, 288, 5)
    expected = torch.autograd.grad(sums, weights, pull)[0]
    assert_close(dots_by_autograd(pull.flatten(0, 1), features, weights, edges), expected)


def test_the_kernel_is_the_product_of_the_two_chebyshev_series():
    """Where the series in azimuth is smooth already, cutting its harmonics changes nothing."""
    azimuths, lengths = np.linspace(-3, 3, 16), np.arange(1, 17) / 16
    ends = np.c_[np.sin(azimuths), np.cos(azimuths), 0 * azimuths] * lengths[:, None]
    cells = Cells(torch.tensor(np.r_[[[0, 0, 0]], ends])[None].float(), torch.ones(1, 17).bool())
    spacing = torch.cdist(cells.points[0], cells.points[0]).sort().values[:, 1].mean().item()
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
