"""However a file is damaged, our own parsers give finite points or one line."""

import re
import struct

import lzf
import numpy as np
import pytest

from pointlk.data import InputError, read_cloud, write_moved
from pointlk.data.formats import open_stream
from pointlk.data.reading import reading

POINTS = np.array([[1, 0, 3, 0.5], [2, 5, 6, 0.25], [7, 1, 2, 0], [3, 3, 9, 1]], "<f4")
ROWS = b"".join(b"%g %g %g %g\n" % tuple(row) for row in POINTS)
PLY = (
    b"ply\nformat %s 1.0\nelement vertex 4\nproperty float x\nproperty float y\nproperty float z\n"
    b"property float intensity\nelement face 2\nproperty list uchar int vertex_indices\n"
    b"end_header\n"
)
PCD = (
    b"VERSION .7\nFIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 1\nWIDTH 2\nHEIGHT 2\n"
    b"VIEWPOINT 1 2 4 1 0 0 0\nPOINTS 4\nDATA %s\n"
)
FACES = b"3 0 1 2\n4 0 1 2 3\n"
PACKED = lzf.compress(POINTS.T.tobytes(), 200)
FILES = {
    "ascii.ply": PLY % b"ascii" + ROWS + FACES,
    "binary.ply": PLY % b"binary_little_endian"
    + POINTS.tobytes()
    + struct.pack("<B3iB4i", 3, 0, 1, 2, 4, 0, 1, 2, 3),
    "ascii.pcd": PCD % b"ascii" + ROWS,
    "binary.pcd": PCD % b"binary" + POINTS.tobytes(),
    "packed.pcd": PCD % b"binary_compressed" + struct.pack("<II", len(PACKED), 64) + PACKED,
    "a.off": b"COFF\n4 2 0\n" + ROWS + FACES,
    "a.pts": (b"4\n" + ROWS) * 2,
    "a.ptx": b"2\n2\n1 2 5\n1 0 0\n0 1 0\n0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n" + ROWS,
    "a.bin": POINTS.tobytes(),
}
WORDS = [
    *b"0 -1 3 400000000 1e308 1e25 nan inf 0.5 # \xb2 \0".split(),
    *b"x _ list double uchar vertex face nx red".split(),
    b"9" * 30,
    b"",
    b"\n",
    "²".encode(),
]


def mutated(data, rng):
    for _ in range(rng.integers(1, 4)):
        kind = rng.integers(6)
        pieces = re.split(rb"(\s)" if kind < 3 else rb"(?<=\n)", data)
        at = rng.integers(len(pieces))
        if kind < 3:
            pieces[at - at % 2] = WORDS[rng.integers(len(WORDS))]
        elif kind == 3:
            pieces[at] = pieces[rng.integers(len(pieces))] * rng.integers(3)
        data, at = b"".join(pieces), rng.integers(len(data) + 1)
        if kind == 4:
            data = data[:at] + rng.bytes(2) + data[at + 2 :]
        elif kind == 5:
            data = data[:at] + data[at + rng.integers(1, 40) :]
    return data


def use(path, output, transform):
    """Whether the file was read and written."""
    try:
        assert np.isfinite(read_cloud(path).points).all()
        if (stream := open_stream(path)).triangles:
            with reading(path):
                stream.triangles()
        write_moved(path, transform, output)
    except InputError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)
        return False
    return True


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FILES)
def test_a_mutated_file_is_read_or_refused(save, tmp_path, turn, name):
    rng = np.random.default_rng(list(name.encode()))
    assert use(save(name, FILES[name]), tmp_path / "whole.ply", turn)
    for trial in range(120):
        output = tmp_path / f"{trial}.{('ply', 'pcd', 'las')[trial % 3]}"
        use(save(name, mutated(FILES[name], rng)), output, turn)
