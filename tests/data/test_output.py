import numpy as np
import pytest

from pointlk.data import InputError, atomic_output, check_output, write_matrix


def test_an_input_is_refused_under_any_name(tmp_path, save):
    source = save("a.ply", "scan")
    (tmp_path / "soft.ply").symlink_to(source)
    (tmp_path / "hard.ply").hardlink_to(source)
    for name in "a.ply", "soft.ply", "hard.ply":
        with pytest.raises(InputError, match="never overwritten"):
            check_output(tmp_path / name, [None, source])


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        (".", "is a folder"),
        ("no/a.ply", "does not exist"),
        ("a.obj", "written as"),
        ("a.copc.laz", "COPC"),
    ],
)
def test_an_impossible_output_is_refused(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        check_output(tmp_path / name, [], cloud=True)


def test_an_interrupted_write_leaves_the_old_file_alone(tmp_path, save):
    output = save("m.txt", "old")
    with pytest.raises(KeyboardInterrupt), atomic_output(output) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert output.read_text() == "old" and list(tmp_path.iterdir()) == [output]


def test_a_new_file_has_normal_permissions(tmp_path, save):
    with atomic_output(tmp_path / "m.txt") as temporary:
        temporary.write_text("new")
    assert (tmp_path / "m.txt").stat().st_mode == save("plain.txt", "new").stat().st_mode


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("new.LAZ", None),
        ("new.xyz", None),
        ("scan.txt", b"1.5 2.5 3.5 7\n" * 4),
        ("scan.csv", "Nord;Est;Höhe\n1,5;-2,5;3,5\n".encode("cp1252")),
        ("scan.tsv", "1\t2\t3\n".encode("utf-16")),
        ("scan.dat", b"1e3,2e3,3e3\n"),
        ("scan.laz.bak", b"LASF\0\1"),
    ],
)
def test_a_matrix_never_takes_the_place_of_a_cloud(tmp_path, save, name, content):
    path = save(name, content) if content else tmp_path / name
    with pytest.raises(InputError, match="point cloud"):
        write_matrix(path, np.eye(4))
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [content] * bool(content)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.txt", "1 0 0 5\n0 1 0 6\n0 0 1 7\n0 0 0 1\n"),
        ("m.txt", ""),
        ("picks.csv", "source_x,source_y,source_z,target_x,target_y,target_z\n1,2,3,4,5,6\n"),
        ("site.metrics.csv", "task,step,seconds,loss\nlk,1,2.5,0.1\n"),
        ("poses.json", '{"a": [[1, 0, 0, 5]]}'),
        ("report.html", "<!doctype html>\n1 2 3\n"),
    ],
)
def test_what_is_no_cloud_can_be_written_again(save, turn, name, content):
    write_matrix(path := save(name, content), turn)
    assert np.array_equal(np.loadtxt(path), turn)
