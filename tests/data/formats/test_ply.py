import struct

import numpy as np
import pytest

from pointlk.data import InputError, read_cloud, write_moved

SHIFT = np.array([[0, -1, 0, 500_000.125], [1, 0, 0, 5_400_000.001], [0, 0, 1, 0], [0, 0, 0, 1]])
HEADER = (
    "ply\nformat {} 1.0\ncomment from the north portal\nelement vertex 2\n"
    "property {kind} x\nproperty {kind} y\nproperty {kind} z\nproperty uchar quality\n"
    "element face 3\nproperty list uchar int vertex_indices\nend_header\n"
)


@pytest.mark.parametrize(("order", "name"), [("<", "little"), (">", "big")])
def test_a_binary_mesh_keeps_all_but_its_coordinates(save, tmp_path, order, name):
    faces = struct.pack(f"{order}B3iB4iB3i", 3, 0, 1, 0, 4, 0, 1, 1, 0, 3, 1, 1, 0)

    def mesh(kind, *values):
        header = HEADER.format(f"binary_{name}_endian", kind=kind).encode()
        return header + struct.pack(order + f"3{kind[0]}B" * 2, *values) + faces

    source = save("a.ply", mesh("float", 1, 0, 3, 7, 2, 0, 6, 9))
    assert write_moved(source, SHIFT, tmp_path / "b.ply") == []
    expected = mesh("double", 500_000.125, 5_400_001.001, 3, 7, 500_000.125, 5_400_002.001, 6, 9)
    assert (tmp_path / "b.ply").read_bytes() == expected
    assert write_moved(source, SHIFT, tmp_path / "b.las") == ["faces", "comments"]
    with pytest.raises(InputError, match="promises 3 face rows, the file holds 2"):
        read_cloud(save("cut.ply", source.read_bytes()[:-1]))


def test_an_ascii_mesh_stays_ascii(save, tmp_path):
    faces = "3 0 1 0\n4 0 1 1 0\n3 1 1 0\n"
    text = HEADER.format("ascii", kind="float") + "1 0 3 7\n2 0 6 9\n" + faces
    write_moved(save("a.PLY", text.replace("\n", " \r\n")), SHIFT, tmp_path / "b.ply")
    vertices = "500000.125 5400001.001 3.0 7\n500000.125 5400002.001 6.0 9\n"
    expected = HEADER.format("ascii", kind="double") + vertices + faces
    assert (tmp_path / "b.ply").read_text().replace(" \n", "\n") == expected


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian"])
def test_a_promise_of_billions_is_refused(save, encoding):
    text = HEADER.format(encoding, kind="float").replace("vertex 2", "vertex 9000000000")
    with pytest.raises(InputError, match="promises 9,000,000,000"):
        read_cloud(save("a.ply", text + "1 2 3 4\n"))


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian"])
@pytest.mark.parametrize("faces", [0, 3])
def test_more_vertices_than_the_header_counts_are_refused(save, encoding, faces):
    header = HEADER.format(encoding, kind="float").replace("face 3", f"face {faces}").encode()
    if encoding == "ascii":
        body = b"1 2 3 4\n" * 5 + b"3 0 1 2\n" * faces
    else:
        body = struct.pack("<3fB", 1, 2, 3, 4) * 5 + struct.pack("<B3i", 3, 0, 1, 2) * faces
    with pytest.raises(InputError, match=r"counts \d .* but the file holds|promises 3 face"):
        read_cloud(save("a.ply", header + body))


def test_normals_of_faces_that_do_not_turn_are_named(save, tmp_path):
    header = HEADER.format("ascii", kind="float").replace("end_", "property float nx\nend_")
    source = save("a.ply", header + "1 0 3 7\n2 0 6 9\n" + "3 0 1 0 1\n" * 3)
    assert write_moved(source, SHIFT, tmp_path / "b.ply") == [
        "the move of each face's own geometry"
    ]
