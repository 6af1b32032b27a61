"""Eight float32 values handled as one, inside kernels.

numba vectorises a sum only under fastmath, where the order of additions, and so the result,
depends on the processor. Here the order is fixed.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import models, overload, register_model

from stormtree.base.numba_internals import item_pointer

# An intrinsic is called without its first parameter, which a type checker cannot be told.
intrinsic: Callable[[Any], Any] = extending.intrinsic

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT = ir.IntType(32)
_INTS = ir.VectorType(_INT, LANES)


class _Lanes(types.Type):
    pass


_lanes = _Lanes("float32x8")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def padded(length: int) -> int:
    return -(-length // LANES) * LANES


def _pointer(context: Any, builder: Any, kinds: Any, values: Any, vector: Any = _VECTOR) -> Any:
    return builder.bitcast(item_pointer(context, builder, kinds, values), vector.as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(vector, vector, mask)


def _repeat(builder: Any, number: Any, times: int = LANES) -> Any:
    empty = ir.Constant(ir.VectorType(number.type, times), None)
    return _shuffle(builder, builder.insert_element(empty, number, _INT(0)), [0] * times)


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The eight values of a C-ordered float32 array that start at an index tuple."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, signature.args, values), align=4)

    return _lanes(array, index), build


@intrinsic
def touch(_: Any, array: Any, index: Any) -> Any:
    """Bring any array's cell into the cache. The processor may drop a mere hint to prefetch."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        cell = _pointer(context, builder, signature.args, values, ir.IntType(8))
        builder.load_atomic(cell, "monotonic", 1)  # or it would be optimised away

    return types.void(array, index), build


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _pointer(context, builder, signature.args, values), align=4)

    return types.void(array, index, vector), build


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """One number in all eight lanes."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _repeat(builder, context.cast(builder, values[0], signature.args[0], types.float32))

    return _lanes(value), build


@intrinsic
def one_hot(_: Any, lane: Any) -> Any:
    """1 in the given lane, if there is such a lane, and 0 in the others."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wanted = _repeat(builder, context.cast(builder, values[0], signature.args[0], types.int32))
        equal = builder.icmp_signed("==", wanted, ir.Constant(_INTS, list(range(LANES))))
        return builder.uitofp(equal, _VECTOR)

    return _lanes(lane), build


@intrinsic
def bits_as_number(_: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sitofp(builder.bitcast(values[0], _INTS), _VECTOR)

    return _lanes(vector), build


@intrinsic
def count_below(_: Any, array: Any, start: Any, value: Any) -> Any:
    """How many of the sixteen float64 values from an index tuple on are less than a value."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sixteen = ir.VectorType(ir.DoubleType(), 16)
        loaded = builder.load(_pointer(context, builder, signature.args, values, sixteen), align=8)
        below = builder.fcmp_ordered("<", loaded, _repeat(builder, values[2], 16))
        return builder.zext(builder.ctpop(builder.bitcast(below, ir.IntType(16))), ir.IntType(64))

    return types.int64(array, start, types.float64), build


def _lane_by_lane(combine: Any) -> Any:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return _lanes(left, right), lambda _, builder, __, values: combine(builder, *values)

    return apply


def _across_lanes(combine: Any) -> Any:
    @intrinsic
    def apply(_: Any, vector: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            (result,) = values
            for step in (4, 2, 1):
                partners = _shuffle(builder, result, [lane ^ step for lane in range(LANES)])
                result = combine(builder, result, partners)
            return builder.extract_element(result, _INT(0))

        return types.float32(vector), build

    return apply


def _define(symbol: Any, combine: Any) -> None:
    apply = _lane_by_lane(combine)

    @overload(symbol, strict=False, jit_options={"forceinline": True})
    def choose(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if left == right == _lanes else None


larger = _lane_by_lane(_larger)
highest = _across_lanes(_larger)
total = _across_lanes(ir.IRBuilder.fadd)
_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
