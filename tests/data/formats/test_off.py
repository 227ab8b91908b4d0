import pytest

from pointlk.data import InputError, read_cloud
from pointlk.data.formats.off import read_mesh

BODY = "0 0 0\n1 0 0\n1 1 0\n0 1 0\n3 0 1 3 255 0 0\n4 0 1 2 3\n"


@pytest.mark.parametrize("header", ["OFF\n4 2 0\n", "OFF4 2 0\n", "# a square\nOFF\n\n4 2 0 # n\n"])
def test_polygons_become_triangles(save, header):
    vertices, triangles = read_mesh(save("a.off", header + BODY))
    assert vertices.tolist() == [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]
    assert triangles.tolist() == [[0, 1, 3], [0, 1, 2], [0, 2, 3]]
    assert read_cloud(save("a.off", header + BODY)).points.tolist() == vertices.tolist()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("OFF\n4 3 0\n" + BODY, "promises 3 faces"),
        ("OFF\n4 2 0\n" + BODY.replace("2 3\n", "2 4\n"), "vertex that is not there"),
        ("solid cube\n", "not an OFF file"),
    ],
)
def test_a_broken_mesh_is_refused(save, text, cause):
    with pytest.raises(InputError, match=cause):
        read_mesh(save("a.off", text))


def test_modelnet_meshes_have_the_counts_in_their_headers(samples):
    for path in sorted((samples / "objects/modelnet_off_sample").rglob("*.off"))[::5]:
        vertices, triangles = read_mesh(path)
        counts = path.read_text()[3:40].split()[:2]
        assert [len(vertices), len(triangles)] == list(map(int, counts))


def test_more_vertices_than_the_header_counts_are_refused(save):
    with pytest.raises(InputError, match="counts 5 vertices and faces, but the file holds more"):
        read_cloud(save("a.off", "OFF\n3 2 0\n" + BODY))
