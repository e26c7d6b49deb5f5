"""The occupancy calculator's route. tests/unit/test_arch.c checks its arithmetic."""

import re
import shutil
import subprocess

import pytest


def ask(daemon, **query):
    return daemon.get("/v1/occupancy?" + "&".join(f"{k}={v}" for k, v in query.items()))


def test_the_calculator_needs_no_worker(daemon):
    answer = ask(daemon, arch="sm_90", threads=256, registers=64, shared_bytes=0)
    by_size = {row.pop("threads"): row for row in answer.pop("by_block_size")}
    assert answer == {"theoretical": 0.5, "limiter": "registers", "blocks_per_sm": 4}
    assert list(by_size) == list(range(32, 1025, 32))
    assert by_size[256] == answer
    assert by_size[768] == {"theoretical": 0.375, "limiter": "registers", "blocks_per_sm": 1}
    assert ask(daemon, arch="sm_75", shared_bytes=65537)["blocks_per_sm"] == 0


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("threads=256", "'arch' is required"),
        ("arch=sm_91", "sm_90"),
        ("arch=sm_90&threads=1025", "from 1 to 1024"),
        ("arch=sm_90&registers=256", "from 0 to 255"),
        ("arch=sm_90&shared_bytes=-1", "shared_bytes"),
        ("arch=sm_90&thread=1", "threads"),
    ],
)
def test_a_wrong_question_is_refused(daemon, query, said):
    assert said in daemon.expect(422, "GET", f"/v1/occupancy?{query}")["error"]["message"]


def test_each_architectures_limits_are_those_that_ptxas_enforces(daemon):
    if not shutil.which("nvcc"):
        pytest.skip("needs the CUDA toolkit")

    def accepted(arch, threads, blocks):
        ptx = daemon.folder / "k.ptx"
        ptx.write_text(
            f".version {version}\n.target {arch}\n.address_size 64\n"
            f".entry k() .maxntid {threads},1,1 .minnctapersm {blocks} {{ ret; }}"
        )
        command = ["ptxas", f"-arch={arch}", "--warning-as-error", ptx, "-o", ptx.with_suffix(".o")]
        return subprocess.run(command, capture_output=True).returncode == 0

    empty = subprocess.check_output(["nvcc", "-ptx", "-x", "cu", "/dev/null", "-o", "/dev/stdout"])
    version = re.search(r"\.version (\S+)", empty.decode())[1]
    archs = subprocess.check_output(["nvcc", "--list-gpu-code"], text=True).split()
    known = [a for a in archs if daemon.request("GET", f"/v1/occupancy?arch={a}").status == 200]
    assert len(known) >= 8
    for arch in known:
        for threads in (32, 128):
            blocks = ask(daemon, arch=arch, threads=threads)["blocks_per_sm"]
            assert accepted(arch, threads, blocks), (arch, threads)
            assert not accepted(arch, threads, blocks + 1), (arch, threads)
