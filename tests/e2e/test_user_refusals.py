"""What the daemon refuses of op `cuda`, with no compiler at hand."""

import pytest

from reference import fill
from user_jobs import scale

TWO = {"a": {"like": "x"}, "b": {"like": "x"}}


def two(**params):
    return scale(**{"outputs": TWO, "args": [], "expect": None, **params})


def split(*names, outputs=None, **params):
    return scale(split=list(names), outputs=outputs or {"y": {"like": "x"}}, **params)


SUM = {"like": "x", "combine": "sum"}


def nested(depth):
    return {"struct": [nested(depth - 1)]} if depth else {"int8": 0}


REFUSED = [
    (scale(None), "/params/source", "neither"),
    (scale(ptx="x"), "/params/source", "both"),
    (scale(5), "/params/source", "a string"),
    (scale(kernel="k; int"), "/params/kernel", "kernel's name"),
    (scale(arch="sm_9"), "/params/arch", "sm_90"),
    (scale(headers={"../a.h": ""}), "/params/headers/..~1a.h", "relative path"),
    (scale(headers={"a/../../b": ""}), "/params/headers/a~1..~1..~1b", "relative path"),
    (scale(headers={"/a.h": ""}), "/params/headers/~1a.h", "relative path"),
    (scale(headers={"source.cu": ""}), "/params/headers/source.cu", "itself"),
    (scale(defines={"A B": 1}), "/params/defines/A B", "identifier"),
    (scale(defines={"A": "1\n#include"}), "/params/defines/A", "one line"),
    (scale(options=["-I/"]), "/params/options/0", "use_fast_math"),
    (scale(options=["-DN=1"]), "/params/options/0", "'defines'"),
    (scale(options=["--fmad=true -I/"]), "/params/options/0", "true, false"),
    (scale(options=["--maxrregcount"]), "/params/options/0", "a value"),
    (scale(threads=None), "/params/grid", "needs 'grid'"),
    (scale(grid=[1]), "/params/threads", "not both"),
    (scale(block=[0]), "/params/block", "at least one"),
    (scale(block=[1, 1, 1, 1]), "/params/block", "1 to 3"),
    (scale(threads=["$x.size / 4"]), "/params/threads/0", "no arithmetic"),
    (scale(threads=["$x.shape[1]"]), "/params/threads/0", "no axis 1"),
    (scale(args=["x", "z"]), "/params/args/1", "unknown input or output 'z'"),
    (scale(args=[None]), "/params/args/0", "null"),
    (scale(args=[{"float": 1}]), "/params/args/0/float", "float16"),
    (scale(args=[{"uint8": 256}]), "/params/args/0/uint8", "0 to 255"),
    (scale(args=[{"struct": [1]}]), "/params/args/0/struct/0", "typed number"),
    (scale(args=[nested(9)]), "/params/args/0" + "/struct/0" * 8 + "/struct", "8 deep"),
    (
        scale(args=[{"struct": [{"int8": 0}, {"struct": [{"int32": 0}] * 2}]}]),
        "/params/args/0/struct/1",
        "a vector such as",
    ),
    (scale(args=[{"int8": [0] * 5}]), "/params/args/0/int8", "1 to 4"),
    (scale(args=[0] * 65), "/params/args", "at most 64"),
    (scale(args=[{"texture": "x"}]), "/params/args/0/texture", "height x width"),
    (scale(args=[{"texture": "t"}], inputs={"t": [[1]]}), "/params/args/0/texture", "float64"),
    (scale(outputs={"y": {"dtype": "int8"}}), "/params/outputs/y", '"shape"'),
    (scale(outputs={"y": {"like": "w"}}), "/params/outputs/y/like", "unknown input"),
    (scale(outputs={"x": {"like": "x"}}), "/params/outputs/x", "also an input"),
    (scale(outputs={"a.b": {"like": "x"}}), "/params/outputs/a.b", "identifier"),
    (scale(constants={"c": "y"}), "/params/constants/c", "unknown input"),
    (two(swap=["a", "b"]), "/params/swap/0", "pairs"),
    (two(swap=[["a", "a"]]), "/params/swap/0", "twice"),
    (two(swap=[["a", "b"]], outputs={**TWO, "b": {"like": "want"}}), "/params/swap/0", "alike"),
    (scale(inputs={"want": [1, 2]}), "/params/expect/y/input", "[1000]"),
    (scale(expect={"x": {"input": "x"}}), "/params/expect/x", "unknown output"),
    (scale(expect={"y": {"input": "x", "rtol": -1}}), "/params/expect/y/rtol", "from 0"),
    (scale(benchmark={"launches": 0}), "/params/benchmark/launches", "from 1"),
    (scale(bytes=-1), "/params/bytes", "count"),
    (scale(inputs={"2x": 1}), "/inputs/2x", "identifier"),
    (scale(inputs={f"a{i}": fill([1]) for i in range(31)}), "/inputs", "at most 32"),
    ({**scale(), "gpus": 2}, "/gpus", "one GPU"),
    ({"steps": [split("x", "y"), scale()], "gpus": 2}, "/gpus", "the step step1"),
    (split(), "/params/split", "names no array"),
    (split("x", "z"), "/params/split/1", "unknown input or output 'z'"),
    (split("x", "y", "want"), "/params/split/2", "no rows"),
    (split("x", "w", inputs={"w": [1, 2]}), "/params/split/1", "[1000] and 'w' has [2]"),
    (split("x"), "/params/outputs/y", '"combine": "sum"'),
    (split("y", outputs={"y": SUM}), "/params/split/0", "leave it out"),
    (split("x", outputs={"y": {**SUM, "combine": "max"}}), "/params/outputs/y/combine", "sum"),
    (split("x", outputs={"y": {**SUM, "dtype": "bool"}}), "/params/outputs/y/combine", "bool"),
    (
        split("x", outputs={"y": {"from": "x", "combine": "sum"}}),
        "/params/outputs/y/combine",
        "starts at zero",
    ),
    (
        two(split=["a"], outputs={**TWO, "b": SUM}, swap=[["a", "b"]]),
        "/params/outputs/a",
        "both are split",
    ),
    (split("x", "y", constants={"c": "x"}), "/params/split", "a constant"),
    (split("x", outputs={"y": SUM}, expect={"y": {"input": "x"}}), "/params/split", "checked"),
    (split("x", "y", args=[{"int8": "$first_row"}]), "/params/args/0/int8", "999"),
    ({**scale(), "backend": "cpu"}, "/backend", "compile_only"),
    ({**scale(), "keep": ["out"]}, "/keep/0", "known: y"),
    (
        {"steps": [two(), {"op": "reduce", "inputs": {"x": {"step": "step0"}}}]},
        "/steps/1/inputs/x/output",
        "2 outputs",
    ),
]


@pytest.mark.parametrize(("job", "field", "said"), REFUSED, ids=[row[1] for row in REFUSED])
def test_a_wrong_job_is_refused_by_name(empty, job, field, said):
    error = empty.expect(422, "POST", "/v1/jobs", job)["error"]
    assert error["field"] == field and said in error["message"], error
    assert empty.get("/v1/jobs")["jobs"] == []


def test_a_kernel_waits_for_a_gpu_even_across_a_restart(daemon):
    daemon.start_pool(1)
    job_id = daemon.submit(scale())
    daemon.kill_daemon()
    daemon.start_daemon()
    daemon.settled_workers(1)
    assert daemon.job(job_id)["reason"]["message"] == "no cuda worker is connected"
