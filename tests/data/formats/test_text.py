import numpy as np
import pytest

from pointlk.data import InputError, read_cloud, write_moved

POINTS = [[494428.61, 4877455.58, 131.57], [494392.76, 4877472.6, -6.06], [1.5, 2.25, 3.0]]


def rows(pattern):
    return "".join(pattern.format(x=x, y=y, z=z, i=i) for i, (x, y, z) in enumerate(POINTS, 1))


@pytest.mark.parametrize(
    "text",
    [
        rows("  {x}   {y}\t{z} \r\n"),
        rows("{i} {x} {y} {z}\n"),
        rows("P{i} {x} {y} {z} top of wall\n"),
        rows("{x}, {y}, {z},\n,,,\n"),
        rows('"{x}","{y}","{z}"\n').replace(".", ","),
        rows("{x:,};{y:,};{z:,}\n"),
        "Survey of 12 03 2024\n\nPoint,Northing,Easting,Level,Code\n" + rows("{i},{y},{x},{z},W\n"),
        "Z [m] X [m] Y [m]\n" + rows("{z} {x} {y}\n"),
        "N;E;H\nm;m;m\n" + rows("{y};{x};{z}\n"),
        "N,X,Y,Z\n" + rows("{i},{x},{y},{z}\n") + "Total,1.5,2.5,3.5\n",
        "//X Y Z R G B\n3\n" + rows("{x} {y} {z} 1 2 3\n"),
        "X,Y,Z,Intensity\n" + rows("{x},{y},{z},{i}\n# checked\n").replace(",2\n", ",\n"),
        "Point ID X Y Z Scalar field\n" + rows("{i} {x} {y} {z} 9\n"),
        "Point,X,Y,Z\n" + rows('"1,00{i}",{x},{y},{z}\n'),
        rows("wall {i} {x} {y} {z}\n"),
        rows("X,Y,Z\n{x},{y},{z}\n"),
        rows("{x} {y} {z}\nnan nan nan\n"),
    ],
)
def test_files_as_people_save_them(save, text):
    assert read_cloud(save("A.TXT", text)).points.tolist() == POINTS


def test_any_mix_of_habits_gives_the_same_points(save):
    rng = np.random.default_rng(0)
    for _ in range(150):
        points = rng.normal(0, 10.0 ** rng.integers(0, 7), (rng.integers(1, 9), 3)).round(3)
        separator, newline = (
            rng.choice([";", "\t", ",", " ", "|"]),
            rng.choice(["\n", "\r\n", "\r"]),
        )
        numbered, headed, titled, coded, comma, bom, gaps = rng.random(7) < 0.5
        table = [["No", "X", "Y", "Z", "Code"]] * int(headed)
        table += [[str(i + 5), *(f"{v:.3f}" for v in p), "BOLT"] for i, p in enumerate(points)]
        lines = [separator.join(row[int(not numbered) : 4 + coded]) for row in table]
        text = (str(newline) * (1 + int(gaps))).join(["North drive, level 2"] * int(titled) + lines)
        text = "\ufeff" * int(bom) + (
            text.replace(".", ",") if comma and separator != "," else text
        )
        assert np.array_equal(read_cloud(save("a.csv", text)).points, points), text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,5,2,5,3,5\n7,25,8,5,9,75\n", "both separators and decimal marks"),
        ("X,Y,Z\n1,5,2,5,3,5\n", "both separators and decimal marks"),
        ("1 1.5 2.5 3.5\n1 2.5 3.5 4.5\n", "x or a point number"),
        ("1.0 1.5 2.5 3.5\n2.0 2.5 3.5 4.5\n3.0 2.5 3.5 4.5\n", "x or a point number"),
        ("1.5 2.5 3.5\n\n1.5 2.5 3.5\n4.5 5.", "line 4 has 2 values, not 3"),
        ("1.5 2.5 3.5\n1.5 2.5 3.5\n1.5 2.5 3.5 4.5\n", "line 3 has 4 values, not 3"),
        ("1.5 2.5 3.S\n1.5 2.5 3.5\n1.5 2.5 3.5\n", "line 1: '3.S' is not a number"),
        ("X,Y,Z\n1.5,2.5,3.5\n#DIV/0!,2.5,3.5\n", "line 3: '#DIV/0!' is not a number"),
        (
            "1,5;2,5;3,5\n1,5;2,5;3,5\n1.234;2,5;3,5\n",
            "'1.234' is not a number with a decimal comma",
        ),
        ("//X Y Z\n5\n1 2 3\n", "promises 5 points, the file holds 1"),
        ("1 2\n3 4\n", "no row of three or more numbers"),
    ],
)
def test_doubt_and_damage_are_named(save, text, cause):
    with pytest.raises(InputError, match=cause):
        read_cloud(save("a.txt", text))


def test_headings_give_the_unit(save):
    assert read_cloud(save("a.csv", "X (mm),Y (mm),Z (mm)\n1,2,3\n")).metres_per_unit == 0.001
    assert read_cloud(save("a.csv", "Units: feet\nX,Y,Z\n1,2,3\n")).metres_per_unit == 0.3048
    assert read_cloud(save("a.csv", "Lat,Lon,Alt\n47.1,8.2,400\n")).crs.degrees


def test_text_keeps_its_columns_and_never_becomes_a_formula(save, tmp_path):
    source = save("a.csv", "No;North;East;Z;Code\n007;1,5;2,5;3;=1+1\n008;1,5;2,5;3;a, b\n")
    shift = np.eye(4)
    shift[0, 3] = 10
    assert write_moved(source, shift, tmp_path / "b.csv") == []
    expected = 'No,North,East,Z,Code\n007,1.5,12.5,3.0,\'=1+1\n008,1.5,12.5,3.0,"a, b"\n'
    assert (tmp_path / "b.csv").read_text() == expected


def test_unnamed_normals_turn(save, tmp_path, turn):
    write_moved(save("a.xyz", "0.5 0 0 0.0 0.0 1.0\n"), turn, tmp_path / "b.xyz")
    assert np.allclose(np.loadtxt(tmp_path / "b.xyz")[3:], turn[:3, 2])
