"""Talks to the tool that the first argument names, and checks it against mathematics."""

import json
import math
import random
import subprocess
import sys
import unittest
from typing import Any

Fields = dict[str, Any]


def flat(tree: Any) -> list[float]:
    return [x for item in tree for x in flat(item)] if isinstance(tree, list) else [tree]


def draw(*shape: int) -> Any:
    return [draw(*shape[1:]) for _ in range(shape[0])] if shape else random.uniform(0.1, 1)


def moved(tree: Any, direction: Any, step: float) -> Any:
    """`tree`, plus `step` times the next numbers of the iterator `direction`."""
    if isinstance(tree, list):
        return [moved(item, direction, step) for item in tree]
    return tree + step * next(direction)


def dot(a: Any, b: Any) -> float:
    return sum(x * y for x, y in zip(flat(a), flat(b), strict=True))


class Tool(unittest.TestCase):
    def setUp(self) -> None:
        random.seed(0)
        pipe = subprocess.PIPE
        self.tool = subprocess.Popen([sys.argv[1]], stdin=pipe, stdout=pipe, text=True)

    def tearDown(self) -> None:
        self.tool.communicate()
        self.assertEqual(self.tool.returncode, 0)

    def send(self, **message: Any) -> Fields:
        assert self.tool.stdin and self.tool.stdout
        print(json.dumps({"id": 7, **message}), file=self.tool.stdin, flush=True)
        response = json.loads(self.tool.stdout.readline())
        self.assertEqual(response.pop("id"), 7)
        return response

    def evaluate(self, name: str, given: Any) -> Fields:
        module, function = name.split(".")
        return self.send(kind="evaluate", module=module, function=function, input=given)

    def call(self, name: str, given: Any) -> Any:
        response = self.evaluate(name, given)
        self.assertTrue(response["success"], response)
        return response["output"]

    def near(self, actual: Any, expected: Any, delta: float = 1e-6) -> None:
        for x, y in zip(flat(actual), flat(expected), strict=True):
            self.assertAlmostEqual(x, y, delta=delta)

    def difference(self, name: str, given: Fields, keys: list[str], along: list[float]) -> Any:
        """A central difference, as the fields `keys` move along one flat direction."""

        def at(step: float) -> list[float]:
            direction = iter(along)
            output = self.call(name, given | {k: moved(given[k], direction, step) for k in keys})
            return flat(output["reproj_error"]["elements"] if name == "ba.objective" else output)

        return [(a - b) / 2e-6 for a, b in zip(at(1e-6), at(-1e-6))]

    def check_gradient(self, name: str, given: Fields, keys: list[str], gradient: Any) -> None:
        along = draw(len(flat(gradient)))
        self.near(dot(gradient, along), self.difference(name, given, keys, along)[-1])

    def test_protocol(self) -> None:
        self.assertEqual(self.send(kind="start"), {"tool": "cotan"})
        self.assertEqual(self.send(kind="define", module="hello"), {"success": True})
        self.assertFalse(self.send(kind="define", module="other")["success"])
        self.assertEqual(self.send(kind="analysis", of=1, valid=True), {})
        self.near([self.call("hello.square", 3), self.call("hello.double", 3)], [9, 6])

    def test_repeats(self) -> None:
        def times(runs: int, seconds: float) -> list[int]:
            given = {"x": [1, 2], "min_runs": runs, "min_seconds": seconds}
            timings = self.evaluate("lse.primal", given)["timings"]
            return [t["nanoseconds"] for t in timings if t["name"] == "evaluate"]

        self.assertEqual(len(times(3, 0)), 3)
        self.assertGreaterEqual(sum(times(1, 0.001)), 1e6)

    def test_errors(self) -> None:
        for name, given, text in [
            ("lse.other", {"x": [1]}, "no function other"),
            ("lse.primal", {}, "lacks the numbers x"),
            ("lse.primal", {"x": [[1], [2, 3]]}, "differ in length"),
            ("ode.primal", {"x": [1], "s": 0.5}, "s must be a count"),
            ("det.primal", {"A": [1, 2, 3], "ell": 2}, "reshape"),
        ]:
            self.assertIn(text, self.evaluate(name, given)["error"])

    def test_lse(self) -> None:
        given = {"x": [1000, 1000 + math.log(3)]}
        self.near(self.call("lse.primal", given), 1000 + math.log(4))
        self.near(self.call("lse.gradient", given), [0.25, 0.75])

    def test_llsq(self) -> None:
        given = {"x": [1, 3], "n": 3}  # 1 + 3t is too high by -1, 1 and 3
        self.near(self.call("llsq.primal", given), 5.5)
        self.near(self.call("llsq.gradient", given), [3, 4])

    def test_ode(self) -> None:
        given = {"x": [1, 2, 3], "s": 2}  # t, t² and t³, for which the method is exact
        self.near(self.call("ode.primal", given), [2, 4, 8])
        self.near(self.call("ode.gradient", given), [8, 4, 8 / 3])

    def test_det(self) -> None:
        # The identity plus u vᵀ, where u counts from 0 and v is all ones.
        pairs = [(i, j) for i in range(6) for j in range(6)]
        given = {"A": [(i == j) + i for i, j in pairs], "ell": 6}
        self.near(self.call("det.primal", given), 16)
        self.near(self.call("det.gradient", given), [16 * (i == j) - j for i, j in pairs])

    def test_kmeans(self) -> None:
        given = {"points": [[0, 0], [2, 0], [9, 9]], "centroids": [[0, 1], [9, 7]]}
        self.near(self.call("kmeans.cost", given), 10)
        self.near(self.call("kmeans.dir", given), [[-1, 1], [0, -2]])

    def test_gmm(self) -> None:
        # A standard normal density at 2, and a chi-squared one with 2 degrees of freedom at 1.
        given: Fields = {"alpha": [5], "mu": [[0]], "q": [[0]], "l": [[]], "x": [[2]]}
        given |= {"m": 0, "gamma": 1}
        self.near(self.call("gmm.objective", given), -2.5 - math.log(8 * math.pi) / 2)
        given = {"alpha": draw(2), "mu": draw(2, 3), "q": draw(2, 3), "l": draw(2, 3)}
        keys = list(given)
        given |= {"x": draw(4, 3), "m": 1, "gamma": 0.5}
        slopes = self.call("gmm.jacobian", given)
        self.check_gradient("gmm.objective", given, keys, [slopes[key] for key in keys])

    def test_lstm(self) -> None:
        given = {"main_params": draw(4, 8), "extra_params": [[0, 0]] * 3, "state": draw(4, 2)}
        given["sequence"] = [[1, 0], [0, 1], [1, 1]]
        self.near(self.call("lstm.objective", given), 0.75 * math.log(4))
        given["extra_params"] = draw(3, 2)
        gradient = self.call("lstm.jacobian", given)
        self.check_gradient("lstm.objective", given, ["main_params", "extra_params"], gradient)

    def test_ba(self) -> None:
        # A quarter turn about z takes the point to (0, 2, 2), which is seen at (0, 10).
        given: Fields = {"n": 2, "m": 2, "p": 3, "x": [2, 0, 2], "w": 0.5, "feat": [2, 4]}
        given["cam"] = [0, 0, math.pi / 2, 0, 0, 0, 5, 0, 0, 0.75, 0.25]
        self.near(self.call("ba.objective", given)["reproj_error"]["elements"], [-1, 3])
        csr, along = self.call("ba.jacobian", given), draw(15)
        self.assertEqual(csr["rows"][:10], [0, 15, 30, 45, 60, 75, 90, 91, 92, 93])
        self.assertEqual(csr["cols"], [*range(11), 22, 23, 24, 28] * 2 + [30])
        rows = [dot(csr["vals"][i : i + 15], along) for i in (0, 15)]
        self.near(rows, self.difference("ba.objective", given, ["cam", "x", "w"], along))
        self.near(csr["vals"][30], -1)

    def test_ht(self) -> None:
        frames = [[[int(i == j) for j in range(4)] for i in range(4)]] * 22
        model: Fields = {"base_relatives": frames, "inverse_base_absolutes": frames}
        model["parents"] = [-1] + [i if i % 4 else 0 for i in range(21)]
        model["base_positions"] = [[4, 0, 0, 1], [0, 4, 0, 1], [0, 0, 4, 1]]
        model["weights"] = [[int(bone == own) for bone in range(22)] for own in (0, 4, 7)]
        model |= {"triangles": [[0, 1, 2]], "is_mirrored": True, "bone_names": ["bone"] * 22}
        data = {"model": model, "correspondences": [0], "points": [[0, 0, 0]]}
        given: Fields = {"data": data, "us": [[0.5, 0.25]], "theta": [0] * 26}
        self.near(self.call("ht.objective", given), [2, -1, -1])
        given["theta"], along = draw(26), draw(28)
        rows = [dot(row, along) for row in self.call("ht.jacobian", given)]
        self.near(rows, self.difference("ht.objective", given, ["us", "theta"], along))

    def test_nested_derivatives(self) -> None:
        modes = ["ff", "fr", "rf", "rr"]
        for mode in modes:
            self.near(self.call(f"saddle.{mode}", {"start": [1, -2]}), [0] * 4, 1e-3)
        controls = [self.call(f"particle.{mode}", {"w": 0.1}) for mode in modes]
        self.near(controls, [controls[0]] * 4)
        x, v = 8j, 0.75 + 0j
        while (x + v / 10).imag > 0:
            force = sum((x - c) / abs(x - c) ** 3 for c in (complex(10, 10 - controls[0]), 10))
            x, v = x + v / 10, v + force / 10
        self.near(x.real - x.imag / v.imag * v.real, 0, 1e-2)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
