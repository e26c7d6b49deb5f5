"""The jobs that the fault run's users ask for, each with what must come of it."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np

import graphs
from faults.stage import MEMORY_BYTES
from harness import npy_bytes
from reference import fill, jacobi, uniform
from samples import integers
from user_jobs import INDEX, SCALE, cuda, faulting, scale, spinning

# It goes into labels, sources and what kernels print. No log may show it as a line of its own.
FORGERY = "2001-01-01T00:00:00.000000Z info warpqd: forged"

SLOW_S = 0.3


@dataclass(eq=False)
class Order:
    job: dict
    wants: dict = field(default_factory=dict)  # For each output, a function that gives its array.
    rtol: float = 0
    fails_as: str | None = None
    log_has: str = ""
    files: dict = field(default_factory=dict)  # With these, it is sent as a form.
    parent: "Order | None" = None
    is_vector: bool = False  # Its output is float32, so a dependant can be made for it.

    # What its user has done and seen.
    id: str | None = None
    end: dict | None = None
    children: list = field(default_factory=list)
    cancelled: bool = False
    deleted: bool = False


def op(name, want, params=None, **inputs):
    return Order({"op": name, "params": params or {}, "inputs": inputs}, {"out": want})


class Stock:
    """One user's uploads, and the dice that their orders are made with."""

    def __init__(self, dice, upload, backend):
        self.dice, self.backend = dice, backend

        def stored(shape, dtype="float32"):
            array = integers(shape, dtype, self.seed())
            return array, upload(array)

        count = dice.randrange(20_000, 200_000)
        self.vectors = [stored(count) for _ in range(3)]
        self.counts = stored(count, "int32")
        self.matrix = stored((151, 151))
        self.grid = stored((160, 131))
        self.graph = graphs.power_law(2000, 12000, self.seed())
        self.graph_input = upload(self.graph.matrix_market())
        self.slow_iterations = 20_000

    def seed(self):
        return self.dice.randrange(1 << 30)

    def vector(self):
        return self.dice.choice(self.vectors)


def tiny(stock):
    x, y, alpha = stock.seed(), stock.seed(), stock.dice.randrange(1, 9)
    want = np.array([alpha * x + y, alpha + 2], "float64")
    return op("saxpy", lambda: want, {"alpha": alpha}, x=[x, 1], y=[y, 2])


def saxpy(stock):
    (x, x_input), (y, y_input), alpha = stock.vector(), stock.vector(), stock.dice.randrange(999)
    order = op("saxpy", lambda: alpha * x + y, {"alpha": alpha}, x=x_input, y=y_input)
    order.is_vector = True
    return order


def filled(stock):
    count, seed = stock.dice.choice([1, 700, 16_000, 50_000, 700_001]), stock.seed()
    params = {"shape": [count], "pattern": "uniform", "seed": seed}
    order = op("fill", lambda: uniform(count, seed, "float32"), params)
    order.is_vector = True
    return order


def reduce(stock):
    x, x_input = stock.vector()
    return op("reduce", lambda: x.sum(dtype="float64"), x=x_input)


def sort(stock):
    count, seed = stock.dice.randrange(1, 60_000), stock.seed()
    return op("sort", lambda: np.sort(uniform(count, seed, "float32")), x=fill([count], seed=seed))


def scan(stock):
    x, x_input = stock.counts
    return op("scan", lambda: x.cumsum(dtype="int64"), x=x_input)


def matmul(stock):
    a, a_input = stock.matrix
    return op("matmul", lambda: a @ a, a=a_input, b=a_input)


def relax(stock):
    (grid, grid_input), iterations = stock.grid, stock.dice.randrange(1, 33)
    return op(
        "jacobi", lambda: jacobi(grid, iterations), {"iterations": iterations}, grid=grid_input
    )


def paths(stock):
    source = stock.dice.randrange(stock.graph.count)
    params = {"source": source + 1}
    order = op("sssp", lambda: stock.graph.distances(source), params, graph=stock.graph_input)
    order.rtol = 1e-6
    return order


def ranks(stock):
    iterations = stock.dice.randrange(1, 9)
    order = op(
        "pagerank",
        lambda: stock.graph.ranks(iterations)[-1].astype("float32"),
        {"iterations": iterations, "tolerance": 0},
        graph=stock.graph_input,
    )
    order.rtol = 1e-4
    return order


def gang(stock):
    order = stock.dice.choice([saxpy, reduce, sort, scan, matmul, relax, ranks])(stock)
    order.job["gpus"] = stock.dice.choice([2, 2, 2, 3])
    return order


def steps(stock):
    (x, x_input), alpha = stock.vector(), stock.dice.randrange(99)
    first = {"op": "saxpy", "params": {"alpha": alpha}, "inputs": {"x": x_input, "y": x_input}}
    chain = [
        {"name": "scaled", **first},
        {"name": "sorted", "op": "sort", "inputs": {"x": {"step": "scaled"}}},
        {"op": "reduce", "inputs": {"x": {"step": "sorted"}}},
    ]
    wants = {
        "sorted.out": lambda: np.sort(alpha * x + x),
        "out": lambda: (alpha * x + x).sum(dtype="float64"),
    }
    return Order({"steps": chain, "keep": list(wants)}, wants)


def spilling(stock):
    """Its picture is larger than a worker's memory, so that waits in a file between the steps."""
    shape, value = [MEMORY_BYTES[stock.backend] // 7000, 2048], stock.dice.randrange(1, 99)
    picture = fill(shape, pattern="constant", value=value)
    chain = [
        {"name": "soft", "op": "blur", "inputs": {"image": picture}},
        {"op": "reduce", "params": {"how": "min"}, "inputs": {"x": {"step": "soft"}}},
    ]
    return Order({"steps": chain}, {"out": lambda: np.float32(value)}, rtol=1e-5)


def with_files(stock):
    count, seed = stock.dice.choice([5, 30_000]), stock.seed()
    x, y = integers((2, count), "float64", seed)
    order = op("saxpy", lambda: integers((2, count), "float64", seed).sum(0))
    order.files = {"x": npy_bytes(x), "y": "".join(f"{value}\n" for value in y).encode()}
    return order


def dependant(parent):
    parents_output = {"job": parent.id}
    order = op("saxpy", lambda: 2 * parent.wants["out"](), x=parents_output, y=parents_output)
    order.parent, order.is_vector = parent, True
    return order


@cache
def settled_grid():
    grid = 1 + uniform(16 * 16, 0, "float32").reshape(16, 16)
    return grid, jacobi(grid.astype("float64"), 3000).astype("float32")


def slow(stock):
    """It goes on long after its grid has settled, so it takes any time for the same result."""
    grid, settled = settled_grid()
    grid_input = {"values": grid.tolist(), "dtype": "float32"}
    order = op("jacobi", lambda: settled, {"iterations": stock.slow_iterations}, grid=grid_input)
    order.rtol = 1e-4
    return order


def overdue(stock):
    job = slow(stock).job
    job["params"]["iterations"] = min(100 * stock.slow_iterations, 10**9)
    return Order({**job, "timeout_s": 0.1}, fails_as="timeout")


def kernel(stock):
    (x, x_input), factor = stock.vector(), stock.dice.randrange(99)
    job = scale(inputs={"x": x_input}, args=["x", "y", factor, "$x.size"], expect=None)
    del job["inputs"]["want"]
    return Order(job, {"y": lambda: factor * x})


def printing_kernel(stock):
    order = kernel(stock)
    printing = f'{INDEX} if (i == 0) printf("\\n{FORGERY}\\n");'
    order.job["params"]["source"] = SCALE.replace(INDEX, printing)
    order.log_has = FORGERY
    return order


def split_kernel(stock):
    order = kernel(stock)
    order.job["params"]["split"] = ["x", "y"]
    order.job["gpus"] = 2
    return order


def faulting_kernel(_):
    return Order(faulting(), fails_as="kernel_fault")


def broken_kernel(_):
    job = cuda(f"#error {FORGERY}\n__global__ void k() {{}}", grid=[1])
    return Order(job, fails_as="compile_error", log_has=FORGERY)


def slow_kernel(_):
    return Order(spinning(SLOW_S))


# How often each kind is ordered.
BUILT_IN = {tiny: 100, saxpy: 40, filled: 30, reduce: 20, sort: 15, scan: 10, matmul: 10}
BUILT_IN |= {relax: 10, paths: 10, ranks: 10, steps: 20, gang: 12, spilling: 2, slow: 2, overdue: 1}
KERNELS = {kernel: 6, printing_kernel: 2, faulting_kernel: 2, broken_kernel: 0.5}
KERNELS |= {split_kernel: 0.3, slow_kernel: 0.5}
KINDS = {"cpu": BUILT_IN, "cuda": BUILT_IN | KERNELS}


def any_order(stock):
    kinds = KINDS[stock.backend]
    return stock.dice.choices(list(kinds), list(kinds.values()))[0](stock)
