"""Shows that the tests bite: builds the library with each fault in turn, until a test fails.

The sources stay as they are. Each faulty library is linked in a temporary folder.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from planted_faults import FAULTS, Fault

SOURCES = Path(__file__).resolve().parent.parent / "src"
# Patterns of ctest's names, with the quickest to find a fault first.
TESTS = [
    "edge_cases.guarded",
    "fuzz.guarded",
    "compile.avx2",
    "transforms",
    "extension",
    "ops.avx2",
    "ops.mixes",
]


def faulty_text(fault: Fault) -> str:
    text = (SOURCES / fault.file).read_text()
    if text.count(fault.right) != 1:
        sys.exit(f"{fault.file} no longer has one place for the fault '{fault.name}'")
    return text.replace(fault.right, fault.wrong)


def build_library(fault: Fault, build: Path, folder: Path) -> None:
    source = str(SOURCES / fault.file)
    (folder / "faulty.cpp").write_text(faulty_text(fault))
    entry = next(
        entry
        for entry in json.loads((build / "compile_commands.json").read_text())
        if entry["file"] == source
        or ("/Unity/" in entry["file"] and source in Path(entry["file"]).read_text())
    )
    unit = folder / "faulty.cpp"
    if entry["file"] != source:
        unit = folder / "joined.cpp"
        unit.write_text(Path(entry["file"]).read_text().replace(source, str(folder / "faulty.cpp")))
    flags, _, rest = entry["command"].partition(" -o ")
    subprocess.run(
        f"{flags} -w -O0 -o {folder}/faulty.o -c {unit}", shell=True, check=True, cwd=build
    )

    library = (build / "src/libcotan.so").readlink()
    commands = subprocess.check_output(
        ["ninja", "-t", "commands", "-s", f"src/{(build / 'src' / library).readlink()}"],
        cwd=build,
        text=True,
    )
    link = re.sub(r" -o \S+", f" -o {folder / library}", commands).replace(
        rest.split()[0], f"{folder}/faulty.o"
    )
    subprocess.run(link, shell=True, check=True, cwd=build)


def first_to_fail(build: Path, folder: Path) -> str | None:
    settings = {
        "LD_LIBRARY_PATH": str(folder),
        "GTEST_FAIL_FAST": "1",
        "COTAN_TEST_SHRINK_SECONDS": "0",
    }
    for test in TESTS:
        command = ["ctest", "--no-tests=error", "-R", f"^{test}$"]
        if (
            subprocess.run(
                command, cwd=build, env=os.environ | settings, capture_output=True
            ).returncode
            != 0
        ):
            return test
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--build", type=Path, help="without it, only checks that each fault still fits"
    )
    parser.add_argument(
        "words", nargs="*", help="plants only the faults whose names have one of these"
    )
    arguments = parser.parse_args()
    if arguments.build is not None and (test := first_to_fail(arguments.build, Path(os.devnull))):
        sys.exit(f"{test} fails with no fault planted")
    missed = 0
    for fault in FAULTS:
        faulty_text(fault)
        if arguments.build is None or not any(
            word in fault.name for word in arguments.words or [""]
        ):
            continue
        with tempfile.TemporaryDirectory() as folder:
            build_library(fault, arguments.build.resolve(), Path(folder))
            test = first_to_fail(arguments.build, Path(folder))
        missed += test is None
        print(f"{fault.name:45}{test or 'MISSED'}", flush=True)
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
