"""NVIDIA's image library, called directly on CuPy's arrays."""

import ctypes
import functools

import cupy as cp

REPLICATE_BORDER = 2
ROUND_TO_NEAREST = 0


class Pair(ctypes.Structure):
    _fields_ = (("x", ctypes.c_int), ("y", ctypes.c_int))


class Context(ctypes.Structure):
    _fields_ = (
        ("stream", ctypes.c_void_p),
        *((name, ctypes.c_int) for name in ("device", "sms", "threads_per_sm", "threads")),
        ("shared_bytes", ctypes.c_size_t),
        *((name, ctypes.c_int) for name in ("major", "minor", "stream_flags", "reserved")),
    )


@functools.cache
def context():
    card = cp.cuda.runtime.getDeviceProperties(0)
    names = ("multiProcessorCount", "maxThreadsPerMultiProcessor", "maxThreadsPerBlock")
    return Context(
        None, 0, *(card[name] for name in (*names, "sharedMemPerBlock", "major", "minor"))
    )


@functools.cache
def library(part):
    return ctypes.CDLL(f"libnppi{part}.so.{cp.cuda.runtime.runtimeGetVersion() // 1000}")


def call(part, name, *arguments):
    status = getattr(library(part), f"nppi{name}_Ctx")(*arguments, context())
    assert status >= 0, (name, status)


def rows_of(image):
    return ctypes.c_void_p(image.data.ptr), image.strides[0]


def size_of(image):
    return Pair(image.shape[1], image.shape[0])


def kind_of(image):
    return ("8u" if image.dtype == "uint8" else "32f") + ("_C3" if image.ndim == 3 else "_C1")


def greyscale(image, out, weights):
    """In halves, since NPP's offsets may not pass 2 GiB."""
    for half in (slice(len(image) // 2), slice(len(image) // 2, None)):
        places = (*rows_of(image[half]), *rows_of(out[half]), size_of(out[half]))
        call("cc", f"ColorToGray_{kind_of(image)}C1R", *places, (ctypes.c_float * 3)(*weights))


def cast(x, out):
    places = (*rows_of(x), *rows_of(out), size_of(x))
    if x.dtype == "uint8":
        call("dei", "Convert_8u32f_C1R", *places)
    else:
        call("dei", "Convert_32f8u_C1R", *places, ROUND_TO_NEAREST)


def transpose(x, out):
    call("dei", "Transpose_32f_C1R", *rows_of(x), *rows_of(out), size_of(x))


def filters(image, out, side, mask=None):
    """A box, or a convolution: one call that minds the border, and one that leaves it out."""
    name, weights = ("FilterBox", ()) if mask is None else ("Filter", rows_of(mask)[:1])
    window = (*weights, Pair(side, side), Pair(side // 2, side // 2))
    inner = (slice(side // 2, -(side // 2)),) * 2

    def with_border():
        source = (*rows_of(image), size_of(image), Pair(0, 0))
        places = (*source, *rows_of(out), size_of(out))
        call("f", f"{name}Border_{kind_of(image)}R", *places, *window, REPLICATE_BORDER)

    def without_border():
        places = (*rows_of(image[inner]), *rows_of(out[inner]), size_of(out[inner]))
        call("f", f"{name}_{kind_of(image)}R", *places, *window)

    return with_border, without_border
