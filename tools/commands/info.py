"""`pointlk info`: what a cloud file holds."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from .options import BAD_INPUT, Columns, note


def info(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="Clouds in any format.")],
    scan: Annotated[int | None, typer.Option(help="Only this scan of each file, from 0.")] = None,
    columns: Columns = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON: a list, for several files.")
    ] = False,
) -> None:
    """Show each cloud's points, bounds, units, attributes, intensity and scans.

    \b
    Examples:
      pointlk info scans/*.laz
      pointlk info stations.e57 --scan 2 --json
    """
    from ...data import InputError, summarise
    from .scan_arguments import check_columns

    if columns:
        check_columns(files)
    summaries: list[dict[str, Any]] = []
    for file in files:
        try:
            summary = summarise(file, scan, columns)
        except InputError as error:  # one bad file does not hide the others
            note(str(error))
            continue
        if not as_json:
            print("\n" * bool(summaries) + _describe(summary))
        summaries.append(summary)
    if as_json and (summaries or len(files) > 1):
        print(json.dumps(summaries if len(files) > 1 else summaries[0], indent=2))
    if len(summaries) < len(files):
        raise typer.Exit(BAD_INPUT)


def _describe(summary: dict[str, Any]) -> str:
    def point(values: list[float] | None) -> str | None:
        decimals = 7 if summary["unit"] == "degrees" else 4
        return " ".join(f"{value:.{decimals}f}" for value in values) if values else None

    invalid = summary["records"] - summary["points"]
    unit = summary["unit"] or "not given"
    rows = {
        "file": summary["file"],
        "format": summary["format"],
        "points": f"{summary['points']:,}" + (f" and {invalid:,} invalid" if invalid else ""),
        "min": point(summary["min"]),
        "max": point(summary["max"]),
        "unit": unit
        + (f", z in {summary['z_unit']}" if summary["z_unit"] != summary["unit"] else ""),
        "CRS": summary["crs"],
        "attributes": ", ".join(summary["attributes"]),
        "intensity": _describe_intensity(summary["intensity"]),
        "notes": "; ".join(summary["notes"]),
    }
    for scan in summary["per_scan"]:
        position = point(scan["scanner"])
        if summary["scans"] == 1:
            rows["scanner"] = position
        else:
            place = f", scanner at {position}" if position else ""
            rows[f"scan {scan['scan']}"] = f"{scan['points']:,} points{place}"
    return "\n".join(f"{name:<11}{value}" for name, value in rows.items() if value)


def _describe_intensity(intensity: dict[str, Any] | None) -> str:
    if intensity is None:
        return "none that varies, so it aligns by shape alone"
    return f"{intensity['min']:g} to {intensity['max']:g}, from {', '.join(intensity['from'])}"
