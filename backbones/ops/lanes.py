"""Sixteen floats as one value in a kernel, which a CPU keeps in vector registers.

Numba leaves a short loop over channels in memory, where a sum over edges is several times slower.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from .compiled import helper

LANES = 16
_intrinsic: Callable[[Callable], Any] = intrinsic  # kernels leave out the first argument
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))
_lanes, _floats = _Lanes(), types.float32[::1]


def _address(context: Any, builder: Any, array: Any, row: Any) -> Any:
    data = context.make_array(_floats)(context, builder, array).data
    first = builder.gep(data, [builder.mul(row, row.type(LANES))])
    return builder.bitcast(first, _VECTOR.as_pointer())


def _typed(signature: Any, build: Callable) -> tuple[Any, Callable]:
    return signature, lambda context, builder, _, arguments: build(context, builder, *arguments)


@_intrinsic
def zeros(typing_context: Any) -> Any:
    return _typed(_lanes(), lambda context, builder: _VECTOR(None))


@_intrinsic
def load(typing_context: Any, array: Any, row: Any) -> Any:
    """That run of LANES values of a flat float32 array."""

    def build(context: Any, builder: Any, array: Any, row: Any) -> Any:
        return builder.load(_address(context, builder, array, row), align=4)

    return _typed(_lanes(_floats, types.intp), build)


@_intrinsic
def store(typing_context: Any, array: Any, row: Any, values: Any) -> Any:
    def build(context: Any, builder: Any, array: Any, row: Any, values: Any) -> Any:
        builder.store(values, _address(context, builder, array, row), align=4)

    return _typed(types.void(_floats, types.intp, _lanes), build)


@_intrinsic
def add_product(typing_context: Any, total: Any, factor: Any, values: Any) -> Any:
    """total + factor * values, where the factor is a number or has lanes too."""
    number = factor != _lanes

    def build(context: Any, builder: Any, total: Any, factor: Any, values: Any) -> Any:
        if number:
            first = builder.insert_element(_VECTOR(None), factor, ir.IntType(32)(0))
            factor = builder.shuffle_vector(
                first, first, ir.VectorType(ir.IntType(32), LANES)(None)
            )
        flags = ["contract"]
        return builder.fadd(total, builder.fmul(factor, values, flags=flags), flags=flags)

    return _typed(_lanes(_lanes, types.float32 if number else _lanes, _lanes), build)


@helper
def scaled(factor: float, values: Any) -> Any:
    return add_product(zeros(), factor, values)


@helper
def difference(values: Any, others: Any) -> Any:
    return add_product(values, -1.0, others)
