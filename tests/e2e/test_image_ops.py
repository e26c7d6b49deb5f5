"""The image ops agree with SciPy, on both back ends."""

import numpy as np
import pytest
from scipy import ndimage

import reference
from samples import FLOATS, INTEGERS, assert_close, assert_same, sample

NUMBERS = INTEGERS + FLOATS
MODES = {"zero": "constant", "nearest": "nearest", "reflect": "reflect"}

# Fewer rows than ranks, smaller than a mask, thin, whole tiles, odd, and several channels.
SHAPES = [(1, 1), (2, 3), (1, 700), (500, 2), (32, 256), (67, 531), (53, 171, 3), (9, 21, 70)]


def assert_rounded(got, want, dtype, scale=None):
    """`want` is exact. An integer may round either way only where the arithmetic cannot tell."""
    size = np.dtype(dtype).itemsize
    single = size == 1 or dtype in ("float16", "float32")
    margin = (1e-6 if single else 1e-14) * (scale or abs(want).max(initial=0))
    if dtype in FLOATS:
        assert_close(got, want, dtype, np.finfo(dtype).eps, margin)
    else:
        limits = np.iinfo(dtype)
        assert_close(got, want.clip(float(limits.min), float(limits.max)), dtype, 0, 0.5 + margin)


def with_channels(values, image, filler):
    return (*values[: image.ndim], *[filler] * (image.ndim - 2))


@pytest.mark.parametrize("dtype", NUMBERS)
def test_greyscale_on_every_type(cluster, dtype):
    for channels in (1, 2, 3, 4):
        image = sample((61, 133, channels), dtype)
        got = cluster.compute("greyscale", image=image)
        if channels < 3:
            assert_same(got, image[..., 0])
        else:
            assert_rounded(got, image[..., :3].astype("f8") @ [0.2126, 0.7152, 0.0722], dtype)


def test_greyscale_takes_weights_and_saturates(cluster, gpus):
    image = sample((701, 93, 3), "uint8")
    got = cluster.compute("greyscale", {"weights": [2, -1, 0.5]}, gpus, image=image)
    assert_same(got, np.rint(image @ np.array([2, -1, 0.5])).clip(0, 255).astype("uint8"))
    assert_same(cluster.compute("greyscale", None, gpus, image=got), got)


def check_box(cluster, image, radius, gpus=1):
    got = cluster.compute("blur", {"radius": radius}, gpus, image=image)
    want = reference.box_mean(image, radius, ndimage)
    if image.dtype == "uint8" and radius < 30:
        assert_same(got, np.rint(want).astype("uint8"))
    assert_rounded(got, want, image.dtype.name, abs(image.astype("f8")).max())


def check_gaussian(cluster, image, sigma, gpus=1):
    got = cluster.compute("blur", {"sigma": sigma}, gpus, image=image)
    wide = image.astype("float64")
    want = ndimage.gaussian_filter(wide, with_channels([sigma] * 2, image, 0), mode="nearest")
    assert_rounded(got, want, image.dtype.name, (1 + sigma / 4) * abs(wide).max())


@pytest.mark.parametrize("shape", [*SHAPES, (1,), (3001,), (40, 1, 3)], ids=str)
def test_blur_on_awkward_shapes(cluster, gpus, shape):
    for dtype in ("uint8", "float32"):
        check_box(cluster, sample(shape, dtype), 1, gpus)
        check_gaussian(cluster, sample(shape, dtype), 2, gpus)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_blur_on_every_type(cluster, dtype):
    check_box(cluster, sample((45, 101, 3), dtype), 2)
    check_gaussian(cluster, sample((45, 301), dtype), 1.3)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_blur_of_bytes_at_every_alignment_of_its_rows(cluster, channels):
    for width in range(560 // channels, 560 // channels + 16):
        check_box(cluster, sample((19, width, channels), "uint8", width), 1)
    check_box(cluster, np.full((5, 200, channels), 255, "uint8"), 1)


@pytest.mark.parametrize("radius", [8, 9, 21, 22, 64, 65, 400])
def test_blur_with_a_wide_reach(cluster, radius):
    for shape in [(19, 600), (70, 111, 3) if radius < 400 else (5, 111, 3)]:
        check_box(cluster, sample(shape, "uint8"), radius)
        check_gaussian(cluster, sample(shape, "float32"), radius / 4)


def test_blur_defaults_to_a_box_of_three_and_a_tiny_sigma_changes_nothing(cluster):
    assert cluster.compute("blur", image=[[0, 0, 36], [0, 0, 0]]).tolist() == [[0, 6, 9]] * 2
    image = sample((20, 30), "float32")
    assert_same(cluster.compute("blur", {"sigma": 0.1}, image=image), image)


def convolved_by_scipy(image, mask, border="zero", flip=True):
    """Padded first, since SciPy's own reflection goes wrong beyond a small image's size."""
    reach = [side // 2 for side in mask.shape] + [0] * (image.ndim - mask.ndim)
    padding = {"zero": "constant", "nearest": "edge", "reflect": "symmetric"}[border]
    padded = np.pad(image.astype("float64"), [(r, r) for r in reach], padding)
    weights = mask.astype("float64").reshape(with_channels(mask.shape, image, 1))
    whole = (ndimage.convolve if flip else ndimage.correlate)(padded, weights, mode="constant")
    return whole[tuple(slice(r, r + side) for r, side in zip(reach, image.shape, strict=True))]


def check_convolution(cluster, image, mask, gpus=1, **params):
    got = cluster.compute("convolve", params, gpus, image=image, mask=mask)
    scale = abs(image.astype("f8")).max() * abs(mask.astype("f8")).sum()
    assert_rounded(got, convolved_by_scipy(image, mask, **params), image.dtype.name, scale)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_convolve_on_awkward_shapes(cluster, gpus, shape):
    for border, side in zip(MODES, (5, 3, 9), strict=True):
        mask = sample((side, side), "float32", 1)
        check_convolution(cluster, sample(shape, "float32"), mask, gpus, border=border)


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 5])
def test_small_filters_with_every_count_of_channels(cluster, channels):
    for side, dtype, border in zip(
        (3, 5, 7, 9), ("uint8", "float32") * 2, [*MODES, "zero"], strict=True
    ):
        image = sample((90, 600 // channels, channels), dtype)
        mask = abs(sample((side, side), "float32", 1)) / side**2
        check_convolution(cluster, image, mask, border=border)
        check_gaussian(cluster, image, (side - 1) / 4)


@pytest.mark.parametrize("border", MODES)
def test_convolve_has_scipys_borders(cluster, border):
    for image, mask in [((40, 150), (5, 7)), ((3001,), (63,))]:
        image, mask = sample(image, "float64"), sample(mask, "float64", 1)
        got = cluster.compute("convolve", {"border": border}, image=image, mask=mask)
        assert_close(got, ndimage.convolve(image, mask, mode=MODES[border]), "f8", 0, 1e-13)


@pytest.mark.parametrize("sides", [(1, 1), (1, 63), (63, 1), (7, 3), (11, 25), (63, 63)], ids=str)
def test_convolve_with_every_kind_of_mask(cluster, sides):
    mask = sample(sides, "float64", 1)
    check_convolution(cluster, sample((35, 140), "float32"), mask, border="reflect", flip=False)
    check_convolution(cluster, sample((18, 45, 3), "uint8"), abs(mask) / abs(mask).sum())


@pytest.mark.parametrize("dtype", NUMBERS)
def test_convolve_on_every_type_rounds_and_saturates(cluster, dtype):
    sharpen = np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]], "int8")
    check_convolution(cluster, sample((45, 101, 2), dtype), sharpen, border="nearest")
    check_convolution(cluster, sample(1001, dtype), sample(5, "float16", 1))


def test_a_nan_spreads_only_as_far_as_it_is_weighed(cluster):
    image = sample((40, 300), "float32")
    image[17, 128], image[0, 5] = np.nan, np.inf
    sobel = np.array([[1, 0, -1], [2, 0, -2], [1, 0, -1]], "float32")
    for op, params, inputs, want in [
        ("convolve", None, {"mask": sobel}, ndimage.convolve(image, sobel, mode="constant")),
        ("blur", {"sigma": 1}, {}, ndimage.gaussian_filter(image, 1, mode="nearest")),
        ("resize", {"width": 300, "height": 40}, {}, image),
    ]:
        got = cluster.compute(op, params, image=image, **inputs)
        np.testing.assert_allclose(got, want, atol=1e-5)


def test_convolve_drops_the_tiny_weights_that_scipy_does(cluster):
    x = np.array([1, np.nan, 3, 4])
    for tiny in (2.0**-52, 2.0**-51):
        mask = np.array([tiny, 1, tiny])
        got = cluster.compute("convolve", image=x, mask=mask)
        np.testing.assert_allclose(got, ndimage.convolve(x, mask, mode="constant"))


def test_convolutions_that_follow_each_other_keep_their_own_masks(cluster):
    image = want = sample((40, 150), "float32")
    steps, source = [], cluster.upload(image)
    for i in range(6):
        mask = sample((3, 3), "float64", i) / 3
        want = convolved_by_scipy(want, mask)
        inputs = {"image": source, "mask": mask.tolist()}
        steps.append({"name": f"s{i}", "op": "convolve", "inputs": inputs})
        source = {"step": f"s{i}"}
    assert_close(cluster.output(cluster.run({"steps": steps})), want, "float32", 0, 1e-4)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_box_of_the_largest_floats_does_not_overflow(cluster, dtype):
    for shape in [(40,), (40, 300)]:
        image = np.full(shape, np.finfo(dtype).min * 0.99, dtype)
        assert_close(cluster.compute("blur", {"radius": 2}, image=image), image, dtype, 1e-6)


def check_resize(cluster, image, width, height, gpus=1):
    got = cluster.compute("resize", {"width": width, "height": height}, gpus, image=image)
    wide = image.astype("float64")
    zoom = with_channels((height / image.shape[0], width / image.shape[1]), image, 1)
    want = ndimage.zoom(wide, zoom, order=1, mode="nearest", grid_mode=True)
    scale = abs(wide).max() * (1 if image.itemsize == 1 or image.dtype == "float32" else 100)
    assert_rounded(got, want, image.dtype.name, scale)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_resize_on_awkward_shapes(cluster, gpus, shape):
    for width, height in [(1, 1), (13, 7), (301, 90)]:
        check_resize(cluster, sample(shape, "float32"), width, height, gpus)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_resize_on_every_type(cluster, dtype):
    check_resize(cluster, sample((45, 101, 3), dtype), 150, 31)


@pytest.mark.parametrize("shape", [(0, 4), (4, 0), (0, 4, 3)], ids=str)
def test_an_empty_image_gives_an_empty_one(cluster, gpus, shape):
    image = np.zeros(shape, "uint8")
    assert_same(cluster.compute("blur", None, gpus, image=image), image)
    assert_same(cluster.compute("convolve", None, gpus, image=image, mask=[[1]]), image)
    assert cluster.compute("greyscale", None, gpus, image=image).shape == shape[:2]


def test_image_ops_chain(cluster, gpus):
    image = sample((301, 203, 3), "float32")
    steps = [
        {"name": "grey", "op": "greyscale", "inputs": {"image": cluster.upload(image)}},
        {"name": "soft", "op": "blur", "inputs": {"image": {"step": "grey"}}},
        {"name": "turned", "op": "transpose", "inputs": {"x": {"step": "soft"}}},
        {"op": "saxpy", "inputs": {"x": {"step": "turned"}, "y": {"step": "turned"}}},
    ]
    got = cluster.output(cluster.run({"steps": steps, "gpus": gpus}))
    want = 2 * reference.box_mean(image @ [0.2126, 0.7152, 0.0722], 1, ndimage).T
    assert_close(got, want, "float32", 0, 1e-5)
