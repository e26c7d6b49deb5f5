"""The README and the pages under docs/, and the files that their commands expect to find."""

import gzip
import json
import re
from typing import NamedTuple

import numpy as np
from PIL import Image

from harness import BIN, ROOT
from user_jobs import SCALE

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))]


class Block(NamedTuple):
    language: str
    marks: list[str]
    text: str


def blocks_of(page):
    found = re.findall(r"^```(\w*)([^\n]*)\n(.*?)^```$", (ROOT / page).read_text(), re.M | re.S)
    return [Block(language, marks.split(), text) for language, marks, text in found]


def commands_of(page):
    return [block for block in blocks_of(page) if block.language == "sh"]


def furnish(folder):
    """Makes it look like a checkout that has been built, with a user's files in it."""
    for name in ("deploy", "examples"):
        (folder / name).symlink_to(ROOT / name)
    (folder / "build").symlink_to(BIN.parent)
    (folder / "photos").mkdir()
    random = np.random.default_rng(0)
    for name in ("cat", "photos/a", "photos/b"):
        Image.fromarray(random.integers(0, 256, (30, 40, 3), "uint8")).save(folder / f"{name}.jpg")
    np.save(folder / "x.npy", random.random(100000, "float32"))
    launch = {
        "threads": "$x.size",
        "args": ["x", "y", 2, "$x.size"],
        "outputs": {"y": {"like": "x"}},
    }
    texts = {
        "sales.csv": "item,count,price\ntea,2,1.5\njam,1,3\n",
        "links.txt": "0 1\n1 2\n2 0\n",
        "roads.csv": "from,to,km\nOslo,Bergen,460\n",
        "karate.mtx": "%%MatrixMarket matrix coordinate pattern symmetric\n2 2 1\n2 1\n",
        "kernel.cu": SCALE,
        "job.json": json.dumps({"op": "cuda", "params": {**launch, "compile_only": True}}),
        "scale.json": next(b.text for b in blocks_of("docs/kernels.md") if b.language == "json"),
        "list.json": json.dumps([{"op": "reduce", "inputs": {"x": 1}, "labels": {"run": "7"}}] * 2),
        ".curlrc": "fail\nno-progress-meter\n",
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    (folder / "links.txt.gz").write_bytes(gzip.compress(texts["links.txt"].encode()))
