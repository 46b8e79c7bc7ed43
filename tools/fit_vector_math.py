"""Fits the polynomials of the vector maths, and prints the header that holds them. Needs mpmath.

python tools/fit_vector_math.py | clang-format-19 > src/compile/math/coefficients.hpp
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any, TypeAlias

import mpmath as mp

Real: TypeAlias = Any  # an mpmath number
Function: TypeAlias = Callable[[Real], Real]

mp.mp.prec = 256
GRID_POINTS = 600
F32, F64 = 24, 53  # significant bits
LN2 = mp.log(2)


@dataclass
class Fit:
    """A polynomial P for which `exact(x)` is close to `base(x) + factor(x) * P(v)`."""

    name: str
    formula: str
    terms: dict[int, int]  # for each precision
    domain: Callable[[int], tuple[Real, Real]]  # of v, for each precision
    exact: Function
    base: Function
    factor: Function
    argument: Function = lambda v: v  # x, from v
    unit: Function = abs  # what the error is measured against, from the exact value


def rounded(x: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +x


def evaluate(coefficients: list[Real], v: Real) -> Real:
    return mp.polyval(coefficients[::-1], v)


def minimax(grid: list[Real], target: list[Real], weight: list[Real], terms: int) -> list[Real]:
    """Remez's exchange, on a grid."""
    nodes = [int((i + 0.3) * len(grid) / (terms + 1)) for i in range(terms + 1)]
    for _ in range(50):
        rows = [
            [grid[i] ** k for k in range(terms)] + [(-1) ** row / weight[i]]
            for row, i in enumerate(nodes)
        ]
        *coefficients, level = mp.lu_solve(rows, [target[i] for i in nodes])
        error = [w * (t - evaluate(coefficients, v)) for v, t, w in zip(grid, target, weight)]
        size = [abs(e) for e in error]
        if max(size) < 1.01 * abs(level):
            return coefficients
        runs = groupby(range(len(grid)), key=lambda i: error[i] > 0)
        nodes = [max(run, key=size.__getitem__) for _, run in runs]
        while len(nodes) > terms + 1:
            nodes.pop(0 if size[nodes[0]] < size[nodes[-1]] else -1)
    raise ArithmeticError("the exchange did not converge")


def round_in_turn(exact: list[Real], grid: list[Real], weight: list[Real], bits: int) -> list[Real]:
    """Rounds from the constant up. The higher terms make up for each rounding, by least squares."""
    terms = len(exact)
    moments = [mp.fsum(w * w * v**k for v, w in zip(grid, weight)) for k in range(2 * terms)]
    result = list(exact)
    for k in range(terms):
        lost = result[k] - rounded(result[k], bits)
        result[k] -= lost
        if rest := range(k + 1, terms):
            gram = [[moments[i + j] for j in rest] for i in rest]
            for i, change in zip(rest, mp.lu_solve(gram, [lost * moments[i + k] for i in rest])):
                result[i] += change
    return result


def solve(fit: Fit, bits: int) -> tuple[list[Real], Real]:
    """The coefficients, and their worst error."""
    low, high = map(mp.mpf, fit.domain(bits))
    angles = (mp.pi * (i + 0.5) / GRID_POINTS for i in range(GRID_POINTS))
    grid = [(low + high) / 2 - (high - low) / 2 * mp.cos(angle) for angle in angles]
    target, weight = [], []
    for x in map(fit.argument, grid):
        y = fit.exact(x)
        target.append((y - fit.base(x)) / fit.factor(x))
        weight.append(abs(fit.factor(x)) / fit.unit(y))
    best = minimax(grid, target, weight, fit.terms[bits])
    coefficients = round_in_turn(best, grid, weight, bits)
    errors = (w * abs(t - evaluate(coefficients, v)) for v, t, w in zip(grid, target, weight))
    return coefficients, max(errors)


def in_parts(x: Real, *widths: int) -> list[Real]:
    """Numbers of the given widths, in bits, that add up to x."""
    parts: list[Real] = []
    for bits in widths:
        parts.append(rounded(x - mp.fsum(parts), bits))
    return parts


def within(radius: Real) -> Callable[[int], tuple[Real, Real]]:
    return lambda _: (-radius, radius)


def square_within(radius: Real) -> Callable[[int], tuple[Real, Real]]:
    return lambda _: (0, radius**2)


def ulp_near_one(y: Real) -> Real:
    return 1 if y < 1 else 2


def odd(name: str, exact: Function, radius: Real, terms: dict[int, int]) -> Fit:
    formula = f"{name}(x) = x + x^3 P(x^2)"
    return Fit(name, formula, terms, square_within(radius), exact, lambda x: x, cube, mp.sqrt)


def even(name: str, exact: Function, radius: Real, terms: dict[int, int]) -> Fit:
    formula = f"{name}(x) = 1 + x^2 P(x^2)"
    return Fit(name, formula, terms, square_within(radius), exact, lambda _: 1, square, mp.sqrt)


def square(x: Real) -> Real:
    return x**2


def cube(x: Real) -> Real:
    return x**3


def erfinv_of_log(w: Real) -> Real:
    return mp.erfinv(mp.sqrt(-mp.expm1(-w)))


# A reduced argument overshoots a little, as the multiple to subtract comes from a rounded product.
EXP_RADIUS = LN2 / 2 * 1.0001
TRIG_RADIUS = mp.pi / 4 * 1.02
ATANH_RADIUS = 3 - 2 * mp.sqrt(2)  # of (m - 1) / (m + 1), for m within a factor of sqrt(2) of 1

# fmt: off
FITS = [
    Fit("exp", "exp(x) = 1 + x P(x)", {F32: 5, F64: 11}, within(EXP_RADIUS),
        mp.exp, lambda _: 1, lambda x: x, unit=ulp_near_one),
    Fit("exp2", "2^x = 1 + x P(x)", {F32: 5, F64: 11}, within(0.5),
        lambda x: 2**x, lambda _: 1, lambda x: x, unit=ulp_near_one),
    Fit("expm1", "expm1(x) = x + x^2 P(x)", {F32: 5, F64: 11}, within(EXP_RADIUS),
        mp.expm1, lambda x: x, square),
    odd("sinh", mp.sinh, EXP_RADIUS, {F32: 2, F64: 5}),
    even("cosh", mp.cosh, EXP_RADIUS, {F32: 3, F64: 5}),
    odd("tanh", mp.tanh, EXP_RADIUS / 2, {F32: 3, F64: 6}),
    Fit("log1p", "log(1 + x) = x + x^2 P(x)", {F32: 8}, lambda _: (0.5**0.5 - 1, 2**0.5 - 1),
        mp.log1p, lambda x: x, square),
    Fit("atanh", "2 atanh(x) = 2 x + x^3 P(x^2)", {F64: 7}, square_within(ATANH_RADIUS),
        lambda x: 2 * mp.atanh(x), lambda x: 2 * x, cube, mp.sqrt),
    Fit("long_atanh", "2 atanh(x) = 2 x + 2/3 x^3 + x^5 P(x^2)", {F64: 8},
        square_within(ATANH_RADIUS),
        lambda x: 2 * mp.atanh(x), lambda x: 2 * x + 2 * x**3 / 3, lambda x: x**5, mp.sqrt),
    Fit("short_log2", "log2((1 + x) / (1 - x)) = x P(x^2)", {F64: 5}, square_within(ATANH_RADIUS),
        lambda x: 2 * mp.atanh(x) / LN2, lambda _: 0, lambda x: x, mp.sqrt),
    Fit("short_exp2", "2^x = 1 + x P(x)", {F64: 6}, within(0.5),
        lambda x: 2**x, lambda _: 1, lambda x: x),
    odd("sin", mp.sin, TRIG_RADIUS, {F32: 3, F64: 6}),
    even("cos", mp.cos, TRIG_RADIUS, {F32: 4, F64: 7}),
    odd("atan", mp.atan, 1, {F32: 8, F64: 20}),
    Fit("erf", "erf(x) = x + x P(x^2)", {F32: 7, F64: 12}, square_within(1),
        mp.erf, lambda x: x, lambda x: x, mp.sqrt),
    Fit("erf_tail", "log2(erfc(x)) = P(x - 1)", {F32: 7, F64: 18},
        lambda bits: (0, 3 if bits == F32 else 5),
        lambda x: mp.log(mp.erfc(x), 2), lambda _: 0, lambda _: 1, lambda v: v + 1,
        unit=lambda y: 2**-y / LN2),
    Fit("erfc", "(1 + 2 x) exp(x^2) erfc(x) = 1 + t P(t - 1/2), where t = x / (x + 3)",
        {F32: 10, F64: 23}, lambda bits: (-0.5, 0.272 if bits == F32 else 0.402),
        lambda x: (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x), lambda _: 1, lambda x: x / (x + 3),
        lambda v: 3 * (0.5 + v) / (0.5 - v)),
    Fit("erfinv", "erfinv(x) / x = sqrt(pi) / 2 + w P(w - 5/2), where w = -log(1 - x^2)",
        {F32: 9, F64: 21}, within(2.5),
        lambda w: erfinv_of_log(w) / mp.sqrt(-mp.expm1(-w)), lambda _: mp.sqrt(mp.pi) / 2,
        lambda w: w, lambda v: v + 2.5),
    Fit("erfinv_tail", "erfinv(x) = s + P(1 / s - 5/16), where s = sqrt(w)", {F32: 7, F64: 27},
        lambda bits: (1 / (4 if bits == F32 else 6.01) - 5 / 16, 5**-0.5 - 5 / 16),
        lambda s: erfinv_of_log(s * s), lambda s: s, lambda _: 1, lambda v: 1 / (v + 5 / 16)),
]
# fmt: on

SPLITS = {
    "ln2": (
        "log(2). An exponent times the first part is exact.",
        {F32: in_parts(LN2, 16, F32), F64: in_parts(LN2, 42, F64)},
    ),
    "log10_2": (
        "log10(2), likewise.",
        {F32: in_parts(mp.log10(2), 16, F32), F64: in_parts(mp.log10(2), 42, F64)},
    ),
    "log2_e": (
        "1 / log(2).",
        {bits: in_parts(1 / LN2, bits, bits) for bits in (F32, F64)},
    ),
    "log10_e": (
        "1 / log(10).",
        {bits: in_parts(1 / mp.log(10), bits, bits) for bits in (F32, F64)},
    ),
    "half_pi": (
        "pi / 2.",
        {bits: in_parts(mp.pi / 2, bits, bits, bits) for bits in (F32, F64)},
    ),
    "short_half_pi": (
        "pi / 2. An integer below 2^20 times any part but the last is exact.",
        {F64: in_parts(mp.pi / 2, 33, 33, 33, F64)},
    ),
}

HEADER = """\
// Written by tools/fit_vector_math.py. Change that, not this.
#pragma once

#include "compile/math/arithmetic.hpp"

namespace cotan::detail::vector_math {
"""


def print_table(name: str, comment: str, numbers: dict[int, list[Real]]) -> None:
    def literal(x: Real) -> str:
        digits, exponent = float(x).hex().split("p")
        return f"{digits.rstrip('0').rstrip('.')}p{exponent}"

    fields = (
        f".{'for_f32' if bits == F32 else 'for_f64'} = {{{', '.join(map(literal, row))}}}"
        for bits, row in numbers.items()
    )
    print(f"/// {comment}\ninline constexpr Table {name}{{{', '.join(fields)}}};\n")


def print_fit(fit: Fit) -> None:
    solved = {bits: solve(fit, bits) for bits in fit.terms}
    errors = " and ".join(f"2^{float(mp.log(e, 2)):.1f}" for _, e in solved.values())
    rows = {bits: coefficients for bits, (coefficients, _) in solved.items()}
    print_table(f"{fit.name}_fit", f"{fit.formula}, to {errors}.", rows)


def main() -> None:
    print(HEADER)
    for name, (comment, parts) in SPLITS.items():
        print_table(f"{name}_parts", comment, parts)
    for fit in FITS:
        print_fit(fit)
    print("}  // namespace cotan::detail::vector_math")


if __name__ == "__main__":
    main()
