"""The verbs for jobs, data and tokens."""

import json
import re

import numpy as np

from command import Terminal
from harness import npy_bytes

NOBODYS = "0" * 24


def test_every_verb_has_help(empty, command_for):
    warpq = command_for(empty)
    verbs = re.findall(r"^  (\w+) ", warpq("--help").out, re.MULTILINE)
    fixed = "up run jobs show wait cancel put get workers ops token env"
    assert set(fixed.split()) <= set(verbs)
    for verb in verbs:
        shown = warpq(verb, "--help").out
        assert f"warpq {verb}" in shown.splitlines()[0] and shown == warpq("help", verb).out


def test_an_upload_is_used_fetched_listed_and_deleted(warpq):
    x = np.arange(6).reshape(2, 3)
    warpq.write("x.npy", npy_bytes(x))
    done = warpq("put", "x.npy", "none.npy", "-", "--dtype", "int8", given=b"1,2\n", code=2)
    data, piped = done.out.split()
    assert "x.npy: int8 [2, 3]" in done.err and "cannot read none.npy" in done.err
    job = warpq("run", "transpose", f"x=data:{data}", "-d").out.strip()
    total = warpq.json("run", "reduce", f"x=job:{job}")
    assert warpq.json("get", total["id"])["values"] == 15
    warpq("get", job, "out", "-o", "t.npy")
    assert np.array_equal(np.load(warpq.folder / "t.npy"), x.T)
    assert warpq("get", data, "--format", "csv").out.split() == ["0,1,2", "3,4,5"]
    assert json.loads(warpq("get", job, "--trace").out)["traceEvents"]
    assert "did you mean 'out'" in warpq("get", job, "--pick", "ot", code=2).err
    assert re.search(rf"{data} +int8 \[2, 3\] +6 B +admin", warpq("data").out)
    assert warpq("delete", data, NOBODYS, piped, job, code=2).err.count("no job or data") == 1
    assert warpq("data", data, piped, code=2).out == warpq("show", job, code=2).out == ""


def test_a_graph_comes_back_as_its_edges(warpq):
    graph = warpq("put", "-", "--undirected", given=b"0 1\n").out.strip()
    assert warpq("get", graph).out.split() == ["source,target", "0,1", "1,0"]


def test_binary_output_is_kept_off_a_terminal(warpq):
    with Terminal() as terminal:
        process = warpq.start("run", "fill", "shape=3", "-o", "-", stdout=terminal.fd)
        assert "--format csv" in warpq.finish(process, code=2).err
    assert terminal.shown == b""


def test_jobs_are_listed_waited_for_and_cancelled(daemon, command_for):
    warpq = command_for(daemon)
    odd = "who=a&state=b c%\n\033[2Jé"
    labels = (odd, odd, "who=other")
    ids = [warpq("run", "reduce", "x=1", f"labels.{pair}", "-d").out.strip() for pair in labels]
    listing = warpq("jobs", "queued", "-l", odd, "-n", "1").out
    assert listing.splitlines()[1].startswith(ids[1]) and "who=a&state=b c% ?[2Jé" in listing
    page = warpq.json("jobs", "-l", odd, "--after", listing.split("after=")[1].strip())
    assert [job["id"] for job in page["jobs"]] == ids[:1]
    assert "still queued" in warpq("wait", ids[0], "--timeout", "0", code=4).err
    assert "2 of 2 jobs are still live" in warpq("wait", "-l", odd, "--timeout", "0", code=4).err
    assert "no job matches" in warpq("wait", "-l", "who=nobody", code=2).err
    assert "state is queued" in warpq("get", ids[0], code=2).err
    assert "No worker is connected" in warpq("workers").out

    assert "say which jobs" in warpq("cancel", code=2).err
    assert warpq("cancel", "--label", odd).out == "cancelled 2 jobs\n"
    warpq("wait", "-l", odd, code=1)
    [worker] = daemon.start_pool(1)
    assert "reduce succeeded" in warpq("wait", ids[2]).out
    assert len(warpq("wait", *ids, "--json", code=1).out.splitlines()) == 3
    assert "had already succeeded" in warpq("cancel", ids[2]).out
    assert worker["pool"] in warpq("workers").out
    assert "is not an id" in warpq("cancel", "../../tokens", code=2).err
    assert "`warpq jobs failed`" in warpq("jobs", "--state", "failed", code=2).err


def test_a_token_is_made_used_and_revoked(daemon, command_for):
    admin, ann = command_for(daemon), command_for(daemon)
    name = 'ann "the viewer"'
    ann.env["WARPQ_TOKEN"] = admin("token", "create", name, "--role", "viewer").out
    assert name in ann("users").out
    assert ann.json("run", "reduce", "x=1", code=2)["error"]["code"] == "forbidden"
    [row] = (line for line in admin("token").out.splitlines() if name in line)
    admin("token", "revoke", row.split()[0])
    assert ann.json("jobs", code=2)["error"]["code"] == "unauthorized"
    assert "takes a user's name" in admin("token", "create", code=2).err


def test_a_viewer_is_told_why_there_is_nothing_to_get(warpq, command_for):
    job = warpq.json("run", "fill", "shape=1")["id"]
    viewer = command_for(warpq.service.user("vic", "viewer"))
    assert "viewer" in viewer("get", job, code=2).err
    job = warpq.json("run", "fill", "shape=1", "keep=")["id"]
    assert "kept no output" in warpq("get", job, code=2).err


def test_an_unknown_flag_is_followed_by_the_usage(empty, command_for):
    said = command_for(empty)("run", "blur", "--radius", "3", code=2).err
    assert "'--radius'" in said and "NAME=VALUE" in said
