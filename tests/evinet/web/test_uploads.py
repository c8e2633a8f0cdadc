import io
import json
import zipfile

import pytest

from evinet.web.uploads import MAX_UPLOAD_BYTES, MAX_UPLOAD_ROWS
from tests.support.web import (
    LAB_FILE,
    upload,
)


def test_an_upload_gives_what_the_command_gives(client, run_evinet, tmp_path):
    (tmp_path / "lab.csv").write_bytes(LAB_FILE)
    printed = run_evinet("diagnose", tmp_path / "lab.csv", "--format", "json").stdout.splitlines()
    rows = upload(client, LAB_FILE).json()["rows"]
    assert rows == [{"sample": None} | json.loads(line) for line in printed]


def test_the_form_settles_what_a_file_leaves_open(client):
    data = b"Gas one;CH4\n1,234;5\n"
    assert upload(client, data, columns="h2=Gas one").status_code == 422
    for mark, h2 in ((",", 1.234), (".", 1234)):
        found = upload(client, data, columns="h2=Gas one", decimal=mark).json()
        assert found["rows"][0]["readings"]["h2"] == pytest.approx(h2)


@pytest.mark.parametrize("path", ["/api/v1/diagnose", "/diagnose"])
def test_uploads_have_limits_and_bad_ones_name_the_cause(client, path):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/worksheets/sheet1.xml", bytes(11 * MAX_UPLOAD_BYTES))
    for data, status, cause in (
        (b"", 422, "empty"),
        (b"PK\x03\x04 cut short", 422, "lab.csv"),
        (b"1" * (MAX_UPLOAD_BYTES + 1), 413, "5 MB"),
        (b"1" * (2 * MAX_UPLOAD_BYTES), 413, "5 MB"),
        (packed.getvalue(), 413, "unpacks"),
        (b"H2\n" + b"1\n" * (MAX_UPLOAD_ROWS + 1), 413, "rows"),
    ):
        response = upload(client, data, path=path)
        assert (response.status_code, cause in response.text) == (status, True), cause
    assert upload(client, LAB_FILE, path=path).status_code == 200
