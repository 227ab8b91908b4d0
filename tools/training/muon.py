"""Muon: momentum, orthogonalised, for weight matrices; Adam for all else.

In runs of a few thousand steps it gets much further than Adam alone.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from ...backbones.ops.precision import quick_dtype

MOMENTUM, SQUARES = 0.9, 0.99
NARROWEST = 16  # thinner matrices have too few directions to even out
NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315  # a quintic that drives singular values to about 1
ADAM_RMS = 0.2  # of a typical update, so that one learning rate suits both rules


class Muon(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is None:
                    continue
                if parameter.ndim == 2 and min(parameter.shape) >= NARROWEST:
                    parameter.mul_(1 - group["lr"] * group["weight_decay"])
                    update = _orthogonal_update(parameter.grad, self.state[parameter])
                else:
                    update = _adam_update(parameter.grad, self.state[parameter])
                parameter.sub_(update, alpha=group["lr"])


def _orthogonal_update(gradient: Tensor, state: dict[str, Any]) -> Tensor:
    if not state:
        state["mean"] = torch.zeros_like(gradient)
    ahead = gradient.lerp(state["mean"].lerp_(gradient, 1 - MOMENTUM), MOMENTUM)
    tall = len(ahead) > len(ahead.T)
    wide = (ahead.T if tall else ahead) / (ahead.norm() + 1e-12)
    wide = wide.to(quick_dtype(wide.device)).contiguous()
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(5):
        gram = wide @ wide.T
        wide = wide.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), wide, beta=linear)
    return (wide.T if tall else wide) * (ADAM_RMS * max(wide.shape) ** 0.5)


def _adam_update(gradient: Tensor, state: dict[str, Any]) -> Tensor:
    if not state:
        state.update(mean=torch.zeros_like(gradient), squares=torch.zeros_like(gradient), count=0)
    state["count"] += 1
    mean = state["mean"].lerp_(gradient, 1 - MOMENTUM) / (1 - MOMENTUM ** state["count"])
    squares = state["squares"].lerp_(gradient**2, 1 - SQUARES) / (1 - SQUARES ** state["count"])
    return mean / (squares.sqrt() + 1e-8)
