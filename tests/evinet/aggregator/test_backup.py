import threading
import zipfile
from dataclasses import replace

import pytest

from evinet.errors import EvinetError
from evinet.site.backup import back_up, restore
from evinet.site.folder import Site
from evinet.web.logins import Logins
from tests.support.reports import ARCING, gas_model
from tests.support.serving import Rig


@pytest.mark.parametrize("into_postgresql", [False, True])
def test_a_backup_made_while_running_restores_the_whole_site(any_rig, tmp_path, postgres, into_postgresql):
    rig, site = any_rig, any_rig.site
    stolen = rig.node("n2")
    site.revoke("n2")
    other_model = replace(gas_model(), risk_limit=0.123)
    site.add_model(other_model)
    node, busy = rig.node(), rig.node("n2", "T2", interval=1)
    rig.run(30, {node: None})
    rig.run(10, {node: ARCING})
    alarms, done = rig.alarms(), threading.Event()

    def keep_writing():
        while not done.is_set():
            rig.send(busy.measure(rig.now, (len(busy.records) % 3 + 5.0, 0.0, 0.0, 0.0, 0.0)))

    writer = threading.Thread(target=keep_writing)
    writer.start()
    try:
        back_up(Site.open(site.path), tmp_path / "backup.zip")
    finally:
        done.set()
        writer.join()
    assert (tmp_path / "backup.zip").stat().st_mode & 0o077 == 0
    counter = site.next_update_counter()

    url = postgres.new_database() if into_postgresql else None
    assert restore(tmp_path / "backup.zip", tmp_path / "again", url) == "north"
    again = Site.open(tmp_path / "again", create=False)
    assert again.nodes() == site.nodes()
    assert again.model(other_model.id).id == other_model.id
    assert (
        again.database.id != site.database.id
    )  # so that their aggregators can tell that they serve two databases
    assert again.next_update_counter() >= counter
    assert [path for path in (again.path, *again.path.iterdir()) if path.stat().st_mode & 0o077] == []
    with again.open_store() as store:
        assert store.is_postgresql == into_postgresql
        restored = Rig(again, store)
        restored.now, kept = rig.now, restored.readings()
        assert kept == rig.readings()[: len(kept)]
        assert len(kept) >= 40
        assert restored.send(stolen.measure(rig.now)) is None
        restored.run(3, {node: ARCING})
        assert [alarm["id"] for alarm in restored.alarms(site="north", asset="T1")] == [alarms[0]["id"]]
        assert restored.notices() == []


def test_readings_acknowledged_after_the_backup_are_reported_as_a_gap(rig, tmp_path):
    node = rig.node()
    rig.run(2, {node: None})
    back_up(rig.site, tmp_path / "backup.zip")
    rig.run(3, {node: None})
    restore(tmp_path / "backup.zip", tmp_path / "again")
    again = Site.open(tmp_path / "again")
    with again.open_store() as store:
        restored = Rig(again, store)
        restored.run(1, {node: None})
        assert restored.numbers() == [1, 2, 6]
        assert "readings 3 to 5" in restored.notices()[0]["text"]


def test_a_site_that_was_never_served_is_backed_up_too(site, tmp_path):
    login = site.provision("n1", "T1")
    back_up(site, tmp_path / "backup.zip")
    restore(tmp_path / "backup.zip", tmp_path / "again")
    assert Site.open(tmp_path / "again").provision("n1", "T1") == login


def test_nothing_is_overwritten(any_rig, tmp_path):
    site = any_rig.site
    back_up(site, tmp_path / "backup.zip")
    back_up(site, tmp_path / "backup.zip")
    with pytest.raises(EvinetError, match="not empty"):
        restore(tmp_path / "backup.zip", site.path)
    if url := site.database.url:
        with pytest.raises(EvinetError, match="already holds site north"):
            restore(tmp_path / "backup.zip", tmp_path / "again", url)


def test_a_bad_backup_gets_one_line_and_leaves_nothing(rig, tmp_path):
    file, out = tmp_path / "backup.zip", tmp_path / "out"
    back_up(rig.site, file)
    good = file.read_bytes()
    middle = len(good) // 2
    for content in (b"", good[:middle], good[:middle] + bytes(50) + good[middle + 50 :]):
        file.write_bytes(content)
        with pytest.raises(EvinetError, match="damaged"):
            restore(file, out / "site")
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("evinet-backup.json", '{"format": 2}')
    with pytest.raises(EvinetError, match="format 2"):
        restore(file, out / "site")
    assert list(out.iterdir()) == []


def test_a_restored_dashboard_is_locked_as_it_was(site, tmp_path):
    def restored(name):
        back_up(site, tmp_path / "backup.zip")
        restore(tmp_path / "backup.zip", tmp_path / name)
        return Logins(tmp_path / name)

    assert not restored("open").in_use
    password = Logins(site.path).add("kim", read_only=True)
    logins = restored("locked")
    assert logins.with_password(password).read_only
    assert [path for path in (logins.folder, *logins.folder.iterdir()) if path.stat().st_mode & 0o077] == []
    Logins(site.path).revoke("kim")
    logins = restored("shut")
    assert (logins.in_use, logins.all()) == (True, [])
