"""Clouds and the files that hold them. Importing this needs only NumPy."""

from .cloud import Cloud
from .crs import Crs
from .errors import InputError
from .files import read_cloud, write_moved, write_points
from .matrix import read_matrix, write_matrix
from .output import atomic_output, check_output
from .rigid import as_rigid
from .units import common_unit

__all__ = [
    "Cloud",
    "Crs",
    "InputError",
    "as_rigid",
    "atomic_output",
    "check_output",
    "common_unit",
    "read_cloud",
    "read_matrix",
    "write_matrix",
    "write_moved",
    "write_points",
]
