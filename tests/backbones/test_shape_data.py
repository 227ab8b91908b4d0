"""ModelNet's three layouts and ShapeNetPart, and the commands that take them."""

import json
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from torch.testing import assert_close

from pointlk.backbones import BACKBONES, load_model, shipped_models
from pointlk.backbones.presets import presets
from pointlk.data import InputError
from pointlk.data.datasets.shapenet_part import list_shapes, load_shapes
from pointlk.data.datasets.upright import to_official_axes, up_axis
from pointlk.data.modelnet import is_modelnet, load_modelnet
from pointlk.tools.evaluation.shapes import classify
from pointlk.tools.training.pretraining import Recipe, pretrain

pytestmark = pytest.mark.usefixtures("brief")

CLASSES = ["night_stand", "rug"]
SIDES = np.array([[0.3, 0.3, 1], [1, 0.6, 0.05]])  # of each class's box
QUADS = "4 0 1 3 2\n4 4 5 7 6\n4 0 1 5 4\n4 2 3 7 6\n4 0 2 6 4\n4 1 3 7 5\n"


def boxes(count):
    labels = np.arange(count) % 2
    bottom_heavy = np.random.default_rng(count).random((count, 48, 3)) ** [1, 1, 1.5]
    return bottom_heavy * SIDES[labels, None] * 7, labels


def write_packs(folder):
    for split, count in ("train", 52), ("test", 6):
        with h5py.File(folder / f"ply_data_{split}0.h5", "w") as pack:
            pack["data"], pack["label"] = boxes(count)[0], boxes(count)[1][:, None].astype("u1")
    (folder / "shape_names.txt").write_text("\r\n".join([*CLASSES, "", ""]), "utf-8-sig")


def write_meshes(folder):
    for name, sides in zip(CLASSES, SIDES, strict=True):
        corners = "".join(
            f"{x} {y} {z}\n" for x, y, z in np.array(list(np.ndindex(2, 2, 2))) * sides
        )
        (folder / name / "test").mkdir(parents=True)
        (folder / name / "test" / f"{name}_0001.off").write_text(f"OFF8 6 0\n{corners}{QUADS}")
        (folder / name / "test" / f"._{name}_0001.off").write_bytes(b"\0\5\26\7")


def write_text(folder):
    listed = []
    for number, (points, label) in enumerate(zip(*boxes(4), strict=True)):
        listed.append(f"{CLASSES[label]}_{number:04}")
        (folder / CLASSES[label]).mkdir(exist_ok=True)
        with_normals = np.c_[points, points * 0][: 48 - number]
        np.savetxt(folder / CLASSES[label] / f"{listed[-1]}.txt", with_normals, delimiter=",")
    for size, names, shapes in (40, CLASSES, listed), (10, CLASSES[1:], listed[1::2]):
        (folder / f"modelnet{size}_shape_names.txt").write_text("\n".join(names))
        (folder / f"modelnet{size}_test.txt").write_text("\n".join(shapes))


@pytest.fixture
def packs(tmp_path):
    (folder := tmp_path / "packs").mkdir()
    write_packs(folder)
    return folder


@pytest.fixture
def parts(tmp_path):
    """Tables whose upper half is one part and whose lower half another."""
    folder, names = tmp_path / "parts", [f"shape_data/04379243/{n}" for n in range(3)]
    for name in "04379243", "train_test_split":
        (folder / name).mkdir(parents=True)
    (folder / "synsetoffset2category.txt").write_text("Table\t04379243\n")
    for number, points in enumerate(np.random.default_rng(0).random((3, 200, 3))):
        np.savetxt(
            folder / f"04379243/{number}.txt", np.c_[points, points, 47 + (points[:, 1] > 0.5)]
        )
    for split, listed in ("train", names[:2]), ("val", []), ("test", names[2:]):
        (folder / f"train_test_split/shuffled_{split}_file_list.json").write_text(
            json.dumps(listed)
        )
    return folder


@pytest.mark.parametrize("write", [write_packs, write_meshes, write_text])
def test_each_layout_gives_the_same_boxes(write, tmp_path):
    assert not is_modelnet(tmp_path)
    write(tmp_path)
    shapes = load_modelnet(tmp_path, "test")
    assert is_modelnet(tmp_path) and shapes.classes == CLASSES and set(shapes.labels) == {0, 1}
    np.testing.assert_allclose(np.ptp(shapes.points, axis=1), SIDES[shapes.labels], atol=0.1)
    np.testing.assert_allclose(shapes.points.mean(1), 0, atol=1e-5)
    turned = load_modelnet(tmp_path, "test", up="y").points
    np.testing.assert_allclose(turned, shapes.points[..., [2, 0, 1]], atol=1e-6)


def write_chairs(folder, turn, count=60):
    """Heaviest at the bottom, less so at the back, and least of all on one side."""
    for seed, split in enumerate(["train", "test"]):
        points = 1 - np.random.default_rng(seed).random((count, 256, 3)) ** [1.2, 1.6, 1 / 3]
        with h5py.File(folder / f"{split}.h5", "w") as pack:
            pack["data"], pack["label"] = points @ turn, np.zeros(count)


Y_UP = {
    "turned about x": [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
    "y and z swapped": [[1, 0, 0], [0, 0, 1], [0, 1, 0]],
    "axes rolled": [[0, 0, 1], [1, 0, 0], [0, 1, 0]],
    "facing back": [[0, 0, -1], [-1, 0, 0], [0, 1, 0]],
}


@pytest.mark.parametrize("split", ["train", "test"])
@pytest.mark.parametrize("turn", Y_UP.values(), ids=Y_UP)
def test_packs_with_y_up_give_the_shapes_of_those_with_z_up(turn, split, tmp_path, caplog):
    write_chairs(tmp_path, np.eye(3))
    upright = load_modelnet(tmp_path, split).points
    write_chairs(tmp_path, turn)
    np.testing.assert_allclose(load_modelnet(tmp_path, split).points, upright, atol=1e-6)
    np.testing.assert_allclose(
        load_modelnet(tmp_path, split, "z").points, upright @ turn, atol=1e-6
    )
    assert "y seems to be up, not z" in caplog.text


@pytest.mark.parametrize("command", ["evaluate", "pretrain"])
def test_the_commands_stand_packs_with_y_up_upright(command, pointlk, tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(
        "pointlk.tools.evaluation.shapes.classify",
        lambda model, points: seen.append(points) or classify(model, points),
    )
    for name, turn in ("z", np.eye(3)), ("y", Y_UP["turned about x"]):
        (folder := tmp_path / name).mkdir()
        write_chairs(folder, turn)
        (folder / "shape_names.txt").write_text("chair")
        if command == "evaluate":
            assert pointlk(command, folder, "--model=pointnet-classifier")[0] == 0
        else:
            assert pointlk(command, folder, "-o", folder / "model", "--steps=1")[0] == 0
            seen.append(load_model(folder / "model").features.last.weight.detach())
    np.testing.assert_allclose(*seen, atol=1e-5)


def test_too_few_shapes_to_tell_are_left_as_they_are_with_a_warning(tmp_path, caplog):
    write_chairs(tmp_path, Y_UP["axes rolled"], count=1)
    shapes = load_modelnet(tmp_path, "test")
    assert "do not show which axis is up" in caplog.text
    assert np.array_equal(shapes.points, load_modelnet(tmp_path, "test", "z").points)


def test_modelnet40_is_stood_up_again(objects):
    points = load_modelnet(objects / "modelnet40_ply_hdf5_1024", "train").points[:3000]
    for turn in Y_UP.values():
        assert up_axis(points @ turn) == (1, True)
        assert np.array_equal(turn @ to_official_axes(points @ turn, 1), np.eye(3))


def test_pretraining_leaves_the_random_state_alone(packs, tmp_path):
    before = torch.get_rng_state()
    pretrain(packs, tmp_path / "model.safetensors", Recipe(steps=2), "cpu")
    assert torch.equal(torch.get_rng_state(), before)


def test_a_list_of_names_picks_modelnet10_from_the_resampled_folder(tmp_path):
    write_text(tmp_path)
    shapes = load_modelnet(tmp_path / "modelnet10_shape_names.txt", "test")
    assert (shapes.classes, shapes.labels.tolist()) == (["rug"], [0, 0])


@pytest.mark.parametrize(
    ("write", "name", "content", "message"),
    [
        (write_packs, "ply_data_test0.h5", "not HDF5", "ply_data_test0.h5: "),
        (write_packs, "shape_names.txt", "rug", "no name for label 1"),
        (write_meshes, "rug/test/rug_0001.off", "OFF 1 0 0\n0 0 0", "0001.off: .* no surface"),
        (write_text, "rug/rug_0001.txt", "1,2,3\n1,2", "0001.txt: not numbers"),
        (write_text, "rug/rug_0001.txt", "1,2,nan", "0001.txt: each line needs 3"),
        (write_text, "rug/rug_0001.txt", "1 2 3", "shape 2 .* has no size"),
        (write_text, "modelnet40_test.txt", "rug_0009", "rug_0009.txt: no such file"),
        (write_text, "modelnet40_test.txt", "sofa_0001", "of no class"),
    ],
)
def test_a_damaged_file_is_named(write, name, content, message, tmp_path):
    write(tmp_path)
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        load_modelnet(tmp_path, "test")


def test_parts_stay_with_their_points_and_their_category(parts):
    shapes = load_shapes(list_shapes(parts, "train"))
    assert shapes.points.shape == (2, 1024, 3) and shapes.labels.tolist() == [15, 15]
    assert np.array_equal(shapes.parts, 47 + (shapes.points[..., 1] > 0.5))
    (parts / "synsetoffset2category.txt").write_text("Mug 04379243")
    with pytest.raises(InputError, match="not all parts of a Mug"):
        load_shapes(list_shapes(parts, "train"))


@pytest.mark.parametrize("backbone", BACKBONES)
def test_pretraining_learns_without_reading_the_test_split(backbone, packs, pointlk, tmp_path):
    output, test = tmp_path / "model.safetensors", packs / "ply_data_test0.h5"
    content = test.read_bytes()
    test.write_text("unreadable")
    small = [f"--set={name}={value}" for name, value in presets(backbone).scans.items()]
    code, out, _ = pointlk(
        "pretrain", packs, "-o", output, "--backbone", backbone, "--steps=12", *small
    )
    assert code == 0 and "100.0% held out, 12 steps" in out
    test.write_bytes(content)
    scores = json.loads(pointlk("evaluate", packs, "--model", output, "--json")[1])
    assert (scores["shapes"], scores["accuracy"]) == (6, 1) and scores["retrieval_map"] > 0.9
    record = json.loads(pointlk("models", output, "--json")[1])
    assert record["architecture"]["classes"] == CLASSES and "academic" in record["terms"]
    assert (record["training"][0]["shapes"], record["training"][0]["held_out"]) == (49, 3)


def test_pretraining_takes_settings_and_repeats_itself(packs, pointlk, tmp_path):
    settings = "--set", "depths=1,1", "--set", "fusion=pre", "--set", "width=16"
    for name in "ab":
        pointlk("pretrain", packs, "-o", tmp_path / name, "--backbone=igcn", "--steps=1", *settings)
    first, second = load_model(tmp_path / "a"), load_model(tmp_path / "b")
    assert first.architecture.features == {"depths": [1, 1], "fusion": "pre", "width": 16}
    assert_close(first.state_dict(), second.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(("backbone", "setting"), [("igcn", "depths=1"), ("pointnet", "widths=16")])
def test_one_number_is_a_list_of_one(packs, pointlk, tmp_path, backbone, setting):
    options = f"--backbone={backbone}", "--steps=1", "--set"
    for name, text in ("a", setting), ("b", setting + ","):
        assert pointlk("pretrain", packs, "-o", tmp_path / name, *options, text)[0] == 0
    assert_close(*(load_model(tmp_path / name).state_dict() for name in "ab"), atol=0, rtol=0)


def test_stopped_pretraining_resumes_to_the_same_file(packs, pointlk, tmp_path):
    def stop(status, done):
        if done >= 0.5:
            raise KeyboardInterrupt

    unbroken, resumed = tmp_path / "a", tmp_path / "b"
    pretrain(packs, unbroken, Recipe(steps=4))
    with pytest.raises(KeyboardInterrupt):
        pretrain(packs, resumed, Recipe(steps=4), progress=stop)
    again = "-o", resumed, "--steps=4", "--resume"
    assert "had data" in pointlk("pretrain", shutil.copytree(packs, tmp_path / "other"), *again)[2]
    assert pointlk("pretrain", packs, *again)[0] == 0
    assert resumed.read_bytes() == unbroken.read_bytes()
    with pytest.raises(InputError, match="is also an input"):
        pretrain(packs, resumed, Recipe(steps=1, start=str(resumed)))


def test_mgsagc_starts_from_pointnets_layers_and_inherits_its_history(packs, pointlk, tmp_path):
    options = "--backbone=mgsagc", "--model=pointnet-classifier", "--steps=1"
    assert pointlk("pretrain", packs, "-o", tmp_path / "a", *options)[0] == 0
    model, start = load_model(tmp_path / "a"), load_model("pointnet-classifier")
    ours, theirs = (each.features.hidden[1].weight for each in (model, start))
    assert_close(ours, theirs, atol=0.01, rtol=0)
    assert [run["from"] for run in model.card["training"]] == [None, "pointnet-classifier"]
    assert "measured" not in model.card


def test_parts_are_pretrained_and_evaluated(parts, pointlk, tmp_path):
    output = tmp_path / "parts.safetensors"
    assert pointlk("pretrain", parts, "-o", output, "--backbone", "igcn", "--steps", 1)[0] == 0
    scores = json.loads(pointlk("evaluate", parts, "--model", output, "--json")[1])
    assert scores["instance_miou"] == scores["class_miou"] == scores["categories"]["Table"] > 0
    assert "labelling parts" in pointlk("models", output)[1]


def test_rotated_pairs_need_lk_to_count(objects, pointlk):
    arguments = "--model", "pointnet-modelnet", "--stages", "lk", "--stages", "none", "--pairs", 4
    out = pointlk("evaluate", objects / "modelnet_off_sample", *arguments, "--json")[1]
    with_lk, without = json.loads(out)["results"]
    assert with_lk["recall_copy"] >= 0.75 and without["recall"] == 0


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("pretrain {packs} -o {out} --backbone dgcnn", "no backbone is called 'dgcnn'"),
        ("pretrain {packs} -o {out} --set depth=3", "pointnet cannot take"),
        ("pretrain {packs} -o {out} --set widths", "NAME=VALUE"),
        ("pretrain {packs} -o {out} --backbone igcn --set neighbours=0", "from 1 up"),
        ("pretrain {packs} -o {out} --model igcn-classifier", "none of its layers fits"),
        ("pretrain {packs} -o {out} --up w", "x, y or z"),
        ("pretrain {packs}/nowhere -o {out}", "found no *train*.h5"),
        ("pretrain {packs} -o {out} --minutes inf", "finite numbers above 0"),
        ("pretrain {parts} -o {out}", "only igcn"),
        ("pretrain {parts} -o {out} --backbone igcn --set width=16", "there is no width"),
        ("train {packs} -o {out} --parts patches --steps 1", "too few points for patches"),
        ("evaluate {packs} --model pointnet-classifier --levelled", "shapes take only"),
        ("evaluate {packs} --model pointnet-classifier", "knows no class 'rug'"),
        ("evaluate {parts}", "needs a --model"),
        ("models nothing", "neither a file nor one of"),
    ],
)
def test_bad_input_is_one_line(command, message, packs, parts, pointlk, tmp_path):
    paths = {"packs": packs, "parts": parts, "out": tmp_path / "out.safetensors"}
    code, out, error = pointlk(*(word.format(**paths) for word in command.split()))
    assert (code, out, error.count("\n")) == (2, "", 1) and message in error
    assert not paths["out"].exists()


def test_models_lists_what_ships(pointlk):
    rows = pointlk("models")[1].partition("\n\n")[0].splitlines()[1:]
    assert [row.split()[0] for row in rows] == shipped_models()


def test_the_manuals_own_backbone_trains_and_aligns(packs, tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/backbones.md").read_text()
    packs.rename(tmp_path / "ModelNet40")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(BACKBONES, "bumps", None)  # so that it is removed afterwards
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert float(capsys.readouterr().out) < 1e-3
