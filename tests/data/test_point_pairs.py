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
        (" ID ref_X ref_Y ref_Z align_X align_Y align_Z\n", "P{n}, {3}, {4}, {5}, {0}, {1}, {2}"),
        ("RefX;RefY;RefZ;X;Y;Z\n", "{3};{4};{5};{0};{1};{2}"),
        ("X2,Y2,Z2,X1,Y1,Z1,remark\n", "{3},{4},{5},{0},{1},{2},"),
        ("xt,yt,zt,xs,ys,zs\n", "{3},{4},{5},{0},{1},{2}"),
        ("to_x,to_y,to_z,from_x,from_y,from_z\n", "{3},{4},{5},{0},{1},{2}"),
        ("Source,,,Target,,\nN,E,H,N,E,H\n", "{1},{0},{2},{4},{3},{5}"),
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
        ("new_x new_y new_z old_x old_y old_z\n" + "1 2 3 4 5 6\n" * 3, "cannot tell source from"),
        ("ref_x,ref_y,ref_z,fixed_x,fixed_y,fixed_z\n" + "1,2,3,4,5,6\n" * 3, "which side"),
        ("Reference,,,Aligned,,\nX,Y,Z,X,Y,Z\n" + "1,2,3,4,5,6\n" * 3, "which side"),
        ("# target, source\n" + "1 2 3 4 5 6\n" * 3, "target before the source"),
        ("1 2 3\n" * 3, "rows have 3 numbers"),
        ("1.5 2 3 4 5 6 7\n" * 3, "rows have 7 numbers"),
        ("1,2,3,4,5,6\n" * 3 + "1,2,,4,5,6\n", "pair 4 lacks a coordinate"),
    ],
)
def test_unusable_pairs_are_refused(save, text, cause):
    with pytest.raises(InputError, match=cause):
        read_point_pairs(save("pairs.txt", text))
