import numpy as np
import pytest

from pointlk.data import InputError, read_cloud


def test_a_sweep_is_four_floats_a_point(save):
    data = np.array([[1, -2, 3, 0.5], [4, 5, -6, 0]], "<f4").tobytes()
    assert read_cloud(save("a.bin", data)).points.tolist() == [[1, -2, 3], [4, 5, -6]]


@pytest.mark.parametrize(
    "data", [bytes(30), b"CCB2 and other bytes of no sweep", np.float32([-1, -2, 3, 9, 0] * 4).data]
)
def test_other_files_called_bin_are_refused(save, data):
    with pytest.raises(InputError, match="not a KITTI file"):
        read_cloud(save("a.bin", data))
