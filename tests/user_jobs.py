"""Jobs of op `cuda` that several tests and benchmarks use."""

import json

import pytest

from harness import ROOT
from reference import fill

INDEX = "int i = blockIdx.x * blockDim.x + threadIdx.x;"
SCALE = f"""__global__ void scale(const float *x, float *y, float a, int n) {{
    {INDEX}
    if (i < n) y[i] = a * x[i];
}}"""

SPIN = """
__device__ long long now() {
    long long ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}
__global__ void spin(long long ns) { for (auto start = now(); now() - start < ns;) {} }"""
PTX = """// .entry commented(.param .u64 out)
.version 7.8
.target sm_80
.address_size 64
.visible .entry put(.param .u64 .ptr .global .align 16 to, /* then */ .param.f32 value)
.reqntid 1, 1, 1
{
    .reg .b64 %p;
    .reg .f32 %v;
    ld.param.u64 %p, [to];
    ld.param.f32 %v, [value];
    st.global.f32 [%p], %v;
    ret;
}"""


def start_user_pool(service, ranks, *flags, **more):
    workers = service.start_pool(ranks, *flags, **more)
    if why := workers[0]["user_code_off"]:
        pytest.skip(f"users' kernels are off: {why}")
    return workers


def typed(values, dtype="float32"):
    return {"values": values, "dtype": dtype}


def cuda(source, inputs=None, **params):
    """A parameter given as None is left out."""
    params = {k: v for k, v in {"source": source, **params}.items() if v is not None}
    return {"op": "cuda", "params": params, "inputs": inputs or {}}


def scale(source=SCALE, count=1000, inputs=None, **params):
    """Doubles 3s, and expects 6s."""
    usual = {
        "threads": ["$x.size"],
        "args": ["x", "y", 2, "$x.size"],
        "outputs": {"y": {"like": "x"}},
        "expect": {"y": {"input": "want"}},
    }
    arrays = {"x": fill([count], pattern="constant", value=3), "want": 6, **(inputs or {})}
    return cuda(source, arrays, **{**usual, **params})


def faulting():
    return scale(SCALE.replace("y[i] =", "y[i + (1LL << 40)] ="))


def spinning(seconds, **params):
    return cuda(SPIN, grid=[1], block=[32], args=[round(seconds * 1e9)], **params)


def endless():
    """It does end, lest a broken test keep the card."""
    return spinning(20)


def example(name):
    """As examples/run puts it together."""
    folder = ROOT / "examples" / name
    job = json.loads((folder / "job.json").read_text())
    for step in job["steps"]:
        if step["op"] == "cuda":
            step["params"]["source"] = (folder / "kernels.cu").read_text()
    return job


def example_names():
    return sorted(path.parent.name for path in (ROOT / "examples").glob("*/job.json"))


def user_row(job):
    (row,) = (kernel for kernel in job["metrics"]["kernels"] if kernel["op"] == "cuda")
    return row


def failure(job, code):
    assert job["state"] == "failed" and job["error"]["code"] == code, job
    return job["error"]["message"]
