"""What the words of `warpq run` stand for. None of this needs a daemon."""

import os
from types import SimpleNamespace

import pytest

from harness import npy_bytes

STEPS = {
    "steps": [
        {"name": "a", "op": "blur", "params": {"radius": 1}},
        {"name": "b", "op": "blur", "inputs": {"image": {"step": "a"}}},
    ]
}


@pytest.fixture
def offline(command_for):
    warpq = command_for(SimpleNamespace(url="http://127.0.0.1:1", token=""))
    for name in ("x.npy", "in/a.npy", "in/b.npy", "in/b.csv.gz", "in/sub/c.npy"):
        warpq.write(name, npy_bytes([1.0]))
    warpq.write("k.cu", "// code")
    warpq.write("steps.json", STEPS)
    return warpq


@pytest.mark.parametrize(
    ("word", "params"),
    [
        ("block=128", {"block": 128}),
        ("block=32,8", {"block": [32, 8]}),
        ("block=[32, 8]", {"block": [32, 8]}),
        ("threads=x.size", {"threads": "$x.size"}),
        ("threads=x.shape[1],$x.shape[0]", {"threads": ["$x.shape[1]", "$x.shape[0]"]}),
        ("args=x", {"args": ["x"]}),
        ("args=", {"args": []}),
        ("args=x, 2.5,-1,true,NaN", {"args": ["x", 2.5, -1, True, "NaN"]}),
        ('args=x,{"float32": [1, 2]}', {"args": ["x", {"float32": [1, 2]}]}),
        ("args=18446744073709551615", {"args": ["18446744073709551615"]}),
        ("args=.5,-.5e1,5.,+1,+1.5,.,1.2.3", {"args": [0.5, -5.0, 5.0, 1, 1.5, ".", "1.2.3"]}),
        ("args=0.1,1e-320", {"args": [0.1, 1e-320]}),
        ('swap=[["a", "b"]]', {"swap": [["a", "b"]]}),
        ("kernel=sum<float, 256>", {"kernel": "sum<float, 256>"}),
        ("options=--fmad=false", {"options": ["--fmad=false"]}),
        ("defines.N=0x10", {"defines": {"N": "0x10"}}),
        ("params.defines.T=unsigned int", {"defines": {"T": "unsigned int"}}),
        ("headers.my/util.h=@k.cu", {"headers": {"my/util.h": "// code"}}),
        ("outputs.y.shape=x.size", {"outputs": {"y": {"shape": ["$x.size"]}}}),
        ("expect.y.rtol=1e-3", {"expect": {"y": {"rtol": 1e-3}}}),
        ("benchmark={}", {"benchmark": {}}),
    ],
)
def test_a_parameter_may_be_typed_briefly(offline, word, params):
    assert offline.jobs_of("k.cu", word) == [
        {"op": "cuda", "params": {"source": "// code", **params}}
    ]


@pytest.mark.parametrize(
    ("value", "meaning"),
    [
        ("1,2,3", [1, 2, 3]),
        ("[1,2],[3,4]", [[1, 2], [3, 4]]),
        ("Infinity", "Infinity"),
        ("data:abc", {"data": "abc"}),
        ("job:abc", {"job": "abc"}),
        ("path:/a,b:c", {"path": "/a,b:c"}),
        ("random:4,5", {"fill": {"shape": [4, 5], "pattern": "uniform"}}),
        ("@x.npy", {"file": "x.npy"}),
    ],
)
def test_an_input_may_be_typed_briefly(offline, value, meaning):
    assert offline.jobs_of("reduce", f"x={value}")[0]["inputs"] == {"x": meaning}


def test_a_jobs_own_fields_labels_and_vertices_keep_their_types(offline):
    words = ["gpus=2", "profile=true", "keep=out", "labels.n=007", "labels.a/b=x=y", "source=1.50"]
    assert offline.jobs_of("sssp", *words) == [
        {
            "op": "sssp",
            "gpus": 2,
            "profile": True,
            "keep": ["out"],
            "labels": {"n": "007", "a/b": "x=y"},
            "params": {"source": "1.50"},
        }
    ]


def test_words_replace_what_a_file_says_and_a_steps_name_wins(offline):
    [job] = offline.jobs_of("steps.json", "b.radius=5", "radius=3", "image=@x.npy")
    assert [step["params"] for step in job["steps"]] == [{"radius": 3}, {"radius": 5}]
    assert [step["inputs"]["image"] for step in job["steps"]] == [{"file": "x.npy"}, {"step": "a"}]


def test_sweeps_give_every_combination_and_fill_their_names_in(offline):
    sweeps = ["-s", "defines.N=8,16", "--sweep", "kernel=f<1,2>,g{N}"]
    jobs = offline.jobs_of("k.cu", "block={N},{N}", "labels.x={other}", *sweeps)
    assert [(j["params"]["block"], j["params"]["kernel"]) for j in jobs] == [
        ([8, 8], "f<1,2>"),
        ([8, 8], "g8"),
        ([16, 16], "f<1,2>"),
        ([16, 16], "g16"),
    ]
    assert {job["labels"]["x"] for job in jobs} == {"{other}"}


@pytest.mark.parametrize(
    "words",
    [
        ["x=@in/*.npy"],
        ["x=@in/a.npy", "x=@in/b.npy"],
        ["-s", "x=@in/a.npy,@in/b.npy"],
        ["x=@~/in/?.npy"],
    ],
)
def test_many_files_make_a_job_each_and_can_be_paired(offline, words):
    offline.env["HOME"] = "."
    jobs = offline.jobs_of(
        "saxpy", *words, "y=@~/in/{x}.npy" if "~" in words[0] else "y=@in/{x}.npy"
    )
    paths = [[os.path.normpath(given["file"]) for given in job["inputs"].values()] for job in jobs]
    assert paths == [["in/a.npy"] * 2, ["in/b.npy"] * 2]


def test_a_whole_name_in_braces_tells_two_steps_apart(offline):
    sweeps = ["-s", "a.radius=1", "-s", "b.radius=2"]
    [job] = offline.jobs_of("steps.json", *sweeps, "gpus=3", "labels.x={b.radius}{a.radius}{gpus}")
    assert job["labels"] == {"x": "21{gpus}"}


def test_a_file_whose_name_looks_like_a_pattern_or_a_field_is_that_file(offline):
    offline.write("x[1].npy", b"1")
    offline.write("lr=2/job.json", b'\xef\xbb\xbf{"op": "reduce"}\r\n')
    assert offline.jobs_of("./lr=2/job.json", "x=@x[1].npy") == [
        {"op": "reduce", "inputs": {"x": {"file": "x[1].npy"}}}
    ]


def test_headers_beside_a_kernel_go_with_it(offline):
    source = '\ufeff#include "lib/a.h"\r\n  #  include "./b.h" // too\r\n#include "../x.npy"\n'
    offline.write("src/k.cu", source + '#include "cuda_fp16.h"\n#include <c.h>\n')
    headers = {
        "lib/a.h": '#include "d.h"\n#include "../b.h"',
        "lib/d.h": '#include "a.h"',
        "b.h": "",
    }
    for name, text in {**headers, "c.h": "", "d.h": ""}.items():
        offline.write(f"src/{name}", text)
    assert offline.jobs_of("src/k.cu")[0]["params"]["headers"] == headers


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([], "usage: warpq run"),
        (["blurr"], "did you mean 'blur'"),
        (["radius=3"], "name an op"),
        (["blur", "raduis=3"], "did you mean 'radius'"),
        (["blur", "raduis=3", "image=@in/*.npy"], "did you mean 'radius'"),
        (["k.cu", "blokc=128"], "did you mean 'block'"),
        (["blur", "x.npy"], "NAME=@FILE"),
        (["blur", "image=x.npy"], "write image=@x.npy"),
        (["blur", "image=@none.png"], "cannot read none.png: No such file"),
        (["blur", "image=@in"], "in is a folder"),
        (["blur", "image=@in/*.jpg"], "no file matches in/*.jpg"),
        (["blur", "radius=1", "radius=2"], "--sweep radius="),
        (["blur", "radius="], "'radius' has an empty value"),
        (["blur", "radius.x=1"], "'radius' is no object"),
        (["blur", "-s", "radius=1,,2"], "has an empty value"),
        (["blur", "-s", "radius"], "NAME=A,B"),
        (["blur", "radius=1", "-s", "radius=2"], "swept, and given again"),
        (["reduce", "x=[1,2"], "which is not JSON"),
        (["reduce", "x=@x.npy", "columns=a"], "write x.columns=a"),
        (["reduce", b"labels.a=\xff"], "not text in UTF-8"),
        (["saxpy", "x=@in/*.npy", "y=@in/*.npy"], "to pair them"),
        (["cuda", "source=@x.npy"], "x.npy is not text in UTF-8"),
        (["./k.cu.txt"], "cannot read ./k.cu.txt"),
        (["fill", *(f"-s{n}={','.join('1' * 50)}" for n in ("seed", "value", "shape"))], "100000"),
        (["blur", "image=@x.npy", "-o", "a.jpg"], "writes no .jpg files"),
        (["blur", "image=@x.npy", "-o", "a.png", "--top", "3"], "csv or json"),
        (["blur", "image=@x.npy", "-o", "x.npy/a.png"], "x.npy"),
        (["blur", "image=@x.npy", "--format", "png"], "need -o"),
        (["blur", "image=@x.npy", "-o", "a.png", "--detach"], "does not wait"),
        (["blur", "image=@in/*.npy", "-o", "a.npy"], "would both be written to a.npy"),
        (["blur", "image=@in/b.*", "-o", "out/"], "would both be written to out/b.npy"),
        (["blur", "image=@in/*.npy", "-o", "./in"], "would replace the input ./in/a.npy"),
        (["blur", "image=@x.npy", "-o", "{image}.npy"], "would replace the input x.npy"),
    ],
)
def test_a_slip_is_named_once_and_before_anything_is_sent(offline, words, said):
    before = offline.files()
    done = offline("run", *words, code=2)
    assert said in done.err and done.err.count("\n") == 1 and not done.out
    assert offline.files() == before


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("{\n\n'op'", "line 3"),
        ("[]", "has no jobs"),
        ("[1]", "a number where a job"),
        ("{}", "neither"),
    ],
)
def test_a_file_that_is_no_job_is_refused(offline, content, said):
    offline.write("job.json", content)
    assert said in offline("run", "job.json", code=2).err
