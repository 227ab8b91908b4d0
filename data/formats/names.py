"""What different programs call the same attribute."""

import re
from collections.abc import Iterable

COLOURS = ("red", "green", "blue")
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
    return _CANONICAL.get(_DECORATION.sub("", name.lower()), name)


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
