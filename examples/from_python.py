"""Sorts an array on the warpq that $WARPQ_URL and $WARPQ_TOKEN name, and checks the result."""

import io
import json
import os
from urllib.request import Request, urlopen

import numpy as np


def post(path: str, body: bytes) -> bytes:
    headers = {"Authorization": f"Bearer {os.environ['WARPQ_TOKEN']}"}
    with urlopen(Request(os.environ["WARPQ_URL"] + path, body, headers)) as reply:
        return bytes(reply.read())


x = np.random.default_rng().random(1_000_000)
np.save(file := io.BytesIO(), x)
data = json.loads(post("/v1/data", file.getvalue()))["id"]
job = {"op": "sort", "inputs": {"x": {"data": data}}}
y = np.load(io.BytesIO(post("/v1/run", json.dumps(job).encode())))
assert np.array_equal(y, np.sort(x))
print("the median is", y[len(y) // 2])
