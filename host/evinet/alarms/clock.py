"""Making an asset's stored times usable again after the host's clock has jumped."""

from dataclasses import replace
from math import inf
from typing import Any

from evinet.alarms.ledger import Ledger
from evinet.alarms.source import SourceWatch
from evinet.alarms.symptom import Symptom


def follow_clock_step(ledger: Ledger, nodes: dict[str, SourceWatch], old_now: float, new_now: float) -> None:
    """After a step back, times that now lie ahead move back with it. Earlier ones may be right, and stay.

    After a step forward, only the times from which symptoms expire move, so that the step ends none.
    """
    step = new_now - old_now

    def moved(time: float) -> float:
        return time if time <= new_now else min(time + step, new_now)

    def moved_fields(owner: Any, *names: str) -> dict[str, Any]:
        return {name: moved(time) for name in names if (time := getattr(owner, name)) is not None}

    def move(owner: Any, *names: str) -> None:
        for name, time in moved_fields(owner, *names).items():
            setattr(owner, name, time)

    def move_symptoms(symptoms: dict[str, Symptom]) -> None:
        for key, symptom in symptoms.items():
            symptom = replace(symptom, peak_time=symptom.peak_time + max(step, 0))
            symptoms[key] = replace(symptom, **moved_fields(symptom, "time", "onset", "peak_time"))

    for node in nodes.values():
        node.confirmation.last_reached = moved(node.confirmation.last_reached + max(step, 0))
        move(node, "first", "clock", "fresh", "values_time", "calm_time")
        move_symptoms(node.symptoms)
        for sensor in node.sensors.values():
            sensor.fall_expires = sensor.fall_expires if sensor.fall_time <= new_now else -inf
            move(sensor, "time", "fall_time")
            for low in sensor.lows:
                low.time = min(low.time, new_now)
    move(ledger, "called_time")
    for period in ledger.cleared:
        move(period, "raised", "cleared")
    for each in ledger.open:
        times = moved_fields(each.alarm, "raised", "updated", "acknowledged", "worsened")
        gases = tuple(replace(gas, now_time=moved(gas.now_time)) for gas in each.alarm.gases)
        each.alarm = replace(each.alarm, gases=gases, **times)
        for name, symptoms in each.symptoms.items():
            if name in nodes:
                move_symptoms(symptoms)
