"""Clouds and the files that hold them. Importing this needs only NumPy."""

from .cloud import Cloud
from .crs import Crs
from .errors import InputError
from .files import read_cloud, write_moved, write_points
from .matrix import read_matrix, write_matrix
from .output import atomic_output, check_output, check_outputs
from .pair_list import ScanPair, read_pair_list
from .point_pairs import read_point_pairs
from .rigid import as_rigid
from .summary import summarise
from .units import common_unit

__all__ = [
    "Cloud",
    "Crs",
    "InputError",
    "ScanPair",
    "as_rigid",
    "atomic_output",
    "check_output",
    "check_outputs",
    "common_unit",
    "read_cloud",
    "read_matrix",
    "read_pair_list",
    "read_point_pairs",
    "summarise",
    "write_matrix",
    "write_moved",
    "write_points",
]
