"""Run all benchmarks, or those named: make bench ARGS="exact samplers"."""

import sys
from importlib import import_module

NAMES = ["exact", "samplers", "laplace", "detector", "dependence", "audit", "convolution", "network", "encoders"]

if __name__ == "__main__":
    for name in sys.argv[1:] or NAMES:
        if name not in NAMES:
            sys.exit(f"unknown benchmark {name}; choose from {', '.join(NAMES)}")
        for finding in import_module(f"tests.benchmarks.{name}").findings():
            print(finding, flush=True)
