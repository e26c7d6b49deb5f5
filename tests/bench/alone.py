"""Runs a benchmark that needs no GPU by itself, on the GPU if there is one."""

import argparse
import tempfile

from harness import ROOT, Service, gpu_count


def run_alone(benchmark):
    parser = argparse.ArgumentParser(prog=f"tests/bench/run {benchmark.__name__}")
    parser.add_argument("--scale", type=float, default=1, help="the share of its full size [1]")
    scale = parser.parse_args().scale
    with (
        tempfile.TemporaryDirectory(prefix="build-bench-", dir=ROOT) as folder,
        Service(folder, "cuda" if gpu_count() else "cpu") as service,
    ):
        for row in benchmark(service, scale):
            print(row, flush=True)
