"""Files that release 0.1.0 (commit a29cef2) really made. `make.py` tells their history.

site/                  site "north" on SQLite, with the logins ann and wall, and the client scada
backup.zip             its backup
expected/              what the release exports from it: readings, alarms, notices and nodes (.jsonl)
postgresql-site/       the same history on PostgreSQL, without logins. It remembers a URL that is gone
postgresql.sql         that database, as plain SQL
postgresql-expected/   what the release exports from it
facts.json             `now`, the Unix time at which the history ends, and the logins' `passwords`
scada.json             the client's login
pump.json, pump.csv    the model of asset P1, and the table that it was trained on
scenario.toml          a scenario
"""

import tarfile
from pathlib import Path


def unpack(folder):
    """Put a fresh copy of the files in `folder`, and return it."""
    with tarfile.open(Path(__file__).with_name("files.tar.xz")) as archive:
        archive.extractall(folder, filter="tar")
    return folder
