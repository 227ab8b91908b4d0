"""Several processes that train one network, as `torchrun` starts them. Alone, all is a no-op."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

import torch
import torch.distributed as dist
from torch import Tensor, nn

from ...backbones.devices import choose_device, keeping_random_state


@contextmanager
def joined(device: str | None) -> Iterator[torch.device]:
    """Joins the other processes, if there are any, and gives this one's device.

    A run may seed PyTorch: its random state is put back afterwards.
    """
    with _group(choose_device(device)) as chosen, keeping_random_state(chosen):
        yield chosen


@contextmanager
def _group(chosen: torch.device) -> Iterator[torch.device]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or _active():
        yield chosen
        return
    if chosen.type == "cuda":
        chosen = choose_device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}")
        torch.cuda.set_device(chosen)
    # The group's threads end only when nothing holds it, and one that is still letting go of a
    # tensor as Python exits aborts the process. Optimisers import this module, whose default
    # arguments would hold the group for good if there were one by then.
    import_module("torch.distributed.nn.functional")
    dist.init_process_group("cpu:gloo,cuda:nccl" if chosen.type == "cuda" else "gloo")
    try:
        yield chosen
        from_first(0)  # none leaves while the first is still writing
    finally:
        gc.collect()  # DistributedDataParallel holds the group too, in a reference cycle
        dist.destroy_process_group()


def rank() -> int:
    """Also outside `joined`, so that a command can tell whether it is the one to print."""
    return int(os.environ.get("RANK", 0)) if int(os.environ.get("WORLD_SIZE", 1)) > 1 else 0


def is_first() -> bool:
    """The first process validates, writes and reports for all."""
    return rank() == 0


def shared(module: nn.Module) -> nn.Module:
    """The module, with its gradients averaged over the processes."""
    if not _active():
        return module
    return nn.parallel.DistributedDataParallel(module, find_unused_parameters=True)


def mean(value: Tensor) -> Tensor:
    if _active():
        dist.all_reduce(value := value / dist.get_world_size())
    return value


def from_first(value: float) -> float:
    """The first process's value: clocks differ, and all must take the same decisions."""
    if not _active():
        return value
    dist.broadcast(held := torch.tensor(value, dtype=torch.float64), 0)
    return held.item()


def _active() -> bool:
    return dist.is_available() and dist.is_initialized()
