"""A comparison in words, for the terminal and the report alike."""

from collections.abc import Iterator

import numpy as np

from ...registration.change import Change, Seen


def directions(change: Change) -> tuple[str, str]:
    """What inward and outward are called."""
    return ("underbreak", "overbreak") if change.is_design else ("inward", "outward")


def visits(change: Change) -> tuple[str, str]:
    """What the earlier and the later are called."""
    return ("design", "scan") if change.is_design else ("earlier visit", "later visit")


def headline(change: Change) -> str:
    totals = change.totals
    share = (totals.inward_m2 + totals.outward_m2) / totals.measured_m2
    verb = "differs from the design" if change.is_design else "has changed"
    return f"{share:.0%} of the measured surface {verb} by more than the level of detection"


def figures(change: Change) -> Iterator[tuple[str, str]]:
    totals, (inward, outward), (earlier, later) = change.totals, directions(change), visits(change)
    lod = np.median(change.lod_mm[change.seen == Seen.BOTH])
    yield "measured", f"{totals.measured_m2:,.1f} m2"
    yield inward, f"{totals.inward_m2:,.1f} m2, {totals.inward_m3:,.3f} m3"
    yield outward, f"{totals.outward_m2:,.1f} m2, {totals.outward_m3:,.3f} m3"
    yield (
        "not measured",
        (
            f"{totals.earlier_only_m2:,.1f} m2 in the {earlier} only, "
            f"{totals.later_only_m2:,.1f} m2 in the {later} only"
        ),
    )
    yield "level of detection", f"{lod:.1f} mm at the median (95%)"
    yield "registration", _registration(change)
    yield "centre line", _centre_line(change)


def _registration(change: Change) -> str:
    bound = f"{change.registration_mm:.1f} mm"
    if change.placement.basis == "aligned":
        return f"{'best fit' if change.is_design else 'aligned on stable ground'}, good to {bound}"
    if change.placement.basis == "checked":
        return f"as given; the stable ground bears it out to {bound}"
    return f"as given, and taken as {f'good to {bound}' if change.registration_mm else 'exact'}"


def _centre_line(change: Change) -> str:
    if change.centre_line is None:
        return "none, as the site is not one tunnel"
    first, last = change.unit * change.centre_line.chainages[[0, -1]]
    return f"{change.settings['centre_line']}, from chainage {first:z.1f} to {last:z.1f} m"
