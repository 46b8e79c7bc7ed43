"""The benchmark must notice a wrong result, and compute its ratios the right way round."""

import math
import unittest
from dataclasses import replace

from results import Result, disagreements, duration, gpu_verdict, rivals_table, table

OURS = Result("gelu", "cotan", first_call_s=0.01, best_s=0.001, check=0.0, norm=100.0)
JAX = replace(OURS, peer="jax", first_call_s=0.05, best_s=0.003)
TORCH = replace(OURS, peer="torch", first_call_s=0.002, best_s=0.002)


def rows_of(results, **cotan_only):
    return [" ".join(row.split()) for row in table(results, cotan_only).splitlines()]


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
        rows = rows_of([OURS, JAX, TORCH], b=2)
        self.assertEqual(rows[1:3], ["gelu 1 ms 3 ms 2 ms 2.00× 10 ms 50 ms 5.00×", "b 2 s"])

    def test_has_no_columns_for_peers_that_did_not_run(self):
        self.assertEqual(rows_of([OURS]), ["workload cotan first call", "gelu 1 ms 10 ms"])
        self.assertEqual(
            rows_of([OURS, TORCH])[:2],
            ["workload cotan PyTorch ratio first call", "gelu 1 ms 2 ms 2.00× 10 ms"],
        )

    def test_shows_a_workload_that_a_peer_skipped(self):
        others = [replace(result, workload="loop") for result in (OURS, JAX)]
        row = rows_of([OURS, JAX, TORCH, *others])[2]
        self.assertEqual(row, "loop 1 ms 3 ms skipped 3.00× 10 ms 50 ms 5.00×")

    def test_durations_round_into_the_next_unit(self):
        self.assertEqual([duration(t) for t in (45e-9, 999.7e-6)], ["45 ns", "1 ms"])


class Rivals(unittest.TestCase):
    def test_has_a_row_for_each_peer(self):
        results = [OURS, replace(JAX, peer="casadi"), replace(TORCH, peer="casadi_c")]
        rows = [" ".join(row.split()) for row in rivals_table(results, ["gelu"]).splitlines()]
        self.assertEqual(rows[1], "gelu CasADi 1 ms 3 ms 3.00× 10 ms 50 ms 5.00×")
        self.assertEqual(rows[2], "gelu CasADi's C 1 ms 2 ms 2.00× 10 ms 2 ms 0.20×")

    def test_holds_a_variant_against_its_original(self):
        fixed = replace(OURS, workload="mlp_step")
        named = replace(OURS, workload="mlp_step_named", best_s=0.002)
        self.assertIn("0.50×", rivals_table([fixed, named], ["mlp_step_named"]))
        self.assertEqual(len(disagreements([fixed, replace(named, norm=1.0)])), 1)


class GpuVerdict(unittest.TestCase):
    def test_holds_mlp_step_against_jax_alone(self):
        ours, jax, torch = (replace(result, workload="mlp_step") for result in (OURS, JAX, TORCH))
        self.assertRegex(gpu_verdict([replace(ours, best_s=0.003), jax, torch]), "1.00×, met$")
        self.assertRegex(gpu_verdict([replace(ours, best_s=0.004), jax]), "0.75×, MISSED$")
        self.assertRegex(gpu_verdict([ours, torch, JAX]), "not measured$")


if __name__ == "__main__":
    unittest.main()
