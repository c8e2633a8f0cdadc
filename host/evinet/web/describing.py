"""One asset in full, as its page and the API both give it."""

from typing import Any

from evinet.assets import UNKNOWN
from evinet.diagnosis import explain
from evinet.fleet.comparing import differences, latest_sample, samples_of
from evinet.fleet.judging import named_records
from evinet.fleet.queries import AssetState, Queries
from evinet.store.imports import Imported


def summarise(state: AssetState) -> dict[str, Any]:
    """An asset's object in a list."""
    last = state.last_sound
    return vars(state.summary) | {"last_sound": last and last._asdict() | {"time": last.time_ms / 1000}}


def describe(queries: Queries, state: AssetState) -> dict[str, Any]:
    """Its summary, its diagnosis as `evinet diagnose` gives it, its reasons and each source's evidence."""
    line, samples = state.line, samples_of(queries, state.entry)
    reasons = explain(state.diagnoses, 0, state.nodes).to_dict()
    if line.condition == UNKNOWN:
        reasons["sentences"] = [line.reason, line.action]
    diagnosis = {key: value for key, value in line.diagnosis.items() if key != "distrusted"}
    return (summarise(state) | diagnosis) | {
        "rates": line.rates,
        "gases": list(line.gases),
        "reasons": reasons,
        "nodes": _nodes(state),
        "samples": list(map(_sample, samples)),
        "sources_disagree": state.sources_disagree,
        "differences": [each._asdict() for each in differences(queries, state.entry, latest_sample(samples))],
    }


def _nodes(state: AssetState) -> list[dict[str, Any]]:
    """What each node says, also where a laboratory's sample decides."""
    if not state.by_nodes:
        return []
    found = state.by_nodes.diagnoses[[state.by_nodes.line.row]]
    nodes = next(named_records(found, [state.round.nodes]))["nodes"]
    for slot, node in enumerate(nodes):
        reading = state.round.readings[node["node"]]
        shares = dict(zip(found.classes, found.node_probability[0, slot].round(6).tolist(), strict=True))
        node["time"], node["made_up"] = reading.time_ms / 1000, reading.made_up
        node["probability"] = shares if node["condition"] else None
        node["readings"] = dict.fromkeys(found.features)
        if state.round.counts(reading):
            failed = state.round.tracks[node["node"]].blind
            node["readings"] |= {name: None if name in failed else v for name, v in reading.values.items()}
    return nodes


def _sample(sample: Imported) -> dict[str, Any]:
    reading = sample.reading
    return {
        "time": reading.time_ms / 1000 if reading.dated else None,
        "sample": sample.sample,
        "readings": reading.values,
        "problem": sample.remarks.get("problem"),
    }
