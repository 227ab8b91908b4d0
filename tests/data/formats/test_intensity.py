"""Intensity, or else the colour's brightness, from every format."""

import numpy as np
import pytest

from pointlk.data import InputError, read_cloud, summarise, write_moved, write_points
from pointlk.data.formats import WRITTEN, intensity, stream

RAMP = np.linspace(0.1, 0.9, 200)
RED, GREEN, BLUE = 0.299 * 255, 0.587 * 255, 0.114 * 255


def table(heading, *cells):
    rows = [f"{n}.5,{n * n}.5,1.5,{cell}" for n, cell in enumerate(cells)]
    return "\n".join([f"x,y,z,{heading}", *rows])


@pytest.mark.parametrize("suffix", WRITTEN)
def test_what_is_written_is_read(tmp_path, utm_points, suffix):
    write_points(path := tmp_path / f"a{suffix}", utm_points, RAMP)
    top = 65535 if suffix in (".las", ".laz") else 1
    assert read_cloud(path).intensity / top == pytest.approx(RAMP, abs=1e-5)
    assert read_cloud(path, intensity=False).intensity is None
    assert "raw_intensity" not in summarise(path)["attributes"]


def test_too_few_values_are_not_written(tmp_path, utm_points):
    with pytest.raises(InputError, match="one value for each of the 200 points"):
        write_points(tmp_path / "a.ply", utm_points, RAMP[1:])


@pytest.mark.parametrize("name", ["scalar_Intensity", "Reflectance [dB]", "Amplitude", "I"])
def test_it_goes_by_many_names_and_keeps_its_scale(save, name):
    assert read_cloud(save("a.csv", table(name, -7, 3, 900))).intensity.tolist() == [-7, 3, 900]


@pytest.mark.parametrize("suffix", WRITTEN)
def test_colour_stands_in_for_constant_intensity(save, tmp_path, suffix):
    source = save("in.csv", table("intensity,r,g,b", "5,255,0,0", "5,0,255,0", "5,0,0,255"))
    write_moved(source, np.eye(4), path := tmp_path / f"a{suffix}")
    scale = 257 if suffix in (".las", ".laz") else 1
    assert read_cloud(path).intensity / scale == pytest.approx([RED, GREEN, BLUE])


def test_intensity_comes_before_colour(save):
    path = save("a.csv", table("r,g,b,intensity", "255,0,0,1", "0,255,0,2", "0,0,255,3"))
    assert read_cloud(path).intensity.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "text", [table("intensity", 4, 4, 4), table("code", 1, 2, 3), table("intensity", *"abc")]
)
def test_constant_missing_or_in_words_is_none(save, text):
    assert read_cloud(save("a.csv", text)).intensity is None


def test_missing_values_get_the_median(save):
    path = save("a.csv", table("intensity", 1.5, "nan", 2, "", 9, "inf", "3.4e38"))
    assert read_cloud(path).intensity.tolist() == [1.5, 2, 2, 2, 9, 2, 2]


def test_e57_flags_values_as_invalid(save, tmp_path):
    source = save("in.csv", table("intensity,isIntensityInvalid", "1,0", "0,1", "3,0"))
    write_moved(source, np.eye(4), tmp_path / "a.e57")
    assert read_cloud(tmp_path / "a.e57").intensity.tolist() == [1, 2, 3]


def test_a_damaged_column_costs_only_the_intensity(save):
    cloud = read_cloud(save("a.csv", table("intensity", *range(60_000), "0.5x", 1)))
    assert len(cloud.points) == 60_002
    assert cloud.intensity is None


def test_a_constant_start_does_not_hide_the_only_field(monkeypatch, tmp_path, utm_points):
    monkeypatch.setattr(stream, "CHUNK_POINTS", 20)
    monkeypatch.setattr(intensity, "_PROBED", 20)
    write_points(tmp_path / "a.ply", utm_points, RAMP.clip(0.5))
    assert read_cloud(tmp_path / "a.ply").intensity == pytest.approx(RAMP.clip(0.5))


def test_values_stay_with_their_points_when_records_are_left_out(make_las):
    def withhold(las):
        las.withheld = np.arange(200) % 2

    cloud = read_cloud(make_las("a.laz", 7, edit=withhold))
    assert np.array_equal(cloud.intensity, np.arange(0, 200, 2) * 300)


def test_formats_that_are_only_read(save):
    rows = [[1, 2, 3, 0.25], [0, 0, 0, 0.5], [0, 0, 0, 0.5], [4, 5, 7, 0.75]]
    text = "\n".join(" ".join(map(str, row)) for row in rows)
    header = "2\n2\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n"
    files = {"a.bin": np.float32(rows).tobytes(), "a.pts": f"4\n{text}", "a.ptx": header + text}
    for name, content in files.items():
        assert read_cloud(save(name, content)).intensity.tolist() == [0.25, 0.75]
    off = save("a.off", "COFF\n2 0 0\n1 2 3 255 0 0 255\n4 5 6 0 0 255 255\n")
    assert read_cloud(off).intensity == pytest.approx([RED, BLUE])
