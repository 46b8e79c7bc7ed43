"""The benchmark must notice a wrong result, and compute its ratios the right way round."""

import math
import unittest
from dataclasses import replace

from results import Result, disagreements, duration, table

OURS = Result("gelu", "cotan", first_call_s=0.01, best_s=0.001, check=0.0, norm=100.0)
JAX = replace(OURS, peer="jax", first_call_s=0.05, best_s=0.003)
TORCH = replace(OURS, peer="torch", first_call_s=0.002, best_s=0.002)


class Agreement(unittest.TestCase):
    def test_allows_rounding_in_a_sum_that_cancels(self):
        self.assertEqual(disagreements([replace(OURS, check=1e-5, norm=100.00001), JAX]), [])

    def test_refuses_a_wrong_sum_or_norm(self):
        for field in "check", "norm":
            for value in 101.0, math.nan, math.inf:
                with self.subTest(field=field, value=value):
                    wrong = replace(OURS, **{field: value})
                    self.assertEqual(len(disagreements([wrong, JAX, TORCH])), 2)

    def test_compares_only_within_a_workload(self):
        self.assertEqual(disagreements([OURS, replace(JAX, workload="call", norm=1.0)]), [])


class Table(unittest.TestCase):
    def test_compares_time_with_the_fastest_peer_and_first_call_with_jax(self):
        rows = [" ".join(row.split()) for row in table([OURS, JAX, TORCH], {"b": 2}).splitlines()]
        self.assertEqual(rows[1:3], ["gelu 1 ms 3 ms 2 ms 2.00× 10 ms 50 ms 5.00×", "b 2 s"])

    def test_durations_round_into_the_next_unit(self):
        self.assertEqual([duration(t) for t in (45e-9, 999.7e-6)], ["45 ns", "1 ms"])


if __name__ == "__main__":
    unittest.main()
