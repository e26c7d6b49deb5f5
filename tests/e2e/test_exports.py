"""Downloads as CSV and PNG."""

import contextlib
import io
import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from usage import peak_bytes

RANDOM = np.random.default_rng(0)


def export(service, x, form):
    return service.request("GET", f"/v1/data/{service.upload(x)['data']}/content?format={form}")


def picture(service, x):
    reply = export(service, x, "png")
    assert (reply.status, reply.headers["Content-Type"]) == (200, "image/png"), reply.body
    Image.open(io.BytesIO(reply.body)).verify()
    return np.array(Image.open(io.BytesIO(reply.body)))


def lightness(rgb):
    return rgb @ [0.2126, 0.7152, 0.0722]


def describe(x):
    return f"{x.dtype}{x.shape}"


@pytest.mark.parametrize(
    "x",
    [
        np.float64(0.1),
        np.array([[True, False]]),
        np.array([-(2**63), 2**63 - 1]),
        np.array([2**64 - 1], "uint64"),
        np.array([5e-324, -0.0, 1e300, 1 / 3, np.nan, np.inf, -np.inf]),
        RANDOM.normal(size=(701, 103)).astype("float32"),
        np.arange(0x7C00, dtype="uint16").view("float16"),
    ],
    ids=describe,
)
def test_csv_reads_back_exactly(store, x):
    reply = export(store, x, "csv")
    assert reply.headers["Content-Type"] == "text/csv"
    wide = x.astype("float64") if x.dtype.kind == "f" else x
    got = np.loadtxt(io.BytesIO(reply.body), wide.dtype, delimiter=",", ndmin=2)
    assert got.shape == (*x.shape, 1, 1)[:2]
    assert got.tobytes() == wide.tobytes()


def test_a_tables_column_names_stay_out_of_its_csv(store):
    table = store.upload(b"=1+1,@x\n-1.5,+2\n-3,4\n")["data"]
    reply = store.request("GET", f"/v1/data/{table}/content?format=csv")
    assert reply.body == b"-1.5,2.0\n-3.0,4.0\n"


def test_csv_is_plain_and_an_empty_array_is_an_empty_file(store):
    assert export(store, np.array([[0.1, 2], [-3, 1e22]]), "csv").body == b"0.1,2.0\n-3.0,1e+22\n"
    reply = export(store, np.zeros((0, 3)), "csv")
    assert (reply.status, reply.body) == (200, b"")


@pytest.mark.parametrize("shape", [(1, 1), (5, 7, 1), (5, 7, 2), (401, 333, 3), (2, 70001, 4)])
def test_bytes_are_stored_as_they_are(store, shape):
    x = RANDOM.integers(0, 256, shape, "uint8")
    assert_array_equal(picture(store, x).reshape(shape), x, strict=True)


def samples_of_16_bits(png):
    """Pillow drops half of a colour's 16 bits, so this undoes the format's five filters itself."""
    width, height, depth, colour = struct.unpack(">IIBB", png[16:26])
    assert depth == 16
    at, packed = 8, b""
    while at < len(png):
        size, kind = struct.unpack(">I4s", png[at : at + 8])
        packed += png[at + 8 : at + 8 + size] * (kind == b"IDAT")
        at += size + 12
    step = 2 * {0: 1, 4: 2, 2: 3, 6: 4}[colour]
    lines = np.frombuffer(zlib.decompress(packed), "uint8").reshape(height, -1).astype(int)
    out = np.zeros((height + 1, (width + 1) * step), int)
    for y, i in np.ndindex(height, width * step):
        left, up, corner = out[y + 1, i], out[y, i + step], out[y, i]
        nearest = min(left, up, corner, key=lambda value: abs(left + up - corner - value))
        guess = [0, left, up, (left + up) // 2, nearest][lines[y, 0]]
        out[y + 1, i + step] = (lines[y, i + 1] + guess) % 256
    return out[1:, step:].astype("uint8").view(">u2").reshape(height, width, -1)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_16_bits_stay_16(store, channels):
    x = RANDOM.integers(0, 65536, (9, 11, channels), "uint16")
    assert_array_equal(samples_of_16_bits(export(store, x, "png").body), x)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_float_colours_run_from_0_to_1(store, dtype):
    x = RANDOM.uniform(-0.2, 1.2, (20, 30, 3)).astype(dtype)
    x[0, 0] = np.nan, np.inf, -np.inf
    want = np.rint(np.nan_to_num(x.astype("float64")).clip(0, 1) * 255)
    assert_array_equal(picture(store, x), want)


def test_a_mask_is_black_and_white(store):
    x = RANDOM.random((9, 13)) < 0.5
    assert_array_equal(picture(store, x), x * 255)


def test_floats_spread_evenly_over_their_finite_range(store):
    ramp = np.linspace(-1, 1, 64).reshape(1, 64)
    colours = picture(store, ramp)[0]
    assert (np.diff(lightness(colours)) > 0).all()
    for same in (ramp * 2.0**1023, ramp * 2.0**-900, np.vstack([ramp, np.full((99, 64), -1)])):
        assert_array_equal(picture(store, same)[0], colours)
    got = picture(store, np.hstack([ramp, [[-np.inf, np.inf, np.nan]]]))[0]
    assert_array_equal(got[:-1], [*colours, colours[0], colours[-1]])
    assert np.abs(colours.astype(int) - got[-1]).sum(axis=1).min() > 100


@pytest.mark.parametrize("value", [np.int32(7), np.float32(0), np.nan, np.inf])
def test_one_value_is_one_colour(store, value):
    got = picture(store, np.full((3, 4), value))
    assert got.shape == (3, 4, 3) and (got == got[0, 0]).all()


def test_crowded_counts_and_even_labels_both_stay_apart(store):
    counts = RANDOM.geometric(0.3, (640, 512)).astype("int32")
    counts[200:400] = 100_000
    labels = np.arange(640 * 512, dtype="int32").reshape(640, 512) % 512 // 64
    for x, values in [(counts, [1, 2, 3, 4, 6, 100_000]), (labels, range(8))]:
        got = picture(store, x)
        colours = [np.unique(got[x == value], axis=0) for value in values]
        assert all(len(colour) == 1 for colour in colours)
        assert (np.diff(lightness(np.vstack(colours))) > 6).all()


@pytest.mark.parametrize(
    ("x", "form", "cause"),
    [
        (np.zeros((2, 2, 3)), "csv", "two dimensions"),
        (np.zeros((1 << 40, 0), "uint8"), "json", f"the limit is {1 << 26}"),
        (np.float32(1), "png", "height x width"),
        (np.zeros(5), "png", "height x width"),
        (np.zeros((2, 2, 5)), "png", "1 to 4 channels"),
        (np.zeros((2, 2, 3, 1)), "png", "height x width"),
        (np.zeros((0, 2)), "png", "pixels a side"),
        (np.zeros((2, 2, 0)), "png", "pixels a side"),
        (np.zeros((1, 1_000_001), "uint8"), "png", "1 to 1000000 pixels a side"),
        (np.zeros((2, 2, 3), "int32"), "png", "cast it"),
    ],
)
def test_an_array_that_the_format_cannot_hold_is_refused(store, x, form, cause):
    reply = export(store, x, form)
    assert reply.status == 422
    message = reply.json["error"]["message"]
    assert cause in message and str(list(x.shape)) in message


def test_a_large_download_is_made_only_as_it_is_read_and_may_be_left(daemon):
    path = f"/v1/data/{daemon.upload(RANDOM.integers(0, 256, (8192, 8192), 'uint8'))['data']}"
    before = peak_bytes(daemon.daemon.pid)
    for form in ("png", "csv"):
        with contextlib.closing(daemon.connect()) as connection:
            headers = {"Authorization": f"Bearer {daemon.token}"}
            connection.request("GET", f"{path}/content?format={form}", headers=headers)
            assert len(connection.getresponse().read(100_000)) == 100_000
            assert daemon.get(path)["shape"] == [8192, 8192]
    assert peak_bytes(daemon.daemon.pid) - before < 40_000 << 10


def top(service, x, query):
    return service.request("GET", f"/v1/data/{service.upload(x)['data']}/content?{query}")


@pytest.mark.parametrize(("dtype", "count"), [("i2", 1), ("f4", 1000), ("u8", 5000)])
def test_top_gives_the_largest_first_and_equals_in_their_order(store, dtype, count):
    # The scan takes two pieces, and the rows run on into a third.
    x = RANDOM.integers(-3000, 3000, 2**18 - 100).astype(dtype)
    values = x.tolist()
    want = sorted(range(x.size), key=values.__getitem__, reverse=True)[:count]
    lines = top(store, x, f"top={count}&format=csv").body.decode().splitlines()
    assert lines == ["index,value", *(f"{i},{values[i]}" for i in want)]


def test_top_is_json_by_default_and_puts_nan_last(store):
    x = np.array([np.nan, -0.0, -np.inf, 0.0, np.inf, -2.5, -np.nan])
    want = [(4, "Infinity"), (1, 0), (3, 0), (5, -2.5), (2, "-Infinity"), (0, "NaN"), (6, "NaN")]
    assert top(store, x, "top=9").json == [{"index": i, "value": v} for i, v in want]
    assert top(store, np.zeros(0), "top=9").json == []


@pytest.mark.parametrize(
    ("shape", "query", "cause"),
    [
        ((2, 2), "top=1", "for a vector, and this array has shape [2, 2]"),
        ((2,), "top=0", "from 1 to 1000000"),
        ((2,), "top=1.5", "whole number"),
        ((2,), "top=1&format=npy", "json or csv"),
    ],
)
def test_a_top_that_cannot_be_had_is_refused_before_any_job(store, shape, query, cause):
    job = {"op": "fill", "params": {"shape": shape}}
    for reply in top(store, np.ones(shape), query), store.request("POST", f"/v1/run?{query}", job):
        assert reply.status == 422 and cause in reply.json["error"]["message"]
    assert store.get("/v1/jobs")["jobs"] == []
