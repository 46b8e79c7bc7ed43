"""For each line read, runs module.mlir in a folder on inputs.npz, and writes outputs.npz."""

import os
import sys
from pathlib import Path

os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=0"

try:
    import jax
    import numpy as np
    from jax.extend.backend import get_backend, get_compile_options
except ImportError:
    sys.exit(1)

jax.config.update("jax_enable_x64", True)
folder = Path(sys.argv[1])
backend = get_backend("cpu")
print("ready", flush=True)
for _ in sys.stdin:
    try:
        program = backend.compile_and_load(
            (folder / "module.mlir").read_text(), backend.devices()[:1], get_compile_options(1, 1)
        )
        with np.load(folder / "inputs.npz") as named:
            inputs = [jax.device_put(named[str(i)]) for i in range(len(named))]
        np.savez(folder / "outputs.npz", *program.execute(inputs))
        print("done", flush=True)
    except Exception as error:
        print(repr(error)[:2000], flush=True)
