"""Names and topics: the host's side of what `evinode.wire` defines, and the topics that only hosts use."""

import re
import unicodedata
from collections.abc import Container, Mapping
from itertools import count

from evinet.assets import name_key
from evinet.errors import EvinetError
from evinode import wire

MAX_ASSET_NAME = 200
_ID_STEM = wire.MAX_NAME - 6  # leaves room for a number that makes an id unique


def check_name(kind: str, name: str) -> str:
    """Return the name of a site or node, or the id of an asset, if it is fit for a topic."""
    try:
        return wire.check_name(name, f"the {kind} name")
    except wire.WireError as error:
        raise EvinetError(str(error)) from None


def is_plain_text(text: str) -> bool:
    """Whether it has no control characters, and none that turn the text after them round.

    `str.isprintable` would also refuse the joiners that Persian, Hindi and emoji need.
    """
    return not re.search(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]", text)


def check_asset_name(name: str) -> str:
    """Return an asset's display name with its spacing tidied. It may be any printable text."""
    name = " ".join(name.split())
    if not (0 < len(name) <= MAX_ASSET_NAME and is_plain_text(name)):
        raise EvinetError(f"an asset's name has 1 to {MAX_ASSET_NAME} printable characters; got {name!r:.80}")
    return name


def match_asset(text: str, names: Mapping[str, str]) -> str | None:
    """The id of the asset that `text` means. `names` gives each id's display name."""
    if text in names:
        return text
    key = name_key(text)
    named = [id for id, name in names.items() if name_key(name) == key]
    matches = named or [id for id in names if name_key(id) == key]
    if len(matches) > 1:
        raise EvinetError(f"{text!r} could be any of {', '.join(matches)}; give one of these ids")
    return next(iter(matches), None)


def new_asset_id(name: str, taken: Container[str]) -> str:
    """An id that resembles a display name, is fit for a topic, and is not `taken`."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    stem = re.sub(r"[^\w.-]+", "-", plain).lstrip("-_.")[:_ID_STEM].rstrip("-") or "asset"
    candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(candidate for candidate in candidates if candidate not in taken)


def site_topic(site: str, *levels: str) -> str:
    """A topic beside the nodes' own: ASSET/diagnosis, ASSET/alarm, ASSET/NODE/masses, or aggregator."""
    return "/".join((wire.topic(site, "", "", "").rstrip("/"), *levels))
