import shutil

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event, text

from evinet.errors import EvinetError
from evinet.site.folder import Site
from evinet.store import migrations, schema
from evinet.store.database import Store
from tests.support.reports import ARCING
from tests.support.servers import Postgres, free_port
from tests.support.serving import Rig


def test_the_migrations_build_exactly_the_schema(any_rig):
    assert migrations.revisions()[0] == schema.REVISION
    with any_rig.store.reading() as db:
        assert compare_metadata(MigrationContext.configure(db), schema.metadata) == []


@pytest.mark.parametrize("fails", [False, True])
def test_a_later_release_upgrades_a_database_wholly_or_not_at_all(any_rig, tmp_path, monkeypatch, fails):
    any_rig.run(3, {any_rig.node(): None})
    any_rig.aggregator.close()
    later = shutil.copytree(migrations.__path__[0], tmp_path / "later")
    (later / "versions" / "9999_later.py").write_text(
        f"from alembic import op\nrevision, down_revision = '9999', {schema.REVISION!r}\n"
        f"def upgrade():\n    op.execute('CREATE TABLE added (x INTEGER)')\n    assert not {fails}\n"
    )
    monkeypatch.setattr(migrations, "__file__", str(later / "__init__.py"))
    monkeypatch.setattr(schema, "REVISION", "9999")
    if fails:
        with pytest.raises(AssertionError):
            any_rig.site.open_store()
    else:
        any_rig.site.open_store().close()
    with any_rig.store.reading() as db:
        assert db.dialect.has_table(db, "added") != fails
    assert any_rig.numbers() == [1, 2, 3]


def test_a_database_from_a_later_release_is_refused(any_rig):
    with any_rig.store.writing() as db:
        db.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(EvinetError, match=r"schema 9999.*upgrade evinet"):
        any_rig.site.open_store()


def test_commits_are_durable(rig):
    with rig.store.reading() as db:
        assert db.scalar(text("PRAGMA synchronous")) == 2  # FULL


def test_another_database_is_refused_unless_adopted(rig, postgres):
    node, url = rig.node(), postgres.new_database()
    rig.run(2, {node: None})
    with pytest.raises(EvinetError, match="not the database of site north"):
        rig.site.open_store(url)
    with Store.at(url) as stranger, pytest.raises(EvinetError, match="not the database of site north"):
        Rig(rig.site, stranger)
    rig.site.open_store(url, adopt=True).close()
    with rig.site.open_store() as store:
        moved = Rig(rig.site, store)
        moved.run(1, {node: None})
        assert store.is_postgresql
        assert [notice["kind"] for notice in moved.notices()] == ["gap"]


def test_two_sites_of_one_name_cannot_share_a_database(tmp_path, postgres):
    url = postgres.new_database()
    Site.open(tmp_path / "a", name="same").open_store(url).close()
    with pytest.raises(EvinetError, match="another site that is named same"):
        Site.open(tmp_path / "b", name="same").open_store(url)


@pytest.mark.parametrize(
    "url", ["postgresql://me:hush@127.0.0.1:{}/x", "mysql://me:hush@127.0.0.1:{}/x", "hush"]
)
def test_a_bad_database_address_gets_one_line_without_its_password(site, url):
    with pytest.raises(EvinetError) as refusal:
        site.open_store(url.format(free_port()))
    assert "hush" not in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_a_second_aggregator_stands_by_and_takes_over(any_rig):
    node = any_rig.node()
    any_rig.run(2, {node: None})
    with any_rig.site.open_store() as store:
        second = Rig(any_rig.site, store)
        second.now = any_rig.now
        assert second.send(node.measure(second.now)) is None
        assert second.aggregator.standing_by
        assert any_rig.send(node) == 3
        any_rig.aggregator.close()
        node.measure(second.now + 1)
        for _ in range(500):  # PostgreSQL frees the lock a moment after the connection ends
            second.now += 2
            if second.send(node):
                break
        assert second.numbers() == [1, 2, 3, 4]
        assert second.aggregator.problem is None


def test_a_full_disk_acknowledges_nothing_says_so_and_catches_up(rig, caplog):
    node = rig.node()
    rig.run(20, {node: None})
    for hour in range(1, 33):
        node.measure(rig.now + hour * 3600, ARCING)
    rig.now += 32 * 3600

    def fill_the_disk(db, _record):
        db.execute("PRAGMA max_page_count = 1")  # raised to the present size

    rig.aggregator.close()
    event.listen(rig.store.engine, "connect", fill_the_disk)
    for _ in range(3):
        rig.now += 2
        assert rig.send(node) is None
        rig.aggregator.beat("{}")
    assert "disk is full" in rig.aggregator.problem
    assert len(rig.readings()) == 20
    assert rig.alarms() == []
    assert caplog.text.count("acknowledging nothing") == 1
    event.remove(rig.store.engine, "connect", fill_the_disk)
    rig.now += 2
    assert rig.send(node) == 52
    assert rig.aggregator.problem is None
    assert rig.numbers() == list(range(1, 53))
    assert [alarm["subject"] for alarm in rig.alarms()].count("asset") == 1


def test_a_deleted_database_acknowledges_nothing_and_is_not_made_anew(rig):
    node = rig.node()
    rig.run(2, {node: None})
    for file in rig.site.path.glob("readings.db*"):
        file.unlink()
    for _ in range(2):
        rig.now += 2
        assert rig.send(node.measure(rig.now)) is None
        assert "database" in rig.aggregator.problem
    assert not (rig.site.path / "readings.db").exists()
    with pytest.raises(EvinetError, match=r"readings\.db is missing"):
        rig.site.open_store()


def test_a_lost_server_acknowledges_nothing_and_catches_up(site):
    with Postgres() as server, site.open_store(server.url) as store:
        rig = Rig(site, store)
        node = rig.node()
        rig.run(2, {node: None})
        server.kill()
        for _ in range(2):
            rig.now += 2
            assert rig.send(node.measure(rig.now)) is None
            assert "failed" in rig.aggregator.problem
        server.start()
        rig.now += 2
        assert rig.send(node) == 4
        assert rig.numbers() == [1, 2, 3, 4]


def test_nothing_is_deleted_without_a_retention_time(any_rig):
    node = any_rig.node()
    any_rig.run(30, {node: None})
    any_rig.now += 4000 * 86400
    any_rig.run(2, {node: None})
    assert len(any_rig.readings()) == 32
    any_rig.restart(retention_days=30)
    any_rig.aggregator.tick()
    assert any_rig.numbers() == [31, 32]
    any_rig.restart(retention_days=30)
    any_rig.run(1, {node: None})
    assert any_rig.numbers() == [31, 32, 33]
    assert any_rig.notices() == []


def test_no_part_of_a_password_shows_in_an_error():
    with pytest.raises(EvinetError, match="%40") as caught:
        Store("postgresql://kim:top@hush@127.0.0.1:1/evinet")
    assert "hush" not in str(caught.value)
