"""For aligning, a mesh is sampled on its faces."""

import struct

import numpy as np
import pytest

from pointlk.data import InputError, read_cloud
from pointlk.registration.preprocess import streaming

# A floor of 4 by 3 and a triangular wall of area 4, which each have a vertex at the origin.
VERTICES = [(0, 0, 0), (4, 0, 0), (4, 3, 0), (0, 3, 0), (0, 0, 2), (0, 0, 0)]
FACES = [(0, 1, 2, 3), (5, 1, 4)]


def mesh(folder, kind, faces=FACES):
    rows = "".join(f"{x} {y} {z}\n" for x, y, z in VERTICES)
    lists = [f"{len(face)} {' '.join(map(str, face))}\n" for face in faces]
    if kind == "off":
        data = f"OFF\n6 {len(faces)} 0\n{rows}{''.join(lists)}".encode()
    else:
        data = (
            f"ply\nformat {kind} 1.0\nelement vertex 6\n"
            + "".join(f"property float {axis}\n" for axis in "xyz")
            + f"element face {len(faces)}\nproperty uchar material\n"
            + "property list uchar int vertex_indices\nend_header\n"
        ).encode()
        if kind == "ascii":
            data += (rows + "".join(f"9 {row}" for row in lists)).encode()
        else:
            data += np.array(VERTICES, ">f4").tobytes()
            data += b"".join(struct.pack(f">BB{len(face)}i", 9, len(face), *face) for face in faces)
    path = folder / ("a.off" if kind == "off" else "a.ply")
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("kind", ["off", "ascii", "binary_big_endian"])
def test_faces_are_sampled_evenly_and_alike_each_time(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(streaming, "ON_FACES", 16_000)
    points = streaming.load(path := mesh(tmp_path, kind)).points
    floor, wall = points[points[:, 2] == 0], points[points[:, 1] == 0]
    assert (len(floor), len(wall)) == (12_000, 4_000)
    assert np.allclose([floor.mean(0), wall.mean(0)], [[2, 1.5, 0], [4 / 3, 0, 2 / 3]], atol=0.04)
    assert points.min() >= 0 and (wall[:, 0] / 4 + wall[:, 2] / 2 <= 1).all()
    assert np.array_equal(streaming.load(path).points, points)
    assert np.array_equal(read_cloud(path).points, VERTICES)


@pytest.mark.parametrize("kind", ["off", "ascii", "binary_big_endian"])
def test_faces_with_no_area_or_no_vertex(tmp_path, kind):
    assert np.array_equal(streaming.load(mesh(tmp_path, kind, [(0, 1, 5)])).points, VERTICES)
    with pytest.raises(InputError, match="vertex that is not there"):
        streaming.load(mesh(tmp_path, kind, [(0, 1, 6)]))
