"""Files that come with their options or their job: the upload's query, and forms."""

import pytest

from harness import npy_bytes


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("as=graph", "graphs are not read yet"),
        ("directed=false", "graphs are not read yet"),
        ("as=aray", "'array'"),
        ("dtype=flaot32", "'float32'"),
        ("colums=a", "'columns'"),
    ],
)
def test_an_upload_with_a_wrong_option_is_refused(empty, query, cause):
    error = empty.expect(422, "POST", f"/v1/data?{query}", npy_bytes([1.0]))["error"]
    assert cause in error["message"]
    assert empty.get("/v1/data")["data"] == []
