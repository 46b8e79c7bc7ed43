"""Checks that NumPy and the safetensors package read what cotan writes.

Usage: check_written_files.py IO_TESTS

IO_TESTS is the test program, such as build/default/tests/io_tests. The files that it writes are
read here, and if all is well they replace those in tests/io/written, which the tests compare with.
Run this with a Python that has NumPy, PyTorch and safetensors.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open

WRITTEN = Path(__file__).resolve().parent.parent / "tests" / "io" / "written"
NUMBERS = np.array([[-74, -37, 0], [37, 74, 111]])
METADATA = {"format": "pt", "note": 'a "café"\n'}


def every_kind() -> dict[str, Any]:
    """The arrays of `every_kind` in tests/io/save_test.cpp."""
    arrays = {
        "scalar": np.array(0.1),
        "empty": np.zeros((0, 3), np.float32),
        'café/"quoted"\\': np.array([-0.0, np.inf, np.nan], np.float32),
        "bool": NUMBERS.astype(bool),
        "i8": NUMBERS.astype("i1"),
        "u8": NUMBERS.astype("u1"),
    }
    for kind in "iuf":
        for width in (2, 4, 8):
            arrays[f"{kind}{8 * width}"] = NUMBERS.astype(f"{kind}{width}")
    return arrays


def require(holds: bool, claim: str) -> None:
    if not holds:
        sys.exit(f"check_written_files: it is not true that {claim}")


def require_same(path: Path, actual: dict[str, Any], expected: dict[str, Any]) -> None:
    require(actual.keys() == expected.keys(), f"{path.name} holds {list(expected)}")
    for name, array in expected.items():
        found, wanted = ((x.dtype, x.shape, x.tobytes()) for x in (actual[name], array))
        require(found == wanted, f"{name!r} in {path.name} is {array!r}")


def check_npz(path: Path, expected: dict[str, Any], method: int) -> None:
    with np.load(path) as archive:
        require_same(path, dict(archive), expected)
    with zipfile.ZipFile(path) as plain:
        for member in plain.infolist():
            require(member.compress_type == method, f"{path.name} uses method {method}")
            require(member.date_time == (1980, 1, 1, 0, 0, 0), f"{path.name} has a fixed date")


def check_safetensors(path: Path) -> None:
    with safe_open(path, "numpy") as file:
        names = set(file.keys()) - {"bf16"}
        require_same(path, {name: file.get_tensor(name) for name in names}, every_kind())
        require(file.metadata() == METADATA, f"{path.name} has the metadata {METADATA}")
    with safe_open(path, "pt") as file:
        found, wanted = file.get_tensor("bf16"), torch.tensor(NUMBERS, dtype=torch.bfloat16)
        require(found.dtype == wanted.dtype and torch.equal(found, wanted), f"bf16 is {wanted}")


def check(folder: Path) -> None:
    one = folder / "one.npy"
    require_same(one, {"f32": np.load(one)}, {"f32": every_kind()["f32"]})
    check_npz(folder / "stored.npz", every_kind(), zipfile.ZIP_STORED)
    check_npz(folder / "compressed.npz", every_kind(), zipfile.ZIP_DEFLATED)
    check_npz(folder / "nothing.npz", {}, zipfile.ZIP_STORED)
    check_safetensors(folder / "all.safetensors")
    with safe_open(folder / "nothing.safetensors", "numpy") as file:
        require(not file.keys(), "nothing.safetensors is empty")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [sys.argv[1], "--gtest_brief", "--gtest_filter=Saving.WritesWhatOthersHaveRead"],
            env=os.environ | {"COTAN_TEST_WRITTEN_FILES": folder},
            check=True,
        )
        check(Path(folder))
        WRITTEN.mkdir(exist_ok=True)
        for path in Path(folder).iterdir():
            shutil.copyfile(path, WRITTEN / path.name)
    print(f"NumPy and safetensors read every file in {WRITTEN}")


if __name__ == "__main__":
    main()
