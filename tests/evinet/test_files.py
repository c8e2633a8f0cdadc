import errno
import os
import sqlite3
import stat
import threading
from contextlib import closing

import pytest

from evinet.files import replacing, write_file


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_failure_keeps_the_old_file_and_leaves_no_scratch(tmp_path):
    write_file(tmp_path / "out", "old")

    def fail_halfway():
        with replacing(tmp_path / "out") as scratch:
            scratch.write_text("half")
            raise SystemExit

    with pytest.raises(SystemExit):
        fail_halfway()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "old"}


@pytest.mark.parametrize("private", [False, True])
def test_a_replaced_file_keeps_its_mode(tmp_path, private):
    write_file(path := tmp_path / "out", "old")
    path.chmod(0o640)
    write_file(path, "new", private=private)
    assert (path.read_text(), mode(path)) == ("new", 0o640)


def test_a_secret_does_not_take_the_mode_of_an_empty_placeholder(tmp_path):
    (path := tmp_path / "login").touch(0o644)
    write_file(path, "password", private=True)
    assert mode(path) == 0o600


@pytest.mark.parametrize("dangling", [False, True])
def test_a_link_is_written_through(tmp_path, dangling):
    (tmp_path / "share").mkdir()
    real, link = tmp_path / "share" / "real", tmp_path / "link"
    if not dangling:
        real.write_text("old")
    link.symlink_to("share/real")
    write_file(link, "new")
    assert link.is_symlink()
    assert real.read_text() == "new"


def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=write_file, args=(pipe, "through"))
    writer.start()
    assert pipe.read_text() == "through"
    writer.join()
    assert pipe.is_fifo()


def test_standard_output_is_added_to(capfd):
    os.write(1, b"before ")
    write_file("/dev/stdout", "after")
    assert capfd.readouterr().out == "before after"


def test_the_longest_name_can_be_written(tmp_path):
    write_file(path := tmp_path / ("x" * 255), "text")
    assert path.read_text() == "text"


def test_errors_name_the_target_and_not_the_scratch_file(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        write_file(path := tmp_path / "missing" / "out", "text")
    assert caught.value.filename == str(path)


def test_a_full_disk_is_blamed_on_the_target_when_sqlite_meets_it(tmp_path):
    def fill():
        with replacing(tmp_path / "backup.zip") as scratch, closing(sqlite3.connect(scratch)) as db:
            db.execute("PRAGMA max_page_count = 1")
            try:
                db.execute("CREATE TABLE readings (value)")
            except sqlite3.Error:
                raise ValueError("the source failed") from None

    with pytest.raises(OSError, match=r"backup\.zip") as caught:
        fill()
    assert caught.value.errno == errno.ENOSPC
    assert not list(tmp_path.iterdir())
