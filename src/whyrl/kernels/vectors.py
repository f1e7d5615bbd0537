"""The inner loops of the sparse kernels, on whole vectors of flat float32 arrays.

Numba's own loops would load and store their sums for every row, and test values one by one.
"""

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
FLOAT, I32, I64, INT = ir.FloatType(), ir.IntType(32), ir.IntType(64), types.int64
lowest: Any = trailing_zeros


def aligned(matrix: Tensor) -> np.ndarray:
    """With its last axis padded to whole lanes, in PyTorch's memory, which starts on a cache line."""
    return F.pad(matrix, (0, -matrix.shape[-1] % LANES)).contiguous().numpy()


@helper
def add_rows(
    sums: np.ndarray,
    width: int,
    matrix: np.ndarray,
    start: int,
    pitch: int,
    rows: np.ndarray,
    scales: np.ndarray,
    low: int,
    high: int,
) -> None:
    """`sums[:width] += scales[i] * matrix[start + rows[i] * pitch :][:width]` for i from `low` to `high`, all flat."""
    at = 0
    while at < width:
        if width - at >= 128:
            at += _add(128, sums, at, matrix, start + at, pitch, rows, scales, low, high)
        elif width - at >= 64:
            at += _add(64, sums, at, matrix, start + at, pitch, rows, scales, low, high)
        elif width - at >= 32:
            at += _add(32, sums, at, matrix, start + at, pitch, rows, scales, low, high)
        else:
            at += _add(16, sums, at, matrix, start + at, pitch, rows, scales, low, high)


@helper
def nonzeros(values: np.ndarray, at: int, end: int) -> int:
    """Which of the next 64 values before `end` are not zero, as bits. `lowest` reads them off."""
    found, whole = 0, min(end - at, 64) // LANES * LANES
    for i in range(0, whole, LANES):
        found |= _nonzero_lanes(values, at + i) << i
    for i in range(whole, min(end - at, 64)):
        found |= (values[at + i] != 0) << i
    return found


@helper
def list_nonzeros(
    values: np.ndarray, end: int, first_row: int, rows: np.ndarray, scales: np.ndarray, count: int
) -> int:
    """Append the values that are not zero to a list for `add_rows`, and return its new length."""
    for at in range(0, end, 64):
        found = nonzeros(values, at, end)
        while found:
            j, found = at + lowest(found), found & (found - 1)
            rows[np.uint64(count)], scales[np.uint64(count)] = first_row + j, values[np.uint64(j)]
            count += 1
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

    def address(self, array: Any, index: Any, lanes: int) -> Any:
        return self.builder.bitcast(self.builder.gep(array, [index]), ir.VectorType(FLOAT, lanes).as_pointer())

    def vector(self, array: Any, index: Any, lanes: int = LANES) -> Any:
        return self.builder.load(self.address(array, index, lanes), align=4)

    def repeated(self, value: Any, lanes: int = LANES) -> Any:
        one = self.builder.insert_element(ir.VectorType(value.type, lanes)(None), value, I32(0))
        return self.builder.shuffle_vector(one, one, ir.VectorType(I32, lanes)(None))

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
        total = cgutils.alloca_once_value(builder, ir.VectorType(FLOAT, n)(None))
        with cgutils.for_range(builder, high, start=low) as loop:
            offset = builder.mul(builder.sext(code.item(rows, loop.index), I64), pitch)
            row, scale = code.vector(matrix, builder.add(start, offset), n), code.item(scales, loop.index)
            product = builder.fmul(row, code.repeated(scale, n), flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        builder.store(builder.fadd(code.vector(sums, at, n), builder.load(total)), code.address(sums, at, n), align=4)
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
def largest_product(_: Any, w: Any, a: Any, size: Any) -> Any:
    """The first place of the largest `w[j] * a[j]`, or -1 if none is positive. `size` is whole lanes.

    Positive floats order like their bits, and whole numbers compare faster.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        code, whole = _Code(context, builder, signature, args), ir.VectorType(I32, LANES)
        (w, a, size), (best, place) = code.args, (cgutils.alloca_once_value(builder, whole(None)) for _ in range(2))
        with cgutils.for_range_slice(builder, I64(0), size, I64(LANES)) as (j, _):
            bits = builder.bitcast(builder.fmul(code.vector(w, j), code.vector(a, j)), whole)
            better = builder.icmp_signed(">", bits, builder.load(best))
            builder.store(builder.select(better, bits, builder.load(best)), best)
            builder.store(builder.select(better, code.repeated(builder.trunc(j, I32)), builder.load(place)), place)
        top, places = (
            code.reduce("smax", builder.load(best)),
            builder.add(builder.load(place), whole(list(range(LANES)))),
        )
        tied = builder.icmp_signed("==", builder.load(best), code.repeated(top))
        first = code.reduce("umin", builder.select(tied, places, code.repeated(I32(-1))))
        return builder.select(builder.icmp_signed(">", top, I32(0)), builder.sext(first, I64), I64(-1))

    return INT(w, a, INT), generate
