"""Coordinate reference systems, as far as alignment needs them: to know units and pass on."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from .errors import InputError


@dataclass(frozen=True)
class Crs:
    name: str
    metres_per_unit: float | None = None
    metres_per_z_unit: float | None = None
    degrees: bool = False
    wkt: str | None = field(default=None, repr=False)
    geotiff: dict[int, bytes] = field(default_factory=dict, repr=False)  # by TIFF tag
    partial: bool = False  # the GeoTIFF keys say more than the WKT

    def lost_as_wkt(self) -> list[str]:
        """What a file cannot hold of it that takes only WKT."""
        if not self.wkt:
            return ["CRS"]
        return ["the user-defined part of the CRS"] if self.partial else []

    def scale_at(self, x: float, y: float) -> float:
        """Map length over true length, in the direction where it is farthest from 1.

        It is 1 where there is no projection, or none that can be evaluated at this place.
        """
        import pyproj

        system = parse(self.wkt) if self.wkt else None
        if system is None or not system.is_projected:
            return 1.0
        try:
            projection = pyproj.Proj(system)
            factors = projection.get_factors(*projection(x, y, inverse=True))
        except pyproj.exceptions.ProjError:
            return 1.0
        scales = filter(math.isfinite, (factors.tissot_semimajor, factors.tissot_semiminor))
        return max(scales, key=lambda scale: abs(scale - 1), default=1.0)

    def in_unit(self, metres: float) -> "Crs":
        """The same grid and origin, with coordinates in a unit of so many metres."""
        if math.isclose(self.metres_per_unit or metres, metres, rel_tol=1e-9) or not self.wkt:
            return self
        definition = parse(self.wkt).to_json_dict()
        name = "metre" if metres == 1 else f"{metres:.9g} m"
        for part in definition, *definition.get("components", ()):
            part.pop("id", None)  # its code stands for the other unit
            part["name"] += f", in {name}"
            for axis in part.get("coordinate_system", {}).get("axis", ()):
                axis["unit"] = {"type": "LinearUnit", "name": name, "conversion_factor": metres}
        return describe(parse(definition))


def grid_named(code: str) -> Crs:
    """The projected or local system that a user names, as by `EPSG:32633` or `32633`."""
    if (system := parse(code.strip())) is None:
        raise InputError(f"the CRS {code[:60]!r} is not known: give its code, such as EPSG:32633")
    if not (system.is_projected or system.is_engineering):
        raise InputError(f"{system.name} is not a grid of eastings and northings")
    crs = describe(system)
    across, up = crs.metres_per_unit, crs.metres_per_z_unit
    if across and up and not math.isclose(across, up, rel_tol=1e-5):
        raise InputError(f"{crs.name} has heights in another unit than eastings and northings")
    return crs


def crs_from_text(text: str) -> Crs | None:
    """From WKT or "EPSG:n". Text that cannot be understood is kept, with no units."""
    if not (text := text.strip("\0 \r\n'\"")):
        return None
    system = parse(text)
    if system is None:
        return Crs("unrecognised", wkt=text)
    described = describe(system)
    return replace(described, wkt=text) if "[" in text else described


def parse(definition: str | dict[str, Any]) -> Any:
    """A pyproj CRS, or None."""
    import pyproj

    try:
        return pyproj.CRS(definition)
    except pyproj.exceptions.CRSError:
        return None


def describe(system: Any) -> Crs:
    """From a pyproj CRS."""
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
