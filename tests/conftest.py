"""The daemons, pools and commands that tests ask for by name."""

import shutil
from collections import Counter, defaultdict

import pytest

from clients import Stage
from command import Warpq
from harness import ROOT, Service, gpu_count
from user_jobs import start_user_pool


def skip_without_gpu():
    if gpu_count() == 0:
        pytest.skip("the CUDA back end needs a GPU")


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def backend(request):
    if request.param == "cuda":
        skip_without_gpu()
    return request.param


@pytest.fixture(params=[1, 2, 3], ids=lambda count: f"{count}gpus")
def gpus(request):
    return request.param


@pytest.fixture(scope="session")
def cluster(backend, tmp_path_factory):
    """Three ranks, shared by the tests that break nothing. Small arrays stream in many chunks."""
    folder = tmp_path_factory.mktemp(backend)
    with Service(folder, backend) as service:
        service.start_pool(3, "--chunk-size", "64K", "--readers", "3")
        yield service
    shutil.rmtree(folder)


@pytest.fixture
def daemon(tmp_path):
    """A daemon of the test's own, with no workers yet."""
    with Service(tmp_path) as service:
        yield service
    shutil.rmtree(tmp_path)


@pytest.fixture
def stage(tmp_path):
    """For a test that chooses its daemon's flags, and holds connections open."""
    with Stage(tmp_path) as stage:
        yield stage
    shutil.rmtree(tmp_path)


@pytest.fixture(params=["http", "https"])
def either(stage, request):
    """The same, with and without TLS."""
    stage.has_tls = request.param == "https"
    return stage


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    """A daemon with no workers, shared by tests whose requests must leave nothing."""
    with Service(tmp_path_factory.mktemp("empty")) as service:
        yield service


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Another, for tests that upload and download."""
    with Service(tmp_path_factory.mktemp("store")) as service:
        yield service


@pytest.fixture
def service(daemon, backend):
    """A `daemon`, for a test that starts pools on each back end."""
    daemon.backend = backend
    return daemon


@pytest.fixture
def cuda_service(daemon):
    skip_without_gpu()
    daemon.backend = "cuda"
    return daemon


@pytest.fixture
def logged(daemon):
    """If the test fails, its report has the workers and all that they and the daemon logged."""
    yield
    print(daemon.log.read_text(errors="replace")[-20000:])
    print(*daemon.workers(), sep="\n")


def shared_user_service(backend, tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    with Service(folder, backend) as service:
        start_user_pool(service, 1)
        yield service
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def compiler(tmp_path_factory):
    """One CPU rank, for jobs that only compile."""
    yield from shared_user_service("cpu", tmp_path_factory)


@pytest.fixture(scope="session")
def gpu(tmp_path_factory):
    """One CUDA rank, for users' kernels."""
    skip_without_gpu()
    yield from shared_user_service("cuda", tmp_path_factory)


@pytest.fixture
def command_for(tmp_path_factory):
    """Makes the `warpq` command for a service, in an empty folder."""
    return lambda service: Warpq(service, tmp_path_factory.mktemp("work"))


@pytest.fixture
def warpq(cluster, command_for):
    return command_for(cluster)


@pytest.fixture
def public_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public test files are not beside the checkout")
    return folder


def pytest_terminal_summary(terminalreporter):
    """Names what was skipped, under each reason."""
    skipped = defaultdict(Counter)
    for report in terminalreporter.stats.get("skipped", []):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        skipped[reason][report.nodeid.split("[")[0].removeprefix("tests/")] += 1
    for reason, tests in skipped.items():
        terminalreporter.section(f"skipped: {reason}")
        for test, cases in sorted(tests.items()):
            terminalreporter.line(test + (f" ({cases} cases)" if cases > 1 else ""))
