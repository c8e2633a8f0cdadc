"""What the pages and the API both ask of the service."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request

from evinet.aggregator.service import Service
from evinet.aggregator.settling import settle
from evinet.errors import EvinetError
from evinet.fleet.alarms import get_alarm
from evinet.fleet.queries import AssetState, Queries, SiteStatus
from evinet.model import Model
from evinet.site.folder import Site
from evinet.site.names import check_name
from evinet.store.assets import RegisterEntry
from evinet.store.database import StoreError
from evinet.web.logins import Logins


@dataclass(frozen=True)
class Health:
    """`problems` are those of this process, by part. Other aggregators' are under `sites`."""

    healthy: bool
    problems: dict[str, str]
    sites: list[SiteStatus]


@dataclass(frozen=True)
class Backend:
    queries: Queries
    logins: Logins
    service: Service | None
    notice: str = ""  # a line for the top of every page

    def health(self) -> Health:
        problems, sites = {}, []
        try:
            sites = self.queries.sites()
        except StoreError as error:
            problems["database"] = str(error)
        if self.service:
            status = self.service.status()
            problems |= status["problems"]
            if not status["standing_by"]:  # then we know better than the last heartbeat in the database
                name = self.service.aggregator.site.name
                stored = next((site for site in sites if site.name == name), None)
                own = SiteStatus(name, None, None, not problems, problems, status["counters"])
                own = replace(own, rule=stored.rule, heartbeat=stored.heartbeat) if stored else own
                sites = [own, *(site for site in sites if site.name != name)]
        return Health(not problems, problems, sites)

    def asset(self, site: str, name: str) -> AssetState:
        """One asset as it stands now, by its id."""
        _check_names(site, name)
        if state := self.queries.asset(site, name):
            return state
        raise HTTPException(404, f"there is no asset {name} at site {site}")

    def entry(self, site: str, name: str) -> RegisterEntry:
        """One asset's record, by its id."""
        _check_names(site, name)
        for entry in self.queries.entries(site, name):
            return entry
        raise HTTPException(404, f"there is no asset {name} at site {site}")

    def site(self, name: str | None) -> str:
        """That site or, without a name, the only one."""
        names = [site.name for site in self.queries.sites()]
        if name in names or (not name and len(names) == 1):
            return name or names[0]
        if name or not names:
            raise HTTPException(404, f"there is no site {(name or 'yet')[:64]}")
        raise EvinetError(f"name the site: one of {', '.join(names[:20])}")

    def settle(self, site: str) -> None:
        """Have a change to the register, or an import, take effect on a site that no aggregator serves.

        That takes the site's own folder. Without it the change waits for the site's aggregator.
        """
        if self.service:
            return
        try:
            own = Site.open(self.logins.folder.parent, create=False)
        except EvinetError:
            return
        if own.name == site:
            settle(own, self.queries.store)

    def alarm(self, alarm_id: str) -> dict[str, Any]:
        if alarm := get_alarm(self.queries, alarm_id):
            return alarm
        raise HTTPException(404, f"there is no alarm {alarm_id[:40]!r}")

    def models(self) -> dict[str, Model]:
        """The model of each site that has been served."""
        return self.queries.site_models()

    def model(self, site: str | None) -> Model:
        """That site's model or, without a site, the one that all share."""
        models = self.models()
        if site in models:
            return models[site]
        if site or not models:
            raise HTTPException(404, f"no site {f'named {site[:64]!r} ' if site else ''}has been served")
        if len({model.id for model in models.values()}) > 1:
            raise EvinetError("the sites use different models, so name a site")
        return next(iter(models.values()))


def _check_names(site: str, asset: str) -> None:
    try:
        check_name("site", site)
        check_name("asset", asset)
    except EvinetError as error:
        raise HTTPException(404, str(error)) from None


async def _backend(request: Request) -> Backend:
    return request.app.state.backend


BackendOf = Annotated[Backend, Depends(_backend)]
