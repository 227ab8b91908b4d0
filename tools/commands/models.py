"""`pointlk models`: what ships, and where a model's weights come from."""

import json
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from .options import AsJson

if TYPE_CHECKING:
    from ...backbones import Model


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
    from ...backbones import DEFAULT_MODEL, load_model, shipped_models
    from ..terminal.columns import in_columns, printable

    records = [_record(each, load_model(each)) for each in ([name] if name else shipped_models())]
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


def _record(name: str, model: "Model") -> dict[str, Any]:
    architecture = model.architecture
    if model.classifier or model.segmenter:
        purpose = "classifying shapes" if model.classifier else "labelling parts"
    else:
        purpose = "aligning objects" if architecture.cells == 1 else "aligning scans"
    return {
        "name": name,
        "for": purpose,
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "architecture": {key: value for key, value in vars(architecture).items() if value},
    } | model.card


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
