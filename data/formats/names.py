"""What different programs call the same attribute."""

import re
from collections.abc import Iterable

import numpy as np

COLOURS = ("red", "green", "blue")
PACKED_COLOURS = ("rgb", "rgba")  # as PCL has them, in four bytes
NORMALS = ("nx", "ny", "nz")
_WAVEFORM_DIRECTION = ("x_t", "y_t", "z_t")

_SPELLINGS = {
    "x": "x e east easting eastings rechtswert est este ost lon long longitude",
    "y": "y n north northing northings hochwert nord norte lat latitude",
    "z": "z h ht hgt height elevation elev el altitude alt level rl höhe hoehe quota cota",
    "nx": "nx normalx normalsx nornormalx normal0 normals0",
    "ny": "ny normaly normalsy nornormaly normal1 normals1",
    "nz": "nz normalz normalsz nornormalz normal2 normals2",
    "normal": "normal normals normalvector normalxyz",  # all three in one field
    "x_t": "xt",
    "y_t": "yt",
    "z_t": "zt",
    "red": "red r colorred diffusered",
    "green": "green g colorgreen diffusegreen",
    "blue": "blue b colorblue diffuseblue",
    "intensity": "intensity",
    "classification": "classification",
    "gps_time": "gpstime",
    "return_number": "returnnumber",
    "number_of_returns": "numberofreturns",
    "point_source_id": "pointsourceid laspointsourceid",
    "withheld": "withheld withheldflag laswithheld",
    "user_data": "userdata",
}
_CANONICAL = {word: name for name, words in _SPELLINGS.items() for word in words.split()}
_DECORATION = re.compile(
    r"^scalar_|^pointlk:|[(\[](?![012][)\]]).*[)\]]|[ _](m|mm|cm|ft)$|coord(inate)?|[\W_]"
)


def canonical(name: str) -> str:
    """Our name for `NormalX`, `Easting (m)` and the like; `name` itself if it is not known."""
    return _CANONICAL.get(undecorated(name), name)


def undecorated(name: str) -> str:
    """In small letters, without a prefix such as `scalar_`, a unit or punctuation."""
    return _DECORATION.sub("", name.lower())


def unpack_colour(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    """The (N,) uint8 channels of a packed colour; none if the attribute is not one."""
    if name not in PACKED_COLOURS or values.ndim != 1 or values.dtype.itemsize != 4:
        return {}
    shifts = zip((*COLOURS, "alpha")[: len(name)], (16, 8, 0, 24), strict=False)
    return {channel: (values.view(np.uint32) >> by).astype(np.uint8) for channel, by in shifts}


def directions(names: Iterable[str]) -> list[list[str]]:
    """What turns with the cloud: triples among `names`, and single fields of three values."""
    spelled = {canonical(name): name for name in names}
    triples = (NORMALS, _WAVEFORM_DIRECTION, ("normal",))
    return [[spelled[axis] for axis in axes] for axes in triples if set(axes) <= spelled.keys()]


def unique(name: str, taken: Iterable[str]) -> str:
    """`name`, with a number after it if it is taken."""
    used = set(taken)
    candidates = (name if number == 1 else f"{name}_{number}" for number in range(1, len(used) + 2))
    return next(candidate for candidate in candidates if candidate not in used)
