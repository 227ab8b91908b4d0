"""What the solver and the descriptor rely on, for each registered backbone in each role."""

from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close
from torch.utils._pytree import tree_map_only

from pointlk.backbones import BACKBONES, Cells, create_backbone, finite_difference_jacobian
from pointlk.backbones.heads.describer import PATCH_CHANNELS
from pointlk.backbones.presets import presets
from pointlk.data import InputError

ROLES = {  # the preset, a point's channels, and whether cells fade
    "objects": ("objects", 3, False),
    "objects on scans": ("objects", 3, True),
    "scans": ("scans", 3, True),
    "patches": ("patches", PATCH_CHANNELS, True),
    "reflectance": ("reflectance", 4, True),
}


@pytest.fixture(params=[(name, role) for name in BACKBONES for role in ROLES], ids=", ".join)
def case(request, make_cells):
    name, role = request.param
    preset, inputs, faded = ROLES[role]
    backbone = create_backbone(name, inputs, **getattr(presets(name), preset))
    return backbone.double().eval(), make_cells(faded, inputs)


def test_it_is_deterministic_with_or_without_gradients_or_training(case):
    backbone, cells = case
    features = backbone(cells)
    assert features.shape == (3, backbone.width)
    assert torch.equal(backbone(cells), features)
    with torch.no_grad():
        assert_close(backbone(cells), features)
    assert_close(backbone.train()(cells), features)


def test_a_glance_is_the_features_but_for_rounding(case):
    backbone, cells = case[0].float(), replace(case[1], points=case[1].points.float())
    with torch.no_grad():
        assert_close(backbone.glance(cells), backbone(cells), atol=0.03, rtol=0.03)


@pytest.mark.parametrize("gridded", [False, True])
def test_point_order_does_not_matter_even_with_ties(case, gridded):
    backbone, cells = case
    if gridded:  # many equal distances, but no two points in one place
        cells.points[..., :3] = torch.cartesian_prod(*map(torch.arange, (6, 4, 4))) / 8 - 0.25
    order = torch.randperm(cells.points.shape[1])
    shuffled = Cells(cells.points[:, order], cells.present[:, order], cells.faded)
    assert_close(backbone(shuffled), backbone(cells))


def test_the_jacobian_has_rank_six_and_agrees_with_finite_differences(case):
    backbone, cells = case
    graph = backbone.build_graph(cells)
    features, jacobian = backbone.linearise(cells, graph)
    assert_close(features, backbone.encode(cells, graph))
    assert_close(
        jacobian, finite_difference_jacobian(backbone, cells, graph, 1e-8), atol=1e-5, rtol=0
    )
    singular = torch.linalg.svdvals(jacobian)
    assert (singular[:, 5] > 1e-3 * singular[:, 0]).all()


def test_the_jacobian_can_be_trained(case):
    """The gradient through it agrees with a finite difference in the weights."""
    backbone, cells = case
    graph = backbone.build_graph(cells)
    loss = backbone.linearise(cells, graph)[1].square().sum()
    loss.backward()
    expected = 0
    with torch.no_grad():
        for parameter in backbone.parameters():
            parameter += (nudge := 1e-10 * torch.randn_like(parameter))
            expected += 0 if parameter.grad is None else (parameter.grad * nudge).sum()
        change = backbone.linearise(cells, graph)[1].square().sum() - loss
    assert_close(change, expected, atol=0, rtol=1e-3)


def test_padding_and_other_cells_do_not_count(case):
    backbone, cells = case
    kept = cells.present[1]
    alone = Cells(cells.points[1:2, kept], cells.present[1:2, kept], cells.faded)
    assert_close(backbone(cells)[1:2], backbone(alone))


def test_empty_and_tiny_cells_give_zeros_and_finite_gradients(case):
    backbone, cells = case
    cells.present[0] = False
    cells.present[1, 2:] = False  # a single point
    cells.points[2] = 0  # all in one place, where the radius has no gradient
    features, jacobian = backbone.linearise(cells, backbone.build_graph(cells))
    assert not features[0].any() and not jacobian[0].any() and not backbone(cells)[0].any()
    (features.sum() + jacobian.sum()).backward()
    assert all(each.grad.isfinite().all() for each in backbone.parameters())


def test_points_cross_the_rim_without_a_jump_and_count_for_nothing_beyond_it(case):
    backbone, cells = case
    cells = replace(cells, faded=True)
    graph, xyz = backbone.build_graph(cells), cells.points[..., :3]
    radii = xyz.norm(dim=-1, keepdim=True)

    def with_outer_points_at(radius):
        moved = torch.cat([xyz.where(radii < 0.7, xyz * radius / radii), cells.points[..., 3:]], -1)
        return backbone.encode(replace(cells, points=moved), graph)

    assert_close(with_outer_points_at(1 - 1e-9), with_outer_points_at(1 + 1e-9), atol=1e-6, rtol=0)
    assert not backbone(replace(cells, points=cells.points + 3)).any()


def test_a_graph_survives_rigid_motion(case):
    backbone, cells = case
    turn = torch.linalg.qr(torch.randn(3, 3, dtype=torch.float64)).Q
    xyz = cells.points[..., :3] @ turn + 0.05
    moved = replace(cells, points=torch.cat([xyz, cells.points[..., 3:]], -1))
    reused = backbone.encode(moved, backbone.build_graph(cells))
    assert_close(reused, backbone(moved), atol=1e-4, rtol=1e-3)


def test_no_tensor_is_left_on_the_cpu(case):
    backbone, cells = case
    graph = tree_map_only(torch.Tensor, lambda each: each.to("meta"), backbone.build_graph(cells))
    points = cells.points.to("meta").requires_grad_()
    elsewhere = Cells(points, cells.present.to("meta"), cells.faded)
    features, jacobian = backbone.to("meta").linearise(elsewhere, graph)
    (features.sum() + jacobian.sum() + backbone.encode(elsewhere, graph).sum()).backward()
    assert jacobian.is_meta and jacobian.shape == (3, backbone.width, 6) and points.grad.is_meta


def test_unknown_names_and_settings_are_refused():
    with pytest.raises(InputError, match=r"there are: .*igcn"):
        create_backbone("dgcnn")
    with pytest.raises(InputError, match="max, sum, mean, not 'median'"):
        create_backbone("igcn", aggregation="median")


@pytest.mark.parametrize("name", ["pointnet", "igcn", "mgsagc"])
def test_a_plain_tensor_is_a_batch_without_padding(name):
    torch.manual_seed(0)
    backbone, points = create_backbone(name).eval(), torch.rand(2, 64, 3)
    assert torch.equal(backbone(points), backbone(Cells(points, torch.ones(2, 64, dtype=bool))))
    with pytest.raises(InputError, match=r"\(B, N, 3\)"):
        backbone(points[0])
