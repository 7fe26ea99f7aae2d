"""Run all benchmarks, or those named: make bench ARGS="exact samplers"."""

import sys
from importlib import import_module

NAMES = [
    "exact",
    "samplers",
    "large_priors",
    "laplace",
    "convolution",
    "detector",
    "dependence",
    "growth",
    "audit",
    "network",
    "encoders",
]

if __name__ == "__main__":
    chosen = sys.argv[1:] or NAMES
    for name in chosen:
        if name not in NAMES:
            sys.exit(f"unknown benchmark {name}; choose from {', '.join(NAMES)}")
    for name in chosen:
        for finding in import_module(f"tests.benchmarks.{name}").findings():
            print(finding, flush=True)
