"""Checkpoints: safetensors files whose header says what they are. Nothing is unpickled."""

import json
from dataclasses import asdict
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from ..data import InputError, atomic_output
from .model import Architecture, Model

FORMAT_VERSION = 1
HEADER_KEY = "pointlk"
SHIPPED = Path(__file__).parent / "weights"
DEFAULT_MODEL = "pointnet-tunnel"


def shipped_models() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.safetensors"))


def find_checkpoint(name: str | Path) -> Path:
    """The file behind a shipped model's name, or behind a path."""
    if name in shipped_models():
        return SHIPPED / f"{name}.safetensors"
    if not Path(name).is_file():
        raise InputError(f"{name}: neither a file nor one of: {', '.join(shipped_models())}")
    return Path(name)


def save_model(model: Model, path: str | Path) -> None:
    header = {
        "format_version": FORMAT_VERSION,
        "architecture": asdict(model.architecture),
        "card": model.card,
    }
    with atomic_output(Path(path)) as temporary:
        temporary.write_bytes(save(model.state_dict(), {HEADER_KEY: json.dumps(header)}))


def load_model(name: str | Path = DEFAULT_MODEL) -> Model:
    """A shipped model or a checkpoint, on the CPU and in evaluation mode."""
    try:
        with safe_open(find_checkpoint(name), "pt") as file:
            header = json.loads((file.metadata() or {})[HEADER_KEY])
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(f"{name}: written by a newer pointlk; upgrade to read it")
        model = Model(Architecture(**header["architecture"]), header["card"])
        model.load_state_dict(tensors)
    except (SafetensorError, json.JSONDecodeError, KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"{name}: not a pointlk checkpoint, or a damaged one") from error
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise InputError(f"{name}: some of its weights are not finite")
    return model.eval()
