"""What leaving out a stage does, and what a call leaves as it was."""

import time
from dataclasses import replace

import numpy as np
import pytest
import torch

from pointlk.backbones import load_model
from pointlk.data.simulation import simulate
from pointlk.registration import Config, Reason, stages
from pointlk.registration.config import DegeneracyConfig
from pointlk.registration.geometry import se3
from pointlk.registration.icp.plane_pairs import find_plane_pairs
from pointlk.registration.preprocess.pair import Pair
from pointlk.registration.verify.degeneracy import Degeneracy


@pytest.mark.parametrize("names", [["search"], ["search", "lk"], ["lk"], []])
@pytest.mark.parametrize("kind", ["sprayed", "segmental"])
def test_icp_does_not_move_the_result_unless_asked(scanned, kind, names):
    case = scanned(kind)
    result = case.align(stages=names, init=None if "search" in names else case.slid(1.7))
    assert {step.stage for step in result.steps} <= {"start", *names}
    assert set(result.seconds) == {"read", "prepare", "verify", *names}


def test_all_icp_is_timed_as_refine(scanned, monkeypatch):
    now, refine = [0.0], stages.refine

    def one_second_each(pair, hypotheses, schedule):
        now[0] += schedule.planes > 0
        return refine(pair, hypotheses, schedule)

    monkeypatch.setattr(stages, "refine", one_second_each)
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    seconds = scanned("drift").align().seconds
    assert seconds["refine"] == sum(seconds.values()) >= 2


def test_a_rough_start_that_slipped_by_a_ring_is_mended_with_no_search(scanned):
    case = scanned("segmental")
    case.check(case.align(init=case.slid(2.5), stages=["lk", "refine"]))


def test_the_callers_model_and_random_state_are_left_alone(scanned):
    model = load_model().train()
    weights, state = [each.clone() for each in model.state_dict().values()], torch.get_rng_state()
    scanned("drift").check(scanned("drift").align(model=model, device="cpu"))
    assert all(part.training for part in model.modules())
    assert all(map(torch.equal, weights, model.state_dict().values()))
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(("kind", "least", "most"), [("blank", -0.3, 0.3), ("drift", 0.7, 1)])
def test_slopes_along_a_tunnel_correlate_only_on_relief(kind, least, most):
    target, source = simulate(kind, 1, step=0.5, spacing=7)
    pair = Pair.of(source.cloud, target.cloud, 0.2)
    planes = find_plane_pairs(pair, pair.to_local(source.pose_in(target)), 5000)
    along = Degeneracy.of(planes, False).weakest
    assert least < planes.correlation_along(along) < most


def test_a_config_reaches_the_verdict(scanned):
    strict = replace(Config(), degeneracy=DegeneracyConfig((1.0, 0), (1.0, 0)))
    assert scanned("drift").align(config=strict).reason_codes[0] is Reason.DEGENERATE


def test_a_result_prints_in_one_line(scanned):
    case = scanned("drift")
    text = str(case.align())
    assert text.startswith("<Result aligned: ")
    assert f"{np.degrees(se3.angle(case.truth)):.1f}"[:-2] in text
    assert "\n" not in text
    assert len(text) < 160
