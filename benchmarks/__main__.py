"""Measures each target of docs/performance.md beside its baseline: `.venv/bin/python -m benchmarks [NAME...]`."""

import argparse
import importlib
import os
import platform
import sys

import psutil

# Each benchmark's module, and whether --scale changes its size.
_BENCHMARKS = {
    "deploys": False,
    "sweep": False,
    "overhead": False,
    "runners": False,
    "tvm_cpu": False,
    "pairs": False,
    "busy_pairs": False,
    "generation": False,
    "scoring": True,
    "push": True,
    "live_log": True,
    "long_log": True,
    "history": True,
    "transfers": True,
    "disk": True,
    "throughput": True,
    "lab": True,
    "fresh_clone": False,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", metavar="NAME", nargs="*", help=f"of: {', '.join(_BENCHMARKS)}")
    parser.add_argument("--scale", type=float, default=1, help="times the usual size")
    options = parser.parse_args()
    if unknown := set(options.names) - _BENCHMARKS.keys():
        parser.error(f"no such benchmark: {', '.join(sorted(unknown))}")
    names = options.names or [name for name, sized in _BENCHMARKS.items() if sized or options.scale == 1]
    print(f"{platform.machine()}, {os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB\n")
    print("| What | Baseline | edgeweb | Figure | Target | Met |\n|---|---|---|---|---|---|", flush=True)
    missed = False
    for name in names:
        measure = importlib.import_module(f"benchmarks.{name}").measure
        for row in measure(options.scale) if _BENCHMARKS[name] else measure():
            print(row, flush=True)
            missed |= not row.met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
