"""The engine's inner loop: add a few scaled rows of a matrix, with the sums kept in registers.

Numba's own loops would load and store the sums for every row, which costs more than the products.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from whyrl.jit import helper

LANES = 16  # Rows are padded to a multiple of this.


@helper
def add_rows(
    sums: np.ndarray,
    width: int,
    matrix: np.ndarray,
    start: int,
    rows: np.ndarray,
    scales: np.ndarray,
    low: int,
    high: int,
) -> None:
    """`sums[:width] += scales[i] * matrix[start + rows[i] * width :][:width]` for i from `low` to `high`."""
    at = 0
    while at < width:
        if width - at >= 128:
            at += _add(128, sums, at, width, matrix, start + at, rows, scales, low, high)
        elif width - at >= 64:
            at += _add(64, sums, at, width, matrix, start + at, rows, scales, low, high)
        elif width - at >= 32:
            at += _add(32, sums, at, width, matrix, start + at, rows, scales, low, high)
        else:
            at += _add(16, sums, at, width, matrix, start + at, rows, scales, low, high)


def _typed(
    _: Any,
    lanes: Any,
    sums: Any,
    at: Any,
    width: Any,
    matrix: Any,
    start: Any,
    rows: Any,
    scales: Any,
    low: Any,
    high: Any,
) -> Any:
    """Types the call, and returns the code for one slice of `lanes` sums."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    i64 = types.int64
    return i64(lanes, sums, i64, i64, matrix, i64, rows, scales, i64, i64), _generate


def _generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    lanes, (_, _, at, width, _, start, _, _, low, high) = signature.args[0].literal_value, args
    sums, matrix, rows, scales = (
        context.make_array(signature.args[i])(context, builder, args[i]).data for i in (1, 4, 6, 7)
    )
    vector, i32, i64 = ir.VectorType(ir.FloatType(), lanes), ir.IntType(32), ir.IntType(64)

    def vector_at(array: Any, index: Any) -> Any:
        return builder.bitcast(builder.gep(array, [index]), vector.as_pointer())

    total = cgutils.alloca_once_value(builder, builder.load(vector_at(sums, at), align=4))
    with cgutils.for_range(builder, high, start=low) as loop:
        offset = builder.mul(builder.sext(builder.load(builder.gep(rows, [loop.index])), i64), width)
        row = builder.load(vector_at(matrix, builder.add(start, offset)), align=4)
        scale = builder.insert_element(vector(None), builder.load(builder.gep(scales, [loop.index])), i32(0))
        scale = builder.shuffle_vector(scale, scale, ir.VectorType(i32, lanes)(None))
        product = builder.fmul(row, scale, flags=["contract"])
        builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
    builder.store(builder.load(total), vector_at(sums, at), align=4)
    return i64(lanes)


_add: Any = intrinsic(prefer_literal=True)(_typed)
