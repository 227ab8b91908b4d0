"""Half precision, for work whose rounding does not matter."""

import torch


def quick_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = device.type == "cpu" and _cpu_has_bfloat16()
    return torch.bfloat16 if native else torch.float32


def _cpu_has_bfloat16() -> bool:
    return getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
