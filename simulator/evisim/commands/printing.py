"""The tables that `simulate` and `demo` print for a network."""

import textwrap
from collections.abc import Sequence

from evinet.alarms import Alarm
from evinet.alarms.alarm import utc_text
from evinet.cli.diagnoses import print_legend
from evinet.cli.output import print_table
from evinet.diagnosis import stack
from evinet.fleet.queries import AssetState
from evinet.reports.summary import notes_of, summary_columns
from evisim.outcomes import Detection, Outcome

_ALARMS_SHOWN = 40
_REASON_WIDTH = 60


def print_states(states: Sequence[AssetState], truths: Sequence[str | None], title: str) -> None:
    diagnoses = stack([state.diagnoses for state in states])
    notes = [notes_of(state.diagnoses, state.nodes)[0] for state in states]
    condition, *verdict = summary_columns(diagnoses, notes)
    columns = [
        condition,
        ("Transformer", [state.summary.name for state in states]),
        ("Simulated", [truth or "log" for truth in truths]),
        ("Alarm", [state.summary.severity or "-" for state in states]),
        *verdict,
    ]
    print_table(
        [heading for heading, _ in columns], zip(*(cells for _, cells in columns), strict=True), title
    )
    print_legend(diagnoses)


def print_alarms(alarms: Sequence[Alarm]) -> None:
    """The earliest few, and those on a transformer before any on a node."""
    chosen = sorted(alarms, key=lambda alarm: (alarm.subject, alarm.raised))[:_ALARMS_SHOWN]
    rows = []
    for alarm in chosen:
        cleared = _minute(alarm.cleared) if alarm.cleared else "-"
        first, *more = textwrap.wrap(alarm.reasons[0], _REASON_WIDTH)
        rows.append((_minute(alarm.raised), cleared, alarm.node or alarm.asset, alarm.kind, first))
        rows += [("", "", "", "", line) for line in more]
    if rows:
        print()
        print_table(("Raised (UTC)", "Cleared", "On", "Kind", "Why"), rows, "Alarms")
    if len(alarms) > len(chosen):
        print(f"and {len(alarms) - len(chosen):,} more, which --format json lists")


def print_outcomes(outcomes: Sequence[Outcome], days: float) -> None:
    print_states([o.state for o in outcomes], [o.truth for o in outcomes], f"After {days:g} simulated days")
    print()
    header = "Transformer", "Faults", "False alarms", "Readings", "Stored", "Dropped", "Bytes sent"
    rows = [
        (
            outcome.name,
            "; ".join(map(_fate, outcome.faults)) or "-",
            "-" if outcome.false_alarms is None else outcome.false_alarms,
            *(f"{count:,}" for count in outcome.traffic),
        )
        for outcome in outcomes
    ]
    print_table(header, rows, "Over the whole run")
    print_alarms([alarm for outcome in outcomes for alarm in outcome.alarms])


def _fate(fault: Detection) -> str:
    found = "MISSED" if fault.days_to_detect is None else f"alarm {fault.days_to_detect:.1f} days later"
    return f"{' then '.join(fault.classes)} from day {fault.start_day:.0f}, {found}"


def _minute(seconds: float) -> str:
    return utc_text(seconds)[:16].replace("T", " ")
