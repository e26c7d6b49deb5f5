"""The GPU without warpq: its limits, and the libraries that warpq is measured against."""

import ctypes
import functools
import re
import subprocess

import cupy as cp
import numpy as np

from harness import BIN


def name():
    return cp.cuda.runtime.getDeviceProperties(0)["name"].decode()


def peak_float32_flops():
    device = cp.cuda.Device()
    lanes = 64 if device.compute_capability in ("70", "75", "80") else 128
    return 2e3 * lanes * device.attributes["MultiProcessorCount"] * device.attributes["ClockRate"]


@functools.cache
def ballast():
    return cp.empty(1 << 26, "float32")


def device_seconds(action):
    """The card is kept busy while `action` is queued, so no launch delay counts against it."""
    start, end = cp.cuda.Event(), cp.cuda.Event()
    for value in range(4):
        ballast().fill(value)
    start.record()
    action()
    end.record()
    end.synchronize()
    return cp.cuda.get_elapsed_time(start, end) / 1e3


def copier(x):
    to = cp.empty_like(x)
    return lambda: device_seconds(lambda: to.data.copy_from_device_async(x.data, x.nbytes))


def pinned_copier(nbytes):
    host, device = cp.cuda.alloc_pinned_memory(nbytes), cp.empty(nbytes, "uint8")
    return lambda: device_seconds(lambda: device.data.copy_from_host_async(host.ptr, nbytes))


class Cublas:
    """The very library that the worker links, called directly, with its default settings."""

    DATA_TYPES = (("float32", 0), ("float16", 2))
    COMPUTE_TYPES = (("full", 68), ("float16", 74), ("tf32", 77))

    def __init__(self):
        linked = subprocess.check_output(["ldd", BIN / "warpq-worker"], text=True)
        self.library = ctypes.CDLL(re.search(r"libcublas\.so\S* => (\S+)", linked)[1])
        self.handle = ctypes.c_void_p()
        assert self.library.cublasCreate_v2(ctypes.byref(self.handle)) == 0

    def call(self, function, *arguments):
        def converted(argument):
            if isinstance(argument, cp.ndarray):
                return ctypes.c_void_p(argument.data.ptr)
            return (
                ctypes.byref(ctypes.c_float(argument)) if isinstance(argument, float) else argument
            )

        assert getattr(self.library, function)(self.handle, *map(converted, arguments)) == 0

    def saxpy(self, alpha, x, y):
        self.call("cublasSaxpy_v2", x.size, alpha, x, 1, y, 1)

    def square_product(self, a, b, out, precision):
        n, kind = len(a), dict(self.DATA_TYPES)[np.dtype(a.dtype).name]
        compute = dict(self.COMPUTE_TYPES)[precision]
        self.call(
            "cublasGemmEx",
            0,
            0,
            n,
            n,
            n,
            1.0,
            b,
            kind,
            n,
            a,
            kind,
            n,
            0.0,
            out,
            kind,
            n,
            compute,
            -1,
        )
