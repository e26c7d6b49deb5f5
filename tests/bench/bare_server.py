"""The least that could serve a saxpy: aiohttp and CuPy, with no queue, disk or measuring."""

import socket
import sys

import cupy as cp
from aiohttp import web


async def saxpy(request):
    job = await request.json()
    x, y = (cp.asarray(job["inputs"][name], "float64") for name in "xy")
    values = (job["params"]["alpha"] * x + y).tolist()
    return web.json_response({"outputs": {"out": {"values": values}}})


app = web.Application()
app.router.add_post("/v1/jobs", saxpy)
web.run_app(app, sock=socket.socket(fileno=int(sys.argv[1])), print=None, access_log=None)
