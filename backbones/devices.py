"""Choosing a device that works, and leaving its random numbers as they were."""

import logging
from contextlib import AbstractContextManager
from functools import cache

import torch

from ..data.errors import InputError


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or CUDA when there is a GPU that this PyTorch can use."""
    if name is None or name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() and _gpu_works() else "cpu")
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present = ["cpu", *(["cuda", *gpus] if gpus else [])]
    if str(name) not in present:
        raise InputError(f"there is no device {str(name)!r} here; there is: {', '.join(present)}")
    if str(name) != "cpu" and (fault := _fault(str(name))):
        raise InputError(fault)
    return torch.device(name)


def keeping_random_state(device: torch.device | None = None) -> AbstractContextManager:
    """Puts back PyTorch's generator for the CPU, and for `device`, when the block ends."""
    return torch.random.fork_rng([device] if device and device.type == "cuda" else [])


def seed_generators(seed: int, device: torch.device) -> None:
    """`torch.manual_seed`, which leaves other devices alone."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)


@cache
def _gpu_works() -> bool:
    if fault := _fault("cuda"):
        logging.getLogger("pointlk").warning("%s; using the CPU", fault)
    return not fault


def _fault(gpu: str) -> str | None:
    """A GPU counts as available even if PyTorch was built with no code for it, so try it."""
    try:
        torch.ones(1, device=gpu).item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        return f"PyTorch {torch.__version__} cannot run on {gpu} ({cause})"
    return None
