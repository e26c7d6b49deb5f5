"""Gives a benchmark a daemon of its own."""

import argparse
import contextlib
import tempfile

from harness import ROOT, Service, gpu_count


@contextlib.contextmanager
def own_service(backend):
    """Its folder is in the checkout, since /tmp is often memory, which would flatter writes."""
    with (
        tempfile.TemporaryDirectory(prefix="build-bench-", dir=ROOT) as folder,
        Service(folder, backend, ["--allow-path", folder]) as service,
    ):
        yield service


def run_alone(benchmark, *arguments):
    """For one that needs no GPU. Its workers use the GPU if there is one."""
    with own_service("cuda" if gpu_count() else "cpu") as service:
        for row in benchmark(service, *arguments):
            print(row, flush=True)


def run_scaled(benchmark):
    """The same, for one that takes --scale."""
    parser = argparse.ArgumentParser(prog=f"tests/bench/run {benchmark.__name__}")
    parser.add_argument("--scale", type=float, default=1, help="the share of its full size [1]")
    run_alone(benchmark, parser.parse_args().scale)
