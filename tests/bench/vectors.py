"""Sort, scan and histogram beside bare CUB, on as many float32 as the images have pixels."""

import ctypes
import math
from functools import partial

import cupy as cp

import card
import reference
from contest import Contest
from harness import BIN
from images import SIZES
from reference import fill


def cub(op, x, out, scratch):
    addresses = [ctypes.c_void_p(array.data.ptr) for array in (scratch, x, out)]
    function = getattr(ctypes.CDLL(BIN / "libcub_peer.so"), f"peer_{op}")
    assert function(addresses[0], ctypes.c_size_t(scratch.nbytes), *addresses[1:], x.size) == 0


def row(service, op, count):
    x = reference.uniform(count, 0, "float32", cp)
    counting = op == "histogram"
    out = cp.empty(256, "int32") if counting else cp.empty_like(x)
    peer = partial(cub, op, x, out, cp.empty(2 * x.nbytes, "uint8"))
    peer()
    params = {"bins": 256, "min": 0, "max": 1} if counting else None
    contest = Contest(service, op, params, x=fill([count]))
    got = contest.result()
    if op == "scan":
        want = x.cumsum(dtype="float64")
        assert bool((abs(got - want) <= 1e-4 * want).all())
    else:
        assert cp.array_equal(got, out)
    return contest.against(peer).row(f"{op}, {count:,}", x.nbytes + got.nbytes, "CUB")


def against_cub(service):
    service.start_pool(1)
    yield card.name()
    for op in ("sort", "scan", "histogram"):
        for size in SIZES:
            yield row(service, op, math.prod(size))
