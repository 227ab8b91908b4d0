import pytest

from pointlk.data import InputError, read_point_pairs

PAIRS = [[1.5, 2.5, 3.5, 10.25, 20.25, 30.25], [4.5, 5, 6, 40, 50, 60], [7, 8, 9.5, 70, 80, 90]]


@pytest.mark.parametrize(
    ("heading", "row"),
    [
        ("", "{0} {1} {2} {3} {4} {5}"),
        ("", "{n};{0};{1};{2};{n};{3};{4};{5}"),
        ("Targets, north drive\n\n", "T{n},{0},{1},{2},{3},{4},{5}"),
        ("No,N1,E1,H1,N2,E2,H2,error\n", "{n},{1},{0},{2},{4},{3},{5},0.002"),
        ("target_x target_y target_z source_x source_y source_z\n", "{3} {4} {5} {0} {1} {2}"),
    ],
)
def test_pairs_as_people_save_them(save, heading, row):
    text = heading + "\r\n".join(row.format(*pair, n=n) for n, pair in enumerate(PAIRS, 1))
    source, target = read_point_pairs(save("pairs.csv", text))
    assert source.tolist() == [pair[:3] for pair in PAIRS]
    assert target.tolist() == [pair[3:] for pair in PAIRS]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2 3 4 5 6\n" * 2, "at least 3"),
        ("1 2 3\n" * 3, "rows have 3 numbers"),
        ("1.5 2 3 4 5 6 7\n" * 3, "rows have 7 numbers"),
        ("1,2,3,4,5,6\n" * 3 + "1,2,,4,5,6\n", "pair 4 lacks a coordinate"),
    ],
)
def test_unusable_pairs_are_refused(save, text, cause):
    with pytest.raises(InputError, match=cause):
        read_point_pairs(save("pairs.txt", text))
