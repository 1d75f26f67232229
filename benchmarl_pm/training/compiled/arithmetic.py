"""The float32 arithmetic under the kernels: a matrix product, and functions that the compiler can vectorise.

At a minibatch of 64, a BLAS spends much of each call on packing its operands, and libm's tanh takes longer than the
matrix products around it. Results do not depend on the number of threads.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils, codegen

from benchmarl_pm.training.compiled.compilation import cached_njit

f32 = np.float32

# Sums may be reordered, but NaN and infinity keep their meaning: a diverged loss must show.
kernel: Any = cached_njit(nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz"})
inlined: Any = njit(inline="always", error_model="numpy")
intrinsic: Any = extending.intrinsic

ROWS, COLUMNS = 4, 16  # a product's tile. Its columns must be a multiple of these
_FEATURES = codegen.get_host_cpu_features()
_WIDE = 64 if "+avx512f" in _FEATURES else COLUMNS  # the widest tile whose sums stay in registers
_DEPTH = 128 if _WIDE > COLUMNS else 64  # rows of the right operand that stay in the first-level cache


def _tile(width: int) -> Any:
    """c[i:i+ROWS, j:j+width] = a[i:i+ROWS, first:last] @ b[first:last, j:j+width], plus its old value if `add`."""
    vector = ir.VectorType(ir.FloatType(), width)
    blank, lane_zero = vector(ir.Undefined), ir.VectorType(ir.IntType(32), width)(None)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        i, j, first, last, add = arguments[3:]

        def address(operand: int, row: Any, column: Any, kind: ir.Type = vector) -> Any:
            array = context.make_array(signature.args[operand])(context, builder, arguments[operand])
            item = cgutils.get_item_pointer(context, builder, signature.args[operand], array, [row, column])
            return builder.bitcast(item, kind.as_pointer())

        rows = [builder.add(i, i.type(offset)) for offset in range(ROWS)]
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
        with builder.if_then(add):
            for row, total in zip(rows, sums, strict=True):
                builder.store(builder.load(address(0, row, j), align=4), total)
        with cgutils.for_range(builder, last, start=first) as loop:
            right = builder.load(address(2, loop.index, j), align=4)
            for row, total in zip(rows, sums, strict=True):
                left = builder.load(address(1, row, loop.index, ir.FloatType()))
                spread = builder.shuffle_vector(builder.insert_element(blank, left, i.type(0)), blank, lane_zero)
                product = builder.fmul(spread, right, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for row, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), address(0, row, j), align=4)

    @intrinsic
    def tile(typing: Any, c: Any, a: Any, b: Any, i: Any, j: Any, first: Any, last: Any, add: Any) -> Any:
        return types.void(c, a, b, types.intp, types.intp, types.intp, types.intp, types.boolean), generate

    return tile


_wide_tile, _narrow_tile = _tile(_WIDE), _tile(COLUMNS)


@kernel
def multiply(c: np.ndarray, a: np.ndarray, b: np.ndarray, add: bool) -> None:
    """c = a @ b, or c += a @ b. Only `a` may be a transposed view."""
    wide, tiled = c.shape[1] // _WIDE * _WIDE, len(c) // ROWS * ROWS
    for first in range(0, len(b), _DEPTH):
        last, onto = min(first + _DEPTH, len(b)), add or first > 0
        for j in range(0, wide, _WIDE):
            for i in range(0, tiled, ROWS):
                _wide_tile(c, a, b, i, j, first, last, onto)
        for j in range(wide, c.shape[1], COLUMNS):
            for i in range(0, tiled, ROWS):
                _narrow_tile(c, a, b, i, j, first, last, onto)
    for i in range(tiled, len(c)):
        if not add:
            c[i] = 0
        add_product(c[i], a[i], b)


@kernel
def add_product(sums: np.ndarray, vector: np.ndarray, matrix: np.ndarray) -> None:
    """sums += vector @ matrix, four rows at a time so that the sums are stored less often."""
    whole = len(matrix) // 4 * 4
    for k in range(0, whole, 4):
        a, b, c, d = vector[k], vector[k + 1], vector[k + 2], vector[k + 3]
        for j in range(len(sums)):
            sums[j] += a * matrix[k, j] + b * matrix[k + 1, j] + c * matrix[k + 2, j] + d * matrix[k + 3, j]
    for k in range(whole, len(matrix)):
        for j in range(len(sums)):
            sums[j] += vector[k] * matrix[k, j]


@inlined
def copy_into(target: np.ndarray, source: np.ndarray) -> None:
    for i in range(len(source)):  # several times faster than numba's slice assignment
        target[i] = source[i]


@kernel
def aligned_empty(size: int) -> np.ndarray:
    """Starts on a cache line, so that no vector load straddles two."""
    memory = np.empty(size + 16, f32)
    start = (64 - np.int64(memory.ctypes.data) % 64) % 64 // 4
    return memory[start : start + size]


@kernel
def aligned_zeros(size: int) -> np.ndarray:
    memory = aligned_empty(size)
    memory[:] = 0
    return memory


@intrinsic
def _reinterpret(typing: Any, value: Any) -> Any:
    """The bits of a float32 as an int32, or the reverse."""
    other = types.int32 if value == types.float32 else types.float32
    return other(value), lambda context, builder, _, args: builder.bitcast(args[0], context.get_value_type(other))


_LN2 = math.log(2)
_LN2_HEAD = 355 / 512  # exact in float32, as are its small multiples


@inlined
def _exp_parts(x: Any) -> tuple[Any, Any]:
    """2ⁿ and eʳ − 1, where x = n ln 2 + r and |r| ≤ ½ ln 2; the latter by Taylor's series."""
    x = f32(-80) if x < f32(-80) else f32(80) if x > f32(80) else x
    n = np.rint(x * f32(1 / _LN2))
    r = x - n * f32(_LN2_HEAD) - n * f32(_LN2 - _LN2_HEAD)
    tail = f32(1 / 24) + r * (f32(1 / 120) + r * (f32(1 / 720) + r * f32(1 / 5040)))
    return _reinterpret(np.int32((np.int32(n) + 127) << 23)), r + r * r * (f32(1 / 2) + r * (f32(1 / 6) + r * tail))


@inlined
def exp(x: Any) -> Any:
    power, rest = _exp_parts(x)
    return power + power * rest


@inlined
def tanh(x: Any) -> Any:
    power, rest = _exp_parts(x + x)
    grown = power - f32(1) + power * rest  # e²ˣ − 1, with no cancellation near 0
    return grown / (grown + f32(2))


@inlined
def log(x: Any) -> Any:
    """For positive x = 2ⁿ m, with m between √½ and √2: n ln 2 + 2 atanh((m − 1) / (m + 1)), by its series."""
    bits = _reinterpret(x)
    n = np.int32(bits - 0x3F3504F3) >> 23
    m = _reinterpret(np.int32(bits - (n << 23)))
    s = (m - f32(1)) / (m + f32(1))
    q = s * s
    return f32(np.int32(n)) * f32(_LN2) + s * (
        f32(2) + q * (f32(2 / 3) + q * (f32(2 / 5) + q * (f32(2 / 7) + q * f32(2 / 9))))
    )
