"""Deleting old readings, without taking the host's clock at its word."""

from sqlalchemy import Connection

from evinet.aggregator.state import SiteState
from evinet.errors import EvinetError
from evinet.store.readings import delete_node_readings
from evinet.store.sites import read_sites, update_site

_SWEEP_EVERY_S = 3600
_MOST_ROWS, _MOST_ASSETS = 20_000, 100  # at a time, so that no batch has to wait long


class Retention:
    """Ages are measured against a time that follows the clock, but at no more than twice the pace at which
    time truly passes, and never beyond the newest reading. So a clock that jumps ahead deletes nothing."""

    def __init__(self, days: float) -> None:
        if not 1 <= days <= 365_000:
            raise EvinetError(f"the retention time must be 1 to 365,000 days; got {days}")
        self._keep_ms = round(days * 86_400_000)
        self._swept_at: float | None = None
        self._before_ms = 0
        self._to_sweep: list[int] = []

    def work(self, db: Connection, state: SiteState, now_ms: int, elapsed_s: float) -> int:
        """Do a little of the sweep, and return the number of readings deleted."""
        if not self._to_sweep and (self._swept_at is None or elapsed_s >= self._swept_at + _SWEEP_EVERY_S):
            self._begin(db, state, now_ms, passed_s=elapsed_s - (self._swept_at or 0))
            self._swept_at = elapsed_s
        deleted = 0
        for _ in range(min(len(self._to_sweep), _MOST_ASSETS)):
            deleted += delete_node_readings(db, self._to_sweep.pop(), self._before_ms)
            if deleted >= _MOST_ROWS:
                break
        return deleted

    def _begin(self, db: Connection, state: SiteState, now_ms: int, passed_s: float) -> None:
        times = [reading.time_ms for asset in state.assets.values() for reading in asset.latest.values()]
        if not times:
            return
        believed_ms = min(now_ms, max(times))
        if last_ms := read_sites(db, state.site.name)[state.site_id].retention_ms:
            believed_ms = min(believed_ms, last_ms + round(2 * passed_s * 1000))
        update_site(db, state.site.name, retention_ms=max(believed_ms, last_ms or 0))
        self._before_ms = believed_ms - self._keep_ms
        self._to_sweep = [asset.entry.row_id for asset in state.assets.values()]
