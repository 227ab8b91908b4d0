"""Coordinate reference systems, as far as alignment needs them: to know units and pass on."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

GEOKEY_DIRECTORY = 34735
_MODEL, _GEOGRAPHIC, _PROJECTED, _UNIT, _VERTICAL, _Z_UNIT = 1024, 2048, 3072, 3076, 4096, 4099
_GEOGRAPHIC_MODEL = 2


@dataclass(frozen=True)
class Crs:
    name: str
    metres_per_unit: float | None = None
    metres_per_z_unit: float | None = None
    degrees: bool = False
    wkt: str | None = field(default=None, repr=False)
    geotiff: dict[int, bytes] = field(default_factory=dict, repr=False)  # by TIFF tag


def crs_from_text(text: str) -> Crs | None:
    """From WKT or "EPSG:n". Text that cannot be understood is kept, with no units."""
    if not (text := text.strip("\0 \r\n'\"")):
        return None
    system = _parse(text)
    if system is None:
        return Crs("unrecognised", wkt=text)
    described = _describe(system)
    return replace(described, wkt=text) if "[" in text else described


def crs_from_geotiff(records: dict[int, bytes]) -> Crs:
    """From the GeoTIFF records of a LAS file. A unit key overrules the unit of the EPSG code."""
    from pyproj.database import get_units_map

    directory = records[GEOKEY_DIRECTORY]
    entries = np.frombuffer(directory, "<u2", len(directory) // 8 * 4).reshape(-1, 4)[1:]
    keys = {key: value for key, location, _, value in entries.tolist() if location == 0}
    units = {int(unit.code): unit for unit in get_units_map("EPSG", "linear").values()}
    unit, z_unit = units.get(keys.get(_UNIT, 0)), units.get(keys.get(_Z_UNIT, 0))
    degrees = keys.get(_MODEL) == _GEOGRAPHIC_MODEL

    system = (
        _from_epsg(keys.get(_GEOGRAPHIC)) if degrees else _from_epsg(keys.get(_PROJECTED), unit)
    )
    if system is None:
        factors = (each and each.conv_factor for each in (None if degrees else unit, z_unit))
        return Crs("user-defined", next(factors), next(factors), degrees, geotiff=records)
    vertical = _from_epsg(keys.get(_VERTICAL), z_unit)
    if vertical is not None and vertical.is_vertical:
        parts = [system.to_json_dict(), vertical.to_json_dict()]
        compound = {"name": f"{system.name} + {vertical.name}", "components": parts}
        system = _parse(json.dumps({"type": "CompoundCRS", **compound})) or system
    described = replace(_describe(system), geotiff=records)
    return replace(described, metres_per_z_unit=z_unit.conv_factor) if z_unit else described


def _parse(text: str) -> Any:
    import pyproj

    try:
        return pyproj.CRS(text)
    except pyproj.exceptions.CRSError:
        return None


def _from_epsg(code: int | None, unit: Any = None) -> Any:
    system = _parse(f"EPSG:{code}") if code else None
    if system is None or unit is None or system.is_compound or system.is_geographic:
        return system
    if np.isclose(system.axis_info[0].unit_conversion_factor, unit.conv_factor, rtol=1e-9):
        return system
    definition = system.to_json_dict()
    definition.pop("id", None)
    definition["name"] += f" in {unit.name}"
    for axis in definition["coordinate_system"]["axis"]:
        axis["unit"] = {
            "type": "LinearUnit",
            "name": unit.name,
            "conversion_factor": unit.conv_factor,
        }
    return _parse(json.dumps(definition))


def _describe(system: Any) -> Crs:
    from pyproj.exceptions import CRSError

    factors = [axis.unit_conversion_factor for axis in system.axis_info]
    try:
        wkt = system.to_wkt("WKT1_GDAL")  # the version that LAS 1.4 asks for
    except CRSError:
        wkt = system.to_wkt()
    return Crs(
        system.name,
        factors[0] if factors and not system.is_geographic else None,
        factors[2] if len(factors) > 2 else None,
        system.is_geographic,
        wkt,
    )
