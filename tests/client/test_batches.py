"""`warpq run` over many files, a sweep or a list."""

import re

import numpy as np
import pytest

from command import Relay
from harness import npy_bytes
from user_jobs import SCALE


def rows_of(shown):
    return [line.split() for line in shown.split("\n\n")[0].splitlines()[1:]]


def test_each_file_gets_its_result_and_a_bad_one_is_named(warpq):
    arrays = {f"f {n}": np.random.default_rng(n).random(n) for n in (900000, 10, 30000)}
    for name, array in arrays.items():
        warpq.write(f"in/{name}.npy", npy_bytes(array))
    warpq.write("in/cut\033[2J.npy", npy_bytes(np.ones(9))[:-1])
    shown = warpq("run", "sort", "x=@in/*", "-o", "out/", code=1).out
    assert warpq.files("out") == sorted(f"{name}.npy" for name in arrays)
    for name, array in arrays.items():
        assert np.array_equal(np.load(warpq.folder / f"out/{name}.npy"), np.sort(array))
    assert "\nFAILED in/cut?[2J.npy: invalid: " in shown and len(rows_of(shown)) == 3
    label = re.search(r"\n3 of 4 succeeded in .*, labelled (batch=\w+)\n$", shown)[1]
    assert warpq.json("jobs", "--label", label)["counts"]["succeeded"] == 3


def test_a_sweep_is_sorted_by_its_kernels_time_with_the_failures_last(warpq):
    sweep = "x=random:300000,random:0x,random:10,random:3000000"
    results = warpq.json("run", "reduce", "gpus=2", "--sweep", sweep, code=1)["results"]
    assert [result["ok"] for result in results] == [True, True, True, False]
    assert results[3]["case"] == {"x": "random:0x"} and results[3]["job"] is None
    assert results[3]["error"]["code"] == "invalid"
    for result in results[:3]:
        work = [k for k in result["job"]["metrics"]["kernels"] if k["op"] != "fill"]
        sums = [sum(k["seconds"] for k in work if k["rank"] == rank) for rank in (0, 1)]
        assert result["seconds"] == pytest.approx(max(sums))
    assert results[0]["seconds"] <= results[1]["seconds"] <= results[2]["seconds"]


def test_a_file_that_all_read_is_sent_once_and_not_left_behind(warpq):
    before = warpq.json("data")
    run = ["run", "reduce", "x=@-", "x.columns=b", "-s", "how=min,max,sum"]
    shown = warpq(*run, "-o", "{how}.csv", given=b"a,b\n1,2\n3,5\n").out
    assert {row[0]: row[-2:] for row in rows_of(shown)} == {
        "how=min": ["out=2.0", "min.csv"],
        "how=max": ["out=5.0", "max.csv"],
        "how=sum": ["out=7.0", "sum.csv"],
    }
    assert warpq.json("data") == before
    refused = warpq(*run, given=b"a,c\n1,2\n", code=2)
    assert refused.err.count("\n") == 1 and "'b'" in refused.err and not refused.out


def test_a_shared_graph_is_read_as_a_graph(warpq):
    warpq.write("roads.csv", "from,to,km\nOslo,Bergen,460\nBergen,Bodo,1300\n")
    words = ["graph=@roads.csv", "graph.directed=false", "-s", "source=Oslo,Bodo"]
    warpq("run", "sssp", *words, "-o", "./", "--format", "csv")
    assert "Oslo,1760" in (warpq.folder / "source=Bodo.csv").read_text()


def test_a_list_longer_than_the_quota_and_the_window_gets_through(daemon, command_for):
    daemon.start_pool(1)
    warpq = command_for(daemon)
    warpq.write("list.json", [{"op": "reduce", "inputs": {"x": [n, 1]}} for n in range(300)])
    for most_jobs in (0, 2):
        daemon.expect(200, "PUT", "/v1/users/admin/quota", {"jobs": most_jobs})
        results = warpq.json("run", "list.json", "--forget")["results"]
        sums = {r["case"]["index"]: r["job"]["outputs"]["out"]["values"] for r in results}
        assert sums == {n: n + 1 for n in range(300)}
    assert warpq.json("jobs")["jobs"] == []


def test_a_full_disk_is_tried_again_once_a_job_of_the_batch_has_gone(cluster, command_for):
    full = b'HTTP/1.0 507 Full\r\n\r\n{"error": {"code": "disk_full", "message": "no room"}}'
    with Relay(cluster, cut_at=b'"seed":2', last_words=full) as relay:
        shown = command_for(relay)("run", "fill", "shape=1", "-s", "seed=1,2,3", "--forget").out
        assert "3 of 3 succeeded" in shown and not relay.cut_at


def test_a_detached_batch_is_waited_for_by_its_label(warpq):
    warpq.write("x.npy", npy_bytes([1, 2]))
    done = warpq("run", "reduce", "x=@x.npy", "-s", "how=min,avg,max", "--detach", code=2)
    assert "how=avg: unknown how" in done.err
    waited = warpq.json("wait", "--label", re.search(r"batch=\w+", done.err)[0])
    assert [job["id"] for job in waited["jobs"]] == done.out.split()[::-1]
    assert waited["counts"]["succeeded"] == 2
    warpq(*re.search(r"`warpq (delete \w+)`", done.err)[1].split())


def test_a_batch_names_the_label_that_its_jobs_have(warpq):
    run = ["run", "fill", "shape=1", "-s", "seed=1,2", 'labels.batch=my "own"\033']
    assert warpq(*run).out.endswith('labelled batch=my "own"?\n')
    assert 'labelled batch=my "own"?\n' in warpq(*run, "--detach").err
    waited = warpq.json("wait", "--label", f"batch={warpq.json(*run)['batch']}")
    assert waited["counts"]["succeeded"] == 6


def test_a_sweep_that_only_compiles_shows_occupancy_and_registers(compiler, command_for):
    warpq = command_for(compiler)
    warpq.write("k.cu", SCALE)
    rows = rows_of(warpq("run", "k.cu", "compile_only=true", "-s", "block=32,256").out)
    assert [row[2:4] for row in rows] == [["50%", "blocks"], ["100%", "warps"]]
    [kernel] = warpq.json("show")["info"]["kernels"]
    assert rows[1][7:9] == [str(kernel["registers"]), "registers"]


def test_a_sweep_over_defines_puts_no_wrong_kernel_first(gpu, command_for):
    warpq = command_for(gpu)
    slow = "if (i < n) for (int r = 0; r < REPEATS; r++) ((volatile float *)y)[i] = a * x[i];"
    warpq.write("k.cu", SCALE.replace("if (i < n) y[i] = a * x[i];", slow))
    words = ['x={"fill": {"shape": [4194304], "value": 3}}', "want=6", "expect.y.input=want"]
    words += ["threads=x.size", "args=x,y,2,x.size", "outputs.y.like=x", "benchmark.launches=3"]
    words += ["keep=", "on_mismatch=report", "-s", "defines.REPEATS=400,0,1,no,20"]
    shown = warpq("run", "k.cu", *words, code=1).out
    assert [row[0] for row in rows_of(shown)] == [f"REPEATS={n}" for n in (1, 20, 400, 0)]
    assert "CHECK FAILED" in shown.splitlines()[4]
    assert "FAILED REPEATS=no: compile_error: " in shown
    fastest = warpq.json("show", rows_of(shown)[0][-1])
    assert rows_of(shown)[0][1:3] == [f"{1e6 * fastest['info']['timing']['median_s']:.1f}", "us"]
    assert rows_of(shown)[0][5] == f"{fastest['info']['timing']['bytes_per_s'] / 1e9:.1f}"
