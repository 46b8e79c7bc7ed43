"""Records SciPy's solutions of problems that have no closed form, for tests/solvers.

Run this with a Python that has SciPy, such as the one that `./dev bench` installs.
"""

from pathlib import Path
from typing import Any

import numpy as np
import scipy

OUTPUT = Path(__file__).resolve().parent.parent / "tests" / "solvers" / "references.hpp"


def integrate(f: Any, initial: list[float], times: list[float], method: str) -> Any:
    span = times[0], times[-1]
    return scipy.integrate.solve_ivp(f, span, initial, method, times, rtol=1e-12, atol=1e-16).y.T


def predators(t: float, y: Any) -> list[float]:
    return [(1.5 - y[1]) * y[0], (y[0] - 3) * y[1]]


def robertson(t: float, y: Any) -> list[float]:
    slow, back, fast = 0.04 * y[0], 1e4 * y[1] * y[2], 3e7 * y[1] ** 2
    return [back - slow, slow - back - fast, fast]


def saturation(p: Any) -> Any:
    x = np.arange(1, 15) * 55.0
    return p[0] * (1 - np.exp(-p[1] * x)) - (x / 9 - (x / 300) ** 2 + np.sin(x))


def bratu(u: Any) -> Any:
    return np.diff(np.pad(u, 1), 2) * (u.size + 1) ** 2 + 3 * np.exp(u)


def main() -> None:
    exact = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15, "jac": "cs", "x_scale": "jac"}
    explicit = scipy.integrate.solve_ivp(predators, (0, 10), [1, 1], rtol=1e-8, atol=1e-10)
    references = {
        "predators": integrate(predators, [1, 1], [0, 0.5, 3, 10], "DOP853")[1:],
        "predators_steps": (explicit.nfev - 2) / 6,
        "robertson": integrate(robertson, [1, 0, 0], [0, 0.4, 40, 4e5], "Radau")[1:],
        "saturation": scipy.optimize.least_squares(saturation, [500, 1e-4], **exact).x,
        "bratu": scipy.optimize.root(bratu, np.zeros(11), tol=1e-14).x,
    }
    lines = [
        f"// Written by tools/{Path(__file__).name} with SciPy {scipy.__version__}. Do not edit.",
        "#pragma once\n\nnamespace scipy {\n\n// clang-format off",
    ]
    for name, values in references.items():
        numbers = "".join(f"    {x:.13g},\n" for x in np.ravel(values))
        lines.append(f"inline constexpr double {name}[] = {{\n{numbers}}};")
    OUTPUT.write_text("\n".join([*lines, "// clang-format on\n\n}  // namespace scipy\n"]))


if __name__ == "__main__":
    main()
