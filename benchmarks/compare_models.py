"""Time the pretrained examples against PyTorch. tests/models holds that their results agree."""

import argparse
import json
import sys
from pathlib import Path

from compare import HERE, Command, output_of, say
from results import duration


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench-models", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="CMake's build folder")
    parser.add_argument("--models", type=Path, required=True, help="the folder of the models")
    parser.add_argument("--rounds", type=int, default=2, choices=range(1, 100), metavar="N")
    args = parser.parse_args()

    commands: dict[str, Command] = {
        "cotan": [args.build / "benchmarks" / "models"],
        "PyTorch": [sys.executable, "-B", HERE / "peers" / "models.py"],
    }
    runs: dict[str, list[dict[str, float]]] = {title: [] for title in commands}
    for number in range(1, args.rounds + 1):
        for title, command in commands.items():
            say(f"round {number} of {args.rounds}: {title}")
            runs[title].append(json.loads(output_of(*command, args.models)))

    def least(title: str, figure: str) -> float:
        return min(run[figure] for run in runs[title])

    def most(figure: str) -> float:
        return max(run[figure] for run in runs["cotan"])

    for what, figure in ("GPT-2, a token", "token_s"), ("ResNet-18, an image", "image_s"):
        ours, theirs = least("cotan", figure), least("PyTorch", figure)
        print(f"{what}: {duration(ours)} against {duration(theirs)}, {theirs / ours:.2f}×")
    weights, peak, limit = most("weight_bytes"), most("peak_bytes"), most("bytes_read_a_second")
    share = weights / least("cotan", "token_s") / limit
    print(f"GPT-2 reads its weights at {share:.0%} of the machine's {limit / 1e9:.1f} GB/s")
    print(f"GPT-2's peak memory is {peak / 1e6:.0f} MB, {peak / weights:.2f}× its weights")
    print(f"ResNet-18's first call takes {duration(least('cotan', 'first_image_s'))}")


if __name__ == "__main__":
    main()
