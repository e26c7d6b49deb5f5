"""The commands of the README and the manual run as they stand, page by page.

The words after a block's "```sh" say what it needs:
  gpu    Without one, only the words of its `warpq run` are checked.
  slurm  A private cluster.
  slow   It runs if WARPQ_SLOW_MANUAL is set.
  root   It changes the machine, so tests/install follows it in a bare one.
"""

import contextlib
import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from clients import make_certificate
from folders import stop
from harness import BIN, PATIENCE_S, ROOT, Service, gpu_count
from manual import PAGES, blocks_of, commands_of, furnish
from pools import SCRIPT_ENV
from slurm import LOOPBACK_MPI, private_network, private_slurm

# Its commands are for a daemon that is stopped or moved; test_backup.py follows the rest.
STORAGE = "docs/storage.md"

# There is one host, so a copy to a node is a copy to the home folder.
PREAMBLE = """
trap 'code=$?; for id in $(jobs -p | tac); do kill "$id"; wait "$id" || true; done; exit $code' EXIT
scp() { cp "$1" ~; }
"""
WITHOUT_GPU = """(
warpq() { command warpq "$@" --dry-run; }
curl() { :; }
%s)
"""


def ordinary(page):
    return [block for block in commands_of(page) if not {"root", "slow"} & set(block.marks)]


def text_of(page):
    return "".join(block.text for block in ordinary(page))


def starts_a_daemon(page):
    return re.search(r"^(warpqd|warpq up) ", text_of(page), re.M)


def follow(script, folder, env, patience_s=PATIENCE_S):
    for tool in ("jq", "promtool", "sqlite3"):
        if re.search(rf"(^|\| ){tool} ", script, re.M) and not shutil.which(tool):
            pytest.skip(f"needs {tool}")
    ours = {name for name in env if name.startswith("WARPQ_")} | {"WARPQ_BUILD"}
    env = {**os.environ, **SCRIPT_ENV, "no_proxy": "*", "ASAN_OPTIONS": "detect_leaks=0", **env}
    env = {k: v for k, v in env.items() if k in ours or not k.startswith(("WARPQ_", "XDG_"))}
    env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), env["PATH"]])
    command = ["timeout", str(patience_s), "bash", "-exo", "pipefail", "-c", PREAMBLE + script]
    assert subprocess.run(command, cwd=folder, env=env, stdin=subprocess.DEVNULL).returncode == 0


def follow_page(page, folder, backend, env):
    furnish(folder)
    script = "".join(
        WITHOUT_GPU % block.text if "gpu" in block.marks and backend == "cpu" else block.text
        for block in ordinary(page)
    )
    follow(script, folder, {**env, "HOME": str(folder)})


@pytest.fixture(scope="module")
def served(backend, tmp_path_factory):
    with Service(tmp_path_factory.mktemp("manual"), backend) as service:
        service.start_pool(2)
        yield service


@pytest.mark.parametrize(
    "page", [p for p in PAGES if ordinary(p) and not starts_a_daemon(p) and p != STORAGE]
)
def test_a_pages_commands_run_and_their_jobs_succeed(page, served, tmp_path):
    if "kernel.cu" in text_of(page) and (why := served.workers()[0]["user_code_off"]):
        pytest.skip(f"users' kernels are off: {why}")
    user = served.user(page.removeprefix("docs/"))
    env = {"WARPQ_URL": served.url, "WARPQ_TOKEN": user.token}
    follow_page(
        page, tmp_path, served.backend, {**env, "auth": f"Authorization: Bearer {user.token}"}
    )
    jobs = user.get(f"/v1/jobs?wait={PATIENCE_S}")["jobs"]
    assert [job for job in jobs if job["state"] != "succeeded"] == []


@contextlib.contextmanager
def surroundings(page, folder):
    """Yields variables. What listens beyond loopback gets a network of its own."""
    if any("slurm" in block.marks for block in ordinary(page)):
        with private_slurm() as slurm:
            yield slurm.env
            slurm.cancel_all()
    elif "0.0.0.0" in text_of(page):
        if not shutil.which("ip"):
            pytest.skip("needs iproute2")
        cert, key = make_certificate(folder, names="DNS:localhost")
        cert = Path(shutil.move(cert, folder / "fullchain.pem"))
        assert Path(key) == folder / "key.pem"
        with private_network():
            subprocess.run(["ip", "address", "add", "10.0.0.1", "dev", "lo"], check=True)
            yield {**LOOPBACK_MPI, "WARPQ_CACERT": str(cert), "CURL_CA_BUNDLE": str(cert)}
    else:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", 7700)) == 0:
                pytest.skip("the default port is taken")
        yield {}


@pytest.mark.parametrize("page", [page for page in PAGES if starts_a_daemon(page)])
def test_a_page_that_starts_warpq_gets_to_its_results(page, tmp_path):
    with surroundings(page, tmp_path) as env:
        follow_page(page, tmp_path, "cuda" if gpu_count() else "cpu", env)
    for name in re.findall(r" -o (\S+)", text_of(page)):
        assert (tmp_path / name).stat().st_size > 0


def test_the_storage_pages_vacuum_lets_an_old_database_shrink(daemon):
    [vacuum] = (block.text for block in commands_of(STORAGE) if "$COPY" not in block.text)
    stop(daemon)
    with contextlib.closing(sqlite3.connect(daemon.state / "warpq.db")) as database:
        database.executescript("PRAGMA auto_vacuum = NONE; VACUUM")
    try:
        follow(vacuum, daemon.folder, {"WARPQ_STATE": str(daemon.state)})
        with contextlib.closing(sqlite3.connect(daemon.state / "warpq.db")) as database:
            assert database.execute("PRAGMA auto_vacuum").fetchone() == (2,)
    finally:
        daemon.start_daemon()


SLOW = [(page, b) for page in PAGES for b in commands_of(page) if "slow" in b.marks]


@pytest.mark.parametrize("block", [block for _, block in SLOW], ids=[page for page, _ in SLOW])
def test_a_slow_command_runs(block):
    if "WARPQ_SLOW_MANUAL" not in os.environ:
        pytest.skip("takes minutes; set WARPQ_SLOW_MANUAL")
    if "gpu" in block.marks and not gpu_count():
        pytest.skip("the CUDA back end needs a GPU")
    follow(block.text, ROOT, {}, patience_s=1800)


def test_the_op_of_the_worked_example_compiles(tmp_path):
    for block in blocks_of("docs/adding-an-op.md"):
        path = tmp_path / block.marks[0]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(block.text)
    built = json.loads((BIN.parent / "compile_commands.json").read_text())
    models = [entry for entry in built if "/kernels/ops/saxpy/" in entry["file"]]
    assert len(models) >= 2
    for entry in models:
        start = entry["command"].split(" -o ")[0].split(" -c ")[0]
        source = tmp_path / "kernels/ops/threshold" / Path(entry["file"]).name
        command = f"{start} -I{tmp_path} -c {source} -o {tmp_path}/op.o"
        subprocess.run(command, shell=True, cwd=entry["directory"], check=True)


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", path.read_text(), flags=re.S), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_links_and_blocks_are_sound(page):
    assert page == "README.md" or f"({page})" in (ROOT / "README.md").read_text()
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), (name, anchor)
    for block in blocks_of(page):
        assert block.language in ("sh", "json", "text", "c", "cuda", "yaml", "")
        if block.language == "json":
            json.loads(block.text)
    for block in commands_of(page):
        assert set(block.marks) <= {"gpu", "slurm", "slow", "root"}
        subprocess.run(["bash", "-n"], input=block.text, text=True, check=True)
