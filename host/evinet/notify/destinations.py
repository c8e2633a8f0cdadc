"""Email, SMS and chat through Apprise. Neither a URL nor any words of Apprise's leave this module."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType
from apprise.plugins.email import NotifyEmail

from evinet.errors import EvinetError
from evinet.notify.messages import Message
from evinet.notify.sending import DeliveryError
from evinet.site.settings import Route

# Apprise says why a message failed only in its debug log, where it also quotes URLs. So that log is written,
# is searched for the causes below, and reaches no handler of anyone else's.
_apprise_log = logging.getLogger("apprise")
_apprise_log.setLevel(logging.DEBUG)
_apprise_log.propagate = False
_apprise_log.addHandler(logging.NullHandler())

_UNREACHABLE = {
    r"Connection refused|actively refused": "the server refuses the connection",
    r"timed out": "the server does not answer",
    r"not known|name resolution|getaddrinfo|No address associated": "the server's name is unknown",
    r"unreachable|No route to host": "the server is out of reach",
    r"CERTIFICATE_VERIFY_FAILED": "the server's certificate is not trusted",
    r"STARTTLS extension|\[SSL": "the server does not speak TLS on this port",
    r"AUTH extension": "the server offers no login on this connection",
    r"Exception: \(53[045],": "the server refuses the login",
    r"unexpectedly closed|reset by peer": "the server hangs up",
}
_REFUSAL_CODE = re.compile(r"(?:Exception: \(|': \(|error=)([45]\d\d)\b")
_TYPES = {"critical": NotifyType.FAILURE, "warning": NotifyType.WARNING, None: NotifyType.INFO}


class UnreachableError(DeliveryError):
    """No other message would get through either."""


@dataclass(frozen=True)
class Destination:
    """Where one outbox goes. `name` holds no secret, and outlasts a change of password or of mail server."""

    name: str
    route: Route
    service: NotifyBase = field(repr=False)

    def send(self, message: Message) -> None:
        """Raises `DeliveryError`. Apprise escapes the text for a service that takes HTML or Markdown."""
        logged: list[str] = []
        result = Apprise(self.service).notify(
            message.body_within(self.service.body_maxlen),
            message.title,
            _TYPES[message.severity],
            body_format=NotifyFormat.TEXT,
            log_callback=lambda entry, _: logged.append(entry.message),
            log_level=logging.DEBUG,
        )
        if not result:
            failures = (line for line in logged if re.match(r"\w+ Exception|Failed", line))
            raise self._failure("\n".join(failures))

    def _failure(self, logged: str) -> DeliveryError:
        for pattern, cause in _UNREACHABLE.items():
            if re.search(pattern, logged):
                return UnreachableError(f"{self.name} failed: {cause}")
        code = _REFUSAL_CODE.search(logged)
        cause = f"the server refuses it with code {code[1]}" if code else "the service did not take it"
        return DeliveryError(f"{self.name} failed: {cause}")


def destinations_of(routes: Sequence[Route]) -> list[Destination]:
    found, seen = [], Counter(["mqtt", "webhook", "aggregator", "database", "broker", "modbus"])
    for number, route in enumerate(routes, 1):
        for name, service in _services(route, route.name or f"number {number}"):
            seen[name] += 1
            found.append(Destination(name if seen[name] == 1 else f"{name} #{seen[name]}", route, service))
    return found


def _services(route: Route, which: str) -> Iterator[tuple[str, NotifyBase]]:
    """Each recipient of an email is a destination of its own.

    Apprise fails a whole message for one refused address, and every retry would reach the others again.
    """
    service = _service(route.url, which)
    if not isinstance(service, NotifyEmail):
        yield route.name or str(service.service_name), service
        return
    if service.invalid_targets or _has_unescaped_password(route.url):
        raise EvinetError(
            f"the URL to notify ({which}) has a faulty address, or a password with a / ? or #,"
            " which is written %2F, %3F or %23"
        )
    addresses = [address for _, address in service.targets] + sorted(service.cc | service.bcc)
    for address in dict.fromkeys(addresses):
        own = _service(route.url, which)
        assert isinstance(own, NotifyEmail)
        own.targets, own.cc, own.bcc = [(False, address)], set(), set()
        yield f"email to {address}" + f" ({route.name})" * bool(route.name), own


def _has_unescaped_password(url: str) -> bool:
    """In `kim:pa/ss@example.org`, Apprise would take the end of the password for a recipient."""
    authority = re.split(r"[/?#]", url.partition("://")[2])[0]
    return "@" not in authority and bool(re.fullmatch(r"[^:\[]*:(?!\d+$).*", authority))


def _service(url: str, which: str) -> NotifyBase:
    # With no time limit of its own and no `async_mode`, Apprise sends in our thread, not in a shared pool.
    asset = AppriseAsset(
        app_id="evinet", app_desc="evinet", async_mode=False, service_timeout=0, interpret_emojis=False
    )
    if (service := Apprise.instantiate(url.strip(), asset=asset)) is None:
        raise EvinetError(
            f"the URL to notify ({which}) is not one that Apprise can use;"
            " for email it is like mailtos://USER:PASSWORD@mail.example.org?from=ADDRESS&to=ADDRESS"
        )
    return service
