"""Models, their heads and their checkpoints."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch.testing import assert_close

from pointlk.backbones import (
    BACKBONES,
    Architecture,
    Model,
    find_checkpoint,
    load_model,
    save_model,
    shipped_models,
)
from pointlk.backbones.heads.classifier import Classifier
from pointlk.backbones.shapes import whole_shapes
from pointlk.backbones.tensor_file import read_tensors
from pointlk.data import InputError
from pointlk.data.datasets.shapenet_part import PART_COUNTS, PartShapes, list_shapes, load_shapes
from pointlk.data.modelnet import load_modelnet
from pointlk.tools.evaluation.classes import class_accuracy, classify, mean_average_precision
from pointlk.tools.evaluation.parts import mean_ious, segment
from pointlk.tools.training.loop import Objective, take_step
from pointlk.tools.training.muon import Muon
from pointlk.tools.training.tasks.segmentation import PartTask

CLASSES = [str(label) for label in range(40)]


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_igcn_has_the_published_number_of_parameters():
    model = Model(Architecture.for_classes("igcn", CLASSES))
    assert (count(model.features), count(model)) == (297_344, 570_536)


def test_mgsagc_retrieves_by_a_layer_of_512():
    model = Model(Architecture.for_classes("mgsagc", CLASSES)).eval()
    assert classify(model, np.random.default_rng(0).random((2, 64, 3), "f4"))[1].shape == (2, 512)


def test_a_classifier_sees_a_shape_centred_and_scaled():
    points = whole_shapes(5 * torch.randn(2, 50, 3) + 7).points
    assert_close(points.mean(1), torch.zeros(2, 3))
    assert_close(points.square().sum(2).mean(1), torch.full((2,), 0.25))


def test_calibration_gives_evaluation_the_statistics_of_a_batch():
    head, features = Classifier(8, 3, (16, 16)).eval(), 3 * torch.randn(4000, 8) + 1
    head.calibrate(features)
    assert_close(head(features)[1], head.train()(features)[1], atol=1e-2, rtol=0)


@pytest.mark.parametrize("backbone", BACKBONES)
def test_a_classifier_round_trips_and_becomes_a_model_for_pairs(backbone, tmp_path, make_cells):
    card = {"terms": "none", "measured": {"accuracy": 0.5}}
    model, cells = Model(Architecture.for_classes(backbone, CLASSES), card), make_cells(dtype=None)
    model.features(cells)  # moves any running statistics
    save_model(model.eval(), tmp_path / "a.safetensors")
    loaded = load_model(tmp_path / "a.safetensors")
    assert (loaded.architecture, loaded.card, loaded.describer) == (model.architecture, card, None)
    assert_close(loaded.state_dict(), model.state_dict())
    paired = loaded.for_pairs(cells=24).train()
    assert paired.classifier is None and paired.describer is not None
    assert (paired.architecture.cells, paired.card) == (24, {"terms": "none"})
    assert_close(paired.features(cells), model.features(cells))
    assert_close(paired.for_pairs().state_dict(), paired.state_dict())


@pytest.fixture
def rewritten(tmp_path):
    def write(change, with_digest=False):
        path = tmp_path / "model.safetensors"
        save_model(Model(Architecture.for_scans("igcn")), path)
        with safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["pointlk"])
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
        if not with_digest:
            del header["sha256"]
        change(header, tensors)
        save_file(tensors, path, {"pointlk": json.dumps(header)})
        return path

    return write


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, _: header.update(format_version=99), "newer pointlk"),
        (lambda header, _: header.pop("card"), "damaged"),
        (lambda header, _: header["architecture"].update(backbone="mine"), "called 'mine'"),
        (lambda header, _: header["architecture"]["features"].update(growth=8), "damaged"),
        (lambda header, _: header["architecture"]["features"].update(radius=-1), "above 0"),
        (lambda _, tensors: tensors.popitem(), "damaged"),
        (lambda _, tensors: tensors["features.last.corners"].fill_(torch.nan), "not finite"),
    ],
)
def test_a_checkpoint_that_is_amiss_is_refused(rewritten, change, message):
    with pytest.raises(InputError, match=message):
        load_model(rewritten(change))


def test_a_checkpoint_without_a_digest_opens_whole(rewritten):
    stored = {}
    path = rewritten(lambda header, tensors: stored.update(tensors))
    assert_close(dict(load_model(path).state_dict()), stored, rtol=0, atol=0)


@pytest.mark.parametrize("name", [None, *shipped_models()])
def test_a_partly_zeroed_checkpoint_is_refused(rewritten, name):
    path = rewritten(lambda header, tensors: None, with_digest=True)
    content = bytearray((find_checkpoint(name) if name else path).read_bytes())
    content[-5000:-4000] = bytes(1000)
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged: its weights"):
        load_model(path)


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="reads Linux's list of mappings")
def test_tensors_that_were_read_do_not_map_their_file(rewritten):
    """Windows could not replace it."""
    path = rewritten(lambda header, tensors: None)
    tensors = read_tensors(path, "pointlk", "a checkpoint", 2)[1]
    assert tensors and str(path) not in Path("/proc/self/maps").read_text()


def test_loading_leaves_the_random_state_alone_even_on_several_threads():
    before = torch.get_rng_state()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(load_model, shipped_models()))
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("kept", [0, 5, 200, -4])
def test_a_truncated_checkpoint_is_refused(rewritten, kept):
    path = rewritten(lambda header, tensors: None)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match="damaged"):
        load_model(path)


@pytest.mark.parametrize("name", shipped_models())
def test_shipped_models_load_and_say_how_they_were_trained(name):
    model = load_model(name)
    assert model.card["training"] and name.startswith(model.architecture.backbone)
    assert (model.describer is None) == name.endswith("-classifier") == bool(model.classifier)


@pytest.fixture(scope="module")
def test_shapes(objects):
    return load_modelnet(objects / "modelnet40_ply_hdf5_1024", "test")


@pytest.mark.parametrize("name", [name for name in shipped_models() if "classifier" in name])
def test_shipped_classifiers_name_unseen_shapes(name, test_shapes):
    model = load_model(name)
    assert model.architecture.classes == test_shapes.classes and "academic" in model.card["terms"]
    assert (classify(model, test_shapes.points[:96])[0] == test_shapes.labels[:96]).mean() > 0.8


def test_retrieval_and_class_accuracy_on_worked_examples():
    angles = torch.tensor([0.0, 30, 10, 70, 170]).deg2rad()
    embeddings = torch.stack([angles.cos(), angles.sin()], 1) * torch.arange(1, 6)[:, None]
    # Each one's partner is ranked 2nd, 2nd, 3rd and 2nd; the last has no partner.
    found = mean_average_precision(embeddings, np.array([0, 0, 1, 1, 2]))
    assert found == pytest.approx((1 / 2 + 1 / 2 + 1 / 3 + 1 / 2) / 4)
    assert mean_average_precision(embeddings, np.arange(5)) is None
    assert class_accuracy(np.array([0, 0, 0, 0]), np.array([0, 0, 0, 7])) == 0.5


def test_ious_on_a_worked_example():
    """Two bags, with parts 4 and 5, and a cap, with 6 and 7."""
    truth = np.array([[4, 4, 5, 5], [4, 4, 4, 4], [6, 6, 7, 7]])
    predicted = np.array([[4, 5, 5, 5], [4, 4, 4, 4], [7, 7, 6, 6]])
    scores = mean_ious(predicted, PartShapes(np.zeros((3, 4, 3)), np.array([1, 1, 2]), truth))
    first = (1 / 2 + 2 / 3) / 2
    assert scores["instance_miou"] == pytest.approx((first + 1 + 0) / 3)
    assert scores["class_miou"] == pytest.approx(((first + 1) / 2 + 0) / 2)


def test_the_segmenter_fits_the_four_sample_shapes(objects):
    folder = objects / "shapenetpart_sample"
    shapes = load_shapes(list_shapes(folder, "train") + list_shapes(folder, "test"))
    shapes = replace(shapes, points=shapes.points[:, :192], parts=shapes.parts[:, :192])
    architecture = Architecture.for_parts("igcn", PART_COUNTS)
    model = Model(replace(architecture, segmenter=architecture.segmenter | {"widths": [64]}))
    task, rng = PartTask(model, shapes, shapes, learning_rate=1e-2), np.random.default_rng(0)
    before, objective, optimiser = task.validate(), Objective(task), task.optimiser()
    for _ in range(50):
        take_step(objective, optimiser, rng)
    assert before < 0.6 < 0.85 < task.validate()
    assert (segment(model, shapes) == shapes.parts).mean() > 0.95


def test_muon_evens_out_a_matrix_update_and_treats_the_rest_as_adam_does():
    matrix, vector = torch.zeros(64, 16), torch.zeros(5)
    matrix.grad, vector.grad = torch.randn(64, 16) * torch.logspace(0, -1.5, 16), torch.randn(5)
    Muon([matrix, vector], lr=0.1, weight_decay=0).step()
    singular = torch.linalg.svdvals(matrix)
    assert singular[0] < 2 * singular[-1] and (matrix * matrix.grad).sum() < 0
    assert_close(vector, -0.1 * vector.grad.sign())
