"""Tables and Matrix Market arrays, as people and their programs save them."""

import gzip
import io
import math
from decimal import Decimal, localcontext
from urllib.parse import urlencode

import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_array_equal

NAN = np.nan
WANT = np.array([[1, 1234.5, -3], [2, 0.25, 40000], [3, 17.125, 5]])
ROWS = "1,1234.5,-3\n2,0.25,40000\n3,17.125,5\n"
CLEAN = "time,height,mass\n" + ROWS
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
NAMED = "name,height,mass\nAda,1.5,60\nBo,1.75,NA\nCy,2,80\n"


def send(service, status, text, options):
    body = text.encode() if isinstance(text, str) else text
    return service.expect(status, "POST", f"/v1/data?{urlencode(options)}", body)


def check(service, text, want, *warnings, **options):
    """It gives `want`, with one warning for each of those phrases, and no other."""
    data = send(service, 201, text, options)
    got = service.download(f"/v1/data/{data['id']}/content")
    assert_array_equal(got, np.array(want, options.get("dtype", "float64")), strict=True)
    assert len(data["warnings"]) == len(warnings), data["warnings"]
    assert all(any(phrase in w for w in data["warnings"]) for phrase in warnings), data["warnings"]


def refusal(service, text, status=422, **options):
    return send(service, status, text, options)["error"]["message"]


def each_line(form, text=CLEAN):
    return "".join(form.format(line) + "\n" for line in text.splitlines())


SAME = {
    "clean": CLEAN,
    "no header": ROWS,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "byte-order mark": "\ufeff" + ROWS,
    "utf-16": ("\ufeff" + GERMAN.replace(";", "\t")).encode("utf-16-le"),
    "utf-16, big-endian": ("\ufeff" + ROWS).encode("utf-16-be"),
    "latin-1 header": CLEAN.replace("height", "Höhe").encode("latin-1"),
    "gzip": gzip.compress(CLEAN.encode()),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": each_line("   {} ").replace(",", " \t  "),
    "padded": CLEAN.replace(",", " ,\t"),
    "decimal commas": GERMAN,
    "decimal commas between spaces": GERMAN.replace(";", " "),
    "quoted": each_line('"{}"').replace(",", '","'),
    "quoted decimal commas": each_line('"{}"', GERMAN).replace(";", '","'),
    "sep line": "sep=;\n" + GERMAN,
    "comments": "# made, today\n% 1,2,3\n" + CLEAN.replace("\n2", " # odd, that\n#4,5,6\n2"),
    "empty rows": "\n\n" + CLEAN.replace("\n2", "\n\n  \n2") + ",,\n,,\n\n",
    "trailing delimiter": each_line("{},"),
    "trailing delimiter under the header": "time,height,mass\n" + each_line("{},", ROWS),
    "header on two lines": CLEAN.replace("height", '"height,\r\nin ""m"""'),
    "spellings": "+1.,1.2345E3,\u22123\n2e0,.25,4.0D+04\n003,17125e-3,5.000\n",
}


@pytest.mark.parametrize("name", SAME)
def test_any_way_of_saving_gives_the_same_array(store, name):
    check(store, SAME[name], WANT)


ABOVE = "above the data"
NOTED = {
    "title": ("Results, March\n\n" + CLEAN, f"1 line was skipped {ABOVE}: 'Results, March'"),
    "title and no header": ("Trial 7 of 2024\n" + ROWS, ABOVE),
    "padded title": ("Results,,\n,,\n" + CLEAN, ABOVE),
    "details": ("Exported,2024-03-01,\nRows,3,\n" + CLEAN, f"2 lines were skipped {ABOVE}"),
    "units": ("time,height,mass\ns,m,kg\n" + ROWS, "'s,m,kg' on line 2"),
    "footer": (CLEAN + "Source: us,,\n\nDo not copy\n", "2 lines were skipped below"),
    "row of delimiters": (CLEAN.replace("\n2", "\n,,\n2"), "1 empty row was skipped"),
    "thousands": (CLEAN.replace("1234.5", '"1,234.5"').replace("40000", '"40,000"'), "2 numbers"),
    "thousands points": (GERMAN.replace("1234", "1.234").replace("40000", "40.000"), "thousands"),
    "thousands spaces": (GERMAN.replace("1234", "1\u00a0234"), "thousands"),
    "pandas' index": ("," + CLEAN[:17] + each_line("7,{}", ROWS), "column 1 has no name"),
    "r's row names": ('"a" "b" "c"\n' + each_line('"7" {}', ROWS).replace(",", " "), "no name"),
    "wavelengths": ("time,400,500\n" + ROWS, "read as the header"),
    "spoilt first row": ("1%,2%,3%\n" + ROWS, "read as the header"),
    "years": ("1990,2000,2010\n" + ROWS, "read as the header"),
}


@pytest.mark.parametrize("name", NOTED)
def test_what_is_left_out_or_inferred_is_reported(store, name):
    text, warning = NOTED[name]
    check(store, text, WANT, warning)


def test_the_numbers_that_pandas_puts_above_unnamed_columns(store):
    check(store, "0,1,2\n0.5,1.0,2.0\n", [[0.5, 1, 2]], "as the header")
    check(store, ",0,1\n0,5,6\n1,7,8\n", [[5, 6], [7, 8]], "as the header", "no name")
    check(store, "0\n0.5\n1.0\n", [0, 0.5, 1], "could be a header")
    check(store, "0,1,2\n3,4.5,5\n", [[0, 1, 2], [3, 4.5, 5]])


def test_one_column_is_a_vector_and_one_row_is_not(store):
    check(store, "body mass\n1\n2.5\n", [1, 2.5])
    check(store, "7", [7])
    check(store, "\uff15\n6\n", [6], "as the header")
    check(store, "1,2,3", [[1, 2, 3]])
    check(store, 'x\n1\n""\n3\n\n', [1, NAN, 3], "1 cell was empty")
    check(store, "x\n1\n\n3\n\n", [1, 3], "1 empty row was skipped, not read as NaN: '' on line 3")


def test_missing_cells_are_nan_and_counted(store):
    text = "a,b,c\n,NA,n/a\n#N/A,nan,-Inf\nNULL,Infinity,\n"
    want = [[NAN] * 3, [NAN, NAN, -np.inf], [NAN, np.inf, NAN]]
    check(store, text, want, "6 cells were empty or NA")
    check(store, "a\tb\tc\n\t1\t\n", [[NAN, 1, NAN]], "2 cells")
    check(store, "1,2,\n3,4,5\n", [[1, 2, NAN], [3, 4, 5]], "1 cell")


def test_a_comma_is_read_as_the_rest_of_the_file_shows(store):
    check(store, "1,5\n2,25\n", [[1, 5], [2, 25]])
    check(store, "sep=;\n1,5\n2,25\n", [1.5, 2.25])
    check(store, "sep=,\nTitle\n1,5\n2,05\n", [[1, 5], [2, 5]], ABOVE)
    check(store, "Wert\n1,5\n2\n", [1.5, 2], "read as one number")
    check(store, "1,234;2,500\n", [[1.234, 2.5]], "2 numbers were read with a decimal comma")
    check(store, "1.234;2\n", [[1.234, 2]], "read with a decimal point")
    check(store, "1.234\t2\n", [[1.234, 2]])
    many = 70_000
    check(store, "1,234\t2\n" * many + "0,5\t1\n", [[1.234, 2]] * many + [[0.5, 1]])
    check(store, "1,234\t2\n0.5\t1\n", [[1234, 2], [0.5, 1]], "thousands")


def test_columns_are_picked_by_name_or_number_in_the_order_given(store):
    for columns in ["mass,time", "3,1", " MASS , 1"]:
        check(store, CLEAN, WANT[:, [2, 0]], columns=columns)
    check(store, NAMED, [1.5, 1.75, 2], columns="height")
    check(store, NAMED[17:], [60, NAN, 80], "1 cell", columns="3")
    check(store, '"a,b",c\n1,2\n', [1], columns='"a,b"')
    check(store, "# x y\n1 2\n3 4\n", [2, 4], columns="y")
    check(store, "A,B,B\nt,h,m\ns,cm,kg\n1,2,3\n", [2], ABOVE, columns="h")
    check(store, "id,400,500\nx,1,2\n", [2], "read as the header", columns="500")
    check(store, "a,1\n5,6\n", [6], "as the name of column 2", "as the header", columns="1")
    check(store, ",a\n4,5\n", [[4, 5]], columns="1,a")


def test_columns_that_are_left_out_may_hold_anything(store):
    text = 'note,x\n"two\nlines, ""quoted""",1\n5" disk; 3 4,2\n12 March 2024,3\nItem #4,4\n,5\n'
    check(store, text, [1, 2, 3, 4, 5], columns="x")
    check(store, "k,x\na,\nb,1\n", [NAN, 1], "1 cell", columns="x")
    check(store, "k,x\na,1\n#b,2\nTotal,3\n", [1, 3], "'#b,2'", "'Total,3'", columns="x")


REFUSED = [
    (NAMED, {}, "column 1 ('name') holds 'Ada' on line 2"),
    (CLEAN.replace("1234.5", "ca. 12"), {}, "column 2 ('height') holds 'ca. 12' on line 2"),
    (ROWS.replace("1234.5", "oops"), {}, "column 2 holds 'oops' on line 1"),
    (ROWS.replace("1,", "1x,", 1), {}, "'1x' on line 1"),
    (CLEAN.replace("2,0", "#DIV/0!,0"), {}, "'#DIV/0!' on line 3"),
    (CLEAN + "Total,1,2\n", {}, "'Total' on line 5"),
    (CLEAN + CLEAN, {}, "'time' on line 5"),
    (CLEAN + "Second run\n" + ROWS, {}, "line 5 has 1 cell"),
    ("x\n#REF!\n2\n", {}, "'#REF!' on line 2"),
    ("x\nabout 1.5\n2\n", {}, "'about 1.5' on line 2"),
    ("1\n2\nthree\n", {}, "'three' on line 3"),
    (CLEAN + "4,5\n", {}, "line 5 has 2 cells, where line 1 sets 3"),
    (CLEAN.replace("\n", "\r\n") + "4,5,6,7", {}, "line 5 has 4 cells"),
    ("1,2\n" + ROWS, {}, "line 2 has 3 cells, where line 1 sets 2"),
    ("a,b\n1,5,2,5\n", {}, "line 2 has 4 cells, where line 1 sets 2"),
    ("a,b\n1\n2,3\n", {}, "line 2 has 1 cell, where line 1 sets 2"),
    ("1 2 3\n4 5\n", {}, "line 2 has 2 cells"),
    ('k,x\n"a\nb",1\nc\nd,2\n', {"columns": "x"}, "line 4 has 1 cell"),
    ("1,5\n2\n", {}, "'sep=;'"),
    ("Wert\n1,5\n2,5\n", {}, "'1,5' on line 2 could be one number or several"),
    ("1,5\n2,05\n", {}, "could be one number or several"),
    ('a,b\n"1,234",2\n', {}, "'1,234' on line 2 could be a decimal mark or"),
    ("1,5;2\n2.5;3\n", {}, "mixes decimal points and commas"),
    ("1.5;12,34,567\n2.5;1\n", {}, "'12,34,567'"),
    ('1,2\n3,"4\n5,6\n', {}, "line 2 opens a quote"),
    ('k,x\nz,0\n"a,1\n"b,2\n', {"columns": "x"}, "line 3 opens a quote"),
    ("1\n1e999\n", {}, "'1e999' on line 2 is beyond the range"),
    ("1\n0x10\n", {}, "'0x10'"),
    ("1\n2e\n", {}, "'2e'"),
    (b"1,2\n3,\xe9\xff" + b"x" * 999, {}, "column 2 holds '??xx"),
    ("1,2\n3," + "é" * 999, {}, "éé...'"),
    (b"1\n" * 5000 + b"2\x003\n", {}, "line 5001 holds a NUL"),
    (CLEAN.encode("utf-16")[:-1], {}, "UTF-16"),
    (gzip.compress(ROWS.encode() * 99999)[:-9], {}, "gzip file is cut off"),
    ("time,height\n", {}, "no table of numbers"),
    ("# nothing\n\n", {}, "only comments"),
    ("1," * 2**20 + "1", {}, "limit of 1048576 cells"),
    (gzip.compress(b"1\n" * 1000 + b"1" * (65 << 20), 1), {}, "line 1001 is longer than the limit"),
    (CLEAN, {"columns": "hieght"}, "did you mean 'height'"),
    (CLEAN, {"columns": "0,1"}, "numbered from 1 to 3"),
    (ROWS, {"columns": "4"}, "numbered from 1 to 3"),
    (ROWS, {"columns": "x"}, "no header"),
    (CLEAN, {"columns": "1,,2"}, "empty entry"),
    ("a,a\n1,2\n", {"columns": "a"}, "2 columns are named 'a'"),
    ("1\n2.5\n", {"dtype": "int32"}, "'2.5' on line 2 does not fit int32"),
    ("1\nNA\n", {"dtype": "int32"}, "'NA' on line 2 does not fit int32"),
    ("128", {"dtype": "int8"}, "from -128 to 127"),
    ("-1", {"dtype": "uint64"}, "does not fit"),
    (str(2**64), {"dtype": "uint64"}, "does not fit"),
]


@pytest.mark.parametrize(("text", "options", "cause"), REFUSED, ids=[row[2] for row in REFUSED])
def test_what_cannot_be_read_is_refused_with_its_place(empty, text, options, cause):
    assert cause in refusal(empty, text, **options)
    assert empty.get("/v1/data")["data"] == []


def test_integers_are_exact_in_an_integer_type_and_else_reported(store):
    odd = 2**53 + 1
    text = f"{-(2**63)}\n{2**63 - 1}\n{odd}.00\n12e3\n-0\n"
    check(store, text, [-(2**63), 2**63 - 1, odd, 12000, 0], dtype="int64")
    check(store, f"{2**64 - 1}.0", [2**64 - 1], dtype="uint64")
    check(store, "-128 127", [[-128, 127]], dtype="int8")
    check(store, f"{2**60}\n{odd}\n1e30\n", [2**60, odd, 1e30], f"'{odd}' on line 2")
    check(store, CLEAN, WANT, dtype="float32")


def test_numbers_are_correctly_rounded(store):
    random = np.random.default_rng(0)
    doubles = random.integers(0, 0x7FF << 52, 20_000).view("float64").tolist()
    texts = [f"{x:.{digits}e}" for x in doubles for digits in (7, 16, 18)]
    texts += [f"{x:.6f}" for x in random.normal(size=20_000)]
    with localcontext(prec=2000):
        for x in doubles[:5000] + random.uniform(2**50, 2**64, 5000).tolist():
            tie = (Decimal(x) + Decimal(math.nextafter(x, 0))) / 2
            texts += [f"{tie:.18e}", f"{tie:.19e}", f"{tie.normalize():e}"]
    texts += ["0.5", "1e23", "4.9e-324", "1e-999", "1.7976931348623157e308", "0." + "0" * 99 + "1"]
    want = [float(text) for text in texts]
    check(store, "\n".join(texts), want)
    check(store, "sep=;\n" + "\n".join(texts).replace(".", ","), want)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_line_ends_quotes_and_characters_may_straddle_the_readers_blocks(store, encoding):
    """Rows of an odd length meet a block's edge at each of their bytes."""
    count = 140_000
    text = "k,x\r\n" + "".join(f'"\U0001f600\r\n""",{i:08}\r\n' for i in range(count))
    check(store, text.encode(encoding), range(count), columns="x")
    assert f"line {2 * count + 2}," in refusal(store, (text + "a,b").encode(encoding), columns="x")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_odd_rows_among_megabytes_of_plain_ones_keep_their_place(store, end):
    x = np.arange(600_000).reshape(-1, 2) + 10**9 + 0.5
    lines = [f"{a},{b}" for a, b in x.tolist()]
    lines[150_000] = "# " + end + '"7",' + end
    x[150_000] = 7, NAN
    check(store, end.join(lines), x, "1 cell was empty or NA, and became NaN: '' on line 150002")
    lines[-2] += ",3"
    assert "line 300001 has 3 cells" in refusal(store, end.join(lines))


@pytest.mark.parametrize("shape", [(3, 40_000), (9000, 7)])
def test_what_numpy_and_warpq_write_reads_back(store, shape):
    x = np.random.default_rng(1).normal(size=shape)
    file = io.BytesIO()
    np.savetxt(file, x, header="some numbers", footer="the end")
    check(store, file.getvalue(), x)
    path = f"/v1/data/{store.upload(x)['data']}/content?format=csv"
    check(store, store.request("GET", path).body, x)


def test_std_of_numacc3_is_right_to_eight_digits(cluster, gpus):
    """NIST's set is 1000000.2 and then 500 pairs around it, so its deviation is exactly 0.1."""
    x = cluster.upload(b"1000000.2\n" + b"1000000.1\n1000000.3\n" * 500)
    assert abs(cluster.compute("reduce", {"how": "std"}, gpus, x=x) / 0.1 - 1) < 1e-8


def test_public_tables(store, public_data):
    paths = list(public_data.glob("nist/values/*.csv"))
    assert paths
    for path in paths:
        check(store, path.read_bytes(), np.loadtxt(path))
    penguins = public_data / "csv/penguins.csv"
    want = np.genfromtxt(penguins, delimiter=",", skip_header=1, usecols=(2, 5))
    check(store, penguins.read_bytes(), want, "4 cells", columns="bill_length_mm,body_mass_g")
    assert "'species'" in refusal(store, penguins.read_bytes())
    hilbert = public_data / "mtx/hilbert_real_symmetric_array_10.mtx"
    check(store, hilbert.read_bytes(), scipy.io.mmread(hilbert))


@pytest.mark.parametrize("n", [1, 3, 600])
@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
def test_matrix_market_arrays_as_scipy_writes_them(store, symmetry, n):
    for dtype in ("float64", "int16"):
        x = (np.random.default_rng(n).normal(size=(n, n)) * 1000).astype(dtype)
        x = {"general": np.vstack([x, x[0]]), "symmetric": x + x.T}.get(symmetry, x - x.T)
        file = io.BytesIO()
        scipy.io.mmwrite(file, x, symmetry=symmetry, precision=17)
        check(store, file.getvalue(), x, dtype=dtype)


def test_matrix_market_in_free_form(store):
    text = "\ufeff\n%%matrixmarket MATRIX Array Integer General\n%\n\n 2  2\n1 2\n\n3\n4"
    check(store, text.replace("\n", "\r\n"), [[1, 3], [2, 4]])
    check(store, "%%MatrixMarket matrix array real symmetric\n0 0\n", np.zeros((0, 0)))


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("array pattern general\n1 1\n1", {}, "no values"),
        ("array complex general\n1 1\n1 2", {}, "complex"),
        ("array real symetric\n1 1\n1", {}, "did you mean 'symmetric'"),
        ("array real\n1 1\n1", {}, "line 1 should read like"),
        ("array real general\n-1 1\n1", {}, "line 2 should give the matrix's size"),
        ("array real symmetric\n2 3\n1", {}, "square"),
        ("array real general\n90000 90000\n1", {}, "promises 8100000000 values, and it has 1"),
        ("array real general\n1 1\n1\n2", {}, "line 4 goes beyond"),
        ("array real general\n1 1\n1,234", {}, "'1,234' on line 3"),
        ("array real general\n1 1\n1", {"columns": "1"}, "'columns'"),
        ("array integer skew-symmetric\n2 2\n1", {"dtype": "uint8"}, "opposite"),
    ],
)
def test_a_bad_matrix_market_file_is_refused(empty, text, options, cause):
    assert cause in refusal(empty, "%%MatrixMarket matrix " + text, **options)


def test_a_matrix_that_promises_too_much_is_refused_at_its_header(empty):
    for size in ("100000 100000", f"{2**63} {2**63}"):
        text = f"%%MatrixMarket matrix array real general\n{size}\n1\n"
        assert str(64 << 30) in refusal(empty, text, 413)
