"""Times the shipped service beside its peers and the card's limits, and checks every result."""

import argparse

import crowd
import endurance
import fleet
import graph_files
import history
import images
import kernels
import pictures
import profiler
import remote
import scaling
import small_jobs
import solvers
import streaming
import tables
import user_code
import vectors
from alone import own_service

BENCHMARKS = {
    "saxpy": kernels.saxpy,
    "reduce": kernels.reduce,
    "matmul": kernels.matmul,
    "greyscale": images.greyscale,
    "cast": images.cast,
    "transpose": images.transpose,
    "blur": images.blur,
    "convolve": images.convolve,
    "voronoi": pictures.voronoi,
    "mandelbrot": pictures.mandelbrot,
    "cub": vectors.against_cub,
    "pagerank": solvers.pagerank,
    "sssp": solvers.sssp,
    "jacobi": solvers.jacobi,
    "scaling": scaling.scaling,
    "stream": streaming.stream,
    "durable": streaming.durable,
    "capped": streaming.capped,
    "remote": remote.remote,
    "tables": tables.tables,
    "graph_files": graph_files.graph_files,
    "tiny": small_jobs.round_trip,
    "lists": small_jobs.lists,
    "busy": small_jobs.busy,
    "history": history.history,
    "fleet": fleet.fleet,
    "ncu": profiler.against_ncu,
    "achieved": profiler.achieved_occupancy,
    "examples": user_code.examples,
    "turnaround": user_code.turnaround,
    "faults": user_code.faults,
    "crowd": crowd.crowd,
    "endurance": endurance.endurance,
}


def main():
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    names = parser.parse_args().names or list(BENCHMARKS)
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"no benchmark is named {', '.join(unknown)}; known: {', '.join(BENCHMARKS)}")

    for name in names:
        with own_service("cuda") as service:
            print(f"\n{name}", flush=True)
            for row in BENCHMARKS[name](service):
                print(f"  {row}", flush=True)


if __name__ == "__main__":
    main()
