"""Work on each point alone, in the forms that a CPU runs fastest."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .precision import quick_dtype

IMAGES = 16  # on one thread, PyTorch keeps smaller batches away from oneDNN
FEWEST_PRODUCTS = 3_000_000  # below this, oneDNN takes longer to start than it saves
# Activations for this many points stay in a CPU's cache, which about halves the time.
CACHED_POINTS = 8192


def pointwise(points: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """A linear layer on (..., D) points."""
    small = points.numel() * len(weight) < FEWEST_PRODUCTS
    # On a GPU a convolution would round to TF32.
    if not points.is_cpu or small or points.shape[:-1].numel() % IMAGES:
        return nn.functional.linear(points, weight, bias)
    # As a convolution it runs in oneDNN, which on AMD processors is twice as fast as MKL.
    images = points.reshape(IMAGES, -1, 1, points.shape[-1]).permute(0, 3, 1, 2)
    mapped = nn.functional.conv2d(images, weight[..., None, None], bias)
    return mapped.permute(0, 2, 3, 1).reshape(*points.shape[:-1], -1)


def through_layers(points: Tensor, layers: Iterable[Any]) -> Tensor:
    """Linear layers with a ReLU after each, in the points' own precision and without gradients."""
    if points.is_cpu and torch.is_autocast_enabled("cpu"):  # which does not reach the fused layer
        points = points.to(torch.get_autocast_dtype("cpu"))
    fused = points.is_cpu and points.dtype in (torch.float32, quick_dtype(points.device))
    fused = fused and _can_fuse()
    for layer in layers:
        # Detached, or autocast in older PyTorch would reuse these casts where gradients are wanted.
        weight, bias = layer.weight.detach().to(points.dtype), layer.bias.detach().to(points.dtype)
        if fused:
            points = _linear_relu(points, weight, bias)
        else:
            points = pointwise(points, weight, bias).relu_()
    return points


def argmax_over_points(response: Tensor) -> Tensor:
    """(B, N, C) to (B, C). Image pooling is vectorised over channels; `argmax` is not."""
    image = response[:, :, None].permute(0, 3, 1, 2)
    return nn.functional.max_pool2d(image, image.shape[2:], return_indices=True)[1].flatten(1)


def cached_rows(points: Tensor) -> int:
    """How many of (B, N, D) cells to work on at a time."""
    return max(1, len(points) if points.is_cuda else CACHED_POINTS // points.shape[1])


def as_arrays(*tensors: Tensor) -> list[np.ndarray]:
    """For compiled kernels."""
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


def _linear_relu(points: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(points, weight, bias, "relu", [], "")


@cache
def _can_fuse() -> bool:
    """oneDNN's fused layer is a private operator, which some builds lack and any may change."""
    ones = torch.ones(2, 2, dtype=torch.float32, device="cpu")
    try:
        return _linear_relu(ones, ones, ones.new_tensor([1, -3])).tolist() == [[3, 0], [3, 0]]
    except (AttributeError, RuntimeError):
        return False
