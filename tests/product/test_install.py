"""What `cmake --install` and the package put on a machine, as an ordinary user meets it."""

import os
import pwd
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from installed import cat

from harness import BIN, PATIENCE_S, ROOT, Service, freeze, thaw, until
from user_jobs import SCALE, cuda, scale, start_user_pool

BUILD = BIN.parent
NOBODY = pwd.getpwnam("nobody")
AS_USER = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []}
if os.geteuid() != 0:
    AS_USER = {}


def run(*command, **more):
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, **more)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def need(*tools):
    for tool in tools:
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")


@pytest.fixture(scope="module")
def public():
    """Unlike pytest's own folders, one that every user can enter."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture
def home(public):
    folder = Path(tempfile.mkdtemp(dir=public))
    if AS_USER:
        os.chown(folder, NOBODY.pw_uid, NOBODY.pw_gid)
    return folder


def at_home(home, **names):
    """Arguments for `subprocess` that run something as the ordinary user."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("WARPQ_", "XDG_"))}
    kept["OMPI_MCA_odls_base_sigkill_timeout"] = "0"  # Else mpirun sleeps for two seconds.
    return {"cwd": home, "env": {**kept, "HOME": str(home), "no_proxy": "*", **names}, **AS_USER}


def install(prefix):
    run("cmake", "--install", BUILD, "--prefix", prefix, umask=0o022)
    return prefix


@pytest.fixture(scope="module")
def prefix(public):
    return install(public / "a prefix")


@pytest.fixture(scope="module")
def moved(public):
    return install(public / "first").rename(public / "moved")


@pytest.fixture(scope="module")
def package(public):
    """The folder of the unpacked .deb. CMake can make and open one without dpkg."""
    folder = public / "package"
    has_dpkg = all(map(shutil.which, ("dpkg-shlibdeps", "file")))
    settings = ["-D", "CPACK_DEBIAN_COMPRESSION_TYPE=gzip"]
    settings += ["-D", f"CPACK_DEBIAN_PACKAGE_SHLIBDEPS={has_dpkg}"]
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, *settings, umask=0o022)
    for archive in (*folder.glob("*.deb"), "data.tar.gz", "control.tar.gz"):
        run("cmake", "-E", "tar", "xf", archive, cwd=folder, umask=0o022)
    return folder


@pytest.fixture(params=["moved", "package"])
def tree(request):
    folder = request.getfixturevalue(request.param)
    return folder / "usr" if request.param == "package" else folder


def test_an_ordinary_user_blurs_a_picture(tree, backend, home):
    cat.draw(home)
    script = (Path(__file__).parent / "installed" / "main_job").read_text()
    flags = ["--listen", "127.0.0.1:0", "--backend", backend]
    user = at_home(home, PATH=f"{tree}/bin:{os.environ['PATH']}")
    run("bash", "-c", script, "main_job", *flags, **user)
    cat.check(home)


def test_nothing_installed_leads_back_to_the_checkout(tree):
    need("readelf")
    for path in filter(Path.is_file, tree.rglob("*")):
        assert not path.is_symlink() and path.stat().st_mode & 0o026 == 0o004, path
        is_program = path.parent.name == "bin"
        text = run("readelf", "-d", path) if is_program else path.read_text(errors="replace")
        assert f"{ROOT}/" not in text and str(BUILD) not in text, path
        for folders in re.findall(r"Library r(?:un)?path: \[(.*)\]", text):
            assert all(folder.startswith("/") for folder in folders.split(":")), folders


def test_the_manual_and_the_sites_files_are_installed(prefix):
    places = {"docs": "doc/warpq/docs", "examples": "doc/warpq/examples"}
    places |= {f"deploy/{name}": f"warpq/{name}" for name in ("slurm", "prometheus", "grafana")}
    for source, place in places.items():
        run("diff", "-r", "-x", "__pycache__", ROOT / source, prefix / "share" / place)


def test_installing_again_keeps_the_settings(prefix):
    with (prefix / "etc/default/warpq").open("a") as settings:
        settings.write("# Mine.\n")
    assert (install(prefix) / "etc/default/warpq").read_text().endswith("# Mine.\n")


def test_the_package_names_what_it_needs_and_where_it_goes(package):
    need("dpkg-shlibdeps", "file")
    depends = re.search(r"^Depends: (.*)", (package / "control").read_text(), re.M)[1]
    # A library that came from elsewhere has no package to name.
    linked = run("ldd", BIN / "warpqd", BIN / "warpq")
    systems = set(
        re.findall(r"=> /(?:usr/)?lib\S*/(libmicrohttpd|libcurl|libsqlite3|libc)\.so", linked)
    )
    assert "libc" in systems
    for name in ("openmpi-bin", *systems):
        assert name in depends
    assert (package / (package / "conffiles").read_text().strip("/\n")).is_file()
    unit = (package / "usr/lib/systemd/system/warpqd.service").read_text()
    assert '"/usr/bin/warpqd"' in unit and "=-/etc/default/warpq\n" in unit


@pytest.mark.parametrize("page", ["man1/warpq.1", "man8/warpqd.8", "man8/warpq-worker.8"])
def test_a_man_page_has_every_flag_with_its_help(prefix, page):
    need("groff")
    program = prefix / "bin" / Path(page).stem
    helps = [run(program, "--help")]
    if program.name == "warpq":
        verbs = re.findall(r"^  ([a-z]+) ", helps[0], re.M)
        helps = [run(program, verb, "--help") for verb in verbs]
    lines = [line for text in helps for line in text.splitlines() if line.startswith("  -")]
    command = [
        "groff",
        "-man",
        "-Tascii",
        "-P-cbou",
        "-ww",
        "-rLL=999n",
        prefix / "share/man" / page,
    ]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert lines and not shown.stderr
    for line in lines:
        assert "".join(line.split()) in "".join(shown.stdout.split())


def test_systemd_accepts_the_units(public):
    need("systemd-analyze")
    units = (install(public / "plain") / "lib/systemd/system").iterdir()
    command = ["systemd-analyze", "verify", "--man=no", *units]
    said = subprocess.run(command, capture_output=True, text=True)
    assert said.returncode == 0 and "warpq" not in said.stderr, said.stderr


class Units(Service):
    """Runs the installed units' commands as the ordinary user, without their confinement."""

    def __init__(self, prefix, home, backend):
        super().__init__(home)
        self.state, self.prefix = home / "warpq", prefix
        self.settings = {
            "WARPQD_FLAGS": "--listen 127.0.0.1:0",
            "WARPQ_WORKER_FLAGS": f"--backend {backend} --share-gpu --frozen-after 1h",
        }

    def command(self, unit):
        text = (self.prefix / "lib/systemd/system" / unit).read_text()
        line = re.search(r"^ExecStart=(.*)", text, re.M)[1].replace("%S", str(self.folder))
        return shlex.split(re.sub(r"\$(\w+)", lambda name: self.settings[name[1]], line))

    def spawn(self, command, env=None):
        with self.log.open("a") as log:
            user = at_home(self.folder, **self.settings)
            return subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=log, **user)

    def start_daemon(self):
        self.daemon = self.spawn(self.command("warpqd.service"))
        access = self.state / "client.json"
        until(lambda: access.exists() or self.daemon.poll() is not None, "the daemon")
        assert access.exists(), self.log.read_text()
        self.attach()

    def start_pool(self, ranks):
        self.settings["WARPQ_RANKS"] = str(ranks)
        return self.launch_pool(self.command("warpq-worker.service"), ranks)


def test_an_installed_worker_finds_the_toolkits_compilers(prefix, backend, home):
    with Units(prefix, home, backend) as service:
        start_user_pool(service, 1)
        whole = SCALE + "\n#include <iostream>\nint main() { std::cout << 1; }"
        for compiler, source in (("nvrtc", "#include <cuda_fp16.h>\n" + SCALE), ("nvcc", whole)):
            job = scale(source) if backend == "cuda" else cuda(source, compile_only=True)
            assert service.run(job)["info"]["compile"]["compiler"] == compiler


def test_stopping_the_pools_unit_lets_a_running_job_finish(prefix, backend, home):
    with Units(prefix, home, backend) as service:
        workers = service.start_pool(2)
        service.settled_workers(2)
        freeze(workers[0])
        job = service.submit({"op": "reduce", "gpus": 2, "inputs": {"x": [1, 2, 3]}})
        until(lambda: service.job(job)["state"] == "running")
        service.pools[0].terminate()
        until(lambda: [w["state"] for w in service.workers()] == ["draining"] * 2)
        thaw(workers[0])
        assert service.wait(job)["outputs"]["out"]["values"] == 6
        assert service.pools[0].wait(PATIENCE_S) == 0, "mpirun was signalled, or a rank failed"
