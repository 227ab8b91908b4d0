"""`pointlk info`: what a cloud file holds."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer


def info(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A cloud in any supported format.")],
    scan: Annotated[int | None, typer.Option(help="Only this scan of the file, from 0.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show a cloud's points, bounds, units, attributes and scans.

    \b
    Examples:
      pointlk info tunnel.laz
      pointlk info stations.e57 --scan 2 --json
    """
    from ...data import summarise

    summary = summarise(file, scan)
    print(json.dumps(summary, indent=2) if as_json else _describe(summary))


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
    }
    for scan in summary["per_scan"]:
        position = point(scan["scanner"])
        if summary["scans"] == 1:
            rows["scanner"] = position
        else:
            place = f", scanner at {position}" if position else ""
            rows[f"scan {scan['scan']}"] = f"{scan['points']:,} points{place}"
    return "\n".join(f"{name:<11}{value}" for name, value in rows.items() if value)
