"""Run benchmarks on one thread, and print their results as Markdown."""

import argparse
import os
import pkgutil
import platform
import re
import sys
from contextlib import suppress
from importlib import import_module, metadata
from inspect import signature
from pathlib import Path

_POOLS = ("OMP", "OPENBLAS", "MKL", "NUMBA")
_PACKAGES = ("numpy", "scipy", "numba", "statsmodels", "celerite2", "spleaf", "scikit-learn")


def discover() -> list[str]:
    """The modules that have a `main`. They are not imported, as each needs its own peers."""
    folder = Path(__file__).parent
    names = [module.name for module in pkgutil.iter_modules([str(folder)]) if not module.ispkg]
    return [
        name
        for name in names
        if name != "__main__"
        and re.search(r"^def main\(", (folder / f"{name}.py").read_text("utf-8"), re.MULTILINE)
    ]


def machine() -> str:
    processor = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        text = Path("/proc/cpuinfo").read_text()
        processor = re.findall(r"model name\s*: (.*)", text)[0] + " with AVX-512" * (
            "avx512" in text
        )
    versions = [f"Python {platform.python_version()}"]
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    return f"One thread of {processor}, {platform.system()}.\n{', '.join(versions)}."


def main() -> None:
    known = discover()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(known)}; all by default")
    parser.add_argument("--quick", action="store_true", help="leave out the largest sizes")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"no benchmark is named {unknown[0]!r}: choose from {', '.join(known)}")

    # The libraries read these when they load, here and in child processes.
    os.environ.update({f"{pool}_NUM_THREADS": "1" for pool in _POOLS}, VECLIB_MAXIMUM_THREADS="1")
    print(machine(), flush=True)
    skipped = []
    for name in arguments.names or known:
        command = f"python -m benchmarks {name}{' --quick' * arguments.quick}"
        print(f"\n### {name.capitalize()}\n\n`{command}`\n", flush=True)
        try:
            run = import_module(f"benchmarks.{name}").main
            run(**{"quick": arguments.quick} if "quick" in signature(run).parameters else {})
        except ModuleNotFoundError as error:
            print(f"Not run: {error}. The `bench` extra installs the peers.")
            skipped.append(name)
    if skipped:
        sys.exit(f"not run: {', '.join(skipped)}")


if __name__ == "__main__":
    main()
