"""Graph files as they are published, against the stored form as NumPy builds it."""

import gzip
import io
import itertools
import json
import os
import resource
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from harness import npy_bytes
from usage import mapped_bytes

PAGE = 4096
LAST = 1 << 31
BANNER = "%%MatrixMarket matrix coordinate "


def send(service, status, text, options):
    body = text.encode() if isinstance(text, str) else text
    query = {name: value for name, value in {"as": "graph", **options}.items() if value}
    return service.expect(status, "POST", f"/v1/data?{urlencode(query)}", body)


def stored(service, text, **options):
    """The graph's warnings, and its file."""
    graph = send(service, 201, text, options)
    (path,) = (service.state / "arrays").glob(graph["id"] + "*")
    return graph["warnings"], path.read_bytes()


def facts_of(file):
    return json.loads(file.split(b"\n", 2)[1])


def expected_parts(count, sources, targets, weights):
    """From the indices of each edge's ends."""
    degrees = np.bincount(sources, minlength=count)
    classes = np.where(degrees < 32, 0, np.frexp(degrees)[1])
    places = np.argsort(np.argsort(-classes, kind="stable"))
    sources, targets = places[sources], places[targets]
    alone = np.setdiff1d(np.arange(count), targets)
    givers, takers = np.r_[sources, np.full(len(alone), count)], np.r_[targets, alone]
    out, back = np.lexsort((targets, sources)), np.lexsort((givers, takers))
    in_starts = np.searchsorted(takers[back], np.arange(count + 1))
    entries = givers[back]
    entries[in_starts[1:] - 1] |= LAST
    parts = [places.astype("u4"), np.searchsorted(sources[out], np.arange(count + 1))]
    parts += [targets[out].astype("u4"), np.zeros(0), in_starts, entries.astype("u4")]
    if weights is not None:
        parts[3] = weights[out] + 0.0
        sums = np.bincount(sources, weights / 16, count)
        with np.errstate(all="ignore"):
            shares = np.r_[np.nan_to_num(weights / 16 / sums[sources]), np.zeros(len(alone))]
            parts += [shares[back].astype("f4"), sums == 0]
    return parts


def check_file(file, labels, sources, targets, weights):
    facts, at = facts_of(file), PAGE
    assert (facts["vertices"], facts["edges"]) == (len(labels), len(sources))
    assert facts["weighted"] == (weights is not None)
    for index, want in enumerate(expected_parts(len(labels), sources, targets, weights)):
        got = np.frombuffer(file, want.dtype, len(want), at)
        at += -(-want.nbytes // PAGE) * PAGE
        if index < 6:
            assert_array_equal(got, want, f"part {index}")
            assert not np.signbit(got[got == 0]).any()
        elif not any(facts["flaw_lines"]):
            assert_allclose(got * 1.0, want * 1.0, rtol=2e-7, err_msg=f"part {index}")
    keys = np.frombuffer(file, "u8", len(labels), at)
    assert (keys[1:] > keys[:-1]).all()
    if facts["name_bytes"]:
        assert file[at + 16 * len(labels) + 8 :].decode().split("\0")[:-1] == labels
    else:
        assert [key - (facts["signed_labels"] << 63) for key in keys.tolist()] == labels


def check_warnings(got, phrases):
    assert len(got) == len(phrases) and all(any(p in w for w in got) for p in phrases), got


def check(service, text, edges, *warnings, labels=None, **options):
    """It gives those (source, target[, weight]), and one warning for each phrase."""
    if labels is None:
        labels = list(dict.fromkeys(end for edge in edges for end in edge[:2]))
        labels = labels if isinstance(labels[0], str) else sorted(labels)
    indices = {label: index for index, label in enumerate(labels)}
    ends = (np.array([indices[edge[i]] for edge in edges], int) for i in (0, 1))
    weights = np.array([e[2] for e in edges], float) if edges and len(edges[0]) == 3 else None
    got, file = stored(service, text, **options)
    check_file(file, labels, *ends, weights)
    check_warnings(got, warnings)
    return file


def both_ways(edges, sign=1):
    return edges + [(t, s, *(sign * w for w in rest)) for s, t, *rest in edges if s != t]


def lines(edges, delimiter=" "):
    return "".join(delimiter.join(map(str, edge)) + "\n" for edge in edges)


EDGES = [(10, 2, 1.5), (2, 7, 0.25), (7, 7, 3.0), (10, 7, 0.0), (0, 2, 12.0)]
PAIRS = [edge[:2] for edge in EDGES]
NAMED = [("Zoë", "Bo", 1.5), ("Bo", "NA", 2.0), ("Al", "Zoë", 0.5)]
NAMED_PAIRS = [edge[:2] for edge in NAMED]
CSV = "source,target,weight\n" + lines(EDGES, ",")
HEADER = "read as the header, though it could be an edge"

SAME = {
    "spaces": lines(EDGES),
    "snap": "# Nodes: 4 Edges: 5\n# FromNodeId\tToNodeId\tW\n" + lines(EDGES, "\t"),
    "comments and gaps": "% asym\n" + lines(EDGES).replace("\n", " # x\n\n\t# y\n", 2),
    "a comment of three words": "# from -> to\n" + lines(EDGES),
    "names in a comment": "# cost destination_id origin_id\n" + lines([e[::-1] for e in EDGES]),
    "spaces and tabs": lines(EDGES).replace(" ", "\t", 7),
    "aligned": "  " + lines(EDGES, " \t ").replace("\n", " \n  "),
    "csv": CSV,
    "crlf, no last end": CSV.strip().replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + lines(EDGES, ", "),
    "utf-16": CSV.encode("utf-16"),
    "gzip": gzip.compress(CSV.encode()),
    "quoted": '"' + CSV.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "decimal commas": "sep=;\n" + CSV.replace(",", ";").replace(".", ","),
    "decimal commas between spaces": lines(EDGES).replace(".", ","),
    "bars": lines(EDGES, " | "),
    "empty columns": CSV.replace("\n", ",,\n"),
    "named in another order": "Weight,To Node,from_id\n" + lines([e[::-1] for e in EDGES], ","),
    "savetxt": lines([[f"{x:.18e}" for x in edge] for edge in EDGES]),
    "negative zero": lines(EDGES).replace("0.0", "-0.0"),
    "npy": npy_bytes(np.array(EDGES, "f4")),
    "npy, by columns": gzip.compress(npy_bytes(np.asfortranarray(EDGES, ">f8"))),
}


@pytest.mark.parametrize("name", SAME)
def test_an_edge_list_is_read_however_it_is_written(store, name):
    check(store, SAME[name], EDGES)


def as_names(edges):
    return [(str(s), str(t), *rest) for s, t, *rest in edges]


WIDE = [(2**64 - 1, 0), (2**53 + 1, 2**53), (0, 2**63)]
SIGNED = [(-(2**63), 5), (2**63 - 1, -1), (0, 5)]
CITIES = [("New York", 'The "Hub"'), ("Rome, GA", "New York")]
READINGS = {
    "one loop": ("5 5", [(5, 5)], [], {}),
    "unsigned ids": (lines(WIDE), WIDE, [], {}),
    "signed ids": (lines(SIGNED), SIGNED, [], {}),
    "signed ids in an array": (npy_bytes(np.array(SIGNED)), SIGNED, [], {}),
    "ids of both kinds": (lines(WIDE + SIGNED), as_names(WIDE + SIGNED), ["no type of 64"], {}),
    "an id too large": (f"1 {2**64}", as_names([(1, 2**64)]), ["as names"], {}),
    "padded ids": ("7 007\n", [("7", "007")], ["as names, since '007' on line 1"], {}),
    "ids among names": ("a 1\n1 2\n2 b", [("a", "1"), ("1", "2"), ("2", "b")], ["as names"], {}),
    "an edge named as the header": ("from to w\nfrom to 1", [("from", "to", 1)], [], {}),
    "an unknown header twice": (
        "p q\na b\np q",
        [*map(tuple, ["pq", "ab", "pq"])],
        ["could be a header", "1 rep"],
        {},
    ),
    "a quoted name among ids": ('1 2\n2 "x"\n', [("1", "2"), ("2", "x")], ["'x' on line 2"], {}),
    "ids like years": ("1990 2000 2010\n1 2 3", [(1990, 2000, 2010), (1, 2, 3)], [], {}),
    "names": (lines(NAMED), NAMED, [], {}),
    "names without weights": (lines(NAMED_PAIRS, "\t"), NAMED_PAIRS, [], {}),
    "names with blanks": ('New York,"The ""Hub"""\n"Rome, GA",New York\n', CITIES, [], {}),
    "no weight at first": ("a,b,NA\nb,c,1", [("a", "b", np.nan), ("b", "c", 1)], ["NaN"], {}),
    "hashtags": ("a b\n#c a\n# so on\n", [("a", "b")], ["shaped like an edge: '#c a'"], {}),
    "any header over ids": ("p q\n" + lines(PAIRS), PAIRS, [], {}),
    "known header over names": ("From,To\n" + lines(NAMED_PAIRS, ","), NAMED_PAIRS, [HEADER], {}),
    "other header over weights": ("p q cost\n" + lines(NAMED), NAMED, [HEADER], {}),
    "other header over names": (
        "p q\n" + lines(NAMED_PAIRS),
        [("p", "q"), *NAMED_PAIRS],
        ["could be a header: 'p q'"],
        {},
    ),
    "header named by columns": (
        "p q\n" + lines(NAMED_PAIRS),
        [pair[::-1] for pair in NAMED_PAIRS],
        ["'columns' names its cells"],
        {"columns": "q,p"},
    ),
    "title": ("Roads of 2024\n\n" + CSV, EDGES, ["skipped above the edges"], {}),
    "row labels": (",src,dst\n0,5,6\n1,6,7\n", [(5, 6), (6, 7)], ["rows' labels"], {}),
    "r": ('"p" "q"\n"1" 5 6\n"2" 6 7\n', [(5, 6), (6, 7)], ["rows' labels"], {}),
    "gephi": ("Source,Target,Type,Weight\n1,2,Directed,4\n", [(1, 2, 4)], ["left out"], {}),
    "a third column": ("a,b,time\n1,2,99\n", [(1, 2, 99)], ["('time') was read as the w"], {}),
    "columns by number": ("x 1 2 0.5 y\n", [(2, 1, 0.5)], [], {"columns": "3,2,4"}),
    "columns by name": (CSV, [p[::-1] for p in PAIRS], [], {"columns": "target,source"}),
    "a note of two lines": ('1,2,"a\n3,4,b"\n5,6,c\n', [(1, 2), (5, 6)], [], {"columns": "1,2"}),
    "undirected": (lines(EDGES), both_ways(EDGES), [], {"directed": "false"}),
    "repeats": ("1 2 5\n1 2 3\n1 2 4", [(1, 2, 5), (1, 2, 3), (1, 2, 4)], ["2 repeated"], {}),
    "both ways twice": ("1 2\n2 1", both_ways([(1, 2), (2, 1)]), ["1 rep"], {"directed": "false"}),
    "a late decimal comma": ("1;2;1.500\n2;3;0,5\n", [(1, 2, 1500), (2, 3, 0.5)], ["thous"], {}),
    "weights that overflow": ("1 2 1e308\n1 3 1.5e308", [(1, 2, 1e308), (1, 3, 1.5e308)], [], {}),
}


@pytest.mark.parametrize("name", READINGS)
def test_what_an_edge_list_leaves_open_is_settled_and_told(store, name):
    text, edges, warnings, options = READINGS[name]
    check(store, text, edges, *warnings, **options)


def test_only_vertices_with_32_edges_or_more_leave_the_order_of_their_labels(store):
    degrees = [0, 1, 31, 32, 4, 63, 64, 2]
    edges = [(vertex, i) for vertex, degree in enumerate(degrees) for i in range(degree)]
    places = np.frombuffer(check(store, lines(edges), edges), "u4", 64, PAGE)
    assert np.argsort(places).tolist() == [6, 3, 5, 0, 1, 2, 4, *range(7, 64)]


def test_a_name_is_in_utf8_or_in_utf16_with_its_mark(store):
    text = "Bern,Chur,1,é\nChur,Zürich,2,é\n"
    edges, options = [("Bern", "Chur", 1), ("Chur", "Zürich", 2)], {"columns": "1,2,3"}
    check(store, text.encode("utf-16"), edges, **options)
    for above in 0, 10_000:
        body = ("Bern,Chur,1,x\n" * above + text).encode("cp1252")
        message = send(store, 422, body, options)["error"]["message"]
        assert f"'Z?rich' on line {above + 2} is not UTF-8; save the file as UTF-8" in message


def namesakes():
    """128 names with the same low half of their FNV-1a hashes, from 7 pairs of like syllables."""
    letters = np.random.default_rng(0).integers(ord("a"), ord("z") + 1, (1 << 18, 10), "uint8")
    state, pairs = 0x84222325, []
    for _ in range(7):
        states = np.full(len(letters), state, "uint32")
        for column in letters.T:
            states = (states ^ column) * np.uint32(0x1B3)
        order = np.argsort(states)
        at = np.flatnonzero(np.diff(states[order]) == 0)[0]
        pairs.append([letters[i].tobytes().decode() for i in order[at : at + 2]])
        state = states[order[at]]
    return ["".join(syllables) for syllables in itertools.product(*pairs)]


def test_names_that_were_made_to_slow_every_search_are_refused(store):
    edges = [(name, "hub") for name in namesakes()]
    assert send(store, 201, lines(edges[:64]), {})["vertices"] == 65
    assert "more than 64" in send(store, 422, lines(edges[:65]), {})["error"]["message"]


def test_the_first_line_with_each_kind_of_bad_weight_is_noted(store):
    edges = [(1, 2, 1), (2, 3, np.inf), (3, 4, -2), (4, 5, np.nan), (5, 6, -1), (6, 7, np.nan)]
    text = "# x\n" + lines(edges, ",").replace("nan", "", 1)
    file = check(store, text, edges, "empty or NA, and became NaN")
    assert facts_of(file)["flaw_lines"] == [4, 5, 3]


def test_matrix_market_keeps_isolated_vertices_and_mirrors_a_triangle(store):
    lower, labels, plain = [(2, 1, 3), (4, 2, 0), (2, 2, 5)], [1, 2, 3, 4, 5], {"as": None}
    body = "\n% note\n5 5 3\n" + lines(lower)
    check(store, BANNER + "integer general" + body, lower, labels=labels, **plain)
    check(store, BANNER + "real general" + body, both_ways(lower), labels=labels, directed="false")
    mirrored = BANNER.upper() + "Real Symmetric" + body
    check(store, mirrored, both_ways(lower), labels=labels, directed="false")
    file = check(store, BANNER + "real skew-symmetric" + body, both_ways(lower, -1), labels=labels)
    assert facts_of(file)["flaw_lines"] == [4, 0, 0]
    check(store, BANNER + "pattern general\n1 1 0", [], labels=[1], **plain)


def test_public_graphs_are_read_as_scipy_and_numpy_read_them(store, public_data):
    for name in "karate", "skew_fp64", "west0067", "matrix_coordinate", "windows":
        (path,) = (public_data / "mtx").glob(name + "*")
        text = (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes())
        matrix = scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(text.replace(b"\r", b""))))
        warnings, file = stored(store, path.read_bytes(), **{"as": None})
        labels = list(range(1, matrix.shape[0] + 1))
        check_file(file, labels, *matrix.coords, None if name == "karate" else matrix.data)
        assert warnings == []
    for path in [*(public_data / "edgelist").iterdir(), *public_data.glob("ldbc/example/*.e")]:
        check(store, path.read_bytes(), [(int(s), int(t), w) for s, t, w in np.loadtxt(path)])
    rectangle = (public_data / "mtx/lp_afiro.mtx").read_bytes()
    assert "27 x 51" in send(store, 422, rectangle, {"as": None})["error"]["message"]


def many_edges(label):
    """Enough for several slices of every stage, with a hub that spans them, and no repeats."""
    random = np.random.default_rng(0)
    pairs = (random.random((2, 80_000)) ** [[12], [2]] * 50_000).astype(int)
    pairs = random.permutation(np.unique(pairs[0] << 16 | pairs[1])).tolist()
    weights = (random.integers(0, 40, len(pairs)) / 4).tolist()
    return [(label(p >> 16), label(p & 0xFFFF), w) for p, w in zip(pairs, weights, strict=True)]


LABELS = {"small": int, "sparse": lambda i: i * 0x9E3779B97F4A7C15 % 2**64, "names": "v{}".format}


@pytest.mark.parametrize("kind", LABELS)
def test_a_long_list_gives_the_same_bytes_on_one_core_as_on_all(store, kind):
    edges = many_edges(LABELS[kind])
    assert len(edges) > 2 * 32_768
    rows = [f"{s},{t},{w},0" for s, t, w in edges]
    rows[30_000] += "\n\n# a gap\r"
    rows[50_000] = rows[50_000][:-1] + '"' + "\n8,9,1,0" * 20_000 + '"'
    text = "\n".join(rows)
    file = check(store, text, edges, columns="1,2,3")
    threads = [int(task.name) for task in Path(f"/proc/{store.daemon.pid}/task").iterdir()]
    cores = os.sched_getaffinity(0)
    for thread in threads:
        os.sched_setaffinity(thread, [min(cores)])
    alone = stored(store, text, columns="1,2,3")[1]
    for thread in threads:
        os.sched_setaffinity(thread, cores)
    assert alone == file


def test_lines_far_down_a_long_file_are_known_by_their_numbers(store):
    rows = [(i + 2, i // 3 + 1, 1.5) for i in range(70_000)]
    rows[65_000] = (3, 3, -1)
    head = BANNER + "real symmetric\n70001 70001 {}\n"
    text = head.format(len(rows)) + lines(rows).replace("\n", "\r\n")
    file = check(store, text, both_ways(rows), labels=list(range(1, 70_002)))
    assert facts_of(file)["flaw_lines"] == [65_003, 0, 0]
    for spoilt, cause in [
        (text.replace("3 3 -1", "3 3"), "line 65003 has 2 cells"),
        (text.replace("3 3 -1", "3 70002 1"), "'70002' on line 65003"),
        (text.replace("3 3 -1", "3 3 1\0"), "line 65003 holds a NUL"),
        (head.format(60_000) + lines(rows), "line 60003 goes beyond the 60000"),
    ]:
        assert cause in send(store, 422, spoilt, {})["error"]["message"]


def test_a_file_that_is_read_on_all_cores_loses_no_line(store):
    """Batches reach the size for that after 60 MB."""
    edges = [(i, i + 1) for i in range(8000)]
    check(store, lines(edges).replace("\n", " " * 10_000 + "\n"), edges)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("# nothing\n\n", {}, "no edges"),
        ("source,target\n", {}, "no edges under its header"),
        ("1\n2\n", {}, "line 1 should give an edge's source and target"),
        ("1 2\n3\n4\n5\n", {}, "line 2 has 1 cell, where line 1 sets 2"),
        ("3\n1 2\n2 3\n", {}, "line 1 has 1 cell"),
        ("1 2\n2 3 4\n", {}, "line 2 has 3 cells"),
        ("1 2\n2 3\nbad line\n3 4", {}, "the source 'bad' on line 3 is no number"),
        ("1 007\n2 x", {}, "'x' on line 2 is no number, in a list of numbered vertices; if it"),
        pytest.param("1 2\n" * 40_000 + "2 NA\n", {}, "'NA' on line 40001", id="late junk"),
        (CSV + CSV, {}, "line 7 repeats the header on line 1"),
        ('"From","To"\na,b\n"from","to"\n', {}, "line 3 repeats the header"),
        ("p q\na b\np q\n", {"columns": "q,p"}, "line 3 repeats the header"),
        ("\ufeffa,b\n\ufeffb,c\n", {}, "line 2 begins with a byte-order mark"),
        ("1,2,3\n,2,3\n", {}, "line 2 has no source"),
        ("1 2 3\n\n2 3 x\n", {}, "the weight 'x' on line 3"),
        ("a b 1.5x\nb c 2\nc d 3", {}, "the weight '1.5x' on line 1"),
        ("1 2 1e999\n", {}, "too large for float64"),
        ("1;2;0.5\n2;3;0,5\n", {}, "mix decimal points and commas"),
        ("1\t2\t1,234\n", {}, "could be a decimal mark"),
        ('a,b\n"b,c\n', {}, "line 2 opens a quote"),
        pytest.param("a " + "b" * 4097, {}, "a name may have 4096", id="long name"),
        ("1 2 3 4\n", {}, "pick those with 'columns'"),
        (CSV, {"columns": "source"}, "'columns' lists 1"),
        (CSV, {"columns": "1,source"}, "twice"),
        (CSV, {"columns": "source,targe"}, "did you mean 'target'"),
        (CSV, {"dtype": "int32"}, "'dtype' is for arrays"),
        (CSV, {"as": None, "directed": "false"}, "'directed' is for graphs"),
        (gzip.compress(CSV.encode(), mtime=0)[:-4], {}, "gzip file is cut off"),
        ("P2 1 1 9 1", {}, "the file is a PGM"),
        (npy_bytes(np.zeros((2, 5))), {}, "shape [2, 5]"),
        (npy_bytes(np.array([[1, 2], [1, 2.5]])), {}, "row 2 has 2.5"),
        ("%%MatrixMarket matrix array real general\n1 1\n1", {}, "the file is a dense"),
        (BANNER + "real general\n1 1 0", {"as": "array"}, "a graph and no array"),
        (BANNER + "real general\n1 1 0", {"as": None, "dtype": "int8"}, "'dtype'"),
        (BANNER + "real general\n1 1 0", {"columns": "1,2"}, "'columns'"),
        (BANNER + "complex general\n1 1 0", {}, "complex"),
        (BANNER + "real hermitian\n1 1 0", {}, "hermitian"),
        (BANNER + "pattern skew-symmetric\n1 1 0", {}, "no values"),
        (BANNER + "real general\n2 2\n", {}, "line 2 should give"),
        (BANNER + "real general\n2 3 0", {}, "2 x 3"),
        (BANNER + "real general\n0 0 0", {}, "not empty"),
        (BANNER + "real general\n2 2 2\n1 2 3", {}, "promises 2 entries, and it has 1"),
        (BANNER + "real general\n2 2 1\n0 1 3", {}, "'0' on line 3 is no vertex from 1 to 2"),
        (BANNER + "real general\n2 2 1\n1 1 NA", {}, "the weight 'NA' on line 3"),
        (BANNER + "pattern general\n2 2 1\n1 2 3", {}, "line 3 has 3 cells"),
    ],
)
def test_a_bad_graph_file_is_refused_with_its_cause(empty, text, options, cause):
    assert cause in send(empty, 422, text, options)["error"]["message"]


def test_a_header_that_promises_too_much_is_refused(empty):
    for size, cause in (f"{2**31} {2**31} 1", "vertices"), (f"2 2 {2**32}", "edges"):
        message = send(empty, 413, f"{BANNER}pattern general\n{size}\n", {})["error"]["message"]
        assert f"{cause}, and the limit is" in message


def test_the_daemon_outlives_memory_that_it_cannot_get(store):
    """Both graphs are large enough to need the turn, which a failure must give back."""
    check(store, CSV, EDGES)  # The first upload starts the threads.
    pid, text = store.daemon.pid, BANNER + "pattern general\n33000000 33000000 0\n"
    limits = resource.prlimit(pid, resource.RLIMIT_AS)
    resource.prlimit(pid, resource.RLIMIT_AS, (mapped_bytes(pid) + (240 << 20), limits[1]))
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: send(store, 413, text, {}), range(2)))
    resource.prlimit(pid, resource.RLIMIT_AS, limits)
    assert all("cannot get" in reply["error"]["message"] for reply in replies)
    check(store, CSV, EDGES)
