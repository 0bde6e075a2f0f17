"""Compiled scalar arithmetic that works alike on floats and on wide numbers.

A wide number is m·2^e with 1 ≤ |m| < 2 and any integer e. It travels as the complex number m + e·i, because NumPy and
numba already know how to store such a pair. The operations have no branches, so loops over them vectorise.
"""

from collections.abc import Callable
from typing import Any

from numba import types, uint64
from numba.extending import intrinsic, overload

from yaglom.models.caching import cached_njit

ROUNDOFF = 2.0**-53
ZERO_EXPONENT = -1e300
WIDE_ZERO = complex(0.0, ZERO_EXPONENT)

# Adding this to a small integer leaves its biased exponent in the low bits of the float.
_BIAS_IN_LOW_BITS = 2.0**52 + 1023

compiled = cached_njit(nogil=True, error_model="numpy")
inlined = cached_njit(nogil=True, error_model="numpy", forceinline=True)
summing = cached_njit(nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
_OPTIONS = {"error_model": "numpy", "forceinline": True}


@intrinsic
def _bits(_context: Any, _value: Any) -> Any:
    return types.uint64(types.float64), _bitcast


@intrinsic
def _float(_context: Any, _value: Any) -> Any:
    return types.float64(types.uint64), _bitcast


def _bitcast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))


@intrinsic
def fused(_context: Any, _a: Any, _b: Any, _c: Any) -> Any:
    """a·b + c with one rounding."""
    return types.float64(*[types.float64] * 3), lambda _c, builder, _s, arguments: builder.fma(*arguments)


@inlined
def power_of_two(exponent: float) -> float:
    """2^exponent for an integer up to 1023, and 0 below the normal floats."""
    return _float(_bits(max(exponent, -1023.0) + _BIAS_IN_LOW_BITS) << uint64(52))


@inlined
def normalised(mantissa: float, exponent: float) -> complex:
    """The wide form of a normal float, or zero, times 2^exponent."""
    bits = _bits(mantissa)
    shift = _float(((bits >> uint64(52)) & uint64(0x7FF)) | uint64(0x4330000000000000)) - _BIAS_IN_LOW_BITS
    unit = _float((bits & uint64(0x800FFFFFFFFFFFFF)) | uint64(0x3FF0000000000000))
    return complex(unit if mantissa != 0 else 0.0, exponent + shift if mantissa != 0 else ZERO_EXPONENT)


@inlined
def widened(value: float) -> complex:
    return normalised(value * 2.0**64, -64.0) if abs(value) < 1e-300 else normalised(value, 0.0)


@inlined
def narrowed(value: complex) -> float:
    """The float for a wide number: 0 below the normal floats, and infinite above them."""
    return value.real * power_of_two(min(value.imag, 1024.0))


@inlined
def exceeds(a: complex, b: complex) -> bool:
    is_told_by_exponents = (a.real * b.real > 0) & (a.imag != b.imag)
    return (a.imag > b.imag) == (a.real > 0) if is_told_by_exponents else a.real > b.real


@inlined
def _wide_sum(a: float, a_exponent: float, b: float, b_exponent: float) -> complex:
    exponent = max(a_exponent, b_exponent)
    # Stopping at 2^-200 keeps subnormal floats, which are slow, out of a term that is lost in rounding anyway.
    a_scale, b_scale = (
        power_of_two(max(a_exponent - exponent, -200.0)),
        power_of_two(max(b_exponent - exponent, -200.0)),
    )
    return normalised(a * a_scale + b * b_scale, exponent)


def _either(on_floats: Callable[..., Any], on_wide: Callable[..., Any]) -> Callable[..., Any]:
    """One name in compiled code for two functions, chosen by the type of the first argument."""

    def choose(*arguments: Any) -> Callable[..., Any]:
        return on_wide if isinstance(arguments[0], types.Complex) else on_floats

    def name(*arguments: Any) -> Any:
        return (on_wide if isinstance(arguments[0], complex) else on_floats)(*arguments)

    overload(name, jit_options=_OPTIONS, strict=False)(choose)
    return name


plus = _either(lambda a, b: a + b, lambda a, b: _wide_sum(a.real, a.imag, b.real, b.imag))
minus = _either(lambda a, b: a - b, lambda a, b: _wide_sum(a.real, a.imag, -b.real, b.imag))
times = _either(lambda a, b: a * b, lambda a, b: normalised(a.real * b.real, a.imag + b.imag))
over = _either(lambda a, b: a / b, lambda a, b: normalised(a.real / b.real, a.imag - b.imag))
negated = _either(lambda a: -a, lambda a: complex(-a.real, a.imag))
minus_product = _either(
    lambda c, a, b: fused(-a, b, c), lambda c, a, b: _wide_sum(c.real, c.imag, -a.real * b.real, a.imag + b.imag)
)
zero_like = _either(lambda a: 0.0, lambda a: WIDE_ZERO)
wide_form = _either(lambda a: widened(a), lambda a: a)
converted_like = _either(lambda a, wide: narrowed(wide), lambda a, wide: wide)


@inlined
def subtract_multiple(target: Any, at: int, source: Any, first: int, count: int, factor: Any) -> None:
    """target[at:][:count] −= factor · source[first:][:count]. Unsigned indices spare the check for negative ones."""
    for step in range(count):
        place = uint64(at + step)
        target[place] = minus_product(target[place], factor, source[uint64(first + step)])


@summing
def dot(a: Any, b: Any) -> float:
    total = 0.0
    for index in range(len(a)):
        total += a[index] * b[index]
    return total


def minus_dot(total: Any, a: Any, a_first: int, b: Any, b_first: int, count: int) -> Any:
    """total − a[a_first:][:count] · b[b_first:][:count]."""
    for step in range(count):
        total = minus_product(total, a[uint64(a_first + step)], b[uint64(b_first + step)])
    return total


@cached_njit(nogil=True, fastmath={"reassoc", "contract"}, forceinline=True)
def _minus_float_dot(total: float, a: Any, a_first: int, b: Any, b_first: int, count: int) -> float:
    for step in range(count):
        total -= a[uint64(a_first + step)] * b[uint64(b_first + step)]
    return total


@overload(minus_dot, jit_options=_OPTIONS, strict=False)
def _choose_dot(total: Any, a: Any, a_first: Any, b: Any, b_first: Any, count: Any) -> Callable[..., Any]:
    if isinstance(total, types.Complex):
        return minus_dot
    return lambda total, a, a_first, b, b_first, count: _minus_float_dot(total, a, a_first, b, b_first, count)
