"""Pack a build without LLVM into a folder that runs the GPU tests and benchmarks anywhere.

Programs keep their places from the build folder, and find their libraries through the rpath
$ORIGIN/../lib, which the no-llvm preset gives them.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from run import SUITE_LIST, read_suites

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parent.parent
MOST_MEBIBYTES = 50
MARKER = ".cotan-gpu-bundle"  # only a folder that holds this is ever replaced

BENCHMARKS = [Path("benchmarks/workloads"), Path("benchmarks/gpu_limits")]
DATA = [
    SUITE_LIST,
    *(path.relative_to(SOURCE) for path in SOURCE.glob("tests/ops/references/*")),
    Path("benchmarks/chart.py"),
    Path("benchmarks/compare.py"),
    Path("benchmarks/results.py"),
    Path("benchmarks/peers/workloads.py"),
    Path("LICENSE"),
]

# The host's drivers are built against its own copies of these, so ours must not hide them.
FROM_THE_HOST = re.compile(
    r"(libc|libm|libdl|libpthread|librt|libgcc_s|libstdc\+\+|ld-linux.*)\.so"
)
# A stand-in under one of NVIDIA's names would answer in the place of the real GPU.
FORBIDDEN = re.compile(r"lib(cuda|nvrtc|cublas|OpenCL|LLVM)")


def programs() -> list[Path]:
    return [*dict.fromkeys(suite.program for suite in read_suites(SOURCE)), *BENCHMARKS]


def libraries_of(binary: Path) -> dict[str, Path]:
    """Where the loader finds those that the host may lack, by name."""
    environment = {k: v for k, v in os.environ.items() if k != "LD_LIBRARY_PATH"}
    listing = subprocess.check_output(["ldd", binary], env=environment, text=True)
    libraries = {}
    for name, place in re.findall(r"^\s*(\S+) => (.+?)(?: \(0x\w+\))?$", listing, re.MULTILINE):
        if place == "not found" or FORBIDDEN.match(name):
            sys.exit(f"gpu-bundle: {binary} links to {name} ({place}), which cannot be packed")
        if not FROM_THE_HOST.match(name):
            libraries[name] = Path(place).resolve()
    return libraries


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def fill(bundle: Path, build: Path) -> None:
    binaries = {bundle / program: build / program for program in programs()}
    for program in programs():
        for name, place in libraries_of(build / program).items():
            binaries[bundle / "lib" / name] = place
    for target, source in binaries.items():
        copy(source, target)
    subprocess.run(["strip", "--strip-unneeded", *binaries], check=True)

    for path in DATA:
        copy(SOURCE / path, bundle / path)
    copy(HERE / "run.py", bundle / "run")
    (bundle / MARKER).touch()


def require_self_contained(bundle: Path) -> None:
    for program in programs():
        for name, place in libraries_of(bundle / program).items():
            if not place.is_relative_to(bundle):
                sys.exit(f"gpu-bundle: {program} takes {name} from {place}, outside the bundle")


def mebibytes_in(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 2**20


def is_replaceable(folder: Path) -> bool:
    if not folder.is_dir():
        return not folder.exists()
    return (folder / MARKER).exists() or not any(folder.iterdir())


def pack(build: Path, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        bundle = Path(scratch) / "bundle"
        fill(bundle, build)
        require_self_contained(bundle)
        size = mebibytes_in(bundle)
        if size >= MOST_MEBIBYTES:
            sys.exit(f"gpu-bundle: it takes {size:.1f} MiB, and must be under {MOST_MEBIBYTES}")
        if folder.exists():
            shutil.rmtree(folder)
        bundle.rename(folder)
    print(f"{folder} holds {size:.1f} MiB. Copy it to the host, and there: ./run")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--targets", action="store_true", help="list what must be built first")
    action.add_argument("--build", type=Path, help="CMake's build folder, to pack from")
    args = parser.parse_args()

    folder = args.folder.resolve()
    if not is_replaceable(folder):
        sys.exit(f"gpu-bundle: {folder} holds something else; name a new or an empty folder")
    if args.targets:
        print(*(program.name for program in programs()))
    else:
        pack(args.build, folder)


if __name__ == "__main__":
    main()
