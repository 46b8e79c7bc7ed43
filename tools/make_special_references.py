"""Prints mpmath's values of the special functions, for tests/special/accuracy_test.cpp.

python tools/make_special_references.py [POINTS] > tests/special/references.txt

A section starts with `function|orders of the derivative|region|floor|limit in f32|limit in f64`,
and each of its lines holds the arguments and the value. An error is measured against the size of
the value, or the floor if that is larger, in units of the dtype's epsilon.
"""

import math
import random
import struct
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import mpmath as mp

Real: TypeAlias = Any  # an mpmath number
Point: TypeAlias = Callable[[], tuple[float, ...]]

mp.mp.prec = 160
RANDOM = random.Random(6)


def even(low: float, high: float) -> Point:
    return lambda: (RANDOM.uniform(low, high),)


def decades(low: float, high: float, times: float = 1, plus: float = 0) -> Point:
    return lambda: (plus + times * 10 ** RANDOM.uniform(low, high),)


def near(centre: float) -> Point:
    return either(decades(-7, 0, 0.5, centre), decades(-7, 0, -0.5, centre))


def either(*points: Point) -> Point:
    return lambda: RANDOM.choice(points)()


def both(*points: Point) -> Point:
    return lambda: sum((point() for point in points), ())


def gamma_bulk(low: float, high: float) -> Point:
    """A shape in these decades, and a point within about four deviations of the mean."""

    def point() -> tuple[float, ...]:
        (a,) = decades(low, high)()
        return a, a * math.exp(RANDOM.uniform(-4, 4) / math.sqrt(a + 1))

    return point


def beta_bulk(low: float, high: float) -> Point:
    def point() -> tuple[float, ...]:
        a, b = both(decades(low, high), decades(low, high))()
        odds = a / b * math.exp(RANDOM.uniform(-4, 4) * math.sqrt(1 / (a + 1) + 1 / (b + 1)))
        return a, b, odds / (1 + odds)

    return point


def log_ndtr(x: Real) -> Real:
    return mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x))


def ndtri_exp(log_p: Real) -> Real:
    if log_p > -mp.log(2):
        return -ndtri_exp(mp.log(-mp.expm1(log_p)))
    return mp.findroot(lambda x: log_ndtr(x) / log_p - 1, -mp.sqrt(-2 * log_p))


def polygamma(order: int, x: Real) -> Real:
    steps = max(0, math.ceil(-x))  # zeta is unreliable far below 0, and its error is absolute
    with mp.extraprec(10 * order):
        first = mp.fsum((x + k) ** (-order - 1) for k in range(steps))
        return (-1) ** (order + 1) * mp.factorial(order) * (first + mp.zeta(order + 1, x + steps))


def betaln(a: Real, b: Real) -> Real:
    with mp.extraprec(120):
        return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def gammainc(a: Real, x: Real) -> Real:
    return mp.exp(a * mp.log(x) - x - mp.loggamma(a + 1)) * mp.hyp1f1(1, a + 1, x, maxterms=10**6)


def gammaincc(a: Real, x: Real) -> Real:
    return mp.gammainc(a, x, mp.inf, regularized=True) if a < 1000 else 1 - gammainc(a, x)


def betainc(a: Real, b: Real, x: Real) -> Real:
    if x > (a + 1) / (a + b + 2):
        return 1 - betainc(b, a, 1 - x)
    front = mp.exp(a * mp.log(x) + b * mp.log1p(-x) - betaln(a, b)) / a
    return front * mp.hyp2f1(a + b, 1, a + 1, x, maxterms=10**6)


FUNCTIONS: dict[str, Callable[..., Real]] = {
    "lgamma": lambda x: mp.loggamma(x).real,
    "tgamma": mp.gamma,
    "digamma": mp.digamma,
    **{f"polygamma{order}": partial(polygamma, order) for order in (1, 2, 7, 50)},
    "betaln": betaln,
    "gammainc": gammainc,
    "gammaincc": gammaincc,
    "betainc": betainc,
    "ndtr": mp.ncdf,
    "log_ndtr": log_ndtr,
    "ndtri": lambda p: ndtri_exp(mp.log(p)),
    "ndtri_exp": ndtri_exp,
    "logit": lambda p: mp.log(p / (1 - p)),
    "i0e": lambda x: mp.besseli(0, x) * mp.exp(-abs(x)),
    "i1e": lambda x: mp.besseli(1, x) * mp.exp(-abs(x)),
}


@dataclass
class Section:
    function: str
    region: str
    point: Point
    limits: tuple[int, int]
    orders: tuple[int, ...] = ()
    floor: float = 0


POSITIVE = either(even(0, 12), decades(-30, 30), near(1), near(2), near(1.4616321))
NEGATIVE = either(even(-12, 0), decades(-30, 3, -1), near(-3))
SHAPES = both(decades(-3, 18), decades(-3, 18))
REALS = either(even(-14, 14), even(-38, 38), decades(-20, 0), decades(0, 9, -1))
BESSEL = either(even(-30, 30), decades(-10, 10))
ONE_TAIL = both(decades(-2, 2), decades(-3, 2.8))

SECTIONS = [
    Section("lgamma", "above 0", POSITIVE, (6, 6)),
    Section("lgamma", "below 0", NEGATIVE, (12, 12), floor=1),
    Section("tgamma", "all", either(even(-36, 36), even(-172, 172), decades(-30, 0)), (8, 8)),
    Section("digamma", "above 0", POSITIVE, (6, 6)),
    Section("digamma", "below 0", NEGATIVE, (8, 8), floor=1),
    Section("polygamma1", "all", either(POSITIVE, NEGATIVE), (6, 6)),
    Section("polygamma2", "above 0", POSITIVE, (8, 8)),
    Section("polygamma2", "below 0", NEGATIVE, (60, 60), floor=1),
    Section("polygamma7", "all", either(POSITIVE, NEGATIVE), (16, 16)),
    Section("polygamma50", "above 0", decades(0, 3), (100, 100)),
    Section(
        "betaln", "1e-3 to 1e18", either(SHAPES, both(even(0, 12), even(0, 12))), (40, 40), floor=1
    ),
    Section("betaln", "1e-3 to 1e18", SHAPES, (200, 200), (1, 0)),
    Section("ndtr", "all", REALS, (6, 6)),
    Section("log_ndtr", "all", REALS, (6, 6)),
    Section("log_ndtr", "all", REALS, (6, 6), (1,)),
    Section("log_ndtr", "all", REALS, (8, 30), (2,)),
    Section(
        "ndtri", "all", either(even(0, 1), decades(-37, 0), decades(-307, 0), near(0.5)), (6, 6)
    ),
    Section("ndtri_exp", "all", either(even(-3, 0), decades(-30, 12, -1)), (6, 6)),
    Section("logit", "all", either(even(0, 1), decades(-37, 0), near(0.5)), (4, 4)),
    Section("i0e", "all", BESSEL, (4, 4)),
    Section("i1e", "all", BESSEL, (4, 4)),
    Section("i0e", "all", BESSEL, (2, 30), (1,)),
    Section("i1e", "all", BESSEL, (20, 100), (3,), floor=0.01),
    Section("gammainc", "bulk, shapes 1e-3 to 1e3", gamma_bulk(-3, 3), (1, 100)),
    Section("gammainc", "bulk, shapes 1e3 to 1e6", gamma_bulk(3, 6), (1, 200)),
    Section("gammainc", "tails", ONE_TAIL, (1, 2000)),
    Section("gammainc", "bulk, shapes 1e-3 to 1e3", gamma_bulk(-3, 3), (1, 1000), (1, 0)),
    Section("gammainc", "bulk, shapes 1e-3 to 1e3", gamma_bulk(-3, 3), (20, 100), (0, 1)),
    Section("gammainc", "bulk, shapes 0.1 to 100", gamma_bulk(-1, 2), (1, 1000), (3, 0), 0.01),
    Section("gammaincc", "bulk, shapes 1e-9 to 1e3", gamma_bulk(-9, 3), (1, 100)),
    Section("gammaincc", "tails", ONE_TAIL, (1, 2000)),
    Section("betainc", "bulk, shapes 0.1 to 1e3", beta_bulk(-1, 3), (1, 300)),
    Section("betainc", "bulk, shapes 1e3 to 1e5", beta_bulk(3, 5), (1, 500)),
    Section("betainc", "tails", both(decades(-1, 2), decades(-1, 2), decades(-6, 0)), (1, 2000)),
    Section("betainc", "bulk, shapes 0.1 to 100", beta_bulk(-1, 2), (1, 5000), (1, 0, 0)),
    Section("betainc", "bulk, shapes 0.1 to 100", beta_bulk(-1, 2), (1, 5000), (0, 1, 0)),
    Section("betainc", "bulk, shapes 0.1 to 100", beta_bulk(-1, 2), (20, 300), (0, 0, 1)),
    Section("betainc", "bulk, shapes 0.1 to 100", beta_bulk(-1, 2), (1, 10000), (2, 1, 0), 0.01),
]


def as_f32(x: float) -> float:
    rounded = float(struct.unpack("f", struct.pack("f", x))[0])
    return rounded if abs(rounded) > 1e-37 else x


def value_at(section: Section, arguments: tuple[float, ...]) -> Real:
    function, exact = FUNCTIONS[section.function], [mp.mpf(x) for x in arguments]
    return mp.diff(function, exact, section.orders) if section.orders else function(*exact)


def main() -> None:
    points = int(sys.argv[1]) if len(sys.argv) > 1 else 16
    for section in SECTIONS:
        orders = " ".join(map(str, section.orders))
        fields = (section.function, orders, section.region, section.floor, *section.limits)
        print(*fields, sep="|")
        for i in range(points):
            # Every other point is one that f32 holds too.
            arguments = tuple(map(as_f32 if i % 2 == 0 else float, section.point()))
            if not any(x <= 0 and x.is_integer() for x in arguments):  # it may be a pole
                value = value_at(section, arguments)
                print(" ", *arguments, mp.nstr(value, 20, min_fixed=0, max_fixed=0))


if __name__ == "__main__":
    main()
