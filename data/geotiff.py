"""A CRS from GeoTIFF keys, which is how LAS before 1.4 gives it. Parts are built as PROJJSON."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from .crs import Crs, describe, parse

Keys = dict[int, Any]
Json = dict[str, Any]

GEOKEY_DIRECTORY, _DOUBLES = 34735, 34736
_MODEL, _GEOGRAPHIC, _DATUM, _ANGULAR_UNIT = 1024, 2048, 2050, 2054
_PROJECTED, _PROJECTION, _METHOD, _UNIT, _UNIT_SIZE = 3072, 3074, 3075, 3076, 3077
_VERTICAL, _VERTICAL_DATUM, _Z_UNIT = 4096, 4098, 4099
_GEOGRAPHIC_MODEL, _GEOCENTRIC_MODEL = 2, 3
_DEGREE, _USER_DEFINED = 9102, 32767
_METRE = {"type": "LinearUnit", "name": "metre", "conversion_factor": 1}
_HEIGHTS = {5101: 5701, 5102: 7968, 5103: 5703, 5104: 5736, 5105: 5705}  # EPSG systems by datum
# By GeoTIFF's code, PROJ's name for each method that these parameters define in full.
_METHODS = {
    1: "tmerc",
    7: "merc",
    8: "lcc",
    9: "lcc",
    10: "laea",
    11: "aea",
    16: "sterea",
    18: "cass",
}
_PARAMETERS = {  # writers give an origin as natural, as false or as the centre
    "lat_1": (3078,),
    "lat_2": (3079,),
    "lon_0": (3080, 3084, 3088),
    "lat_0": (3081, 3085, 3089),
    "x_0": (3082, 3086, 3090),
    "y_0": (3083, 3087, 3091),
    "k_0": (3092, 3093),
}


def crs_from_geotiff(records: dict[int, bytes]) -> Crs:
    """From the records by their TIFF tags. A unit key overrules the unit of an EPSG code."""
    keys = _read_keys(records)
    unit, z_unit = _unit(keys.get(_UNIT), keys.get(_UNIT_SIZE)), _unit(keys.get(_Z_UNIT))
    degrees = keys.get(_MODEL) == _GEOGRAPHIC_MODEL
    if degrees or keys.get(_MODEL) == _GEOCENTRIC_MODEL:
        system = _geographic(keys)
    else:
        system = _in_unit(_epsg(keys.get(_PROJECTED)), unit) or _projected(keys, unit or _METRE)
    vertical = _in_unit(_vertical(keys), z_unit)
    partial = system is None or (vertical is None and 0 < keys.get(_VERTICAL, 0) < _USER_DEFINED)
    if system is None and unit and not degrees:
        system = _local("EngineeringCRS", "user-defined", "EngineeringDatum", _plane(unit))
    if vertical is None and z_unit and (system is None or not _has_unit(system, z_unit)):
        vertical = _local("VerticalCRS", "unknown height", "VerticalReferenceFrame", _up(z_unit))
    if system is None:
        crs = Crs("user-defined", degrees=degrees)
    elif vertical is None:
        crs = describe(system)
    else:
        parts = [system.to_json_dict(), vertical.to_json_dict()]
        compound = {"name": f"{system.name} + {vertical.name}", "components": parts}
        joined = parse({"type": "CompoundCRS", **compound})
        crs, partial = describe(joined or system), partial or joined is None
    if vertical is not None:
        crs = replace(crs, metres_per_z_unit=vertical.axis_info[0].unit_conversion_factor)
    elif z_unit:
        crs = replace(crs, metres_per_z_unit=z_unit["conversion_factor"])
    return replace(crs, geotiff=records, partial=partial)


def _read_keys(records: dict[int, bytes]) -> Keys:
    directory, doubles = records[GEOKEY_DIRECTORY], records.get(_DOUBLES, b"")
    entries = np.frombuffer(directory, "<u2", len(directory) // 8 * 4).reshape(-1, 4)[1:]
    numbers = np.frombuffer(doubles, "<f8", len(doubles) // 8).tolist()
    keys: Keys = {}
    for key, location, _, value in entries.tolist():
        if location == 0:
            keys[key] = value
        elif location == _DOUBLES and value < len(numbers) and math.isfinite(numbers[value]):
            keys[key] = numbers[value]
    return keys


def _unit(code: int | None, metres: float | None = None) -> Json | None:
    """By its EPSG code, or else by its size."""
    from pyproj.database import get_units_map

    known = get_units_map("EPSG", "linear").values()
    found = [unit for unit in known if unit.code == str(code)]
    if not found and metres and metres > 0:
        found = [unit for unit in known if math.isclose(unit.conv_factor, metres, rel_tol=1e-7)]
        if not found:
            return _METRE | {"name": "user-defined", "conversion_factor": metres}
    return (
        _METRE | {"name": found[0].name, "conversion_factor": found[0].conv_factor}
        if found
        else None
    )


def _epsg(code: int | None) -> Any:
    return parse(f"EPSG:{code}") if code and code != _USER_DEFINED else None


def _part(kind: str, code: int | None) -> Json | None:
    """A `Datum` or a `CoordinateOperation`, by its EPSG code."""
    import pyproj

    try:
        return getattr(pyproj.crs, kind).from_epsg(code).to_json_dict() if code else None
    except pyproj.exceptions.CRSError:
        return None


def _geographic(keys: Keys) -> Any:
    system = _epsg(keys.get(_GEOGRAPHIC))
    if system is None and 6000 < keys.get(_DATUM, 0) < 7000:
        system = _epsg(keys[_DATUM] - 2000)  # GeoTIFF numbers its datums and systems in step
    return system if system and (system.is_geographic or system.is_geocentric) else None


def _projected(keys: Keys, unit: Json) -> Any:
    base = _geographic(keys)
    conversion = _part("CoordinateOperation", keys.get(_PROJECTION)) or _conversion(keys, unit)
    if base is None or conversion is None:
        return None
    name = f"{base.name} / {conversion['name'].replace('unknown', 'user-defined')}"
    parts = {"base_crs": base.to_json_dict(), "conversion": conversion}
    return parse({"type": "ProjectedCRS", "name": name, **parts, "coordinate_system": _plane(unit)})


def _conversion(keys: Keys, unit: Json) -> Json | None:
    if keys.get(_METHOD) not in _METHODS or keys.get(_ANGULAR_UNIT, _DEGREE) != _DEGREE:
        return None
    values = {
        name: keys[key] for name, at in _PARAMETERS.items() for key in at[::-1] if key in keys
    }
    for name in {"x_0", "y_0"} & values.keys():
        values[name] *= unit["conversion_factor"]
    method = _METHODS[keys[_METHOD]]
    if method == "lcc":  # with one standard parallel, it is the origin's
        values.setdefault("lat_1", values.get("lat_0", 0))
    if method == "merc" and "lat_1" in values:
        values["lat_ts"] = values.pop("lat_1")
    system = parse({"proj": method, "ellps": "GRS80", **values})
    return system and system.to_json_dict().get("conversion")


def _vertical(keys: Keys) -> Any:
    """GeoTIFF 1.0 has a datum's code, such as 5103 for NAVD88, where 1.1 has a system's."""
    system = _epsg(keys.get(_VERTICAL))
    if system is not None and system.is_vertical and not system.is_compound:
        return system
    for code in keys.get(_VERTICAL), keys.get(_VERTICAL_DATUM):
        if code in _HEIGHTS:
            return _epsg(_HEIGHTS[code])
        datum = _part("Datum", code)
        if datum and datum["type"] == "VerticalReferenceFrame":
            parts = {"name": datum["name"], "datum": datum, "coordinate_system": _up(_METRE)}
            return parse({"type": "VerticalCRS", **parts})
    return None


def _has_unit(system: Any, unit: Json) -> bool:
    factor = system.axis_info[0].unit_conversion_factor
    return math.isclose(factor, unit["conversion_factor"], rel_tol=1e-9)


def _in_unit(system: Any, unit: Json | None) -> Any:
    if system is None or unit is None or system.is_compound or system.is_geographic:
        return system
    if _has_unit(system, unit):
        return system
    definition = system.to_json_dict()
    definition.pop("id", None)
    definition["name"] += f" in {unit['name']}"
    for axis in definition["coordinate_system"]["axis"]:
        axis["unit"] = unit
    return parse(definition)


def _local(kind: str, name: str, datum: str, axes: Json) -> Any:
    """A system of which only the unit is known."""
    parts = {"datum": {"type": datum, "name": "unknown"}, "coordinate_system": axes}
    return parse({"type": kind, "name": name, **parts})


def _plane(unit: Json) -> Json:
    axes = [_axis("Easting", "E", "east", unit), _axis("Northing", "N", "north", unit)]
    return {"subtype": "Cartesian", "axis": axes}


def _up(unit: Json) -> Json:
    return {"subtype": "vertical", "axis": [_axis("Gravity-related height", "H", "up", unit)]}


def _axis(name: str, letter: str, direction: str, unit: Json) -> Json:
    return {"name": name, "abbreviation": letter, "direction": direction, "unit": unit}
