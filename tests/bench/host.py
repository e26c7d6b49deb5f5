"""The host without warpq: how fast it reads its page cache, and writes to its disk."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from timing import wall_seconds

PIECE = 2 << 20
SYNC_FILE_RANGE_WRITE = 2


def in_parallel(threads, nbytes, action):
    """Each thread has a buffer, and takes every so many pieces."""
    buffers = [np.ones(PIECE, "uint8") for _ in range(threads)]

    def share(index):
        for offset in range(index * PIECE, nbytes, threads * PIECE):
            action(buffers[index], offset)

    with ThreadPoolExecutor(threads) as pool:
        return wall_seconds(lambda: list(pool.map(share, range(threads))))


def read_seconds(path):
    with path.open("rb") as file:
        return in_parallel(
            len(os.sched_getaffinity(0)),
            path.stat().st_size,
            lambda buffer, offset: os.preadv(file.fileno(), [buffer], offset),
        )


def durable_write_seconds(path, nbytes):
    """Each piece is sent on its way at once. That measured faster than O_DIRECT, or one sync."""
    start_writing = ctypes.CDLL(None).sync_file_range
    start_writing.argtypes = [ctypes.c_int, ctypes.c_int64, ctypes.c_int64, ctypes.c_uint]

    def write(buffer, offset):
        os.pwrite(file.fileno(), buffer, offset)
        start_writing(file.fileno(), offset, PIECE, SYNC_FILE_RANGE_WRITE)

    with path.open("wb") as file:
        seconds = in_parallel(3, nbytes, write) + wall_seconds(lambda: os.fsync(file.fileno()))
    path.unlink()
    return seconds
