"""What may run beside the aggregator in one `Service`: notifiers, the server for SCADA, polled monitors."""

from collections.abc import Mapping
from typing import Protocol


class Part(Protocol):
    """It works in threads of its own. Other threads read `problem` and `counters`, which must not wait."""

    @property
    def name(self) -> str:
        """What the health check calls it."""

    @property
    def problem(self) -> str | None:
        """What is wrong now, in one line with no password. While there is any, the health check fails."""

    @property
    def counters(self) -> Mapping[str, int]:
        """Totals since the start. `x` becomes the metric `evinet_x_total`, summed over the parts."""

    def start(self) -> None:
        """Raise an `EvinetError` if it cannot, as when its port is taken."""

    def stop(self) -> None:
        """Called once, and only if `start` has returned."""


class Courier(Part, Protocol):
    """A part that delivers the alarm events that the aggregator leaves in its outbox."""

    @property
    def destination(self) -> str:
        """The name of its outbox."""

    def wake(self) -> None:
        """There may be news. First called when this aggregator holds the site, and maybe before `start`."""
