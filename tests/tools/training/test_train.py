"""`train` on a small stand-in for ModelNet."""

import json

import h5py
import numpy as np
import pytest
import torch

from pointlk.backbones import BACKBONES, Architecture, Model, load_model, save_model
from pointlk.data import InputError
from pointlk.tools.training import recipes
from pointlk.tools.training.data import objects
from pointlk.tools.training.recipes import Settings, train
from pointlk.tools.training.tasks import lk as lk_task


@pytest.fixture(autouse=True)
def few_shapes(monkeypatch, brief):
    monkeypatch.setattr(recipes, "SHAPE_PAIRS", 3)
    monkeypatch.setattr(objects, "BATCH", 2)
    monkeypatch.setattr(lk_task.LKTask, "validation_steps", 2)


@pytest.fixture(scope="module")
def boxes(tmp_path_factory):
    """Points on boxes. The last four have classes that training must not see."""
    folder, rng = tmp_path_factory.mktemp("secret") / "boxes", np.random.default_rng(0)
    points = rng.normal(size=(12, 1024, 3))
    folder.mkdir()
    with h5py.File(folder / "ply_data_train0.h5", "w") as pack:
        pack["data"] = points / np.abs(points).max(2, keepdims=True) * rng.uniform(1, 2, (12, 1, 3))
        pack["label"] = np.arange(12, 24)[:, None]
    return folder


@pytest.mark.parametrize("backbone", BACKBONES)
def test_any_backbone_trains_from_its_classifier(backbone, boxes, tmp_path):
    start, output = tmp_path / "classifier.safetensors", tmp_path / "m.safetensors"
    save_model(Model(Architecture.for_classes(backbone, ["a", "b"])), start)
    outcomes = train([boxes], output, Settings(steps=1), start)
    assert [(each.steps, each.diverged) for each in outcomes.values()] == [(1, False)] * 2
    model, pretrained = load_model(output), load_model(start)
    assert (model.architecture.backbone, model.classifier) == (backbone, None)
    inherited = dict(pretrained.features.named_parameters())
    for name, weights in model.features.named_parameters():
        assert torch.allclose(weights, inherited[name], atol=0.02) != name.startswith("last.")
    [run] = model.card["training"]
    assert (run["from"], run["data"], run["classes"]) == (start.name, ["boxes"], 8)
    assert "academic" in model.card["terms"]
    assert "secret" not in json.dumps(model.card)


def test_a_run_stopped_in_its_second_part_resumes_to_the_same_file(boxes, tmp_path):
    def stop(status, done):
        if status.startswith("patch") and done > 0.5:
            raise KeyboardInterrupt

    unbroken, resumed, settings = tmp_path / "a.st", tmp_path / "b.st", Settings(steps=3)
    train([boxes], unbroken, settings)
    with pytest.raises(KeyboardInterrupt):
        train([boxes], resumed, settings, progress=stop)
    train([boxes], resumed, settings, resume=True)
    assert resumed.read_bytes() == unbroken.read_bytes()
    assert not list(tmp_path.glob("*.resume"))


@pytest.mark.parametrize(
    ("settings", "start", "message"),
    [
        (Settings(parts=["heads"]), None, "no part 'heads'"),
        (Settings(minutes=float("nan")), None, "finite numbers above 0"),
        (Settings(steps=0), None, "finite numbers above 0"),
        (Settings(backbone="dgcnn"), None, "no backbone is called"),
        (Settings(backbone="igcn"), "pointnet-tunnel", "its backbone is pointnet"),
    ],
)
def test_bad_settings_are_refused(settings, start, message, boxes, tmp_path):
    with pytest.raises(InputError, match=message):
        train([boxes], tmp_path / "m.safetensors", settings, start)
    assert not any(tmp_path.iterdir())
