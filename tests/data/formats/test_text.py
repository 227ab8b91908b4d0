import numpy as np
import pytest

from pointlk.data import (
    InputError,
    read_cloud,
    read_matrix,
    read_pair_list,
    read_point_pairs,
    write_moved,
)
from pointlk.data.formats import table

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
        "N,X,Y,Z\n" + rows("{i},{x},{y},{z}\n") + "Total,988822.87,9754930.43,128.51\n,,,\n",
        "//X Y Z R G B\n3\n" + rows("{x} {y} {z} 1 2 3\n"),
        "X,Y,Z,Intensity\n" + rows("{x},{y},{z},{i}\n# checked\n").replace(",2\n", ",\n"),
        "Point ID X Y Z Scalar field\n" + rows("{i} {x} {y} {z} 9\n"),
        "Point,X,Y,Z\n" + rows('"1,00{i}",{x},{y},{z}\n'),
        "X;Y;Z\n" + rows("{x};{y};{z}\n") + "Mean;329607.623;3251643.477;42.837\nSum;;7\n",
        "N,X,Y,Z\n" + rows("{i},{x},{y},{z}\n") + "4,,1,1\nSum,988822.87,9754931.43,129.51\n",
        "Name X Y Z\n" + rows("P{i} {x} {y} {z}\n") + "Total points: 3\n",
        "X (north),Y (east),Z\n" + rows("{y},{x},{z}\n"),
        '"X","Y","Z"\n' + rows('"{i}",{x},{y},{z}\n'),
        "Row Col X Y Z\n" + rows("{i} 0 {x} {y} {z}\n"),
        "# exported from Cyclone\n" + rows("{x} {y} {z}\n"),
        rows("{x},{y},{z},,,,,\n"),
        "X,Y,Z,Code\n" + rows('{x},{y},{z},"open\n'),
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
        ("Pohjoinen;Itä;Korkeus\n" + rows("{y};{x};{z}\n"), "headings 'Pohjoinen, Itä, Korkeus'"),
        ("# Pohjoinen Itä Korkeus\n" + rows("{y} {x} {z}\n"), "none of the headings"),
        ("Pt Nr Pohj Itä Kork\n" + rows("{i} {y} {x} {z}\n"), "none of the headings"),
        ("Northing,Easting,Kork\n" + rows("{y},{x},{z},7\n"), "mean z: .*--columns"),
        ("Level,East,North,Elevation\n" + rows("2,{x},{y},{z}\n"), "more than one of the"),
        ("Row Col X Y Z Scalar field\n" + rows("{i} 0 {x} {y} {z} 9\n"), "--columns"),
        (rows("{i} 0 {x} {y} {z} 1 2 3\n"), "row or time"),
        (rows("7 {i} 0 {x} {y} {z}\n"), "row or time"),
        (rows("{i}.0e0 4.0e0 {x} {y} {z}\n"), "row or time"),
        (rows("0.00{i} {x} {y} {z} 7\n"), "row or time"),
        (rows("{i} 345600.0{i} {x} {y} {z}\n"), "row or time"),
        ("1704110400.2 1.5 2.5 3.5\n1704110400.1 4.5 5.5 6.5\n", "row or time"),
        (rows("{i} {x} {y}\n"), "do not look like points"),
        (("638.17 " * 40 + "\n") * 3, "do not look like points"),
        ("NCOLS 3\nNROWS 2\nCELLSIZE 1\n1.5 2.5 3.5\n4.5 5.5 6.5\n", "grid of heights"),
        ("Name;X;Y;Z\nSüd;1;2;3\n".encode("cp1252"), "not UTF-8"),
        (("A;1;2;3\n" * 50_000 + "Süd;1;2;3\n").encode("cp1252"), "not UTF-8"),
        ("X Y Z\n1 2 3\n".encode("utf-16"), "not UTF-8"),
        ("1 2\n3 4\n", "no row of three or more numbers"),
    ],
    ids=lambda value: repr(value[:40]),
)
def test_doubt_and_damage_are_named(save, text, cause):
    with pytest.raises(InputError, match=cause):
        read_cloud(save("a.txt", text))


def test_headings_give_the_unit(save):
    assert read_cloud(save("a.csv", "X (mm),Y (mm),Z (mm)\n1,2,3\n")).metres_per_unit == 0.001
    assert read_cloud(save("a.csv", "Units: feet\nX,Y,Z\n1,2,3\n")).metres_per_unit == 0.3048
    assert read_cloud(save("a.csv", "X,Y,Z\ncm,cm,cm\n1,2,3\n")).metres_per_unit == 0.01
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


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("Pohjoinen;Itä;Korkeus\nm;m;m\n" + rows("{y};{x};{z}\n"), "itä, Pohjoinen, Korkeus"),
        ("Pohjoinen;Itä;Korkeus\n" + rows("{y};{x};{z}\n"), "2,1,3"),
        ("X,Y,Z\n" + rows("{y},{x},{z}\n"), "Y,X,Z"),
        (
            "Lat,Lon,Easting (m),Northing (m),H\n" + rows("47.1,8.2,{x},{y},{z}\n"),
            "Easting (m),Northing (m),H",
        ),
        (rows("{i} 0 {x} {y} {z} 1 2 3\n"), "3,4,5"),
        ("Tunnel scan export\n" + rows("{x} {y} {z}\n"), "1,2,3"),
    ],
)
def test_chosen_columns_are_read_and_moved_in_place(save, tmp_path, turn, text, columns):
    cloud = read_cloud(save("a.txt", text), columns=columns)
    assert cloud.points.tolist() == POINTS
    write_moved(cloud, turn, tmp_path / "b.txt")
    moved = read_cloud(tmp_path / "b.txt", columns=columns).points
    assert np.allclose(moved, cloud.points @ turn[:3, :3].T + turn[:3, 3], rtol=0, atol=1e-7)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ("2,3", "takes three"),
        ("2,2,3", "not three columns"),
        ("0,1,2", "not three columns"),
        ("1,2,3", "not three columns"),
        ("3,4,5", "not three columns"),
        ("X,Y,Depth", "none of the headings 'Name, X, Y, Z' is known to mean Depth"),
    ],
)
def test_columns_that_cannot_be_are_refused(save, columns, cause):
    with pytest.raises(InputError, match=cause):
        read_cloud(save("a.csv", "Name,X,Y,Z\n" + rows("P{i},{x},{y},{z}\n")), columns=columns)


@pytest.mark.parametrize("name", ["Mean", "Sum 2", "Total", "average", "Total station"])
@pytest.mark.parametrize("place", range(3))
def test_a_point_may_be_named_like_a_total(save, name, place):
    text = "Name,X,Y,Z\n" + rows("P{i},{x},{y},{z}\n").replace(f"P{place + 1}", name)
    assert read_cloud(save("a.csv", text)).points.tolist() == POINTS


def test_totals_of_a_long_file_are_left_out_and_named(save, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "_BLOCK_LINES", 700)
    points = np.random.default_rng(0).normal(5e5, 10, (1500, 3)).round(3)
    lines = [f"{n},{x},{y},{z}\n" for n, (x, y, z) in enumerate(points)]
    source = save("a.csv", "".join(lines) + "Sum,{:.3f},{:.3f},{:.3f}\n".format(*points.sum(0)))
    assert np.array_equal(read_cloud(source).points, points)
    for output in "b.csv", "b.ply":
        assert write_moved(source, np.eye(4), tmp_path / output) == ["titles, comments or totals"]


@pytest.mark.parametrize("padding", ["", "," * 32])
def test_gaps_send_only_their_neighbours_the_slow_way(save, monkeypatch, padding):
    slow, parse = [], table._parse_line
    monkeypatch.setattr(table, "_parse_line", lambda *each: slow.append(1) or parse(*each))
    lines = [f"{n}.5,{'' if n % 5000 == 4000 else 2.5},3.5{padding}\n" for n in range(20_000)]
    assert len(read_cloud(save("a.csv", "".join(lines))).points) == 19_996
    assert 4 <= len(slow) < 200


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("a.xyz", ""),
        ("a.pts", "1501\n"),
        (
            "a.pcd",
            "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 1501\nHEIGHT 1\nPOINTS 1501\nDATA ascii\n",
        ),
    ],
    ids=["text", "PTS", "PCD"],
)
def test_an_endless_line_is_refused_wherever_it_is(save, name, header):
    with pytest.raises(InputError, match="a line is over 100,000 characters"):
        read_cloud(save(name, header + "1.5 2.5 3.5\n" * 1500 + "1 " * 200_000))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("read", "text"),
    [
        (read_cloud, "Units: m\nNo,N,E,H,Code\n" + rows("{i},{y},{x},{z},W\n") + "Total,,,3\n"),
        (read_cloud, "3\n" + rows("{i} {x} {y} {z} 0.6 0.8 0.0\n")),
        (read_matrix, "array([[0., -1., 0., 5.],\n[1., 0., 0., 6.],\n[0., 0., 1., 7.]])"),
        (read_matrix, "0 -1 0 5\n1 0 0 6\n0 0 1 7\n0 0 0 1\n"),
        (read_point_pairs, "x1;y1;z1;x2;y2;z2\n" + rows("{x};{y};{z};{i};{i};{i}\n")),
        (read_pair_list, "source,target\na.txt,a.txt\n"),
    ],
    ids=["CSV", "XYZ", "NumPy matrix", "matrix", "point pairs", "pair list"],
)
def test_a_mangled_file_is_read_or_refused_in_our_own_words(save, read, text):
    rng = np.random.default_rng(0)
    pieces = [*'\n\r\t ,;|"#[]-.e0²\0', "", "inf", "1e999", "Sum", "x" * 300]
    for _ in range(150):
        characters = list(text)
        for at in rng.integers(len(text), size=rng.integers(1, 5)):
            characters[at] = pieces[rng.integers(len(pieces))]
        try:
            read(save("a.txt", "".join(characters)))
        except InputError as error:
            assert error.__cause__ is None and "\n" not in str(error), characters
