"""Arithmetic on a block of a grid's points at once, in a CPU's vector registers.

Left to itself, the compiler sums a block's lanes after every block, or does not vectorise at all.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, overload, register_model

from ...backbones.ops.compiled import helper

BLOCK = 16
_intrinsic: Callable[[Callable], Any] = intrinsic  # kernels leave out the first argument
_INT = ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), BLOCK), ir.VectorType(_INT, BLOCK)
_NUMBERS = _INTS(list(range(BLOCK)))
_FLAGS = "contract", "reassoc", "nsz"


class _Block(types.Type):
    """BLOCK floats as one value in a kernel."""


register_model(_Block)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))
_block = _Block("Block")


@helper
def faded(squared: Any, radius: float, count: int) -> Any:
    """From squared distances to weights, which are 0 from the rim on and after `count` lanes."""
    return _positive_part(filled(1) - squared * filled(1 / (radius * radius)), np.int32(count))


@_intrinsic
def filled(typing_context: Any, value: Any) -> Any:
    return _typed(_block(types.float32), lambda context, builder, value: _repeated(builder, value))


@_intrinsic
def read(typing_context: Any, array: Any, start: Any) -> Any:
    """From `start` on, in the memory of a contiguous float32 array."""

    def build(context: Any, builder: Any, values: Any, start: Any) -> Any:
        first = builder.gep(context.make_array(array)(context, builder, values).data, [start])
        return builder.load(builder.bitcast(first, _FLOATS.as_pointer()), align=4)

    return _typed(_block(array, types.uint64), build)


@_intrinsic
def positive_lanes(typing_context: Any, values: Any) -> Any:
    """An integer with a bit set for each."""
    return _typed(types.int64(_block), lambda context, builder, values: _signs(builder, values))


@_intrinsic
def count_positive(typing_context: Any, values: Any) -> Any:
    def build(context: Any, builder: Any, values: Any) -> Any:
        return builder.ctpop(_signs(builder, values))

    return _typed(types.int64(_block), build)


@_intrinsic
def total(typing_context: Any, values: Any) -> Any:
    def build(context: Any, builder: Any, values: Any) -> Any:
        return _reduced(builder, f"fadd.v{BLOCK}f32", ir.FloatType()(0), values, flags=_FLAGS)

    return _typed(types.float32(_block), build)


@_intrinsic
def least(typing_context: Any, values: Any) -> Any:
    """The bits of the least of positive values, which sort as those do. The last are its lane."""

    def build(context: Any, builder: Any, values: Any) -> Any:
        bits = builder.and_(builder.bitcast(values, _INTS), _INTS([-BLOCK] * BLOCK))
        return _reduced(builder, f"smin.v{BLOCK}i32", builder.or_(bits, _NUMBERS))

    return _typed(types.int32(_block), build)


@_intrinsic
def _positive_part(typing_context: Any, values: Any, count: Any) -> Any:
    def build(context: Any, builder: Any, values: Any, count: Any) -> Any:
        among = builder.icmp_signed("<", _NUMBERS, _repeated(builder, count))
        kept = builder.and_(among, builder.fcmp_ordered(">", values, _FLOATS(None)))
        return builder.select(kept, values, _FLOATS(None))

    return _typed(_block(_block, types.int32), build)


def _typed(signature: Any, build: Callable) -> tuple[Any, Callable]:
    return signature, lambda context, builder, _, arguments: build(context, builder, *arguments)


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, BLOCK)(None), value, _INT(0))
    return builder.shuffle_vector(first, first, _INTS(None))


def _signs(builder: Any, values: Any) -> Any:
    positive = builder.fcmp_ordered(">", values, _FLOATS(None))
    return builder.zext(builder.bitcast(positive, ir.IntType(BLOCK)), ir.IntType(64))


def _reduced(builder: Any, name: str, *arguments: Any, flags: tuple[str, ...] = ()) -> Any:
    kind = ir.FunctionType(arguments[-1].type.element, [each.type for each in arguments])
    function = get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.{name}")
    return builder.call(function, arguments, fastmath=flags)


def _define(operation: Callable, instruction: str) -> None:
    """Makes an operator work lane by lane."""

    @_intrinsic
    def apply(typing_context: Any, first: Any, second: Any) -> Any:
        def build(context: Any, builder: Any, *operands: Any) -> Any:
            return getattr(builder, instruction)(*operands, flags=_FLAGS)

        return _typed(_block(_block, _block), build)

    def on_block(first: Any, second: Any) -> Any:
        return (lambda first, second: apply(first, second)) if first == second == _block else None

    overload(operation, strict=False)(on_block)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
