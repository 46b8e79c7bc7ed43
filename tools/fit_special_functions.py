"""Fits the polynomials of the special functions, and prints the header that holds them.

python tools/fit_special_functions.py | clang-format-19 > src/ops/special/coefficients.hpp
"""

from collections.abc import Callable

import mpmath as mp
from fit_vector_math import F32, F64, Fit, Real, in_parts, print_fit, print_table

HALF = mp.mpf(0.5)
DIGAMMA_ROOT = mp.findroot(mp.digamma, 1.46)


def between(low: Real, high: Real) -> Callable[[int], tuple[Real, Real]]:
    return lambda _: (low, high)


def zero(_: Real) -> Real:
    return 0


def from_ratio(centre: int) -> Callable[[Real], Real]:
    """x, from v = (x - centre) / (x + centre)."""
    return lambda v: centre * (1 + v) / (1 - v)


def from_inverse_square(v: Real) -> Real:
    return 1 / mp.sqrt(v)


def mean_excess(x: Real) -> Real:
    return mp.npdf(x) / mp.ncdf(-x) - x


def upper_quantile(r: Real) -> Real:
    return mp.findroot(lambda x: mp.log(mp.ncdf(-x)) / r**2 + HALF, r - 1 / r, tol=1e-20)


def scaled_bessel(order: int) -> Callable[[Real], Real]:
    return lambda x: mp.besseli(order, x) * mp.exp(-x)


FITS = [
    Fit(
        "lgamma",
        "lgamma(x) = (x - 1) (x - 2) P((x - 3) / (x + 3)), from 1 to 9",
        {F32: 12, F64: 27},
        between(-HALF, HALF),
        exact=mp.loggamma,
        base=zero,
        factor=lambda x: (x - 1) * (x - 2),
        argument=from_ratio(3),
    ),
    Fit(
        "stirling",
        "lgamma(x) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x^2) / x, from 8",
        {F32: 2, F64: 6},
        between(0, HALF**6),
        exact=mp.loggamma,
        base=lambda x: (x - HALF) * mp.log(x) - x + mp.log(2 * mp.pi) / 2,
        factor=lambda x: 1 / x,
        argument=from_inverse_square,
        unit=lambda _: 1,
    ),
    Fit(
        "digamma",
        "digamma(x) = (x - root) P((x - 3) / (x + 3)) / (x + 3), from 1 to 9",
        {F32: 12, F64: 28},
        between(-HALF, HALF),
        exact=mp.digamma,
        base=zero,
        factor=lambda x: (x - DIGAMMA_ROOT) / (x + 3),
        argument=from_ratio(3),
    ),
    Fit(
        "digamma_tail",
        "digamma(x) = log(x) - 1 / (2 x) + P(1 / x^2) / x^2, from 8",
        {F32: 2, F64: 6},
        between(0, HALF**6),
        exact=mp.digamma,
        base=lambda x: mp.log(x) - 1 / (2 * x),
        factor=lambda x: x**-2,
        argument=from_inverse_square,
        unit=lambda _: 1,
    ),
    Fit(
        "sinpi",
        "sin(pi x) / pi = x + x^3 P(x^2), up to 1/2",
        {F32: 4, F64: 8},
        between(0, HALF**2),
        exact=lambda x: mp.sinpi(x) / mp.pi,
        base=lambda x: x,
        factor=lambda x: x**3,
        argument=mp.sqrt,
    ),
    Fit(
        "cospi",
        "cos(pi x) = (1 - 4 x^2) (1 + x^2 P(x^2)), up to 1/2",
        {F32: 4, F64: 7},
        between(0, HALF**2),
        exact=mp.cospi,
        base=lambda x: 1 - 4 * x**2,
        factor=lambda x: (1 - 4 * x**2) * x**2,
        argument=mp.sqrt,
    ),
    Fit(
        "atanh",
        "atanh(x) = x + x^3 P(x^2), up to 1/3",
        {F32: 4, F64: 10},
        between(0, mp.mpf(1) / 9),
        exact=mp.atanh,
        base=lambda x: x,
        factor=lambda x: x**3,
        argument=mp.sqrt,
    ),
    Fit(
        "mean_excess",
        "density(x) / ndtr(-x) - x = P((x - 4) / (x + 4)) / (x + 4), from 0",
        {F32: 13, F64: 29},
        between(-1, 1),
        exact=mean_excess,
        base=zero,
        factor=lambda x: 1 / (x + 4),
        argument=from_ratio(4),
    ),
    Fit(
        "ndtri",
        "ndtri(1/2 + x) = x P(x^2), up to 1/4",
        {F32: 6, F64: 14},
        between(0, HALF**4),
        exact=lambda x: mp.sqrt(2) * mp.erfinv(2 * x),
        base=zero,
        factor=lambda x: x,
        argument=mp.sqrt,
    ),
    Fit(
        "ndtri_estimate",
        "-ndtri(exp(-x^2 / 2)) = x + P(1 / x), from 1.6",
        {F32: 7, F64: 7},
        between(0, 1 / mp.mpf(1.6)),
        exact=upper_quantile,
        base=lambda x: x,
        factor=lambda _: 1,
        argument=lambda v: 1 / v,
    ),
    Fit(
        "i0e",
        "i0e(x) = (1 + x P(v)) / (1 + x), where v = 2 x / (x + 8) - 1/2, up to 8",
        {F32: 13, F64: 25},
        between(-HALF, HALF),
        exact=scaled_bessel(0),
        base=lambda x: 1 / (1 + x),
        factor=lambda x: x / (1 + x),
        argument=lambda v: 8 * (v + HALF) / (3 * HALF - v),
    ),
    Fit(
        "i1e",
        "i1e(x) = x P(v) / (1 + x), for the same v, up to 8",
        {F32: 13, F64: 25},
        between(-HALF, HALF),
        exact=scaled_bessel(1),
        base=zero,
        factor=lambda x: x / (1 + x),
        argument=lambda v: 8 * (v + HALF) / (3 * HALF - v),
    ),
    *(
        Fit(
            f"i{order}e_tail",
            f"i{order}e(x) = P(8 / x - 1/2) / sqrt(x), from 8",
            {F32: 5, F64: 23},
            between(-HALF, HALF),
            exact=scaled_bessel(order),
            base=zero,
            factor=lambda x: 1 / mp.sqrt(x),
            argument=lambda v: 8 / (v + HALF),
        )
        for order in (0, 1)
    ),
]

HEADER = """\
// Written by tools/fit_special_functions.py. Change that, not this.
#pragma once

#include "loops/polynomial.hpp"

namespace cotan::detail::special {

using loops::Table;
"""


def main() -> None:
    print(HEADER)
    parts = {bits: in_parts(DIGAMMA_ROOT, bits, bits) for bits in (F32, F64)}
    print_table("digamma_root_parts", "The positive zero of digamma.", parts)
    for fit in FITS:
        print_fit(fit)
    print("}  // namespace cotan::detail::special")


if __name__ == "__main__":
    main()
