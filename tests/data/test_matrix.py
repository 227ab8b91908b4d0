import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pointlk.data import InputError, as_rigid, read_matrix, write_matrix
from pointlk.data.rigid import move_points


def random_poses(count):
    poses = np.tile(np.eye(4), (count, 1, 1))
    poses[:, :3, :3] = Rotation.random(count, 0).as_matrix()
    poses[:, :3, 3] = np.random.default_rng(0).normal(0, 1e6, (count, 3))
    return poses


def test_a_matrix_comes_back_bit_for_bit(tmp_path):
    for pose in random_poses(10):
        write_matrix(tmp_path / "m.txt", pose)
        assert np.array_equal(np.loadtxt(tmp_path / "m.txt"), pose)
        assert np.array_equal(as_rigid(read_matrix(tmp_path / "m.txt")), pose)


def test_matrices_as_people_save_them(save, turn):
    plain = "".join(" ".join(map(str, row)) + "\n" for row in turn.tolist())
    for text in (
        "\ufeffStation 2 into station 1\r\n\r\n" + plain.replace("\n", "\r\n"),
        plain.replace(" ", ";").replace(".", ","),
        plain.replace(".", ","),
        plain.replace("\n", " "),
        "".join(plain.splitlines(keepends=True)[:3]),
        json.dumps(turn.tolist()),
        str(turn),
        np.array2string(turn, max_line_width=40),
        "T = " + np.array_repr(turn, max_line_width=40),
        "T = [" + plain.strip().replace("\n", ";") + "];",
        "[" + plain.replace(" ", ", ").replace("\n", ";\n") + "]",
        "[09:15:02] [Register] Final RMS: 0.004 (computed on 50000 points)\n"
        f"[09:15:02] {plain}[09:15:02] Hint: copy it (CTRL+C) and apply it\n",
    ):
        assert np.array_equal(read_matrix(save("m.txt", text)), turn), text


def test_a_bad_matrix_file_is_named(save):
    with pytest.raises(InputError, match=r"m\.txt: a matrix is 4 rows of 4 numbers.* 3 of 3"):
        read_matrix(save("m.txt", "1 0 0\n0 1 0\n0 0 1\n"))
    with pytest.raises(InputError, match=r"m\.txt: .*transposed"):
        read_matrix(save("m.txt", "1 0 0 0\n0 1 0 0\n0 0 1 0\n5 6 7 1\n"))
    with pytest.raises(InputError, match="this is 8 of 4"):
        read_matrix(save("m.txt", f"before {np.eye(4)}\nafter {np.eye(4)}"))
    with pytest.raises(InputError, match="is a point cloud, not a matrix"):
        read_matrix(save("a.laz", b"LASF\0\0"))


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (np.diag([1.001, 1.001, 1.001, 1]), "scales by 1.001"),
        (np.diag([0, 0, 0, 1]), "scales by 0"),
        (np.eye(4) + np.diag([0.01, 0, 0], k=1), "shears"),
        (np.diag([1, 1, -1, 1]), "mirrors"),
        (np.diag([1, 1, 1, 2]), "last row"),
        (np.full((4, 4), np.nan), "NaN"),
        (np.eye(3), "4x4"),
        ("m.txt", "4x4"),
    ],
)
def test_what_is_not_rigid_is_refused(matrix, cause):
    with pytest.raises(InputError, match=cause):
        as_rigid(matrix)


@pytest.mark.parametrize("decimals", [3, 4, 5, 6])
def test_a_rounded_rotation_is_mended_without_moving_the_cloud(decimals):
    centre = np.array([500_000, 5_400_000, 300.0])
    for rounded in random_poses(200).round(decimals):
        rigid = as_rigid(rounded, at=centre)
        assert np.abs(rigid[:3, :3] @ rigid[:3, :3].T - np.eye(3)).max() < 1e-13
        assert np.abs(move_points(rigid, centre) - move_points(rounded, centre)).max() < 1e-7


@pytest.mark.parametrize("shape", [(3,), (0, 3), (2, 5, 3), (20_000, 3)])
def test_points_of_any_shape_move_as_by_the_plain_product(shape):
    (pose,), points = random_poses(1), np.random.default_rng(0).normal(size=shape).astype("f4")
    moved = move_points(pose, points)
    assert moved.shape == shape
    assert np.allclose(moved, points @ pose[:3, :3].T + pose[:3, 3], rtol=0, atol=1e-8)
