"""Safetensors files with a JSON header of ours, which holds a digest of the tensors."""

import hashlib
import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ..data import InputError, atomic_output

DIGEST_KEY = "sha256"


def write_tensors(path: Path, key: str, header: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    """`key` names the header among the file's metadata."""
    metadata = {key: json.dumps(header | {DIGEST_KEY: _digest(tensors)})}
    with atomic_output(path) as temporary:
        temporary.write_bytes(save(tensors, metadata))


def read_tensors(
    path: Path, key: str, kind: str, newest_format: int
) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The header and the tensors. `kind` is what messages call such a file."""
    try:
        path.open("rb").close()  # safetensors calls a file that it may not read missing
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})[key])
            # Copies, since Windows cannot replace a file while a tensor still maps it.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        newer = header["format_version"] > newest_format
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror or error})") from error
    except (SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not {kind}, or a damaged one") from error
    if newer:
        raise InputError(f"{path}: written by a newer pointlk; upgrade to read it")
    if DIGEST_KEY in header and header[DIGEST_KEY] != _digest(tensors):  # the format allows none
        raise InputError(f"{path}: damaged: its weights are not those that were saved")
    return header, tensors


def _digest(tensors: dict[str, Tensor]) -> str:
    """SHA-256 of the tensors' bytes, in the order of their names."""
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].detach().cpu().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
