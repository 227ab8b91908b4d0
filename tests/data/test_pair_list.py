import pytest

from pointlk.data import InputError, ScanPair, read_pair_list


@pytest.fixture
def files(save):
    return [save(name, "content") for name in ("a.laz", "station 2.E57", "m.txt")]


@pytest.mark.parametrize(
    "text",
    [
        '# day one\na.laz "station 2.E57" m.txt\n',
        "\ufeffDay one\r\n\r\nNo;Source;Target;Matrix\r\n1;a.laz;station 2.E57;m.txt\r\n;;;\r\n",
        "target, matrix, source\nstation 2.E57, m.txt, .\\a.laz\n",
        "Reference scan;Moving scan;source_to_target\nstation 2.E57;a.laz;m.txt\n",
        "Pairs from the first day to the last\na.laz,station 2.E57,m.txt\n",
        "From Monday to Friday\nsource,target,matrix\na.laz,station 2.E57,m.txt\n",
        '# target source matrix\n"station 2.E57" a.laz m.txt\n',
        "a.laz\tstation 2.E57\tm.txt\tchecked twice\n",
    ],
)
def test_lists_as_people_save_them(save, files, text):
    assert read_pair_list(save("pairs.csv", text)) == [ScanPair(*files)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.laz a.laz\na.laz b.laz\n", r"line 2: no such file: .*b\.laz"),
        ("a.laz\n", "line 1 does not name two scans"),
        ("source,target,matrix\na.laz,,m.txt\n", "line 2 does not name two scans"),
        ("reference,scan\na.laz,a.laz\n", "target seems to come first"),
        ("a.laz,süd.laz\n".encode("cp1252"), "line 1: not UTF-8"),
        ("source,target\n", "lists no pairs"),
    ],
)
def test_a_bad_line_is_named(save, files, text, cause):
    with pytest.raises(InputError, match=cause):
        read_pair_list(save("pairs.txt", text))
