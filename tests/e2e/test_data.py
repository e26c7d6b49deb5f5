"""Uploads as people really have them, and downloads."""

import bz2
import contextlib
import gzip
import io
import lzma
import pickle
import select
import signal
import struct
import tarfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy.io import savemat

from harness import npy_bytes, until
from usage import peak_bytes


def round_trip(service, content):
    return service.download(f"/v1/data/{service.upload(content)['data']}/content")


def assert_stored_as(got, want):
    assert_array_equal(got, want.astype(want.dtype.newbyteorder("<")), strict=True)
    assert got.flags.c_contiguous


def with_header(text, data=b""):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(text)) + text.encode() + data


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
def test_any_byte_order_layout_and_version_gives_the_same_array(daemon, order, version):
    for shape in [(), (0,), (4, 0, 2), (5,), (3, 4), (2, 1, 3, 5), (301, 173), (2,) * 17]:
        for dtype in ["?", "i1", ">i2", "<u4", ">u8", ">f2", "<f4", ">f4", ">f8"]:
            x = np.array((np.arange(np.prod(shape)) % 251).reshape(shape), dtype, order=order)
            assert_stored_as(round_trip(daemon, npy_bytes(x, version)), x)


@pytest.mark.parametrize(
    "shape", [(1500, 1700), (3, 900001), (900001, 3), (130, 140, 150)], ids=str
)
def test_a_fortran_array_larger_than_the_converters_buffer(daemon, shape):
    x = np.asfortranarray(np.arange(np.prod(shape), dtype=">i4").reshape(shape))
    assert_stored_as(round_trip(daemon, x), x)
    until(lambda: len(daemon.files()) == 1, "the upload's scratch file to go")


@pytest.mark.parametrize("count", [3, 30000])
def test_headers_that_other_writers_make(daemon, count):
    x = np.arange(count, dtype="<i8")
    for header in [
        f"{{'descr': '<i8', 'fortran_order': False, 'shape': ({count}L,), }}\n",
        f'{{"shape":({count}),"fortran_order":False,"descr":"=i8"}}',
        f"{{u'descr': u'<i8', 'fortran_order': True, 'shape': ( {count}, )}}" + " " * 500,
    ]:
        assert_stored_as(round_trip(daemon, with_header(header, x.tobytes())), x)


def test_public_npy_files_load_as_numpy_loads_them(daemon, public_data):
    paths = sorted((public_data / "npy").glob("*.npy"))
    assert paths
    for path in paths:
        with (
            pytest.warns()
            if "python2" in path.name and np.__version__ >= "1.25"
            else contextlib.nullcontext()
        ):
            want = np.load(path)
        if want.dtype.names:
            assert (
                "structured"
                in daemon.expect(422, "POST", "/v1/data", path.read_bytes())["error"]["message"]
            )
        else:
            assert_stored_as(round_trip(daemon, path.read_bytes()), want)


def test_a_gzipped_npy_file_gives_the_same_array(daemon):
    for shape in [(), (0, 3), (3, 4), (601, 573), (2,) * 17]:
        for dtype, order in [("<i4", "C"), (">f8", "C"), ("u1", "F")]:
            x = np.array((np.arange(np.prod(shape)) % 251).reshape(shape), dtype, order=order)
            content = npy_bytes(x)
            members = gzip.compress(content[:9]) + gzip.compress(content[9:], 1)
            assert_stored_as(round_trip(daemon, members), x)


def upload_as(service, content, dtype):
    data = service.expect(201, "POST", f"/v1/data?dtype={dtype}", content)
    assert data["dtype"] == dtype
    return service.download(f"/v1/data/{data['id']}/content"), data["warnings"]


def test_dtype_gives_what_the_cast_op_gives(cluster):
    edges = [sign * 2**bits + step for sign in (1, -1) for bits in range(65) for step in (-1, 0, 1)]
    reals = [*edges, 0.5, 1.5, -0.5, 254.5, 255.5, 65519, 65520, 1e300, np.nan, np.inf, -np.inf]
    dtypes = [
        "bool",
        "int8",
        "int64",
        "uint8",
        "uint32",
        "uint64",
        "float16",
        "bfloat16",
        "float32",
    ]
    for x in [
        np.array(reals, "float64"),
        np.array([edge for edge in edges if -(2**63) <= edge < 2**63], "int64"),
        np.array([edge for edge in edges if 0 <= edge < 2**64], "uint64"),
    ]:
        stored = cluster.upload(x)
        for dtype in dtypes:
            want = cluster.compute("cast", {"dtype": dtype}, x=stored)
            assert_array_equal(upload_as(cluster, npy_bytes(x), dtype)[0], want, strict=True)


def test_dtype_counts_what_it_cannot_hold(daemon):
    x = np.tile([0.4, -0.5, 255.4, 255.5, -1, np.inf, np.nan], (30000, 1))
    got, (saturated, nans) = upload_as(daemon, gzip.compress(npy_bytes(x.T), 1), "uint8")
    assert_stored_as(got, np.tile(np.uint8([0, 0, 255, 255, 0, 255, 0]), (30000, 1)).T)
    assert saturated.startswith("90000 values lay outside the range of uint8")
    assert nans.startswith("30000 values were NaN")
    until(lambda: len(daemon.files()) == 1, "the upload's scratch files to go")

    got, (overflow,) = upload_as(daemon, npy_bytes(np.array([1e5, np.inf, np.nan])), "float16")
    assert_stored_as(got, np.float16([np.inf, np.inf, np.nan]))
    assert overflow.startswith("1 value lay outside")
    got, warnings = upload_as(daemon, b"P2 2 1 255 7 255", "float32")
    assert got.tolist() == [[7, 255]] and warnings == []


def test_a_table_that_begins_like_another_format_is_a_table(daemon):
    for name in ["P2", "P5", "BMI", "GIF8", "CDF", "PAR1", "PK"]:
        content = f"{name}\tP3\n1\t2\n"
        for encoding in ("utf-8", "utf-16"):
            assert round_trip(daemon, content.encode(encoding)).tolist() == [[1, 2]]


def test_columns_are_refused_for_a_file_that_is_no_table(empty):
    for content, kind in [(npy_bytes(np.eye(2)), ".npy array"), (b"P2 2 1 255 7 8", "PGM")]:
        message = empty.expect(422, "POST", "/v1/data?columns=1", content)["error"]["message"]
        assert "'columns'" in message and kind in message


def test_a_gzipped_header_that_promises_too_much_is_refused(empty):
    header = with_header("{'descr': '<f8', 'fortran_order': False, 'shape': (100000, 100000)}")
    error = empty.expect(413, "POST", "/v1/data", gzip.compress(header))["error"]
    assert str(64 << 30) in error["message"]


def test_long_conversions_hold_up_no_other_upload(daemon):
    endless = gzip.compress(npy_bytes(np.ones(3))) + gzip.compress(bytes(1 << 24)) * 300
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(contextlib.closing(daemon.connect())) for _ in range(5)]
        for connection in connections:
            connection.request(
                "PUT", "/v1/data", endless, {"Authorization": f"Bearer {daemon.token}"}
            )
        until(lambda: len(daemon.files()) >= 10, "each conversion to begin")
        assert_stored_as(round_trip(daemon, np.arange(3)), np.arange(3))
        assert select.select([connection.sock for connection in connections], [], [], 0)[0] == []
        daemon.kill_daemon()
    daemon.start_daemon()


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def picture_as(kind):
    return written(lambda file: Image.new("RGB", (4, 4)).save(file, kind))


def write_tar(file):
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("x.csv"))


GOOD = npy_bytes(np.ones(1 << 19, "float64"))
UNUSABLE = [
    (npy_bytes(np.array([{}, []], object)), "pickled"),
    (pickle.dumps(np.ones(3)), "pickle"),
    (npy_bytes(np.zeros(3, "i4,f8")), "structured"),
    (npy_bytes(np.zeros(1, [(f"field{i}", "f4") for i in range(5000)]), (2, 0)), "structured"),
    (npy_bytes(np.ones(3, "complex64")), "complex"),
    (npy_bytes(np.array(["a"])), "text"),
    (npy_bytes(np.zeros(3, "datetime64[ns]")), "dates"),
    (npy_bytes(np.ones(3, "longdouble")), "extended-precision"),
    (written(lambda file: np.savez(file, x=np.ones(3))), ".npz"),
    (written(lambda file: savemat(file, {"x": np.ones(3)})), "MATLAB"),
    (written(write_tar), "tar archive"),
    *[(picture_as(kind), kind) for kind in ("GIF", "TIFF", "BMP", "WebP", "PDF")],
    (bz2.compress(b"1,2"), "bzip2"),
    (lzma.compress(b"1,2"), "xz"),
    (gzip.compress(gzip.compress(b"1,2")), "gzipped twice"),
    (b'--b\r\nContent-Disposition: form-data; name="x"\r\n\r\n1\r\n--b--\r\n', "a form"),
    (np.arange(9.0).tobytes(), "binary"),
    (gzip.compress(GOOD[:-1]), ".npy file is cut off"),
    (gzip.compress(b""), "empty"),
    (gzip.compress(GOOD)[:-1], "gzip file is cut off"),
    (b"", "empty"),
    (GOOD[:4], "cut off inside its header"),
    (GOOD[:50], "cut off inside its header"),
    (
        GOOD[:-1],
        f"cut off: float64 of shape [524288] takes {len(GOOD)} bytes",
    ),
    (b"\x93NUMPY\x04" + GOOD[7:], "version 4"),
    (with_header("{'descr': '<f4', 'shape': (1,)}", b"0000"), "damaged"),
    (with_header("{'descr': '<f4', 'fortran_order': False, 'shape': (-1,)}"), "damaged"),
    (with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({2**70},)}}"), "below 2^64"),
    (
        with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({2**32}, {2**32})}}"),
        "too large",
    ),
]


def test_files_that_cannot_be_used_are_refused_by_name_and_leave_nothing(daemon):
    for content, cause in UNUSABLE:
        assert cause in daemon.expect(422, "POST", "/v1/data", content)["error"]["message"]
    assert daemon.get("/v1/data")["data"] == []
    until(lambda: not daemon.files(), "scratch files to go")


@pytest.mark.parametrize("count", [3, 30000])
def test_bytes_after_the_array_are_left_out_with_a_warning(daemon, count):
    x = np.arange(count)
    data = daemon.expect(201, "PUT", "/v1/data/x.npy", npy_bytes(x) + b"12345")
    assert data["warnings"][0].startswith("5 bytes follow")
    assert daemon.request("GET", f"/v1/data/{data['id']}/content").body == npy_bytes(x)


def test_an_upload_that_is_cut_leaves_nothing(daemon):
    with contextlib.closing(daemon.connect()) as connection:
        headers = {"Authorization": f"Bearer {daemon.token}", "Content-Length": str(len(GOOD))}
        connection.request("PUT", "/v1/data", GOOD[: 3 << 20], headers)
        until(daemon.files, "the upload to begin")
    until(lambda: not daemon.files(), "the scratch file to go")
    assert daemon.get("/v1/data")["data"] == []


def test_a_hang_up_that_comes_with_the_last_bytes_is_noticed(daemon):
    with contextlib.closing(daemon.connect()) as connection:
        headers = {"Authorization": f"Bearer {daemon.token}", "Content-Length": str(len(GOOD))}
        connection.request("PUT", "/v1/data", GOOD[: 3 << 20], headers)
        until(daemon.files, "the upload to begin")
        daemon.daemon.send_signal(signal.SIGSTOP)
        connection.send(b"more")
    daemon.daemon.send_signal(signal.SIGCONT)
    until(lambda: not daemon.files(), "the scratch file to go")


def test_an_upload_that_the_disk_cannot_take_is_a_507(daemon):
    daemon.kill_daemon()
    daemon.start_daemon(wrapper=["prlimit", f"--fsize={2 << 20}"])
    assert daemon.expect(507, "PUT", "/v1/data", GOOD)["error"]["code"] == "disk_full"
    until(lambda: not daemon.files(), "the scratch file to go")
    assert_array_equal(round_trip(daemon, np.arange(50000)), np.arange(50000))


def test_a_file_over_four_gibibytes_is_uploaded_summed_and_read_back(service):
    service.start_pool(2)
    count = (1 << 29) + 1000
    marks = {0: 1, (1 << 28) + 501: 20, (1 << 29) - 1: 300, count - 1: 4000}
    path = service.folder / "large.npy"
    x = np.lib.format.open_memmap(path, "w+", "int64", (count,))
    for place, value in marks.items():
        x[place] = value
    x.flush()
    with path.open("rb") as file:
        stored = service.upload(file)
    assert service.compute("reduce", None, 2, x=stored) == 4321
    tail = service.request(
        "GET", f"/v1/data/{stored['data']}/content", headers={"Range": "bytes=-8"}
    )
    assert struct.unpack("<q", tail.body) == (4000,)
    assert peak_bytes(service.daemon.pid) < 500_000 << 10


def test_data_is_listed_described_and_deleted_unless_a_live_job_needs_it(daemon):
    ids = [daemon.upload(np.ones((n, 100), "float32"))["data"] for n in (1, 2, 300)]
    page = daemon.get("/v1/data?limit=2")
    rest = daemon.get(f"/v1/data?limit=2&after={page['next']}")
    assert [d["id"] for d in page["data"] + rest["data"]] == ids[::-1] and rest["next"] is None
    described = daemon.get(f"/v1/data/{ids[2]}")
    assert {
        "kind": "array",
        "dtype": "float32",
        "shape": [300, 100],
        "warnings": [],
    }.items() <= described.items()

    job_id = daemon.submit({"op": "reduce", "inputs": {"x": {"data": ids[2]}}})
    assert job_id in daemon.expect(409, "DELETE", f"/v1/data/{ids[2]}")["error"]["message"]
    daemon.expect(200, "POST", f"/v1/jobs/{job_id}/cancel")
    for data_id in ids:
        daemon.expect(200, "DELETE", f"/v1/data/{data_id}")
        daemon.expect(404, "GET", f"/v1/data/{data_id}")
    until(lambda: not daemon.files(), "the file to go")


@pytest.mark.parametrize(
    "x",
    [
        np.float64(0.1),
        np.zeros((2, 0, 3)),
        np.array([[True], [False]]),
        np.array([-(2**63), 2**63 - 1]),
        np.random.default_rng(0).normal(size=(70, 50, 40)).astype("float32"),
        np.array([5e-324, -0.0, 1e300, 1 / 3]),
        np.arange(0x7C00, dtype="uint16").view("float16"),
    ],
    ids=lambda x: f"{x.dtype}{x.shape}",
)
def test_json_downloads_read_back_exactly(daemon, x):
    got = daemon.get(f"/v1/data/{daemon.upload(x)['data']}/content?format=json")
    assert got == {"dtype": x.dtype.name, "shape": list(x.shape), "values": x.tolist()}
    assert np.array(got["values"], x.dtype).tobytes() == x.tobytes()


def test_json_spells_what_it_cannot_hold_as_strings_both_ways(cluster):
    for dtype, values in [
        ("float32", ["NaN", "Infinity", "-Infinity", 1.5]),
        ("uint64", [2**63 - 1, str(2**63)]),
    ]:
        job = cluster.run(
            {
                "op": "cast",
                "params": {"dtype": dtype},
                "inputs": {"x": {"values": values, "dtype": dtype}},
            }
        )
        assert job["outputs"]["out"]["values"] == values
        assert cluster.get(f"/v1/jobs/{job['id']}/outputs/out?format=json")["values"] == values


@pytest.mark.parametrize(
    ("dtype", "count"), [("float32", 100), ("float32", 99999), ("bfloat16", 99999)]
)
def test_npy_downloads_honour_range(cluster, dtype, count):
    job = cluster.run(
        {"op": "fill", "params": {"shape": [count], "dtype": dtype, "pattern": "uniform"}}
    )
    path = f"/v1/jobs/{job['id']}/outputs/out"
    whole = cluster.request("GET", path).body
    size = len(whole)
    assert ("values" in job["outputs"]["out"]) == (count <= 1024)
    assert cluster.request("HEAD", path).headers["Content-Length"] == str(size)
    for asked, first, end in [
        ("0-9", 0, 10),
        ("101-202", 101, 203),
        ("131-", 131, size),
        ("-7", size - 7, size),
        ("5-999999999", 5, size),
    ]:
        reply = cluster.request("GET", path, headers={"Range": f"bytes={asked}"})
        assert (reply.status, reply.body) == (206, whole[first:end])
        assert reply.headers["Content-Range"] == f"bytes {first}-{end - 1}/{size}"
    assert cluster.request("GET", path, headers={"Range": f"bytes={size}-"}).status == 416
    assert cluster.request("GET", path, headers={"Range": "bytes=9-1"}).body == whole


def test_a_client_that_leaves_a_download_harms_nobody(daemon):
    x = np.arange(3_000_000)
    path = f"/v1/data/{daemon.upload(x)['data']}/content"
    for query in ("", "?format=json"):
        with contextlib.closing(daemon.connect()) as connection:
            connection.request(
                "GET", path + query, headers={"Authorization": f"Bearer {daemon.token}"}
            )
            assert connection.getresponse().read(1000)
    assert_array_equal(daemon.download(path), x)
