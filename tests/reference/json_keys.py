"""The keys of the JSON that commands print and the aggregator publishes.

The keys are those that the code really gives for a small example. Their meanings are written here, and a key
without a meaning, or a meaning without a key, is an error.
"""

import json
from datetime import date

from evinet.aggregator.batch import Batch
from evinet.aggregator.publishing import messages_for
from evinet.alarms.replay import replay_table
from evinet.assets import Asset
from evinet.fleet.judging import Round, judge
from evinet.model import load_model
from evinet.readings import Reading
from evinet.reports import diagnose_table
from evinet.reports.triage import triage_tables
from evinet.tables import read_table
from tests.reference.markdown import code, table

DIAGNOSIS = {
    "condition": "`normal`, `watch`, `investigate` or `act`. Null is unknown, and never means healthy",
    "urgency": "Orders assets: from 0 for normal, 1 for watch, 2 for investigate, and 3 with no top for act",
    "findings": "Codes of [further findings](triage.md#findings)",
    "diagnosis": "`Normal` if the condition is normal. Otherwise the likeliest fault, or null if none",
    "answer": "The faults that it [may be](accuracy.md#which-fault), and Normal unless the gases say act",
    "probability": "By class. Normal has 1 - `risk`, and the faults share the risk",
    "belief": "By class, a lower bound of `probability`",
    "plausibility": "By class, an upper bound of `probability`",
    "risk": "The probability of a fault, in a fleet where one unit in twenty has one",
    "conflict": "0 if each node's own masses favour the likeliest class, and near 1 if one rules it out",
    "novelty": "How unlike every training case the reading is, from 0 to 1",
    "novel": "Whether `novelty` is over 0.5",
    "settle": "The unmeasured gas that would tell most",
    "readings": "The model's channels, null if not measured, and every other channel that was measured",
    "methods": "The results of the [classical methods](classical.md)",
}
_FROM_NODES = {
    "nodes": "What each node says by itself: see the next table",
    "distrusted": "The nodes that are outvoted or unsound",
    "disputed": "Trusted nodes plainly disagree, so the worse side counts",
    "outvoted_fault": "A node clearly sees a fault, and the trusted nodes do not",
}
_MASSES = 'Its mass function by sets, which sums to one: `{"D2": 0.71, "D1|D2": 0.02, ...}`'
_NODE = {
    "node": "Its name",
    "condition": "By this node alone. Null if it has no fresh, sound reading",
    "diagnosis": "By this node alone",
    "reliability": "How far it is believed, up to 0.85",
    "masses": _MASSES,
}
_ROW = {
    "row": "The line in the file. With several sheets, it is the line in the one that `sheet` names",
    "asset": "The asset's name, if the file gives one",
    "sample": "The laboratory's number, if the file gives one",
    "time": "If the file gives one",
    "problems": "What could not be read in this row",
    "reasons": "With `--explain`: the sentences, gases and views behind the diagnosis",
}
_TRIAGE = {
    "asset": "Its display name",
    "substation": "Or null",
    "compartment": "Whether it is a main tank or a tap changer",
    "sampled": "The date or time of the reading that decides",
    "source": "Whose reading that is",
    "gases": "The channels that matter, the worst first",
    "rates": "By channel, in its unit a year",
    "reason": "Why it has this condition",
    "action": "What to do next",
    "resample_by": "The date by which to sample again",
    "overdue": "Whether that date has passed",
}
_ALARM = {
    "id": "Names the alarm",
    "subject": "`asset` or `node`",
    "asset": "The asset's id. `replay` gives its name",
    "node": "The node, for a node's alarm",
    "kind": "One of [the kinds](alarms.md#an-alarm-came-what-now)",
    "severity": "`warning` or `critical`",
    "condition": "`investigate` or `act`. Null for a node",
    "raised": "The time of the reading that raised it, in ISO 8601. `replay` keeps the file's zone",
    "updated": "The time of its latest event",
    "cleared": "Null while it is open",
    "acknowledged": "When, or null",
    "acknowledged_by": "By whom",
    "note": "What they wrote",
    "features": "The channels concerned",
    "gases": "For each `channel`: `before`, `before_time`, `now` and `now_time`. Now is the latest event",
    "diagnosis": "The likeliest fault, or null",
    "probability": "Of that fault, if there is one",
    "summary": "The gases and the fault in words",
    "action": "What to do next",
    "reasons": "Why it was raised, then what else was found. Dates in these are UTC",
    "worsened": "When it last got worse",
    "worsening": "How",
    "escalations": "From `replay` only: the `time` and `reason` of each time that it got worse",
}
_EVENT = {
    "id": "No two events of a site share one, even after a restore",
    "change": "`raised`, `escalated`, `amended`, `acknowledged` or `cleared`",
    "time": "When",
    "reason": "Why",
    "alarm": "The alarm, as it then stands",
}
_ADDRESS = {"site": "The site's name", "asset": "The asset's id", "time": "Of the reading, in UTC"}
_MADE_UP = {"made_up": "The readings are from a demo sensor or a rehearsal"}
_STATE = (
    _ADDRESS
    | _MADE_UP
    | {
        "asset_name": "Its display name",
        "severity": "Of the worst open alarm on the asset itself, or null",
    }
)
_NODE_MASSES = (
    _ADDRESS
    | _MADE_UP
    | {
        "node": "The node's name",
        "dated": "If false, `time` is only when the reading arrived",
        "readings": "By channel",
        "masses": _MASSES,
    }
)
_SAMPLES = b"""Transformer,Sample,Date,H2,CH4,C2H6,C2H4,C2H2
T1,S1,2025-05-02,6,2,1,1,0
T1,S2,2026-05-04,800,130,20,220,330
"""


def paragraphs():
    model = load_model()
    samples = read_table(_SAMPLES, "samples.csv", features=model.features)
    row = next(diagnose_table(model, samples).records(explain=True))
    (entry,) = triage_tables(model, [samples], date(2026, 6, 1))
    (replayed,) = replay_table(model, samples)
    reading = Reading("n1", 0, samples.measurements(1), interval_ms=1000)
    rounds = [Round(Asset("T1"), 0, {"n1": reading})]
    batch = Batch(rounds, judge(rounds, model, "micer").diagnoses, current=[0], reporting=[(0, 0)])
    state, masses = (json.loads(payload) for _, payload in messages_for("site", batch))
    fused = next(batch.records())

    yield "## JSON"
    yield "### A diagnosis"
    yield "`diagnose`, `triage`, `simulate --cases` and `serve` print these. The last four need nodes."
    yield described(fused, DIAGNOSIS | _FROM_NODES)
    yield "Each of `nodes` has:"
    yield described(fused["nodes"][0], _NODE)
    yield "`diagnose` adds:"
    yield described(row.keys() - DIAGNOSIS, _ROW)
    yield "`triage` adds:"
    yield described(entry.record().keys() - DIAGNOSIS, _TRIAGE)
    yield "`serve` adds a `type` of `diagnosis`, and `site`, `asset`, `time`, `dated` and `made_up` as below."
    yield "### An alarm"
    yield "`replay` prints these, and each event carries one."
    yield described(next(replayed.records()), _ALARM)
    yield "### An event"
    yield "The topic `ASSET/alarm` and the webhook carry these. `serve` prints them with a `type` of `alarm`."
    yield described(replayed.events[0].to_dict(), _EVENT)
    yield "### The topic ASSET/diagnosis"
    yield f"It has a diagnosis's {code(key for key in state if key in fused)}, and:"
    yield described(state.keys() - fused, _STATE)
    yield "### The topic ASSET/NODE/masses"
    yield described(masses, _NODE_MASSES)


def described(keys, meanings):
    if odd := sorted(set(keys) ^ set(meanings)):
        raise ValueError(f"the code and the meanings in {__file__} differ on {', '.join(odd)}")
    return table(("Key", "Meaning"), [(code([key]), meaning) for key, meaning in meanings.items()])
