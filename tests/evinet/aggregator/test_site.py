import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from evinet.errors import EvinetError
from evinet.site.folder import Site
from tests.support.reports import gas_model


def test_everything_in_a_site_is_for_its_owner_only(rig):
    rig.run(1, {rig.node(): None})
    paths = [rig.site.path, *rig.site.path.iterdir()]
    assert {"secret", "site.db", "readings.db", "readings.db-wal"} <= {path.name for path in paths}
    assert [path.name for path in paths if path.stat().st_mode & 0o077] == []


def test_provisioning_again_gives_the_same_key_until_the_node_is_revoked(site):
    first, other = site.provision("n1", "T1"), site.provision("n2", "T1")
    assert Site.open(site.path).provision("n1", "T2") == first
    site.revoke("n1")
    second = site.provision("n1", "T1")
    assert (
        len({first.key, second.key, other.key}) == len({first.password, second.password, other.password}) == 3
    )
    assert site.provision("n2", "T1") == other


def test_no_key_or_password_is_stored_or_shown(site):
    login = site.provision("n1", "T1")
    stored = b"".join(path.read_bytes() for path in site.path.iterdir())
    assert login.key not in stored
    assert login.password.encode() not in stored + repr(login).encode()


def test_sites_differ_even_with_one_name(tmp_path):
    one, two = (Site.open(tmp_path / folder, name="same") for folder in "ab")
    assert one.provision("n1", "T1").key != two.provision("n1", "T1").key


def test_default_folders_do_not_share_a_name(tmp_path):
    assert Site.open(tmp_path / "a" / "evinet-site").name != Site.open(tmp_path / "b" / "evinet-site").name


def test_many_first_runs_at_once_make_one_site(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        keys = pool.map(lambda _: Site.open(tmp_path / "new").provision("n1", "T1").key, range(8))
    assert len(set(keys)) == 1


@pytest.mark.parametrize("name", ["", "a/b", "+", "#", "a b", "-x", "x" * 49, "trafo\n", "é"])
def test_a_name_that_could_change_a_topic_is_refused(site, name):
    with pytest.raises(EvinetError, match="asset name"):
        site.provision_all({"fine": "T1", "n1": name})
    assert site.nodes() == []


def test_an_asset_takes_no_more_nodes_than_can_be_fused(site):
    site.provision_all({f"n{number}": "T1" for number in range(64)})
    with pytest.raises(EvinetError, match="at most 64"):
        site.provision("more", "T1")


@pytest.mark.parametrize("file", ["secret", "site.db"])
@pytest.mark.parametrize("content", [None, b"", b"rubbish" * 40])
def test_a_damaged_site_is_never_made_anew(site, file, content):
    site.open_store().close()
    site.close()
    (site.path / file).unlink()
    if content is not None:
        (site.path / file).write_bytes(content)
    with pytest.raises(EvinetError, match=file):
        Site.open(site.path)


def test_an_unknown_format_is_refused(site):
    sqlite3.connect(site.path / "site.db").execute("PRAGMA user_version = 9").close()
    with pytest.raises(EvinetError, match="format 9"):
        Site.open(site.path)


def test_models_and_the_update_counter_last(site):
    site.add_model(gas_model())
    counters = [site.next_update_counter(), Site.open(site.path).next_update_counter()]
    assert counters[0] < counters[1] < 2**32
    assert Site.open(site.path).model(gas_model().id).id == gas_model().id
