"""Muon: momentum, orthogonalised, for weight matrices; Adam for all else.

In runs of a few thousand steps it gets much further than Adam alone.
"""

from collections import defaultdict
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
        """Parameters are updated in groups, since on a GPU each call costs more than its work."""
        for group in self.param_groups:
            matrices, rest = defaultdict[torch.Size, list[Tensor]](list), list[Tensor]()
            for each in group["params"]:
                if each.grad is not None:
                    broad = each.ndim == 2 and min(each.shape) >= NARROWEST
                    (matrices[each.shape] if broad else rest).append(each)
            for alike in matrices.values():
                torch._foreach_mul_(alike, 1 - group["lr"] * group["weight_decay"])
                torch._foreach_sub_(alike, self._orthogonal_updates(alike), alpha=group["lr"])
            if rest:
                self._adam_step(rest, group["lr"])

    def _orthogonal_updates(self, matrices: list[Tensor]) -> tuple[Tensor, ...]:
        """For matrices of one shape."""
        gradients, means = _gradients(matrices), self._moments(matrices, "mean")
        torch._foreach_lerp_(means, gradients, 1 - MOMENTUM)
        ahead = torch.stack(gradients).lerp(torch.stack(means), MOMENTUM)
        tall = ahead.shape[1] > ahead.shape[2]
        wide = (ahead.mT if tall else ahead) / (ahead.norm(dim=(1, 2), keepdim=True) + 1e-12)
        wide = wide.to(quick_dtype(wide.device)).contiguous()
        linear, cubic, quintic = NEWTON_SCHULZ
        for _ in range(5):
            gram = wide @ wide.mT
            powers = gram.baddbmm(gram, gram, beta=cubic, alpha=quintic)
            wide = wide.baddbmm(powers, wide, beta=linear)
        updates = (wide.mT if tall else wide) * (ADAM_RMS * wide.shape[2] ** 0.5)
        return updates.to(ahead, memory_format=torch.contiguous_format).unbind()

    def _adam_step(self, parameters: list[Tensor], rate: float) -> None:
        gradients, counts = _gradients(parameters), []
        means, squares = (self._moments(parameters, name) for name in ("mean", "squares"))
        for each in parameters:
            counts.append(self.state[each].get("count", 0) + 1)
            self.state[each]["count"] = counts[-1]
        torch._foreach_lerp_(means, gradients, 1 - MOMENTUM)
        torch._foreach_lerp_(squares, torch._foreach_mul(gradients, gradients), 1 - SQUARES)
        unbiased = torch._foreach_div(squares, [1 - SQUARES**count for count in counts])
        scales = torch._foreach_add(torch._foreach_sqrt(unbiased), 1e-8)
        rates = [-rate / (1 - MOMENTUM**count) for count in counts]
        torch._foreach_addcdiv_(parameters, means, scales, rates)

    def _moments(self, parameters: list[Tensor], name: str) -> list[Tensor]:
        for each in parameters:
            if name not in self.state[each]:
                self.state[each][name] = torch.zeros_like(each)
        return [self.state[each][name] for each in parameters]


def _gradients(parameters: list[Tensor]) -> list[Tensor]:
    return [each.grad for each in parameters if each.grad is not None]
