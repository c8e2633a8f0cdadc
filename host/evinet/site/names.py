"""Names and topics: the host's side of what `evinode.wire` defines, and the topics that only hosts use."""

from evinet.errors import EvinetError
from evinode import wire


def check_name(kind: str, name: str) -> str:
    try:
        return wire.check_name(name, f"the {kind} name")
    except wire.WireError as error:
        raise EvinetError(str(error)) from None


def site_topic(site: str, *levels: str) -> str:
    """A topic beside the nodes' own: ASSET/diagnosis, ASSET/alarm, or aggregator."""
    return "/".join((wire.topic(site, "", "", "").rstrip("/"), *levels))
