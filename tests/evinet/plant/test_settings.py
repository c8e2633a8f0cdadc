"""A site's settings file."""

import zipfile
from pathlib import Path

import pytest

from evinet.cli import serving
from evinet.errors import EvinetError
from evinet.site.folder import Site
from evinet.site.settings import Settings, load_settings

OPEN_RELAY = "mailto://127.0.0.1:25?from=evinet@example.org&to=duty@example.org"
TEXT = f"""\
format = 1
# the old password was hush
retention_days = 365
listen = "127.0.0.1:1884"
tls = true
publish = false
poll = "plant.toml"
webhook = "https://example.org/hush"

[[notify]]
url = "{OPEN_RELAY}"
substations = ["Süd \\"2\\""]

[[notify]]
name = "duty"
url = "mailtos://kim:hush@example.org"
digest = "Monday 07:00"

[[notify]]
url = "mailtos://example.org?user=kim&pass=hush"
"""


@pytest.fixture
def file(tmp_path):
    path = Site.open(tmp_path / "north").path / "settings.toml"
    path.write_text(TEXT, encoding="utf-8")
    return path


@pytest.fixture
def settings_of(run, file, monkeypatch):
    """What `serve` would run with."""

    def settings_of(*options):
        served = []
        monkeypatch.setattr(serving, "serve_site", lambda *arguments: served.append(arguments[3]))
        assert run("serve", "--site", file.parent, *options)[0] == 0
        return served[0]

    return settings_of


def test_the_command_line_wins_even_with_a_default_value(settings_of, file, monkeypatch):
    kept = settings_of()
    assert (kept.retention_days, kept.publish, kept.poll) == (365, False, file.parent / "plant.toml")
    assert "hush" not in repr(kept)
    assert file.stat().st_mode & 0o077 == 0
    monkeypatch.setenv("EVINET_WEBHOOK", "http://127.0.0.1/other")
    given = settings_of(
        "--publish", "--poll", "here.toml", "--notify", "a://", "--notify", "b://", "--broker", "hub"
    )
    assert (given.retention_days, given.publish, given.poll) == (365, True, Path("here.toml"))
    assert ([route.url for route in given.notify], given.webhook) == (
        ["a://", "b://"],
        "http://127.0.0.1/other",
    )
    assert (given.broker, given.listen, given.tls) == ("hub", None, False)


def test_every_setting_is_an_option(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    shown = run("serve", "--help")[1].split()
    assert [key for key in Settings.model_fields if f"--{key.replace('_', '-')}" not in shown] == []


def test_a_file_from_notepad_reads_the_same(file):
    clean = load_settings(file.parent)
    file.write_bytes(TEXT.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_settings(file.parent) == clean


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('web-hook = "hush"', "there is no setting 'web-hook'; did you mean webhook?"),
        ('[[notify]]\nulr = "hush"', "[[notify]] number 1: there is no setting 'ulr'; did you mean url?"),
        ('[[notify]]\nurl = "hush"\nquiet = true', "quiet must stand above the first [[notify]]"),
        ('[[notify]]\nurl = "hush"\nseverity = "high"', "severity should be 'warning', 'critical' or 'none'"),
        ('[[notify]]\nurl = "hush"\ndigest = "weekly"', 'such as "Monday 07:00"'),
        ('[[notify]]\nurl = "hush"\nsubstations = "Quay"', "substations should be a valid list"),
        ('[[notify]]\nname = "duty"', "url is missing"),
        ('notify = ["hush"]', "must be [[notify]] tables"),
        ('database = "hush"', "give --database once"),
        ('public_url = "https://kim:hush@example.org"', "with no password"),
        ('modbus = "502"\nmodbus_client = ["scada"]', "must be an address"),
        ('key = "key.pem"', "needs its --certificate"),
        ('tls = "yes"', "tls should be a valid boolean"),
        ('webhook = "hush', "not valid TOML"),
        ("format = 2", "not of format 1"),
    ],
)
def test_a_mistake_gets_one_line_that_shows_no_value(run, file, text, cause):
    file.write_text(text)
    status, _, remarks = run("serve", "--site", file.parent)
    assert (status, remarks.count("\n")) == (1, 1)
    assert cause in remarks
    assert "settings.toml" in remarks
    assert "hush" not in remarks


def test_a_backup_keeps_the_settings_without_passwords_and_restore_says_what_to_enter(run, file, tmp_path):
    assert run("backup", tmp_path / "site.zip", "--site", file.parent)[0] == 0
    with zipfile.ZipFile(tmp_path / "site.zip") as archive:
        assert not [name for name in archive.namelist() if b"hush" in archive.read(name)]
    status, _, remarks = run("restore", tmp_path / "site.zip", "--site", copy := tmp_path / "copy")
    assert status == 0
    for missing in ("the webhook's URL", "[[notify]] duty", "[[notify]] number 3", "plant.toml"):
        assert missing in remarks
    with pytest.raises(EvinetError, match="enter again"):
        load_settings(copy)
    restored = copy / "settings.toml"
    text = restored.read_text(encoding="utf-8")
    for secret in ("example.org/hush", "kim:hush@example.org", "example.org?user=kim&pass=hush"):
        text = text.replace("LEFT-OUT-OF-THE-BACKUP", secret, 1)
    restored.write_text(text, encoding="utf-8")
    assert load_settings(copy) == load_settings(file.parent, {"poll": copy / "plant.toml"})


def test_faulty_settings_do_not_stop_a_backup(run, file, tmp_path):
    file.write_text('webhok = "hush"')
    status, _, remarks = run("backup", tmp_path / "site.zip", "--site", file.parent)
    assert (status, "settings are left out" in remarks) == (0, True)
    with zipfile.ZipFile(tmp_path / "site.zip") as archive:
        assert "settings.toml" not in archive.namelist()


def test_no_command_writes_over_it(run, file):
    file.write_text("")
    assert "belongs to the site" in run("backup", file, "--site", file.parent)[2]
