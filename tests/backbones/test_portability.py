"""Other builds of PyTorch, and GPUs that it has no code for."""

import pytest
import torch
from torch.testing import assert_close

from pointlk.backbones import choose_device, devices
from pointlk.backbones.ops import pointwise, precision
from pointlk.data import InputError


@pytest.mark.parametrize("operator", [None, lambda *arguments: arguments[0]], ids=["gone", "other"])
def test_layers_give_the_same_without_the_private_fused_operator(operator, monkeypatch):
    layers, points = [torch.nn.Linear(3, 8), torch.nn.Linear(8, 4)], torch.randn(2, 50, 3)
    expected = layers[1](layers[0](points).relu()).relu()
    assert_close(pointwise.through_layers(points, layers), expected)
    monkeypatch.setattr(pointwise, "_can_fuse", pointwise._can_fuse.__wrapped__)
    operators = type("Operators", (), {"_linear_pointwise": operator} if operator else {})
    monkeypatch.setattr(torch.ops, "mkldnn", operators)
    assert_close(pointwise.through_layers(points, layers), expected)


def test_a_cpu_is_given_bfloat16_only_if_pytorch_says_that_it_has_it(monkeypatch):
    cpu = torch.device("cpu")
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True}, raising=False)
    assert precision.quick_dtype(cpu) == torch.bfloat16
    for name in "get_capabilities", "_is_avx512_bf16_supported":
        monkeypatch.delattr(torch.cpu, name, raising=False)
    assert precision.quick_dtype(cpu) == torch.float32


def test_a_gpu_that_pytorch_has_no_code_for_is_passed_over_or_refused(monkeypatch, caplog):
    def fail(*arguments, **keywords):
        raise RuntimeError("CUDA error: no kernel image is available\nAdvice on debugging")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", fail)
    monkeypatch.setattr(devices, "_gpu_works", devices._gpu_works.__wrapped__)
    assert choose_device() == torch.device("cpu")
    assert "no kernel image is available); using the CPU" in caplog.text
    with pytest.raises(InputError, match=r"cannot run on cuda:0 \(.*no kernel image.*\)$"):
        choose_device("cuda:0")
