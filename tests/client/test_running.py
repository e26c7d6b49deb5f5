"""`warpq run`, for one job."""

import io
import json
import os
import shlex
import stat

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from harness import npy_bytes
from user_jobs import SCALE

SCALING = ["threads=x.size", "args=x,y,2,x.size", "outputs.y.like=x"]


def test_a_photograph_is_blurred(warpq):
    pixels = np.random.default_rng(1).integers(0, 256, (90, 120, 3), "uint8")
    Image.fromarray(pixels).save(warpq.folder / "cat.jpg")
    done = warpq("run", "blur", "radius=3", "image=@cat.jpg", "-o", "soft.png")
    read = np.asarray(Image.open(warpq.folder / "cat.jpg"), "float64")
    want = ndimage.uniform_filter(read, (7, 7, 1))[3:-3, 3:-3]
    assert np.abs(np.asarray(Image.open(warpq.folder / "soft.png"))[3:-3, 3:-3] - want).max() < 1.5
    job = warpq.json("show")
    assert done.bytes == warpq.service.request("GET", f"/v1/jobs/{job['id']}?format=text").body
    assert done.err.endswith("warpq: wrote soft.png\n")
    assert warpq.files() == ["cat.jpg", "soft.png"]


def test_the_example_in_each_ops_help_runs_as_printed(warpq):
    ops = warpq.json("ops")
    assert ops == warpq.service.get("/v1/ops")
    for op in ops["ops"]:
        shown = warpq("ops", op["name"]).out
        assert shown == warpq("run", op["name"], "--help").out
        assert all(param["help"] in shown for param in op["params"])
        words = shlex.split(shown.splitlines()[-1])[1:]
        if op["name"] == "cuda":
            assert warpq.jobs_of(*words[1:]) == [op["example"]]
            continue
        want = warpq.service.output(warpq.service.run(op["example"]))
        assert warpq.service.output(warpq.json(*words)).tobytes() == want.tobytes()


def test_a_pipe_leads_in_and_out(warpq):
    x = np.arange(300000, dtype="float32")
    done = warpq(
        "run", "saxpy", "x=@-", "y=random:300000", "alpha=2", "-o", "-", given=npy_bytes(x)
    )
    rest = np.load(io.BytesIO(done.bytes)) - 2 * x
    assert rest.min() >= 0 and 0.9 < rest.max() <= 1
    assert "saxpy succeeded" in done.err
    job = json.dumps({"op": "reduce", "inputs": {"x": [1, 2]}}).encode()
    assert warpq.json("run", "-", "how=max", given=job)["outputs"]["out"]["values"] == 2


def test_a_files_options_and_warnings_pass_through(warpq):
    warpq.write("sales.csv", "item;price\r\na;1\r\nb;\r\nc;4\r\n")
    done = warpq("run", "sort", "x=@sales.csv", "x.columns=price", "-o", "top.CSV", "--top", "1")
    assert "warning: x: 1 cell" in done.out
    assert (warpq.folder / "top.CSV").read_text().split() == ["index,value", "1,4.0"]


def test_several_outputs_go_to_a_folder_or_are_picked(warpq):
    steps = [
        {"name": "up", "op": "sort"},
        {"name": "sum", "op": "scan", "inputs": {"x": {"step": "up"}}},
    ]
    warpq.write("job.json", {"steps": steps, "keep": ["out", "up.out"]})
    run = ["run", "job.json", "x=3,1,2", "-o"]
    warpq(*run, "new/all/")
    assert np.load(warpq.folder / "new/all/up.out.npy").tolist() == [1, 2, 3]
    warpq(*run, "{output}/v.json")
    assert json.loads((warpq.folder / "out/v.json").read_text())["values"] == [1, 3, 6]
    assert warpq(*run, "-", "--pick", "up.out", "--format", "csv").out.split() == [
        "1.0",
        "2.0",
        "3.0",
    ]
    said = warpq(*run, "one.npy", code=2).err
    assert "has 2 outputs" in said and "warpq get" in said
    assert warpq.files() == ["job.json", "new", "out", "up.out"]


def test_an_outputs_name_is_filled_in_for_a_single_job_too(warpq):
    warpq.env["HOME"] = str(warpq.folder / "home")
    warpq.write("in/a.npy", npy_bytes([2.0]))
    warpq("run", "saxpy", "x=@in/a.npy", "y=[1]", "alpha=1.5", "-o", "~/{x}/{alpha}")
    assert warpq.files() == ["home", "in"]
    assert np.load(warpq.folder / "home/a/1.5").tolist() == [4]
    odd = ["-o", "{output}", "--pick", "{output}"]
    assert "unknown output" in warpq("run", "fill", "shape=1", *odd, code=2).err


def test_a_file_is_replaced_whole_or_not_at_all(warpq):
    kept = warpq.write("kept.png", "before")
    kept.chmod(0o640)
    (warpq.folder / "link.png").symlink_to("kept.png")
    done = warpq("run", "fill", "shape=2,2,2,2", "-o", "link.png", "--forget", code=2)
    assert kept.read_text() == "before" and warpq.files() == ["kept.png", "link.png"]
    warpq("get", done.err.split()[-1].strip("`"), "-o", "/dev/null")
    job = warpq.json("run", "fill", "shape=2,3", "dtype=uint8", "-o", "link.png", "--forget")
    assert Image.open(kept).size == (3, 2) and stat.S_IMODE(kept.stat().st_mode) == 0o640
    assert os.readlink(warpq.folder / "link.png") == "kept.png"
    assert warpq.service.request("GET", f"/v1/jobs/{job['id']}").status == 404


@pytest.mark.parametrize("count", [2, 100000])
def test_a_full_disk_is_not_taken_for_success(warpq, count):
    run = ["run", "fill", f"shape={count}"]
    assert "No space left" in warpq(*run, "-o", "/dev/full", code=3).err
    with open("/dev/full", "w") as full:
        warpq.finish(warpq.start(*run, "-o", "-", stdout=full), code=3)


def test_the_exit_code_tells_a_failed_job_from_a_refused_one(warpq):
    failed = warpq.json("run", "sort", "x=random:1000000000000", "keep=", "-o", "a.npy", code=1)
    assert failed["error"]["code"] == "out_of_memory" and warpq.files() == []
    refused = warpq.json("run", "blur", "radius=-1", "image=[[1]]", code=2)
    assert refused["error"]["field"] == "/params/radius"


def test_a_kernel_is_compiled_with_its_header(compiler, command_for):
    warpq = command_for(compiler)
    warpq.write("src/factor.h", "#define FACTOR a")
    warpq.write("src/k.cu", '#include "factor.h"\n' + SCALE.replace("a * x", "FACTOR * WHO"))
    run = ["run", "src/k.cu", "x=random:8", *SCALING, "compile_only=true"]
    assert "registers" in warpq(*run, "defines.WHO=x").out
    assert 'source.cu(4): error: identifier "WHO" is undefined' in warpq(*run, code=1).out


def test_a_kernel_runs_and_its_table_has_the_advice(gpu, command_for):
    warpq = command_for(gpu)
    x = np.arange(1 << 22, dtype="float32")
    warpq.write("x.npy", npy_bytes(x))
    warpq.write("k.cu", SCALE)
    shown = warpq("run", "k.cu", "x=@x.npy", *SCALING, "block=20", "-o", "y.npy").out
    assert np.array_equal(np.load(warpq.folder / "y.npy"), 2 * x)
    [kernel] = warpq.json("show")["metrics"]["kernels"]
    [row] = (line.split() for line in shown.splitlines() if line.startswith("scale "))
    assert row[5:9] == [
        "50%",
        "blocks",
        f"{kernel['bytes_per_s'] / 1e9:.1f}",
        f"{kernel['bandwidth_fraction']:.0%}",
    ]
    assert "partial_warp: " in shown
