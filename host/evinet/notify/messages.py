"""The words of each message: plain text that is enough to act on from a phone, the most urgent first."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from evinet.alarms.alarm import GasChange, fault_text
from evinet.assets import Asset
from evinet.fleet.states import AssetState
from evinet.reports import triage_list

_MADE_UP = "This comes from a rehearsal or a demo sensor. The readings are made up, and nothing needs doing."
_NODE_TROUBLES = {"twins": "duplicated"}  # the other kinds of node alarm are plain words
_IN_FULL, _NAMED = 20, 300  # how many of a long list get a paragraph, and how many at least a line


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    link: str  # may be empty
    severity: str | None = None

    def __post_init__(self) -> None:
        # A mail program would decode what follows "=?" in a subject.
        object.__setattr__(self, "title", _one_line(self.title).replace("=?", "= ?"))

    def body_within(self, limit: int) -> str:
        """The body and the link. Where these and the title pass `limit`, as in an SMS, the body is cut."""
        room = max(0, limit - len(self.title) - len(self.link) - len("\r\n\n\n"))
        body = (
            self.body if len(self.body) <= room else self.body[: max(0, room - 3)].rpartition(" ")[0] + "..."
        )
        return f"{body}\n\n{self.link}" if self.link else body


@dataclass(frozen=True)
class Call:
    """One alarm to tell of, as it stands now."""

    alarm: dict[str, Any]  # as `list_alarms` gives it
    asset: Asset
    positions: tuple[int, ...] = ()  # of the letters that this answers; none for a reminder
    is_worse: bool = False  # it has been escalated since it was told
    made_up: bool = False


def _one_line(text: str) -> str:
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())


def _place(asset: Asset) -> str:
    return _one_line(
        f"{asset.display_name} at {asset.substation}" if asset.substation else asset.display_name
    )


def _when(time: str) -> str:
    return f"{datetime.fromisoformat(time):%Y-%m-%d %H:%M} UTC"


def _gas(fields: dict[str, Any]) -> GasChange:
    times: dict[str, Any] = {
        key: fields[key] and datetime.fromisoformat(fields[key]).timestamp()
        for key in ("before_time", "now_time")
    }
    return GasChange(**fields | times)


def _headline(call: Call) -> str:
    """Such as "T1 at Mill Lane: act, D2 (high-energy discharge)"."""
    alarm = call.alarm
    if alarm["node"]:
        what = f"node {alarm['node']} is {_NODE_TROUBLES.get(alarm['kind'], alarm['kind'])}"
    else:
        fault = alarm["diagnosis"] and fault_text(alarm["diagnosis"], None)
        what = ", ".join(filter(None, [alarm.get("condition") or "alarm", fault]))
    return f"{_place(call.asset)}: {what}" + " (since cleared)" * bool(alarm["cleared"])


def _label(calls: Sequence[Call]) -> str:
    """Such as "MADE UP: Critical, worse:"."""
    label = _severity(calls).capitalize()
    if not any(call.positions for call in calls):
        label += ", not acknowledged"
    elif all(call.is_worse for call in calls):
        label += ", worse"
    return "MADE UP: " * all(call.made_up for call in calls) + label + ":"


def _severity(calls: Sequence[Call]) -> str:
    return "critical" if any(call.alarm["severity"] == "critical" for call in calls) else "warning"


def _link(address: str, path: str) -> str:
    return address and address + path


def about_alarm(call: Call, address: str) -> Message:
    """`address` is the dashboard's, or empty. An alarm from the first release lacks some keys."""
    alarm, facts = call.alarm, []
    if gases := alarm.get("gases"):
        facts.append("\n".join(_one_line(str(_gas(gas))) for gas in gases))
    if not alarm["node"] and alarm["diagnosis"]:
        facts.append(f"Likeliest fault: {fault_text(alarm['diagnosis'], alarm.get('probability'))}.")
    if alarm.get("action"):
        facts.append(f"What to do: {alarm['action']}")
    why = [f"Raised {_when(alarm['raised'])}. {''.join(alarm['reasons'][:1])}"]
    if alarm.get("worsened"):
        why.append(f"Worse {_when(alarm['worsened'])}. {alarm['worsening']}")
    if alarm["acknowledged"]:
        by = f" by {alarm['acknowledged_by']}" * bool(alarm["acknowledged_by"])
        why.append(f"Acknowledged {_when(alarm['acknowledged'])}{by}.")
    if alarm["cleared"]:
        why.append(f"Cleared {_when(alarm['cleared'])}.")
    body = "\n\n".join([*[_MADE_UP] * call.made_up, *facts, "\n".join(map(_one_line, why))])
    link = _link(address, f"/alarms/{alarm['id']}")
    return Message(f"{_label([call])} {_headline(call)}", body, link, alarm["severity"])


def about_storm(calls: Sequence[Call], address: str) -> Message:
    """Many alarms in one message. They are all on assets or all on nodes, and all real or all made up."""
    calls = sorted(calls, key=lambda call: (_severity([call]) != "critical", _place(call.asset)))
    kinds = {call.alarm["kind"] for call in calls}
    if calls[0].alarm["node"]:
        what = "nodes are silent" if kinds == {"silent"} else "alarms on nodes"
        actions = dict.fromkeys(call.alarm.get("action") for call in calls)
        parts = ["\n".join(_capped([_headline(call) for call in calls]))]
        parts += [f"What to do: {action}" for action in actions if action]
    else:
        what = "alarms"
        parts = [_paragraph(call, address) for call in calls[:_IN_FULL]]
        parts.append("\n".join(_capped([_headline(call) for call in calls[_IN_FULL:]])))
    substations = Counter(call.asset.substation for call in calls)
    only = len(substations) == 1 and next(iter(substations))
    title = f"{_label(calls)} {len(calls):,} {what}" + (f" at {only}" if only else "")
    body = "\n\n".join(filter(None, [_MADE_UP * calls[0].made_up, *parts]))
    return Message(title, body, _link(address, "/alarms"), _severity(calls))


def _paragraph(call: Call, address: str) -> str:
    alarm = call.alarm
    lines = [
        _headline(call),
        alarm.get("summary"),
        alarm.get("action"),
        _link(address, f"/alarms/{alarm['id']}"),
    ]
    return "\n".join(map(_one_line, filter(None, lines)))


def _capped(lines: list[str]) -> list[str]:
    return lines[:_NAMED] + [f"and {len(lines) - _NAMED:,} more"] * (len(lines) > _NAMED)


def digest(site: str, states: Sequence[AssetState], today: date, address: str) -> Message:
    """The triage list, from `states` in its order."""
    attention = [state for state in states if triage_list.needs_attention(state.line)]
    overdue = [
        state for state in states if state.line.overdue and not triage_list.needs_attention(state.line)
    ]
    parts = [triage_list.tally([state.line for state in states], today)]
    for state in attention[:_IN_FULL]:
        lines = _digest_line(state), state.line.reason, state.line.action
        parts.append("\n".join(map(_one_line, lines)))
    parts.append("\n".join(_capped([_digest_line(state) for state in attention[_IN_FULL:] + overdue])))
    count = f"{len(attention):,} of {len(states):,} assets need{'s' * (len(attention) == 1)} attention"
    return Message(f"Triage of {site}: {count}", "\n\n".join(filter(None, parts)), _link(address, "/"))


def _digest_line(state: AssetState) -> str:
    line = state.line
    words = [line.condition_name, triage_list.fault_text(line)]
    if line.resample_by:
        words.append(f"sample {'overdue since' if line.overdue else 'by'} {line.resample_by}")
    words.append("MADE UP" * state.summary.made_up)
    return _one_line(f"{_place(line.asset)}: {', '.join(filter(None, words))}")


def trial(site: str, destination: str, address: str) -> Message:
    body = f'This is a test, and no alarm. The alarms of site {site} will come this way, as "{destination}".'
    return Message(f"Test from evinet, site {site}", body, _link(address, "/alarms"))
