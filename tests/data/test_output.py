import pytest

from pointlk.data import InputError, atomic_output, check_output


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
