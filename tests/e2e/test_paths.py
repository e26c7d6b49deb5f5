"""Inputs that name a file."""

import gzip
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import scraping
from harness import Service, npy_bytes, until

COUNT = 100003


def serve(folder, backend):
    (folder / "data").mkdir()
    (folder / "data-private").mkdir()
    np.save(folder / "data-private" / "secret.npy", np.ones(COUNT))
    return Service(folder, backend, ["--allow-path", folder / "data"])


@pytest.fixture(scope="module")
def shared(backend, tmp_path_factory):
    folder = tmp_path_factory.mktemp("paths")
    with serve(folder, backend) as service:
        service.start_pool(2, "--chunk-size", "64K")
        yield service
    shutil.rmtree(folder)


@pytest.fixture
def idle(tmp_path):
    with serve(tmp_path, "cpu") as service:
        yield service


def total(path, **fields):
    return {"op": "reduce", "inputs": {"x": {"path": str(path)}}, **fields}


def total_and_hits(service, path):
    job = service.run(total(path))
    return job["outputs"]["out"]["values"], job["metrics"]["cache"]["hits"]


@pytest.mark.parametrize("rows", [0, 3, 1001])
@pytest.mark.parametrize(
    "form", ["plain", "version 2", "fortran", "big-endian", "trailing", "gzip"]
)
def test_a_file_in_any_form_gives_its_array_and_is_only_read(shared, rows, form):
    x = np.arange(rows * 37, dtype="int32").reshape(rows, 37)
    saved = {"fortran": np.asfortranarray(x), "big-endian": x.astype(">i4")}.get(form, x)
    content = npy_bytes(saved, (2, 0) if form == "version 2" else None)
    content += b"more" * (form == "trailing")
    content = gzip.compress(content) if form == "gzip" else content
    path = shared.folder / "data" / f'"naïve" {form} {rows}.npy'
    path.write_bytes(content)
    path.chmod(0o400)
    before = shared.files()
    named = {"path": str(path), "as": "array"}
    job = shared.run({"op": "saxpy", "inputs": {"x": named, "y": named}, "gpus": 2})
    assert_array_equal(shared.output(job), 2 * x)
    assert len(job["warnings"]) == (form == "trailing")
    assert path.read_bytes() == content and shared.get("/v1/data")["data"] == []
    shared.expect(200, "DELETE", f"/v1/jobs/{job['id']}")
    until(lambda: set(shared.files()) <= set(before), "any copy to go")


@pytest.mark.parametrize("kind", ["PNG", "PPM"])
def test_an_image_is_read_anew_by_each_submission(shared, kind):
    path = shared.folder / "data" / "picture"
    for seed in range(2):
        x = np.random.default_rng(seed).integers(0, 256, (201, 173, 3), "uint8")
        Image.fromarray(x).save(path, kind)
        os.utime(path, (0, 0))
        named = {"path": str(path), "dtype": "float32"}
        assert_array_equal(shared.compute("saxpy", x=named, y=named), 2.0 * x)


def test_columns_pick_from_a_table(shared):
    path = shared.folder / "data" / "table.csv.gz"
    path.write_bytes(gzip.compress(b'kind,"size, ""mm""",mass\ncat,1,20\ndog,,40\n'))

    def read(columns):
        named = {"path": str(path), "columns": columns}
        return shared.finish({"op": "cast", "params": {"dtype": "float64"}, "inputs": {"x": named}})

    job = read([3, 'size, "mm"'])
    assert_array_equal(shared.output(job), [[20, 1], [40, np.nan]])
    assert any("NaN" in warning for warning in job["warnings"])
    assert_array_equal(shared.output(read("mass,3")), [[20, 20], [40, 40]])
    assert_array_equal(shared.output(read(3)), [20, 40])
    for columns, cause in [(None, "'kind'"), ("mas", "'mass'")]:
        error = read(columns)["error"]
        assert error["code"] == "bad_input" and cause in error["message"]


def test_one_file_may_be_read_in_several_ways_by_one_job(shared):
    path = shared.folder / "data" / "ways.npy"
    np.save(path, np.full(COUNT, 300.25))
    steps = [
        {"name": "plain", "op": "reduce", "inputs": {"x": {"path": str(path)}}},
        {"name": "byte", "op": "reduce", "inputs": {"x": {"path": str(path), "dtype": "uint8"}}},
        {"name": "whole", "op": "reduce", "inputs": {"x": {"path": str(path), "dtype": "int32"}}},
    ]
    job = shared.run({"steps": steps, "keep": ["plain.out", "byte.out", "whole.out"]})
    sums = [output["values"] for output in job["outputs"].values()]
    assert sums == [300.25 * COUNT, 255 * COUNT, 300 * COUNT]


def test_a_jobs_options_and_warnings_outlast_a_restart(idle):
    path = idle.folder / "data" / "x.npy"
    np.save(path, [1, np.nan])
    job_id = idle.submit({"op": "reduce", "inputs": {"x": {"path": str(path), "dtype": "int8"}}})
    idle.kill_daemon()
    idle.start_daemon()
    idle.start_pool(1)
    job = idle.wait(job_id)
    assert job["outputs"]["out"]["values"] == 1
    (warning,) = job["warnings"]
    assert warning.startswith(f"{path}: 1 value was NaN")
    assert warning in idle.request("GET", f"/v1/jobs/{job_id}?format=text").body.decode()


def test_a_wrong_option_is_refused_with_its_place(idle):
    path = idle.folder / "data" / "x.npy"
    np.save(path, np.ones(3))
    for key, value in [("dtype", "flaot32"), ("columns", [1.5]), ("columns", []), ("as", "list")]:
        job = {"op": "reduce", "inputs": {"x": {"path": str(path), key: value}}}
        assert idle.expect(422, "POST", "/v1/jobs", job)["error"]["field"] == f"/inputs/x/{key}"


def test_a_file_that_is_written_to_during_its_conversion_fails_its_job(idle):
    path = idle.folder / "data" / "slow.npy.gz"
    path.write_bytes(gzip.compress(npy_bytes(np.ones(3))) + gzip.compress(bytes(1 << 24)) * 20)
    with ThreadPoolExecutor() as pool, path.open("r+b", buffering=0) as file:
        submitted = pool.submit(idle.submit, total(path))
        until(lambda: os.pwrite(file.fileno(), b"\x1f", 0) and submitted.done(), "the reply")
    error = idle.job(submitted.result())["error"]
    assert error["code"] == "bad_input" and "changed while" in error["message"]
    until(lambda: not idle.files(), "the copy to go")


def test_nothing_outside_the_allowed_folders_is_read_or_told_of(idle):
    data, private = idle.folder / "data", idle.folder / "data-private"
    (data / "link.npy").symlink_to(private / "secret.npy")
    (data / "folder").symlink_to(private)
    (data / "broken.npy").symlink_to(private / "absent.npy")
    for path in [
        private / "secret.npy",
        private / "absent.npy",
        f"{data}/../data-private/secret.npy",
        f"{data}/../data-private/absent.npy",
        data / "link.npy",
        data / "broken.npy",
        data / "folder" / "secret.npy",
        data / "folder" / "absent.npy",
    ]:
        error = idle.expect(403, "POST", "/v1/jobs", [total(path)])["error"]
        assert error["field"] == "/0/inputs/x/path" and "--allow-path" in error["message"]
    assert idle.get("/v1/jobs")["jobs"] == []


def test_the_state_folder_is_out_of_reach_even_under_an_allowed_one(tmp_path):
    with Service(tmp_path, daemon_flags=["--allow-path", tmp_path]) as service:
        stored = service.upload(np.ones(COUNT))["data"]
        service.expect(403, "POST", "/v1/jobs", total(service.state / "arrays" / f"{stored}.npy"))


def test_without_the_flag_no_path_is_read(empty):
    error = empty.expect(403, "POST", "/v1/jobs", total(empty.log))["error"]
    assert "without --allow-path" in error["message"]


def test_what_is_no_file_is_refused_with_the_reason(idle):
    data = idle.folder / "data"
    os.mkfifo(data / "pipe.npy")
    for path, words in [
        (data / "absent.npy", "No such file"),
        (data, "not a regular file"),
        (data / "pipe.npy", "not a regular file"),
        ("data/x.npy", "start with '/'"),
    ]:
        assert words in idle.expect(422, "POST", "/v1/jobs", total(path))["error"]["message"]


@pytest.mark.parametrize("swapped", ["x.npy", "sub"])
def test_a_link_that_appears_after_the_submission_is_not_followed(idle, swapped):
    sub, private = idle.folder / "data" / "sub", idle.folder / "data-private"
    sub.mkdir()
    np.save(sub / "x.npy", np.zeros(COUNT))
    shutil.copy(private / "secret.npy", private / "x.npy")
    job_id = idle.submit(total(sub / "x.npy"))
    (sub / "x.npy").unlink()
    if swapped == "sub":
        sub.rmdir()
        sub.symlink_to(private)
    else:
        (sub / "x.npy").symlink_to(private / "x.npy")
    idle.start_pool(1)
    error = idle.wait(job_id)["error"]
    assert error["code"] == "bad_input" and "link" in error["message"]


def test_bad_content_fails_its_job_alone(shared):
    data = shared.folder / "data"
    np.save(data / "good.npy", np.ones(COUNT))
    (data / "cut.npy").write_bytes((data / "good.npy").read_bytes()[:-8])
    (data / "text.npy").write_text("1, 2, 3\n4, 5\n")
    (data / "alias.npy").symlink_to("good.npy")
    names = ["good.npy", "cut.npy", "text.npy", "alias.npy"]
    good, cut, text, alias = shared.finish([total(data / name) for name in names])["jobs"]
    assert good["outputs"]["out"]["values"] == alias["outputs"]["out"]["values"] == COUNT
    assert cut["error"]["code"] == text["error"]["code"] == "bad_input"
    assert "cut off" in cut["error"]["message"] and "text.npy" in text["error"]["message"]

    (data / "huge.pgm").write_text("P5 900000 900000 255 ")
    error = shared.finish(total(data / "huge.pgm"))["error"]
    assert error["code"] == "bad_input" and "promises" in error["message"]


def test_bad_content_does_not_hide_a_forbidden_path(idle):
    bad, secret = idle.folder / "data" / "text.npy", idle.folder / "data-private" / "secret.npy"
    bad.write_bytes(bytes(9))
    error = idle.expect(403, "POST", "/v1/jobs", {"steps": [total(bad), total(secret)]})["error"]
    assert error["field"] == "/steps/1/inputs/x/path"


@pytest.mark.parametrize("count", [1, 200])
def test_a_repeated_request_converts_no_file_again(idle, count):
    path, scratch = idle.folder / "data" / "swapped.npy", idle.state / "incoming"
    np.save(path, np.ones(COUNT, ">f8"))

    def post_and_watch():
        os.utime(scratch, (0, 0))
        reply = idle.request("POST", "/v1/jobs", [total(path)] * count, {"Idempotency-Key": "k"})
        return [job["id"] for job in reply.json["jobs"]], scratch.stat().st_mtime > 0

    ids, converted = post_and_watch()
    assert converted and post_and_watch() == (ids, False)
    idle.start_pool(1)
    assert idle.wait(ids[-1])["outputs"]["out"]["values"] == COUNT


def test_queued_jobs_keep_their_files_over_a_restart_and_notice_a_change_of_shape(idle):
    data = idle.folder / "data"
    np.save(data / "same.npy", np.ones(COUNT))
    np.save(data / "other.npy", np.ones(COUNT))
    np.save(data / "swapped.npy", np.ones(COUNT, ">f8"))
    names = ["same.npy", "other.npy", "swapped.npy", "swapped.npy"]
    ids = idle.submit_all([total(data / name) for name in names])
    idle.expect(200, "POST", f"/v1/jobs/{ids.pop()}/cancel")
    np.save(data / "same.npy", np.full(COUNT, 2.0))
    np.save(data / "other.npy", np.ones(COUNT, "int64"))
    idle.kill_daemon()
    idle.start_daemon()
    idle.start_pool(1)
    same, other, swapped = map(idle.wait, ids)
    assert same["outputs"]["out"]["values"] == 2 * swapped["outputs"]["out"]["values"] == 2 * COUNT
    assert other["error"]["code"] == "bad_input" and "has changed" in other["error"]["message"]
    until(lambda: not idle.files(), "the copy to go")


def test_a_folder_that_is_no_longer_allowed_is_not_read_after_a_restart(idle):
    np.save(idle.folder / "data" / "x.npy", np.ones(COUNT))
    job_id = idle.submit(total(idle.folder / "data" / "x.npy"))
    idle.kill_daemon()
    idle.daemon_flags = []
    idle.start_daemon()
    assert "no longer" in idle.job(job_id)["error"]["message"]
    assert scraping.total(scraping.scrape(idle), "jobs_finished_total", state="failed") == 1


def test_a_changed_file_is_never_served_from_the_cache(shared):
    path = shared.folder / "data" / "changing.npy"
    np.save(path, np.zeros(COUNT))
    assert [total_and_hits(shared, path) for _ in range(2)] == [(0, 0), (0, 1)]
    times = os.stat(path)
    for value in range(1, 30):
        with path.open("r+b") as file:
            file.seek(-8, os.SEEK_END)
            file.write(np.float64(value).tobytes())
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
        assert total_and_hits(shared, path) == (value, 0)

    # Only the first of these writes touches the file's times.
    mapped = np.load(path, mmap_mode="r+")
    for value in range(3):
        mapped[-1] = value
        assert total_and_hits(shared, path) == (value, 0)
