"""The options of `evinet serve`, checked. A site may keep them in `settings.toml` in its folder.

A key is an option's name with `_` for `-`. No message shows a value, since a URL may hold a password.
"""

import difflib
import ipaddress
import json
import re
import stat
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from evinet.errors import EvinetError
from evinet.site.folder import SETTINGS_FILE

FORMAT = 1
WEB_PORT = 8080
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
LEFT_OUT = "LEFT-OUT-OF-THE-BACKUP"

_FILE_KEYS = ("certificate", "key", "ca", "web_certificate", "web_key", "poll")
_EMBEDDED_BROKER, _OTHER_BROKER = ("listen", "tls", "certificate", "key"), ("broker", "username", "ca")
# An option on the command line also sets aside the keys of the file that would contradict it.
_SETS_ASIDE = {
    "broker": _EMBEDDED_BROKER,
    "web": ("no_web",),
    **dict.fromkeys(_EMBEDDED_BROKER, _OTHER_BROKER),
}
_REMEMBERED_BY_THE_SITE = ("name", "model", "database")
# Other services put their tokens anywhere in a URL, so only this shape is known to hold no secret.
_MAIL_WITHOUT_LOGIN = re.compile(
    r"mailtos?://[\w.-]+(:\d+)?/?(\?((from|to|cc|bcc|name|smtp|mode|format)=[^&]*(&|$))*)?"
)


def weekly_time(text: str) -> tuple[int, int, int]:
    """Read "Monday 07:00" as the weekday (0 for Monday), the hour and the minute."""
    found = re.fullmatch(r"([a-z]+) +([01]?\d|2[0-3]):([0-5]\d)", text.strip().lower())
    if not found or found[1] not in WEEKDAYS:
        raise ValueError('must be a day and a time, such as "Monday 07:00"')
    return WEEKDAYS.index(found[1]), int(found[2]), int(found[3])


def _check_weekly_time(text: str) -> str:
    weekly_time(text)
    return text


def _check_public_url(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/@?#<>\"]+(/[^\s?#<>\"]*)?", url):
        raise ValueError("must be an http:// or https:// address with no password")
    return url.rstrip("/")


def _check_network(text: str) -> str:
    try:
        ipaddress.ip_network(text, strict=False)
    except ValueError:
        raise ValueError("must be an address such as 192.168.1.20, or a network: 192.168.1.0/24") from None
    return text


_File = Annotated[Path, Field(strict=False)]


class _Checked(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, hide_input_in_errors=True
    )


class Route(_Checked):
    """One destination of messages, and what it is told."""

    url: str = Field(repr=False, description="Where to send, as an Apprise URL.")
    name: str = Field(
        "",
        pattern=r"^[\w .-]{0,40}$",
        description="What the log and the health check call it. Name each of several routes to one service.",
    )
    severity: Literal["warning", "critical", "none"] = Field(
        "warning", description="The least that is sent. With `none`, only the digest is."
    )
    substations: list[str] = Field([], description="Only assets at these substations. By default, all.")
    repeat_minutes: float = Field(
        60,
        ge=0,
        le=525_600,
        description="How often an unacknowledged critical alarm is repeated. 0 is never.",
    )
    digest: Annotated[str, AfterValidator(_check_weekly_time)] | None = Field(
        None,
        description='When to send the triage list, such as "Monday 07:00" in this computer\'s time zone.',
    )


class Settings(_Checked):
    """See `evinet serve --help`."""

    rule: str = "micer"
    listen: str | None = None
    tls: bool = False
    certificate: _File | None = None
    key: _File | None = None
    broker: str | None = None
    username: str | None = None
    ca: _File | None = None
    web: str = f"127.0.0.1:{WEB_PORT}"
    web_certificate: _File | None = None
    web_key: _File | None = None
    no_web: bool = False
    public_url: Annotated[str, AfterValidator(_check_public_url)] | None = None
    retention_days: float | None = None
    poll: _File | None = None
    webhook: str | None = Field(None, repr=False)
    notify: list[Route] = []
    modbus: str | None = None
    modbus_client: list[Annotated[str, AfterValidator(_check_network)]] = []
    publish: bool = True
    quiet: bool = False

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.broker and any(getattr(self, key) for key in _EMBEDDED_BROKER):
            raise ValueError(
                "--listen, --tls, --certificate and --key are for the embedded broker, not for --broker"
            )
        if not self.broker and (self.username or self.ca):
            raise ValueError("--username and --ca are for a broker that is given with --broker")
        for key, needed in (
            ("key", "certificate"),
            ("web_key", "web_certificate"),
            ("modbus_client", "modbus"),
        ):
            if getattr(self, key) and not getattr(self, needed):
                raise ValueError(f"{_option(key)} needs its {_option(needed)}")
        return self


def _option(key: str) -> str:
    return "--" + key.replace("_", "-")


def load_settings(folder: Path, given: Mapping[str, Any] | None = None) -> Settings:
    """The site's settings, under the options that were `given` on the command line."""
    given = given or {}
    set_aside = {key for option in given for key in _SETS_ASIDE.get(option, ())}
    kept = {key: value for key, value in _read(folder).items() if key not in set_aside}
    for key in _FILE_KEYS:
        if isinstance(kept.get(key), str):
            kept[key] = folder / Path(kept[key]).expanduser()
    settings = _checked({**kept, **given}, folder, given)
    if missing := _urls_left_out(settings):
        raise EvinetError(
            f"{folder / SETTINGS_FILE}: a backup holds no passwords, so enter again {' and '.join(missing)}"
        )
    return settings


def _read(folder: Path) -> dict[str, Any]:
    path = folder / SETTINGS_FILE
    if not path.exists():
        return {}
    if (mode := stat.S_IMODE(path.stat().st_mode)) & 0o077:
        with suppress(OSError):  # it is another user's, or on a disk that has no modes
            path.chmod(mode & 0o700)
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise EvinetError(f"{path} is not UTF-8 text; save it as that") from None
    except tomllib.TOMLDecodeError as error:
        raise EvinetError(f"{path} is not valid TOML: {error}") from None
    if content.pop("format", FORMAT) != FORMAT:
        raise EvinetError(f"{path} is not of format {FORMAT}, the one that this evinet reads")
    return content


def _checked(content: Mapping[str, Any], folder: Path, given: Mapping[str, Any]) -> Settings:
    try:
        return Settings.model_validate(content)
    except ValidationError as error:
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    path, place = folder / SETTINGS_FILE, first["loc"]
    cause = re.sub(r"^Value error, |^(Input|String) ", "", first["msg"])
    if not place:
        from_file = content.keys() - given.keys()
        raise EvinetError(cause + f" (counting those in {path})" * bool(from_file))
    if place[0] in given:
        raise EvinetError(f"{_option(str(place[0]))} {cause}")
    key = [part for part in place if isinstance(part, str)][-1]
    in_route = place[0] == "notify" and len(place) > 2
    where = f"{path}, [[notify]] number {int(place[1]) + 1}" if in_route else str(path)
    if first["type"] == "extra_forbidden":
        raise EvinetError(f"{where}: {_about_unknown(key, in_route)}")
    if key == "notify":
        cause = "must be [[notify]] tables, each with its url"
    elif first["type"] == "missing":
        cause = "is missing"
    raise EvinetError(f"{where}: {key} {cause}")


def _about_unknown(key: str, in_route: bool) -> str:
    if in_route and key in Settings.model_fields:
        return f"{key} must stand above the first [[notify]]"
    if key in _REMEMBERED_BY_THE_SITE:
        return f"{key} is no setting: give {_option(key)} once, and the site remembers it"
    close = difflib.get_close_matches(key, (Route if in_route else Settings).model_fields, n=1)
    return f"there is no setting {key[:40]!r}" + (f"; did you mean {close[0]}?" if close else "")


def without_secrets(folder: Path) -> str:
    """The file's text for a backup, without its comments or any URL that may hold a password or a token."""
    content = _read(folder)
    _checked(content, folder, {})  # an unknown key could be a misspelt one that holds a password
    routes = content.pop("notify", [])
    lines = [f"format = {FORMAT}", *_toml_lines(content)]
    for route in routes:
        lines += ["", "[[notify]]", *_toml_lines(route)]
    return "\n".join(lines) + "\n"


def _toml_lines(table: Mapping[str, Any]) -> list[str]:
    """JSON and TOML write strings, numbers, truth values and lists of these alike."""
    safe = {key: _safe_url(value) if key in ("url", "webhook") else value for key, value in table.items()}
    return [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in safe.items()]


def _safe_url(url: str) -> str:
    if _MAIL_WITHOUT_LOGIN.fullmatch(url):
        return url
    scheme = re.match(r"\w+://", url)
    return (scheme[0] if scheme else "") + LEFT_OUT


def _urls_left_out(settings: Settings) -> list[str]:
    missing = ["the webhook's URL"] * (LEFT_OUT in (settings.webhook or ""))
    for number, route in enumerate(settings.notify, 1):
        if LEFT_OUT in route.url:
            missing.append(f"the url of [[notify]] {route.name or f'number {number}'}")
    return missing


def left_to_restore(folder: Path) -> list[str]:
    """What a restored site's settings need that a backup does not hold, each in a few words."""
    settings = _checked(_read(folder), folder, {})
    files = (folder / path.expanduser() for key in _FILE_KEYS if (path := getattr(settings, key)))
    return _urls_left_out(settings) + [f"the file {file}" for file in files if not file.exists()]
