"""`pointlk models`: what ships, and where a model's weights come from."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from ...backbones import DEFAULT_MODEL, describe_checkpoint, find_checkpoint, shipped_models
from .options import AsJson


def models(
    name: Annotated[
        str | None, Argument(metavar="[MODEL]", help="A shipped name or a checkpoint, in full.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the shipped models, or show one's settings, training, figures and terms.

    \b
    Examples:
      pointlk models
      pointlk models igcn-classifier
      pointlk models site.safetensors --json
    """
    from ..terminal.columns import in_columns, printable

    if name and find_checkpoint(name) == Path(name):  # a file of the user's may be damaged
        from ...backbones import load_model

        load_model(name)
    records = [_record(each) for each in ([name] if name else shipped_models())]
    if as_json:
        print(json.dumps(records[0] if name else records, indent=2))
    elif name:
        print("\n".join(map(printable, _outline(records[0]))))
    else:
        rows = [["model", "for", "parameters"]]
        for record in records:
            label = record["name"] + (" (default)" if record["name"] == DEFAULT_MODEL else "")
            rows.append([label, record["for"], f"{record['parameters']:,}"])
        print("\n".join(in_columns(rows, labels=2)))
        print("\npointlk models MODEL shows its training, its figures and the terms of its data.")


def _record(name: str) -> dict[str, Any]:
    header, parameters = describe_checkpoint(name)
    architecture = header["architecture"]
    if architecture.get("classifier") is not None:
        purpose = "classifying shapes"
    elif architecture.get("segmenter") is not None:
        purpose = "labelling parts"
    else:
        purpose = "aligning objects" if architecture["cells"] == 1 else "aligning scans"
    return {
        "name": name,
        "for": purpose,
        "parameters": parameters,
        "architecture": {key: value for key, value in architecture.items() if value},
    } | (header["card"] or {})


def _outline(record: dict[Any, Any], indent: str = "") -> list[str]:
    lines = []
    for key, value in record.items():
        if isinstance(value, list) and any(isinstance(item, dict) for item in value):
            value = {f"run {number}": item for number, item in enumerate(value, 1)}
        if isinstance(value, dict):
            lines += [f"{indent}{key}:", *_outline(value, indent + "  ")] if value else []
        elif isinstance(value, list):
            lines.append(f"{indent}{key}: {', '.join(map(str, value))}")
        else:
            lines.append(f"{indent}{key}: {f'{value:.4g}' if isinstance(value, float) else value}")
    return lines
