"""Which checkpoints there are, and what their headers say. None of this needs PyTorch."""

import json
from math import prod
from pathlib import Path
from typing import Any

from ..data import InputError

HEADER_KEY = "pointlk"
SHIPPED = Path(__file__).parent / "weights"
DEFAULT_MODEL = "pointnet-tunnel"
STATISTICS = "running_mean", "running_var", "num_batches_tracked"  # of batch normalisation


def shipped_models() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.safetensors"))


def find_checkpoint(name: str | Path) -> Path:
    """The file behind a shipped model's name, or behind a path."""
    if name in shipped_models():
        return SHIPPED / f"{name}.safetensors"
    if not Path(name).is_file():
        raise InputError(f"{name}: neither a file nor one of: {', '.join(shipped_models())}")
    return Path(name)


def describe_checkpoint(name: str | Path) -> tuple[dict[str, Any], int]:
    """The header of one that is known to load, and its number of parameters."""
    from safetensors import safe_open

    with safe_open(find_checkpoint(name), "numpy") as file:
        learnt = [key for key in file.keys() if not key.endswith(STATISTICS)]  # noqa: SIM118
        count = sum(prod(file.get_slice(key).get_shape()) for key in learnt)
        return json.loads(file.metadata()[HEADER_KEY]), count
