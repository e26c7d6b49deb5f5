"""Images as uploads: PNG, JPEG, PGM and PPM."""

import gzip
import io
import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

from harness import until
from usage import peak_bytes

ADAM7 = [
    (0, 0, 8, 8),
    (0, 4, 8, 8),
    (4, 0, 8, 4),
    (0, 2, 4, 4),
    (2, 0, 4, 2),
    (0, 1, 2, 2),
    (1, 0, 2, 1),
]
GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
CHANNELS = {GREY: (), RGB: (3,), PALETTE: (), GREY_ALPHA: (2,), RGBA: (4,)}


def read(service, content):
    """The array that a file becomes, and the warnings."""
    data = service.expect(201, "POST", "/v1/data", content)
    got = service.download(f"/v1/data/{data['id']}/content")
    service.expect(200, "DELETE", f"/v1/data/{data['id']}")
    return got, data["warnings"]


def assert_reads_as(service, content, want, warning=None):
    got, warnings = read(service, content)
    assert_array_equal(got, want, strict=True)
    assert [warning in text for text in warnings] == [True] if warning else warnings == []


def noise(shape, white=255):
    dtype = "uint8" if white < 256 else "uint16"
    return np.random.default_rng(0).integers(0, white, shape, dtype, endpoint=True)


def chunk(name, data=b""):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png_around(pixels, height, width, depth=8, colour=GREY, interlaced=False, extra=b""):
    header = chunk(b"IHDR", struct.pack(">2I5B", width, height, depth, colour, 0, 0, interlaced))
    return b"\x89PNG\r\n\x1a\n" + header + extra + chunk(b"IDAT", pixels) + chunk(b"IEND")


def png(samples, depth=8, colour=GREY, interlaced=False, extra=b""):
    """Pillow writes neither interlaced files nor every depth."""
    lines = []
    for top, left, down, across in ADAM7 if interlaced else [(0, 0, 1, 1)]:
        for row in samples[top::down, left::across]:
            if depth < 8:
                row = np.packbits(np.unpackbits(row[:, None], axis=1)[:, -depth:])
            if row.size:
                lines.append(b"\0" + row.astype(">u2" if depth == 16 else "u1").tobytes())
    pixels = zlib.compress(b"".join(lines), 0)
    return png_around(pixels, *samples.shape[:2], depth, colour, interlaced, extra)


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def picture(mode, height=37, width=53):
    channels = len(Image.new(mode, (1, 1)).getbands())
    small = Image.frombytes(mode, (7, 5), noise((5, 7, channels)).tobytes())
    return small.resize((width, height), Image.Resampling.BILINEAR)


def shown(content):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    return np.asarray(image.convert("RGB") if image.mode == "CMYK" else image)


def assert_looks_like(service, content, want):
    """Two builds of libjpeg may round differently."""
    got, warnings = read(service, content)
    assert (got.shape, got.dtype, warnings) == (want.shape, np.uint8, [])
    assert (np.maximum(got, want) - np.minimum(got, want)).max() <= 2


def exif(orientation, order="<"):
    tags = Image.Exif()
    tags.endian = order
    tags[0x0112] = orientation
    return tags


def jpeg_of_size(height, width, **options):
    content = saved(picture("RGB"), "JPEG", **options)
    return content.replace(struct.pack(">2H", 37, 53), struct.pack(">2H", height, width), 1)


def netpbm(samples, white, text):
    kind = samples.ndim + (0 if text else 3)
    header = f"P{kind}\n{samples.shape[1]} {samples.shape[0]}\n{white}\n".encode()
    if text:
        return header + " ".join(map(str, samples.flat)).encode()
    return header + samples.astype(samples.dtype.newbyteorder(">")).tobytes()


@pytest.mark.parametrize("interlaced", [False, True])
def test_a_png_of_any_colour_type_and_depth_gives_its_stored_samples(daemon, interlaced):
    gamma = chunk(b"gAMA", struct.pack(">I", 100000))
    for colour in (GREY, RGB, GREY_ALPHA, RGBA):
        key = chunk(b"tRNS", bytes(2 + 2 * colour)) if colour in (GREY, RGB) else b""
        for depth in (1, 2, 4, 8, 16) if colour == GREY else (8, 16):
            for size in [(1, 1), (3, 2), (19, 13)]:
                x = noise(size + CHANNELS[colour], 2**depth - 1)
                warning = f"white is {2**depth - 1}," if depth < 8 else None
                assert_reads_as(daemon, png(x, depth, colour, interlaced, gamma + key), x, warning)


@pytest.mark.parametrize("interlaced", [False, True])
def test_a_palette_becomes_rgb_or_rgba(daemon, interlaced):
    for depth in (1, 2, 4, 8):
        colours, x = noise((2**depth, 4)), noise((19, 13), 2**depth - 1)
        colours[-1, 3] = 255  # Opaque entries at the end may be left out.
        palette = chunk(b"PLTE", colours[:, :3].tobytes())
        alphas = chunk(b"tRNS", colours[:-1, 3].tobytes())
        assert_reads_as(daemon, png(x, depth, PALETTE, interlaced, palette), colours[x, :3])
        assert_reads_as(daemon, png(x, depth, PALETTE, interlaced, palette + alphas), colours[x])


def test_images_of_several_bands_are_whole_gzipped_or_not(daemon):
    x = noise((701, 613, 3), 65535)
    for content in png(x, 16, RGB), png(x, 16, RGB, interlaced=True), netpbm(x, 65535, False):
        assert_reads_as(daemon, content, x)
        assert_reads_as(daemon, gzip.compress(content, 0), x)


def test_what_a_png_holds_beside_its_image_is_passed_over(daemon):
    first, x = picture("RGB"), noise((5, 4))
    animated = saved(first, "PNG", save_all=True, append_images=[first.rotate(90)])
    assert_reads_as(daemon, animated, np.asarray(first), "animated")
    extra = chunk(b"iCCP", b"broken\0\0profile") + chunk(b"tEXt", b"k\0" + b"v" * 99999) * 9
    assert_reads_as(daemon, png(x, extra=extra) + b"more", x)


def test_a_jpeg_of_any_kind_looks_as_pillow_shows_it(daemon):
    for mode in ("L", "RGB", "CMYK"):
        for options in [
            {},
            {"progressive": True},
            {"subsampling": 0, "icc_profile": bytes(200000)},
        ]:
            content = saved(picture(mode), "JPEG", **options)
            assert_looks_like(daemon, content, shown(content))
            assert_looks_like(daemon, gzip.compress(content), shown(content))
    cmyk = saved(picture("CMYK"), "JPEG")
    transform = cmyk.index(b"Adobe") + 11
    ycck = cmyk[:transform] + b"\2" + cmyk[transform + 1 :]
    assert not np.array_equal(shown(ycck), shown(cmyk))
    assert_looks_like(daemon, ycck, shown(ycck))


def test_a_jpeg_is_turned_upright(daemon):
    xmp = b"\xff\xe1\0\x22http://ns.adobe.com/xap/1.0/\0<a>"
    for orientation in range(10):  # 0 and 9 mean nothing.
        for mode, order in [("L", "<"), ("RGB", ">"), ("CMYK", "<")]:
            content = saved(picture(mode), "JPEG", exif=exif(orientation, order))
            want = shown(content)
            assert want.shape[0] == (53 if 5 <= orientation <= 8 else 37)
            assert_looks_like(daemon, content[:2] + xmp + content[2:], want)


@pytest.mark.parametrize(("orientation", "height"), [(1, 301), (3, 301), (6, 2903), (8, 2903)])
def test_a_jpeg_of_several_bands_is_turned_upright(daemon, orientation, height):
    content = saved(picture("RGB", height, 4001), "JPEG", exif=exif(orientation))
    assert_looks_like(daemon, content, shown(content))


def test_what_cameras_add_to_a_jpeg_changes_nothing(daemon):
    content = saved(picture("RGB"), "JPEG")
    tables, scan = content.index(b"\xff\xdb"), content.index(b"\xff\xda")
    for changed in [
        content + b"a video",
        content[:tables] + b"\0\0" + content[tables:],
        content[:tables] + b"\xff\xe1\0\x0cExif\0\0junk" + content[tables:],
        content[: scan + 12] + b"\0" + content[scan + 13 :],
    ]:
        assert_looks_like(daemon, changed, shown(content))
    padded = content[:-2] + bytes(12) + content[-2:]
    assert_reads_as(daemon, padded, read(daemon, content)[0], "stray bytes")


@pytest.mark.parametrize("text", [False, True])
def test_pgm_and_ppm_give_their_stored_samples(daemon, text):
    for white in (1, 100, 255, 256, 4095, 65535):
        for shape in [(1, 1), (7, 5), (7, 5, 3)]:
            x = noise(shape, white)
            warning = None if white in (255, 65535) else f"white is {white},"
            assert_reads_as(daemon, netpbm(x, white, text), x, warning)


def test_a_pgm_may_be_laid_out_in_any_way(daemon):
    x = np.array([[10, 32, 35], [13, 0, 255]], "uint8")  # They look like blanks and a comment.
    text = b"10 32 35\n13 0 255\n"
    for content in [
        b"P5 3 2 255 " + x.tobytes(),
        b"P5\r3 2\r255\r" + x.tobytes(),
        b"P5\r\n3 2\r\n255\r\n" + x.tobytes() + b"\r\n",
        b"P5# a\n#" + b"b" * 70000 + b"\n3#c\n\t2\n\n255#d\n" + x.tobytes(),
        b"\xef\xbb\xbfP2\r\n3\r\n2\r\n255\r\n" + text.replace(b"\n", b" # row\r\n"),
    ]:
        assert_reads_as(daemon, content, x)
    assert_reads_as(daemon, netpbm(x, 255, False) * 2, x, "several images")


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


def damaged_images():
    good_png = png(noise((9, 9)))
    pixels = zlib.compress(bytes(90), 0)
    jpeg = saved(picture("RGB", 200, 200), "JPEG")
    progressive = saved(picture("RGB"), "JPEG", progressive=True)
    return [
        (flipped(good_png, -13), "CRC error"),
        (good_png.replace(b"\r\n", b"\n"), "ASCII conversion"),
        (png_around(flipped(pixels, 20), 9, 9), "incorrect data check"),
        (png_around(pixels, 10, 9), "Not enough image data"),
        (png_around(pixels, 8, 9), "Too much image data"),
        (png_around(pixels, 9, 9, colour=PALETTE), "Missing PLTE"),
        (flipped(gzip.compress(good_png + bytes(1 << 20)), -6), "gzip file is damaged"),
        (jpeg[:-500] + b"\xff\xd9", "premature end"),
        (jpeg[:-900] + jpeg[-1500:], "Corrupt JPEG data"),
        (jpeg_of_size(60000, 60000), "premature end"),
        (jpeg.replace(b"\xff\xc0\0\x11\x08", b"\xff\xc0\0\x11\x0c"), "precision 12"),
        (progressive[: progressive.rindex(b"\xff\xda")] + b"\xff\xd9", "detail missing"),
        (b"P5 2 1 100 \x01\x65", "holds 101"),
        (b"P5 1 1 300 \x01\x2d", "holds 301"),
        (b"P2 2 1 255 1 256", "holds 256"),
        (b"P2\n2 1\n255\n1 2.5", "line 4 of the PGM file"),
        (b"P2 2 1 255 1 2 3", "more than the shape [1, 2]"),
        (b"P6 1 1 255 abcd", "more than the shape [1, 1, 3]"),
        (b"P5 0 1 255 ", "0 x 1 pixels"),
        (b"P5 1 1 65536 ab", "1 to 65535"),
        (b"P5 1 99999999999999999999999 255 a", "below 2^32"),
        (b"P1\n2 2\n0 1\n1 0\n", "PBM"),
    ]


def test_a_damaged_image_is_refused_with_the_cause_and_leaves_nothing(daemon):
    for content, cause in damaged_images():
        assert cause in daemon.expect(422, "POST", "/v1/data", content)["error"]["message"]
    assert daemon.get("/v1/data")["data"] == []
    until(lambda: not daemon.files(), "scratch files to go")


def test_an_image_that_is_cut_anywhere_is_refused(daemon):
    x = noise((9, 9))
    jpegs = [saved(picture("L"), "JPEG", exif=exif(6), progressive=p) for p in (False, True)]
    for content in [png(x), png(x, interlaced=True), netpbm(x, 255, False), *jpegs]:
        for form in content, gzip.compress(content):
            for size in range(len(form) - 1, 3, -23):
                error = daemon.expect(422, "POST", "/v1/data", form[:size])["error"]
                assert "cut off" in error["message"]


def test_a_header_that_promises_too_much_is_refused_before_any_allocation(daemon):

    before = peak_bytes(daemon.daemon.pid)
    for content, limit in [
        (png_around(b"", 2**31 - 1, 2**31 - 1, 16, RGBA), 1000000),
        (png_around(b"", 10**6, 10**6, interlaced=True), 64 << 30),
        (png_around(b"", 2**31 - 1, 10**6), 64 << 30),
        (b"P6 900000 900000 65535 ", 64 << 30),
        (jpeg_of_size(30000, 30000, progressive=True), 1 << 30),
    ]:
        assert str(limit) in daemon.expect(413, "POST", "/v1/data", content)["error"]["message"]
    assert peak_bytes(daemon.daemon.pid) - before < 30_000 << 10

    # Nor is an image that is read ever in memory whole.
    large = png_around(zlib.compress(bytes(10001 * 10000), 1), 10000, 10000)
    assert daemon.expect(201, "POST", "/v1/data", large)["shape"] == [10000, 10000]
    assert peak_bytes(daemon.daemon.pid) - before < 50_000 << 10


def test_a_jpeg_with_endless_scans_is_refused(daemon):
    content = saved(picture("L"), "JPEG", progressive=True)
    first = content.index(b"\xff\xda")
    scan = content[first : content.index(b"\xff\xc4", first)]
    scan = scan[:9] + b"\0" + scan[10:]  # With all its bits, it may be repeated.
    error = daemon.expect(413, "POST", "/v1/data", content[:first] + scan * 101 + b"\xff\xd9")
    assert "100 scans" in error["error"]["message"]


def test_public_images_read_as_pillow_reads_them(daemon, public_data):
    jpegs, others = list(public_data.glob("jpeg/*.jpg")), list(public_data.glob("p*/*.p[ng][gm]"))
    assert jpegs and others
    for path in jpegs:
        assert_looks_like(daemon, path.read_bytes(), shown(path.read_bytes()))
    for path in others:
        got, _ = read(daemon, path.read_bytes())
        with Image.open(path) as image:
            want = np.asarray(image.convert("RGB") if image.mode == "P" else image)
        if path.stem in ("basn0g02", "basn0g04"):  # Pillow scales these,
            got = got * (255 // (2 ** int(path.stem[-1]) - 1))
        if got.ndim == 3 and got.dtype == np.uint16:  # cuts these to 8 bits, and makes them RGBA.
            got = got[..., [0, 0, 0, 1]] >> 8 if got.shape[2] == 2 else got >> 8
        assert_array_equal(got, want, path.name)
