"""Checkpoints: safetensors files whose header says what they are. Nothing is unpickled."""

import threading
from dataclasses import asdict
from pathlib import Path

from ..data import InputError
from .catalogue import DEFAULT_MODEL, HEADER_KEY, find_checkpoint
from .devices import keeping_random_state
from .model import Architecture, Model
from .tensor_file import read_tensors, write_tensors

FORMAT_VERSION = 2  # 1 had no networks for reflectance
KIND = "a pointlk checkpoint"

_building = threading.Lock()  # or a thread could put back a random state that another had moved


def save_model(model: Model, path: str | Path) -> None:
    header = {
        "format_version": FORMAT_VERSION,
        "architecture": asdict(model.architecture),
        "card": model.card,
    }
    write_tensors(Path(path), HEADER_KEY, header, model.state_dict())


def load_model(name: str | Path = DEFAULT_MODEL) -> Model:
    """A shipped model or a checkpoint, on the CPU and in evaluation mode."""
    header, tensors = read_tensors(find_checkpoint(name), HEADER_KEY, KIND, FORMAT_VERSION)
    try:
        with _building, keeping_random_state():  # new layers draw their first weights
            model = Model(Architecture(**header["architecture"]), header["card"])
        model.load_state_dict(tensors)
    except (KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"{name}: not {KIND}, or a damaged one") from error
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise InputError(f"{name}: some of its weights are not finite")
    return model.eval()
