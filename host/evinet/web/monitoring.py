"""The health check and the Prometheus metrics, both worked out when they are asked for."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import PROCESS_COLLECTOR, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from evinet.channels import channel
from evinet.fleet.alarms import list_alarms
from evinet.fleet.nodes import STATES, list_nodes
from evinet.fleet.states import AssetState
from evinet.store.database import StoreError
from evinet.web.backend import Backend, BackendOf, Health
from evinet.web.endpoints import TOKEN

router = APIRouter()

Samples = Mapping[tuple[str, ...], float]


@router.head("/health", include_in_schema=False)
@router.get("/health", response_class=PlainTextResponse, responses={503: {"description": "failing"}})
def check_health(backend: BackendOf) -> Response:
    """`ok`, or `failing` with status 503. It says no more, and needs no login."""
    return PlainTextResponse("ok\n") if backend.health().healthy else PlainTextResponse("failing\n", 503)


@router.get("/metrics", response_class=PlainTextResponse, dependencies=[TOKEN])
def get_metrics(backend: BackendOf) -> Response:
    """Metrics in Prometheus's text format. Those that need no database outlast its loss."""
    return Response(generate_latest(_Metrics(backend)), media_type="text/plain; version=0.0.4")


def _gauge(name: str, text: str, labels: Sequence[str], samples: Samples) -> Metric:
    family = GaugeMetricFamily(f"evinet_{name}", text, labels=labels)
    for values, number in samples.items():
        family.add_metric(values, number)
    return family


class _Metrics(Collector):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def collect(self) -> Iterable[Metric]:
        health, stored = self._backend.health(), []
        with suppress(StoreError):
            stored = list(self._of_fleet([site.name for site in health.sites]))
        up: Samples = {(): health.healthy and bool(stored)}
        yield _gauge("healthy", "1 if this process has no problem.", [], up)
        yield from _of_sites(health)
        yield from stored
        yield from PROCESS_COLLECTOR.collect()

    def _of_fleet(self, sites: list[str]) -> Iterator[Metric]:
        queries, by_asset = self._backend.queries, ["site", "asset"]
        states = {(state.entry.site, state.entry.asset.id): state for state in queries.states()}
        assets = {key: state.summary for key, state in states.items()}
        risks: Samples = {key: round(a.risk, 6) for key, a in assets.items() if a.risk is not None}
        yield _gauge("asset_risk", "The probability of a fault. Absent while Unknown.", by_asset, risks)
        unknown: Samples = {key: asset.condition is None for key, asset in assets.items()}
        yield _gauge("asset_unknown", "1 if the asset has no fresh evidence.", by_asset, unknown)
        named: Samples = {(*key, asset.diagnosis): 1 for key, asset in assets.items() if asset.diagnosis}
        yield _gauge("asset_diagnosis", "1 for the present diagnosis.", [*by_asset, "diagnosis"], named)
        yield from _of_known_assets({key: state for key, state in states.items() if state.summary.condition})

        # Every series starts at zero, so that a rule can tell "none" from "not scraped".
        kinds = [(s, v, a) for s in ("asset", "node") for v in ("warning", "critical") for a in ("no", "yes")]
        alarms: Counter[tuple[str, ...]] = Counter({(site, *kind): 0 for site in sites for kind in kinds})
        alarms.update(
            (alarm["site"], alarm["subject"], alarm["severity"], "yes" if alarm["acknowledged"] else "no")
            for alarm in list_alarms(queries, is_open=True, limit=None)
        )
        yield _gauge("open_alarms", "Open alarms.", ["site", "subject", "severity", "acknowledged"], alarms)

        nodes: Counter[tuple[str, ...]] = Counter({(site, s): 0 for site in sites for s in ("ok", *STATES)})
        missing: Counter[tuple[str, ...]] = Counter({(site,): 0 for site in sites})
        for node in list_nodes(queries):
            nodes[node.site, node.state] += 1
            missing[node.site,] += node.missing
        yield _gauge("nodes", "Nodes by their state.", ["site", "state"], nodes)
        yield _gauge("missing_readings", "Readings that were taken and never came.", ["site"], missing)


def _of_known_assets(states: Mapping[tuple[str, str], AssetState]) -> Iterator[Metric]:
    conditions: Samples = {key: 1 + state.line.condition for key, state in states.items()}
    text = "1 normal, 2 watch, 3 investigate, 4 act. Absent while Unknown."
    yield _gauge("asset_condition", text, ["site", "asset"], conditions)
    gases: Samples = {
        (*key, name): value
        for key, state in states.items()
        for name, value in state.line.diagnosis["readings"].items()
        if value is not None and channel(name).is_gas
    }
    text = "The gases that the condition rests on. Absent if not measured."
    yield _gauge("asset_gas_ppm", text, ["site", "asset", "gas"], gases)


def _of_sites(health: Health) -> Iterator[Metric]:
    sites = health.sites
    healthy: Samples = {(site.name,): site.healthy for site in sites}
    yield _gauge("site_healthy", "1 if an aggregator is serving the site with no problem.", ["site"], healthy)
    problems: Samples = {(site.name, part): 1 for site in sites for part in site.problems}
    yield _gauge("site_problem", "1 for each part that is failing.", ["site", "part"], problems)
    for name in sorted({"readings", *(name for site in sites for name in site.counters)}):
        text = f"{name.replace('_', ' ').capitalize()} since the site's aggregator started."
        family = CounterMetricFamily(f"evinet_{name}", text, labels=["site"])
        for site in sites:
            family.add_metric([site.name], site.counters.get(name, 0))
        yield family
