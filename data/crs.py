"""Coordinate reference systems, as far as alignment needs them: to know units and pass on."""

import math
from dataclasses import dataclass, field, replace
from typing import Any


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
