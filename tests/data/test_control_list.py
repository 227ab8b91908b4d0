import numpy as np
import pytest

from pointlk.data import InputError
from pointlk.data.control_list import read_control, read_picks
from pointlk.data.crs import grid_named

EAST, NORTH, HEIGHT = 494400.125, 4877400.5, 130.25


@pytest.fixture
def read(tmp_path):
    def call(text, reader=read_control):
        (path := tmp_path / "list.csv").write_text(text, encoding="utf-8")
        return reader(path)

    return call


@pytest.mark.parametrize(
    ("heading", "row", "stated"),
    [
        ("Point,Easting,Northing,Height", "{name},{e},{n},{h}", True),
        ("Point,Northing,Easting,Ht,Code", "{name},{n},{e},{h},bolt, left wall", True),
        ("P,N,E,Z,D", "{name},{n},{e},{h},17", True),
        ("Job 7 of 2026\nFormat: PNEZD", "{name},{n},{e},{h},SPH", True),
        ("Code\tE\tN\tRL\tName", "SPH\t{e}\t{n}\t{h}\t{name}", True),
        ("Point ID Northing Easting Elevation", "{name}  {n} {e} {h}", True),
        ("Nr;Rechtswert;Hochwert;Höhe", "{name};{e};{n};{h}", True),
        ("Name,Y,X,Z", "{name},{n},{e},{h}", False),
        ("", "{name},{e},{n},{h},4", False),
        ("", "{name} 12 {e} {n} {h} on the wall", False),
    ],
)
@pytest.mark.parametrize("names", [("T1", "T2", "T3"), ("007", "8", "9A")])
def test_layouts_give_the_same_points(read, heading, row, stated, names):
    rows = [row.format(name=name, e=EAST + n, n=NORTH, h=HEIGHT) for n, name in enumerate(names)]
    text = "\n".join([heading, *rows])
    control = read(text.replace(".", ",") if ";" in row else text)
    assert tuple(point.name for point in control.points) == names
    assert control.positions.tolist() == [[EAST + n, NORTH, HEIGHT] for n in range(3)]
    assert control.order_stated == stated and control.metres_per_unit is None


def test_roles_accuracies_units_and_instrument_heights(read):
    control = read(
        "Name,E (ft),N (ft),Z (ft),Type,Sigma H (mm),Sigma V,HI\n"
        "check,1.5,2.5,3.5,,3,0.01,\n"
        "B,4.5,5.5,6.5,Check Point,,,\n"
        "7,7.5,8.5,9.5,scanner,2,,5.25\n"
        "BM,1.0,2.0,,,,,\n"
    )
    first, second, third = control.points
    assert (first.check, second.check, third.station) == (False, True, True)
    assert np.allclose(first.sigma_mm, (3, 3.048)) and second.sigma_mm is None
    assert third.sigma_mm == (2, 2) and third.position[2] == 14.75
    assert (control.metres_per_unit, control.incomplete) == (0.3048, ("BM",))
    by_row = read("Point,E,N,H,SD\n,,,,mm\nA,1.5,2.5,3.5,3\nTotal,1.5,2.5,3.5,3")
    assert [point.sigma_mm for point in by_row.points] == [(3, 3)] and not by_row.metres_per_unit
    ticked = read("Point,E,N,H,Check\nA,1.5,2.5,3.5,yes\nB,4.5,5.5,6.5,no")
    assert [point.check for point in ticked.points] == [True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A,1.5,2.5,3.5\nB,4.5,5.5,6.5\nA,1.5,2.5,3.6", "line 3: 'A' is listed before"),
        ("A,1.5,2.5,3.5\nB,4.5,5.S,6.5\nC,1.5,2.5,3.6", "line 2: '5.S' is not a number"),
        ("A,1.S,2.5,3.5\nB,4.5,5.5,6.5\nC,1.5,2.5,3.6", "line 1: '1.S' is not a number"),
        ("A,1,5,2,5,3,5\nB,4,5,5,5,6,5", "both separators and decimal marks"),
        ("1.1,1.5,2.5,3.5\n1.2,4.5,5.5,6.5", "which columns"),
        ("Point,Lon,Lat,H\nA,1.5,2.5,3.5", "in degrees"),
        ("Point,E,N,Height,Level\nA,1.5,2.5,3.5,3.5", "cannot tell the coordinates"),
        ("Point,E,N,H,Accuracy\nA,1.5,2.5,3.5,2", "needs a unit"),
        ("Point,E (m),N (m),H (ft)\nA,1.5,2.5,3.5", "another unit"),
    ],
)
def test_an_unclear_list_is_refused_with_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "01,7,1.5,2.5,3.5",
        "point;x;y;z;scan\n7;1,5;2,5;3,5;01",
        "Scan,Point,X,Y,Z\n01,7,1.5,2.5,3.5",
    ],
)
def test_picks_name_a_scan_and_a_point(read, text):
    assert read(text, read_picks) == [("01", "7", (1.5, 2.5, 3.5))]


def test_a_grid_is_named_by_its_code_and_keeps_its_origin_in_another_unit():
    from pyproj import Transformer

    feet = grid_named("2227")
    metres = feet.in_unit(1.0)
    assert (feet.metres_per_unit, metres.metres_per_unit) == (pytest.approx(1200 / 3937), 1)
    moved = Transformer.from_crs(feet.wkt, metres.wkt, always_xy=True).transform(6e6, 2e6)
    assert np.allclose(moved, np.array([6e6, 2e6]) * 1200 / 3937, rtol=0, atol=1e-4)
    for code, message in ("EPSG:4326", "not a grid"), ("mine grid", "not known"):
        with pytest.raises(InputError, match=message):
            grid_named(code)
