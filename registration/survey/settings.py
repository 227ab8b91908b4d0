"""A run's settings: what the caller gives, and for the rest what the job remembers."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ...data import Crs, InputError
from ...data.control_list import ControlList, ControlPoint, read_control
from ...data.crs import grid_named
from ...data.units import METRES_PER_UNIT
from ..inputs import check_positive


@dataclass(frozen=True)
class Settings:
    earlier: dict[str, Any]  # as the job's last run saved them
    units: str | None
    levelled: bool
    level_arcsec: float | None  # None to estimate it, and 0 for no levelling
    tolerance_mm: float | None
    crs_code: str | None
    grid_scale: float | None
    control_units: str | None
    control: ControlList | None = None
    new_control: bool = False  # whether this run brings a list

    @classmethod
    def of(
        cls,
        earlier: dict[str, Any],
        control: ControlList | str | Path | None,
        control_units: str | None,
        **given: Any,
    ) -> "Settings":
        values: dict[str, Any] = {
            key: earlier.get(key) if v is None else v for key, v in given.items()
        }
        values["levelled"], values["crs_code"] = bool(values["levelled"]), values.pop("crs")
        check_positive(values["tolerance_mm"], "the tolerance", "millimetres")
        check_positive(values["level_arcsec"] or None, "--level-arcsec", "arc seconds")
        if values["grid_scale"] is not None and not 0.999 <= values["grid_scale"] <= 1.001:
            raise InputError("--grid-scale must be from 0.999 to 1.001")
        settings = cls(
            earlier, control_units=control_units or earlier.get("control_units"), **values
        )
        if control is None:
            if control_units:
                raise InputError("--control-units needs --control")
            return replace(settings, control=settings._earlier_list())
        listed = control if isinstance(control, ControlList) else read_control(control)
        named = control_units if listed.metres_per_unit else settings.control_units
        listed = replace(listed, metres_per_unit=_unit_of(listed, named, settings.crs))
        return replace(settings, control=listed, new_control=True)

    @property
    def crs(self) -> Crs | None:
        return grid_named(str(self.crs_code)) if self.crs_code else None

    @property
    def names_another_grid(self) -> bool:
        return (self.crs_code, self.grid_scale) != tuple(
            map(self.earlier.get, ("crs", "grid_scale"))
        )

    def listed_in(self, unit: float) -> ControlList:
        """The control in the scans' unit, as a rigid pose cannot change that."""
        assert self.control is not None
        ratio = (self.control.metres_per_unit or unit) / unit
        return self.control.moved_to(ratio * self.control.positions)

    def with_earlier_points(self, control: ControlList) -> ControlList:
        """And the job's own, unless they are listed again."""
        earlier = self._earlier_list()
        points = {
            each.name: each for each in (*(earlier.points if earlier else ()), *control.points)
        }
        return replace(control, points=tuple(points.values()))

    def saved(self, control: ControlList | None) -> dict[str, Any]:
        names = "units", "levelled", "level_arcsec", "tolerance_mm", "grid_scale", "control_units"
        points = [asdict(each) for each in control.points] if control else []
        return {name: getattr(self, name) for name in names} | {
            "crs": self.crs_code,
            "control": points,
        }

    def _earlier_list(self) -> ControlList | None:
        points = [ControlPoint(**each) for each in self.earlier.get("control", ())]
        return ControlList(tuple(points), True, self.earlier["metres_per_unit"]) if points else None


def _unit_of(listed: ControlList, named: str | None, crs: Crs | None) -> float | None:
    """A heading's feet may be either kind, which at a grid's size differ by metres."""
    if named and named.lower() not in METRES_PER_UNIT:
        raise InputError(f"unknown unit {named!r}: use one of {', '.join(METRES_PER_UNIT)}")
    headed, of_crs = listed.metres_per_unit, crs.metres_per_unit if crs else None
    if named:
        if headed and abs(METRES_PER_UNIT[named.lower()] / headed - 1) > 1e-5:
            raise InputError(f"the control's headings give another unit than {named}")
        return METRES_PER_UNIT[named.lower()]
    return of_crs if of_crs and abs(of_crs / (headed or of_crs) - 1) < 1e-5 else headed
