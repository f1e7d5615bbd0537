"""The inner loops of the sparse kernels, on whole vectors of flat float32 arrays.

Numba's own loops would load and store their sums for every row, and test values one by one.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import torch.nn.functional as F
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from torch import Tensor

from whyrl.kernels.jit import helper

LANES = 16  # Widths are padded to a multiple of this.
SPAN = 64  # Values that one whole number has a bit for.
FLOAT, I8, I32, I64, INT = ir.FloatType(), ir.IntType(8), ir.IntType(32), ir.IntType(64), types.int64
VECTOR = ir.VectorType(FLOAT, LANES)
# For each byte, the places of its ones, and then of its zeros.
SET_BITS = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.uint8)
lowest: Any = trailing_zeros


def whole_lanes(count: Any) -> Any:
    return -(-count // LANES) * LANES


def aligned(matrix: Tensor, multiple: int = LANES) -> np.ndarray:
    """With its last axis padded to a `multiple`, in PyTorch's memory, which starts on a cache line."""
    return F.pad(matrix, (0, -matrix.shape[-1] % multiple)).contiguous().numpy()


@helper
def add_rows(
    sums: np.ndarray,
    at: int,
    width: int,
    matrix: np.ndarray,
    start: int,
    pitch: int,
    rows: np.ndarray,
    scales: np.ndarray,
    low: int,
    high: int,
) -> None:
    """`sums[at:][:width] += scales[i] * matrix[start + rows[i] * pitch :][:width]` for i from `low` to `high`."""
    while width > 0:
        if width >= 96 and width != 128:  # Any more would not fit AVX2's registers.
            done = _add(96, sums, at, matrix, start, pitch, rows, scales, low, high)
        elif width >= 64:
            done = _add(64, sums, at, matrix, start, pitch, rows, scales, low, high)
        elif width >= 48:
            done = _add(48, sums, at, matrix, start, pitch, rows, scales, low, high)
        elif width >= 32:
            done = _add(32, sums, at, matrix, start, pitch, rows, scales, low, high)
        else:
            done = _add(16, sums, at, matrix, start, pitch, rows, scales, low, high)
        at, start, width = at + done, start + done, width - done


@helper
def nonzeros(values: np.ndarray, at: int, end: int) -> int:
    """Which of the next `SPAN` values before `end` are not zero, as bits. `lowest` reads them off."""
    found, whole = 0, min(end - at, SPAN) // LANES * LANES
    for i in range(0, whole, LANES):
        found |= _nonzero_lanes(values, at + i) << i
    for i in range(whole, min(end - at, SPAN)):
        found |= (values[at + i] != 0) << i
    return found


@helper
def list_nonzeros(
    values: np.ndarray, first: int, end: int, shift: int, rows: np.ndarray, scales: np.ndarray, count: int
) -> int:
    """Append those of `values[first:end]` that are not zero to a list for `add_rows`, and return its new length.

    Each one's row is its place plus `shift`. The list needs `LANES` spare entries.
    """
    while first + 8 <= end:
        count += _pack(values, first, first + shift, rows, scales, count)
        first += 8
    while first < end:
        rows[np.uint64(count)], scales[np.uint64(count)] = first + shift, values[np.uint64(first)]
        count += values[np.uint64(first)] != 0
        first += 1
    return count


class _Code:
    """LLVM instructions for one call. Array arguments become pointers."""

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any) -> None:
        pairs = zip(signature.args, args, strict=True)
        self.args = [
            context.make_array(t)(context, builder, a).data if isinstance(t, types.Array) else a for t, a in pairs
        ]
        self.builder = builder

    def item(self, array: Any, index: Any) -> Any:
        return self.builder.load(self.builder.gep(array, [index]))

    def address(self, array: Any, index: Any, kind: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(array, [index]), kind.as_pointer())

    def vector(self, array: Any, index: Any, lanes: int = LANES) -> Any:
        return self.builder.load(self.address(array, index, ir.VectorType(FLOAT, lanes)), align=4)

    def store(self, vector: Any, array: Any, index: Any) -> None:
        self.builder.store(vector, self.address(array, index, vector.type), align=4)

    def repeated(self, value: Any, lanes: int = LANES) -> Any:
        one = self.builder.insert_element(ir.VectorType(value.type, lanes)(None), value, I32(0))
        return self.builder.shuffle_vector(one, one, ir.VectorType(I32, lanes)(None))

    def bits(self, w: Any, a: Any, index: Any, lanes: int) -> Any:
        """Of some products."""
        products = self.builder.fmul(self.vector(w, index, lanes), self.vector(a, index, lanes))
        return self.builder.bitcast(products, ir.VectorType(I32, lanes))

    def larger(self, one: Any, other: Any) -> Any:
        return self.builder.select(self.builder.icmp_signed(">", one, other), one, other)

    def reduce(self, how: str, vector: Any) -> Any:
        kind = ir.FunctionType(I32, [vector.type])
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.vector.reduce.{how}.v{LANES}i32")
        return self.builder.call(function, [vector])


vector_code: Any = intrinsic(prefer_literal=True)


@vector_code
def _add(
    _: Any,
    lanes: Any,
    sums: Any,
    at: Any,
    matrix: Any,
    start: Any,
    pitch: Any,
    rows: Any,
    scales: Any,
    low: Any,
    high: Any,
) -> Any:
    """`add_rows` for one slice of `lanes` sums. Returns `lanes`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        code, n = _Code(context, builder, signature, args), lanes.literal_value
        _, sums, at, matrix, start, pitch, rows, scales, low, high = code.args
        totals = {I64(k): cgutils.alloca_once_value(builder, VECTOR(None)) for k in range(0, n, LANES)}
        with cgutils.for_range(builder, high, start=low) as loop:
            row = builder.add(start, builder.mul(builder.sext(code.item(rows, loop.index), I64), pitch))
            scale = code.repeated(code.item(scales, loop.index))
            for k, total in totals.items():
                product = builder.fmul(code.vector(matrix, builder.add(row, k)), scale, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for k, total in totals.items():
            place = builder.add(at, k)
            code.store(builder.fadd(code.vector(sums, place), builder.load(total)), sums, place)
        return I64(n)

    return INT(lanes, sums, INT, matrix, INT, INT, rows, scales, INT, INT), generate


@vector_code
def _nonzero_lanes(_: Any, values: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        code = _Code(context, builder, signature, args)
        found = builder.fcmp_unordered("!=", code.vector(*code.args), code.repeated(FLOAT(0)))
        return builder.zext(builder.bitcast(found, ir.IntType(LANES)), I64)

    return INT(values, INT), generate


@vector_code
def _pack(_: Any, values: Any, at: Any, first_row: Any, rows: Any, scales: Any, count: Any) -> Any:
    """`list_nonzeros` for eight values, without a branch. Returns how many it listed."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        code = _Code(context, builder, signature, args)
        values, at, first_row, rows, scales, count = code.args
        eight = code.vector(values, at, 8)
        found = builder.zext(builder.bitcast(builder.fcmp_unordered("!=", eight, eight.type(None)), I8), I64)
        table = context.insert_const_bytes(builder.module, SET_BITS.tobytes(), "set_bits")
        places = builder.load(code.address(table, builder.mul(found, I64(8)), ir.VectorType(I8, 8)), align=1)
        places, packed = builder.zext(places, ir.VectorType(I32, 8)), eight
        for lane in map(I32, range(8)):
            value = builder.extract_element(eight, builder.extract_element(places, lane))
            packed = builder.insert_element(packed, value, lane)
        code.store(builder.add(places, code.repeated(builder.trunc(first_row, I32), 8)), rows, count)
        code.store(packed, scales, count)
        return builder.ctpop(found)

    return INT(values, INT, INT, rows, scales, INT), generate


def _on_lanes(combine: Callable[[Any, Any, Any], Any]) -> Any:
    """A function `(target, at, values, start)` that combines one vector of `values` into one of `target`."""

    @vector_code
    def lanes(_: Any, target: Any, at: Any, values: Any, start: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            code = _Code(context, builder, signature, args)
            target, at, values, start = code.args
            code.store(combine(builder, code.vector(target, at), code.vector(values, start)), target, at)

        return types.void(target, INT, values, INT), generate

    return lanes


copy_lanes = _on_lanes(lambda _, old, new: new)
keep_larger = _on_lanes(lambda builder, old, new: builder.select(builder.fcmp_ordered(">", new, old), new, old))


@vector_code
def largest_product(_: Any, w: Any, a: Any, size: Any) -> Any:
    """The bits of the largest `w[j] * a[j]`, or 0 if none is positive, and where the first span that holds it starts.

    `size` is whole spans. Positive floats order like their bits, and whole numbers compare faster.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        code, whole = _Code(context, builder, signature, args), ir.VectorType(I32, LANES)
        (w, a, size), (best, spans) = code.args, (cgutils.alloca_once_value(builder, whole(None)) for _ in range(2))
        with cgutils.for_range_slice(builder, I64(0), size, I64(SPAN)) as (j, _):
            own = reduce(code.larger, (code.bits(w, a, builder.add(j, I64(k)), LANES) for k in range(0, SPAN, LANES)))
            better = builder.icmp_signed(">", own, builder.load(best))
            builder.store(code.larger(own, builder.load(best)), best)
            builder.store(builder.select(better, code.repeated(builder.trunc(j, I32)), builder.load(spans)), spans)
        top = code.reduce("smax", builder.load(best))
        tied = builder.icmp_signed("==", builder.load(best), code.repeated(top))
        span = code.reduce("umin", builder.select(tied, builder.load(spans), code.repeated(I32(-1))))
        return context.make_tuple(builder, signature.return_type, [top, span])

    return types.UniTuple(types.int32, 2)(w, a, INT), generate


@vector_code
def find_product(_: Any, w: Any, a: Any, bits: Any, span: Any) -> Any:
    """The first j in a span at which `w[j] * a[j]` has these bits."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        code = _Code(context, builder, signature, args)
        w, a, bits, span = code.args
        found = builder.icmp_signed("==", code.bits(w, a, span, SPAN), code.repeated(bits, SPAN))
        return builder.add(span, builder.cttz(builder.bitcast(found, I64), cgutils.false_bit))

    return INT(w, a, types.int32, INT), generate
