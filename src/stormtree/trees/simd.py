"""Eight float32 values handled as one, inside kernels.

numba vectorises a sum only under fastmath, where the order of additions, and so the result,
depends on the processor. Here the order is fixed.
"""

import operator
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

from llvmlite import ir
from numba import extending, types
from numba.extending import models, overload, register_model

from stormtree.base.jit import inline
from stormtree.base.numba_internals import item_pointer

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT = ir.IntType(32)
_INTS = ir.VectorType(_INT, LANES)


class _Vector(types.Type):
    pass


_vector = _Vector("float32x8")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def padded(length: int) -> int:
    return -(-length // LANES) * LANES


class _Call(NamedTuple):
    """The place in a kernel at which an intrinsic emits its code."""

    context: Any
    builder: Any
    kinds: Any  # the types of the arguments

    def pointer(self, array: Any, index: Any, kind: Any = _VECTOR) -> Any:
        return self.builder.bitcast(item_pointer(*self, (array, index)), kind.as_pointer())

    def repeated(self, value: Any, kind: Any, times: int = LANES) -> Any:
        """A vector of copies of the last argument, cast to a type."""
        number = self.context.cast(self.builder, value, self.kinds[-1], kind)
        empty = ir.Constant(ir.VectorType(number.type, times), None)
        first = self.builder.insert_element(empty, number, _INT(0))
        return _shuffle(self.builder, first, [0] * times)


def _intrinsic(result: Any) -> Callable[[Any], Any]:
    """Make a function that emits LLVM code callable in kernels, without its first parameter."""

    def define(emit: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(_Call(context, builder, signature.args), *values)

        return extending.intrinsic(wraps(emit)(lambda _, *kinds: (result(*kinds), build)))

    return define


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(_INT, len(order)), order)
    return builder.shuffle_vector(vector, vector, mask)


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


@_intrinsic(_vector)
def load(call: _Call, array: Any, index: Any) -> Any:
    """The eight values of a C-ordered float32 array that start at an index tuple."""
    return call.builder.load(call.pointer(array, index), align=4)


@_intrinsic(types.void)
def store(call: _Call, array: Any, index: Any, vector: Any) -> None:
    call.builder.store(vector, call.pointer(array, index), align=4)


@_intrinsic(types.void)
def touch(call: _Call, array: Any, index: Any) -> None:
    """Bring a cell into the cache. A prefetch hint or a plain load could be dropped."""
    call.builder.load_atomic(call.pointer(array, index, ir.IntType(8)), "monotonic", 1)


@_intrinsic(_vector)
def splat(call: _Call, value: Any) -> Any:
    return call.repeated(value, types.float32)


@_intrinsic(_vector)
def one_hot(call: _Call, lane: Any) -> Any:
    """1 in the given lane, if there is such a lane, and 0 in the others."""
    wanted, lanes = call.repeated(lane, types.int32), ir.Constant(_INTS, list(range(LANES)))
    return call.builder.uitofp(call.builder.icmp_signed("==", wanted, lanes), _VECTOR)


@_intrinsic(_vector)
def bits_as_number(call: _Call, vector: Any) -> Any:
    return call.builder.sitofp(call.builder.bitcast(vector, _INTS), _VECTOR)


@_intrinsic(types.int64)
def count_below(call: _Call, array: Any, start: Any, value: Any) -> Any:
    """How many of the sixteen float64 values from an index tuple on are less than a value."""
    builder, sixteen = call.builder, ir.VectorType(ir.DoubleType(), 16)
    loaded = builder.load(call.pointer(array, start, sixteen), align=8)
    below = builder.fcmp_ordered("<", loaded, call.repeated(value, types.float64, 16))
    return builder.zext(builder.ctpop(builder.bitcast(below, ir.IntType(16))), ir.IntType(64))


def _lane_by_lane(combine: Any) -> Any:
    return _intrinsic(_vector)(lambda call, left, right: combine(call.builder, left, right))


def _across_lanes(combine: Any) -> Any:
    @_intrinsic(types.float32)
    def reduce(call: _Call, vector: Any) -> Any:
        for step in (4, 2, 1):
            partners = _shuffle(call.builder, vector, [lane ^ step for lane in range(LANES)])
            vector = combine(call.builder, vector, partners)
        return call.builder.extract_element(vector, _INT(0))

    return reduce


def _define(symbol: Any, combine: Any) -> None:
    apply = _lane_by_lane(combine)

    @overload(symbol, strict=False, jit_options={"forceinline": True})
    def choose(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if left == right == _vector else None


larger = _lane_by_lane(_larger)
highest = _across_lanes(_larger)
total = _across_lanes(ir.IRBuilder.fadd)
_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)


@inline
def exp(x: Any) -> Any:
    """e^x by plain arithmetic, which every platform rounds alike. It never reaches 0."""
    x = larger(x, splat(-24)) * splat(1 / 32)
    x = splat(1) + x + x * x * (splat(1 / 2) + x * splat(1 / 6))
    for _ in range(5):
        x = x * x
    return x
