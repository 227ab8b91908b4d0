"""Half precision, for work whose rounding does not matter."""

import torch
from torch import Tensor


def quick_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = device.type == "cpu" and _cpu_has_bfloat16()
    return torch.bfloat16 if native else torch.float32


def at_least_single(tensor: Tensor) -> Tensor:
    """For work that autocast does not reach, and that is handed its half-precision results."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def _cpu_has_bfloat16() -> bool:
    if capabilities := getattr(torch.cpu, "get_capabilities", None):
        return capabilities().get("avx512_bf16", False)
    # Older releases answer only under a private name. Without it, float32 is always right.
    return getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
