"""Fine-tuning, end to end on small simulated sites."""

import json
import re
import shutil
import time

import numpy as np
import pytest
import torch

from pointlk.backbones import Architecture, Model, load_model, save_model
from pointlk.data import InputError
from pointlk.data.simulation import simulate, write_site
from pointlk.registration import api
from pointlk.tools.training import comparison, loop, plan
from pointlk.tools.training import finetune as finetuning
from pointlk.tools.training.comparison import Score
from pointlk.tools.training.data import field_data, other_ground
from pointlk.tools.training.finetune import finetune
from pointlk.tools.training.gains import Gain
from pointlk.tools.training.parts import for_scans

pytestmark = pytest.mark.usefixtures("brief")


@pytest.fixture(autouse=True)
def little_other_ground(monkeypatch):
    monkeypatch.setattr(other_ground, "KINDS", ("bolted",))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secret") / "drift"
    write_site(folder, simulate("drift", 1, stations=3, step=0.9, spacing=4))
    return folder


@pytest.fixture(scope="module")
def untrained(tmp_path_factory):
    """One cell, as for objects."""
    torch.manual_seed(0)
    small = {"widths": [16, 32]}
    path = tmp_path_factory.mktemp("secret") / "start.safetensors"
    save_model(Model(Architecture("pointnet", 1, small, small | {"pooling": "mean"})), path)
    return path


def same_weights(first, second):
    pairs = zip(first.state_dict().values(), second.state_dict().values(), strict=True)
    return all(torch.equal(*pair) for pair in pairs)


def test_a_one_cell_model_becomes_a_better_many_cell_one(site, untrained, tmp_path):
    result = finetune(site, tmp_path / "m.safetensors", untrained, steps=45, lk_share=0)
    assert result.improved, result.gains
    assert result.held_out == ["2.laz of drift"]
    assert result.after.right_matches > 1.5 * result.before.right_matches
    model = load_model(tmp_path / "m.safetensors")
    assert model.architecture.cells > 1
    assert model.card["measured"]["held_out"]["after"]["right"] == result.after.right
    assert model.card["training"][-1]["from"] == untrained.name
    assert "secret" not in json.dumps(model.card)


def test_a_run_that_learnt_nothing_is_no_better(site, tmp_path, monkeypatch, pointlk):
    monkeypatch.setattr(plan, "GENTLER", 1e-4)
    output = tmp_path / "m.safetensors"
    code, out, _ = pointlk("finetune", site, "-o", output, "--steps", 2)
    assert code == 0
    assert "No better" in out
    assert re.search(r"LK converges +[\d.]+% +[\d.]+% +[+-][\d.]+ \+/- [\d.]+", out)
    assert same_weights(load_model(output), load_model())


def test_a_part_that_got_worse_is_put_back(site, untrained, tmp_path, monkeypatch):
    gains = {"patches": Gain(0.5, 0.4, 0.01), "lk": Gain(0.5, 0.9, 0.01)}
    monkeypatch.setattr(comparison, "measure_gain", lambda part, *arguments: gains[part])
    monkeypatch.setattr(comparison, "score", lambda *arguments: Score(2, 2, 0, 0.5))
    assert finetune(site, tmp_path / "m.safetensors", untrained, steps=8).improved
    model = load_model(tmp_path / "m.safetensors")
    assert model.card["training"][-1]["kept"] == {"lk": 1}
    assert model.architecture.cells > 1
    assert same_weights(model.describer, load_model(untrained).describer)


def test_too_little_time_for_lk_is_said_before_a_scan_is_read(site, tmp_path, monkeypatch, caplog):
    def stop(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(finetuning, "gather", stop)
    for minutes, warned in (1000, False), (0.001, True):
        with pytest.raises(KeyboardInterrupt):
            finetune(site, tmp_path / "m.safetensors", minutes=minutes)
        assert ("too little time to train the LK features; --minutes" in caplog.text) == warned


def test_minutes_bound_the_whole_run_without_poses(site, tmp_path, monkeypatch):
    now = [0]

    def taking_a_second(work):
        def call(*arguments):
            now[0] += 1
            return work(*arguments)

        return call

    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(plan.Plan, "_lk_problem_seconds", lambda self: 1)
    monkeypatch.setattr(api, "register_scans", taking_a_second(api.register_scans))
    monkeypatch.setattr(loop, "take_step", taking_a_second(loop.take_step))
    shutil.copytree(site, tmp_path / "scans", ignore=shutil.ignore_patterns("*.json"))
    result = finetune(tmp_path / "scans", tmp_path / "m.safetensors", minutes=0.3)
    assert 12 <= now[0] <= 19
    assert result.outcomes["patch descriptor"].steps > 0
    assert result.before.right > 0


def test_the_case_study_trains_and_scores_whole_clouds(site, untrained, tmp_path, pointlk):
    output = tmp_path / "m.safetensors"
    result = finetune(site, output, untrained, steps=2, protocol="copy")
    assert (list(result.outcomes), result.before.right_matches) == (["LK features"], None)
    assert load_model(output).architecture.cells == 1
    options = "--protocol", "copy", "--stages", "lk", "--stages", "none", "--json"
    code, out, _ = pointlk("evaluate", site / "0.laz", "--model", "pointnet-modelnet", *options)
    solved, untouched = json.loads(out)["methods"]
    assert (code, solved["recall"], untouched["recall"]) == (0, 1, 0)
    assert not np.allclose(solved["pairs"][0]["transform"], np.eye(4), atol=0.05)


def test_the_ablation_is_one_table(site, untrained, tmp_path, pointlk):
    first = json.loads((site / "pairs.json").read_text())[0]
    first |= {role: str(site / first[role]) for role in ("source", "target")}
    (tmp_path / "pairs.json").write_text(json.dumps([first]))
    models = "--model", untrained, "--model", "pointnet-tunnel"
    code, out, _ = pointlk("evaluate", tmp_path, "--ablation", "--no-intensity", *models)
    _, _, _, before, without_lk, after = (
        line.strip("| ").split(" | ") for line in out.splitlines()
    )
    assert (code, after[0], without_lk[3], after[3]) == (0, "pointnet-tunnel", "1/1", "1/1")
    assert float(after[-1][:-1]) > 2 * float(before[-1][:-1])


def test_bad_input_is_refused_before_anything_is_written(site, untrained, tmp_path):
    output = tmp_path / "m.safetensors"
    for message, data, to, options in [
        ("holds no scans", tmp_path, output, {}),
        ("no such file", tmp_path / "gone", output, {}),
        ("is also an input", site, untrained, {}),
        ("is also an input", site, site / "1.laz", {}),
        ("no protocol", site, output, {"protocol": "twice"}),
        ("above 0", site, output, {"minutes": float("nan")}),
        ("no run to resume", site, output, {"resume": True}),
    ]:
        with pytest.raises(InputError, match=message):
            finetune(data, to, untrained, **options)
    assert not any(tmp_path.iterdir())


def test_what_a_survey_writes_is_a_site(site, tmp_path, monkeypatch, pointlk):
    shutil.copytree(site, tmp_path / "scans", ignore=shutil.ignore_patterns("*.json", "2.laz"))
    monkeypatch.chdir(tmp_path)
    assert pointlk("survey", "scans/0.laz", "scans/1.laz", "-o", "scans/out")[0] == 0
    monkeypatch.chdir(site)
    code, out, _ = pointlk("evaluate", tmp_path / "scans/out", "--json")
    assert (code, json.loads(out)["recall"]) == (0, 1)
    [found] = field_data.Reading().sites([tmp_path / "scans"])
    assert found.scans == [tmp_path / "scans/0.laz", tmp_path / "scans/1.laz"]
    assert len(found.pairs) == 1


@pytest.mark.parametrize("backbone", ["pointnet", "igcn", "mgsagc"])
def test_only_features_that_will_be_trained_are_slimmed(backbone):
    start = Model(Architecture.for_objects(backbone))
    trained, untouched = for_scans(start, training_lk=True), for_scans(start, training_lk=False)
    assert same_weights(untouched, start)
    assert same_weights(trained.describer, start.describer)
    assert trained.features.width < start.features.width
    if backbone == "pointnet":  # it keeps what it has learned
        assert torch.equal(trained.features.last.weight, start.features.last.weight[::4])
    Model(trained.architecture).load_state_dict(trained.state_dict())


def test_it_learns_reflectance_from_a_sites_intensity(site, untrained, tmp_path, pointlk):
    start = tmp_path / "start.safetensors"
    save_model(load_model(untrained).with_reflectance(), start)
    result = finetune(site, tmp_path / "m.safetensors", start, steps=12, lk_share=0)
    outcome = result.outcomes["reflectance descriptor"]
    assert outcome.after > outcome.before
    assert load_model(tmp_path / "m.safetensors").reflectance


def test_train_gives_a_model_networks_for_reflectance(site, untrained, tmp_path, pointlk):
    parts, output = "reflectance-lk,reflectance-patches", tmp_path / "m.safetensors"
    code, out, _ = pointlk(
        "train", site, "--model", untrained, "--parts", parts, "--steps", 2, "-o", output
    )
    assert code == 0
    assert "reflectance LK features" in out
    assert load_model(output).reflectance
    assert same_weights(load_model(output).describer, load_model(untrained).describer)
