"""The alarm state of one asset: what the aggregator, the simulator and `replay` all drive."""

from dataclasses import replace
from math import inf

from evinet.alarms import state
from evinet.alarms.alarm import Alarm, Event, date_text, next_step
from evinet.alarms.blindness import measurements
from evinet.alarms.clock import follow_clock_step
from evinet.alarms.confirmation import describe_condition
from evinet.alarms.ledger import Ledger
from evinet.alarms.observation import Observation, Verdict
from evinet.alarms.open_alarm import Update
from evinet.alarms.rules import DAY, MONTH, YEAR, Rules, same_incident
from evinet.alarms.source import SourceWatch
from evinet.alarms.symptom import Symptom
from evinet.assets import INVESTIGATE, NORMAL, WATCH, Asset
from evinet.diagnosis import Trend
from evinet.diagnosis.trends import Start
from evinet.errors import EvinetError
from evinet.model import Model
from evinet.readings import STALE_INTERVALS, stale_after

_IMPORTED = "(imported)"  # the one source that stands for all files; no node can have this name
_STUCK_HEALTH = 0.1


class AssetWatch:
    """Times are Unix seconds. Each method that changes an alarm returns the events, oldest first."""

    def __init__(self, asset: Asset, model: Model, site: str = "") -> None:
        self._rules = Rules.of(asset, model)
        self._ledger = Ledger(site, asset.id)
        self._sources: dict[str, SourceWatch] = {}

    @property
    def _nodes(self) -> dict[str, SourceWatch]:
        return {name: source for name, source in self._sources.items() if name != _IMPORTED}

    @property
    def alarms(self) -> list[Alarm]:
        """The open alarms, in the order that they were raised."""
        return [each.alarm for each in self._ledger.open]

    @property
    def due(self) -> float:
        """No tick up to this time raises anything."""
        return min((n.stale_at for n in self._nodes.values() if "silent" not in n.symptoms), default=inf)

    @property
    def trend(self) -> Trend | None:
        """What the monitors know and the latest reading does not show: bursts, rises and blind sensors."""
        if not self._ledger.open:
            return None
        least, rates, rising, blind = NORMAL, {}, [], []
        gassing = []
        for each in self._ledger.open:
            for name, symptoms in each.symptoms.items():
                for symptom in symptoms.values() if name != _IMPORTED else ():
                    blind += (unmeasured := self._unmeasured(symptom))
                    if symptom.is_gassing or unmeasured:
                        doubtful = symptom.outvoted or symptom.is_of_node
                        least = max(least, WATCH if doubtful else symptom.condition)
                    if symptom.is_gassing:
                        rising.append(symptom.channels[0])
                        gassing.append(symptom)
                    if symptom.kind == "rise":
                        years = max(symptom.peak_time - symptom.onset, MONTH) / YEAR
                        rates[symptom.channels[0]] = (symptom.peak - symptom.base) / years
        # A burst's start is better known than a rise's, so the earliest burst comes last, and wins.
        gassing.sort(key=lambda symptom: (symptom.kind == "burst", -symptom.onset))
        starts = {each.channels[0]: Start(each.base, each.onset, each.peak) for each in gassing}
        if failing := self._lacks_a_sensor():
            least = max(least, WATCH)
        if least == NORMAL:
            return None
        return Trend(least, rates, tuple(dict.fromkeys(rising)), tuple(dict.fromkeys(blind)), failing, starts)

    def _lacks_a_sensor(self) -> bool:
        """Whether a sensor that never gave a value keeps failing, and no sound node makes up for it."""
        nodes = self._nodes.values()
        if not any(node.lacks_a_sensor(self._rules.features) for node in nodes):
            return False
        sound = (node for node in nodes if not ("silent" in node.symptoms or node.blindness.failing))
        return not any(node.vouches_for(self._rules.features) for node in sound)

    def _unmeasured(self, symptom: Symptom) -> list[str]:
        """The channels of a symptom that bear on the condition, and have no sound sensor."""
        nodes = [node for node in self._nodes.values() if not node.symptoms.keys() & {"silent", "twins"}]
        return [
            name
            for name in symptom.channels
            if not symptom.is_of_node or name in self._rules.steps
            if not any(name in node.values and node.blindness.is_sound(name) for node in nodes)
        ]

    def fresh_nodes(self, now: float) -> list[str]:
        """The nodes with a dated measurement that is not stale."""
        return [name for name, node in self._nodes.items() if now <= stale_after(node.fresh, node.interval)]

    def health(self, node: str) -> float:
        """How far the node's own history lets it be trusted, from 0 to 1, for `diagnose`."""
        source = self._sources.get(node)
        return _STUCK_HEALTH if source and source.blindness.all_frozen else 1.0

    def blind(self, node: str) -> tuple[str, ...]:
        """The node's channels that the diagnosis should leave out."""
        return self._sources[node].blindness.unusable() if node in self._sources else ()

    def observe(self, observation: Observation) -> list[Event]:
        """Take a source's next reading.

        One that is undated, or older than the source's last, may raise an alarm, but clears none. A node
        stays silent until a reading is fresh when it arrives, so that a backlog does not make it flicker.
        """
        name, time, arrived = observation.source, observation.time, observation.arrived
        source = self._sources.get(name) or self._sources.setdefault(name, SourceWatch(time))
        changed = source.observe(self._rules, observation)
        if "silent" in source.symptoms and source.fresh == time and source.stale_at >= (arrived or time):
            del source.symptoms["silent"]
        elif not (changed and (source.symptoms or self._ledger.open)):
            return []
        return self._apply(name, time, observation.verdict) + self._clear_for_absent(name)

    def conclude(self, last: Observation) -> list[Event]:
        """At the end of a log, believe the `last` reading with a condition, since none can confirm it."""
        source, condition = self._sources[last.source], last.verdict.condition
        known = source.symptoms.get("condition")
        if condition < INVESTIGATE or (known and known.condition >= condition) or not source.values:
            return []
        values = source.values if last.time == source.values_time else measurements(last.values)
        symptom = describe_condition(self._rules, last, values, condition)
        source.symptoms["condition"] = replace(
            symptom, reason=f"{symptom.reason} No later reading confirms it."
        )
        return self._apply(last.source, last.time, last.verdict)

    def restate(
        self, latest: Observation | None, now: float, before: Observation | None = None
    ) -> list[Event]:
        """Take the latest reading of the asset's imported files, which is enough by itself.

        If it is no newer than the last such, an import was undone or corrected, and the last is forgotten.
        `before` is the imported reading before it.
        """
        source = self._sources.get(_IMPORTED)
        if source and latest:
            known = source.clock, source.values, source.confirmation.recent[-1:]
            if known == (latest.time, measurements(latest.values), [latest.verdict.condition]):
                return []
        if source is None or latest is None or latest.time <= source.clock:
            source = self._start_imports_at(latest.time if latest else -inf)
        if before and before.time > source.clock:
            source.observe(self._rules, before._replace(kind="laboratory"))
            # It comes without a verdict, but it is what a new alarm's gases are compared with.
            source.calm, source.calm_time = measurements(before.values), before.time
        if latest:
            source.observe(self._rules, latest._replace(kind="laboratory"))
        # A monitor's file goes stale as its monitor would, and a node may then clear what it raised.
        source.interval = latest.interval if latest and latest.kind == "monitor" else 0.0
        events = self._apply(_IMPORTED, now, latest.verdict if latest else Verdict())
        return events + self._clear_for_absent(_IMPORTED)

    def _start_imports_at(self, time: float) -> SourceWatch:
        """Forget the imported readings from this time on, but keep a symptom that an earlier one showed."""
        known = self._sources[_IMPORTED].symptoms if _IMPORTED in self._sources else {}
        kept = {key: symptom for key, symptom in known.items() if symptom.time < time}
        for each in self._ledger.asset_alarms:
            if list(each.symptoms) == [_IMPORTED] and time > -inf:
                gases = tuple(gas for gas in each.alarm.gases if gas.now_time <= time)
                each.alarm = replace(each.alarm, gases=gases)
        self._sources[_IMPORTED] = SourceWatch(time, symptoms=kept)
        return self._sources[_IMPORTED]

    def _apply(self, name: str, time: float, verdict: Verdict) -> list[Event]:
        source = self._sources[name]
        others = [
            node for node in self._nodes.values() if node is not source and "silent" not in node.symptoms
        ]
        label = name != _IMPORTED and len(self._nodes) > 1
        return self._ledger.apply(
            Update(self._rules.asset, name, source, time, verdict, [source, *others], label)
        )

    def _clear_for_absent(self, name: str) -> list[Event]:
        """Let a source that finds nothing wrong withdraw what a removed, silent or blind node found.

        It must have seen the fault itself, or have been fitted since, or the operator must know of the alarm.
        Otherwise the nodes that missed a fault would clear it as soon as its only witness failed.
        """
        source, events = self._sources[name], []
        if source.symptoms or max(source.confirmation.recent, default=INVESTIGATE) >= INVESTIGATE:
            return []
        for each in self._ledger.asset_alarms:
            for holder, symptoms in list(each.symptoms.items()):
                other = self._sources.get(holder)
                absent = other is None or source.clock > other.stale_at
                keys = [
                    key
                    for key, symptom in symptoms.items()
                    if absent or (other and not all(map(other.blindness.is_sound, symptom.channels)))
                    if source.vouches_for(symptom.channels)
                ]
                newest = max(symptom.time for symptom in symptoms.values())
                entitled = name in each.witnesses or each.alarm.acknowledged or source.first > newest
                settled = source.clock - max(source.first, newest) >= same_incident(source.spacing)
                if keys and entitled and settled:
                    for key in keys if other else ():
                        self._sources[holder].symptoms.pop(key, None)
                    who = "An imported reading" if name == _IMPORTED else f"Node {name}"
                    why = f"{who} measures the same and finds nothing wrong."
                    events += self._ledger.withdraw(each, holder, keys, source.clock, why)
        return events

    def tick(self, now: float) -> list[Event]:
        """Raise an alarm for each node that has gone stale, dated when it did."""
        events = []
        for name, node in self._nodes.items():
            if now > node.stale_at and "silent" not in node.symptoms:
                what = "no usable measurement" if node.clock > node.fresh or node.undated else "nothing"
                since = date_text(node.first if node.fresh == -inf else node.fresh)
                reason = f"It has sent {what} for {STALE_INTERVALS} intervals, since {since}."
                node.symptoms["silent"] = Symptom("silent", (), node.stale_at, reason)
                events += self._apply(name, max(node.clock, node.first), Verdict())
        return events

    def acknowledge(self, alarm_id: str, time: float, by: str = "", note: str = "") -> list[Event]:
        """Record that an operator knows of an alarm. It stays open until the readings clear it."""
        found = next((each for each in self._ledger.open if each.alarm.id == alarm_id), None)
        if found is None:
            raise EvinetError(f"{self._ledger.asset} has no open alarm {alarm_id!r}")
        if found.alarm.acknowledged is not None:
            return []
        reason = f"Acknowledged by {by}." if by else "Acknowledged."
        note = note or found.alarm.note
        return [found.event("acknowledged", time, reason, acknowledged=time, acknowledged_by=by, note=note)]

    def report_twins(self, node: str, time: float, present: bool) -> list[Event]:
        """Say whether two boards send under one name. While they do, their readings clear nothing."""
        source = self._sources.setdefault(node, SourceWatch(time)) if present else self._sources.get(node)
        if source is None or present == ("twins" in source.symptoms):
            return []
        if present:
            reason = f"Two boards have sent under this name since {date_text(time)}, so their readings mix."
            source.symptoms["twins"] = Symptom("twins", (), time, reason)
        else:
            del source.symptoms["twins"]
        return self._apply(node, time, Verdict())

    def forget(self, node: str, time: float) -> list[Event]:
        """Drop a node that was revoked or moved. What it found in the asset stays until others clear it."""
        self._sources.pop(node, None)
        own = [each for each in self._ledger.open if each.alarm.node == node]
        return [self._ledger.clear(each, time, "The node was removed.") for each in own]

    def retire(self, time: float) -> list[Event]:
        """Clear every alarm, and forget every source."""
        self._sources.clear()
        return [self._ledger.clear(each, time, "The asset was retired.") for each in self._ledger.open[:]]

    def reconfigure(self, asset: Asset, model: Model) -> None:
        """Take new limits or a new model. An alarm that they no longer bear out clears in a few readings."""
        rules = Rules.of(asset, model)
        if rules != self._rules:
            for source in self._sources.values():
                source.confirmation.last_reached = -inf
        self._rules = rules
        self._fit_sensors()

    def _fit_sensors(self) -> None:
        steps = self._rules.steps
        for source in self._sources.values():
            source.sensors = {name: sensor for name, sensor in source.sensors.items() if name in steps}
            for name, sensor in source.sensors.items():
                sensor.steps = steps[name]
            for key, symptom in list(source.symptoms.items()):
                if symptom.is_gassing and symptom.channels[0] not in steps:
                    del source.symptoms[key]

    def degassed(self, time: float) -> None:
        """The oil was degassed or changed: a fall is real, and rises count from here. This clears nothing."""
        if time >= self._ledger.called_time:
            self._ledger.called_values = {}
        for source in self._nodes.values():
            for sensor in source.sensors.values():
                sensor.lows = [low for low in sensor.lows if low.time >= time]
                if sensor.fall_time <= time + DAY:
                    sensor.fall_expires = -inf
            source.blindness.accept_zeros(time)

    def excuse_silence(self, now: float) -> None:
        """Count every node's silence from now, since the host was not listening."""
        for node in self._nodes.values():
            node.excused = now

    def clock_stepped(self, old_now: float, new_now: float) -> None:
        """The host's clock jumped. No stored time may lie ahead, and the jump itself ends no symptom."""
        follow_clock_step(self._ledger, self._nodes, old_now, new_now)
        self.excuse_silence(new_now)

    def to_bytes(self) -> bytes:
        """The whole state, to be stored together with the readings that led to it."""
        return state.dump(state.State(self._ledger, self._sources))

    @classmethod
    def from_bytes(cls, blob: bytes, asset: Asset, model: Model) -> "AssetWatch":
        """Carry on exactly where `to_bytes` left off."""
        watch, stored = cls(asset, model), state.load(blob)
        watch._ledger, watch._sources = stored.ledger, stored.sources
        watch._fit_sensors()
        for each in watch._ledger.open:  # version 1 had no action
            each.alarm = replace(each.alarm, action=each.alarm.action or next_step(each.alarm, asset))
        return watch
