"""The picture that an installed warpq must blur. As a program: `draw FOLDER` or `check FOLDER`."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from reference import box_mean


def draw(folder):
    noise = np.random.default_rng(0).integers(0, 256, (120, 161, 3), "uint8")
    Image.fromarray(noise).save(folder / "cat.jpg")
    (folder / "cat.jpg").chmod(0o644)


def check(folder):
    cat, soft = (np.asarray(Image.open(folder / name)) for name in ("cat.jpg", "soft.png"))
    # Half a level for rounding, and the rest for two builds of libjpeg.
    np.testing.assert_allclose(soft, box_mean(cat, 3, ndimage), rtol=0, atol=1)


if __name__ == "__main__":
    {"draw": draw, "check": check}[sys.argv[1]](Path(sys.argv[2]))
