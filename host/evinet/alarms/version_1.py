"""Alarm state of version 1, which kept its fields by position, in the form of version 2."""

from typing import Any

from evinet.assets import ACT, CONDITIONS, INVESTIGATE

Fields = dict[str, Any]

# The fields in their stored order, under today's names. Names that version 2 lacks are ignored by it.
_ALARM = (
    "id asset node kind severity raised updated cleared acknowledged acknowledged_by note features diagnosis "
    "reasons"
)
_SYMPTOM = "kind topic channels time reason grade critical onset base peak peak_time"
_SOURCE = "first clock fresh interval spacing until_review undated disagreement"
_CYCLE = "last shown length cycles"
_SENSOR = (
    "recent reviewed since_step time quiet_low quiet_high level variance noise_readings noise_level "
    "noise_share unconfirmed base needed needed_by_three before_fall fall_time fall_expires "
    "repeats most_repeats changes stuck lows creeping"
)


def _named(names: str, values: list[Any]) -> Fields:
    return dict(zip(names.split(), values, strict=True))


def upgraded(stored: list[Any]) -> Fields:
    _, site, asset, features, count, cleared, called_values, called_time, alarms, nodes = stored
    sources = {name: _source(features, *node) for name, node in nodes.items()}
    ledger = {
        "site": site,
        "asset": asset,
        "count": count,
        "open": [_open_alarm(sources, *alarm) for alarm in alarms],
        "cleared": [_named("raised cleared", period) for period in cleared],
        "called_values": called_values,
        "called_time": called_time,
    }
    return {"ledger": ledger, "sources": sources}


def _symptoms(stored: dict[str, list[Any]], values: dict[str, float]) -> dict[str, Fields]:
    """The levels and the diagnosis of version 1 become one condition."""
    symptoms: dict[str, Fields] = {}
    for key, fields in stored.items():
        symptom = _named(_SYMPTOM, fields)
        symptom["condition"] = ACT if symptom["critical"] else INVESTIGATE
        if symptom["kind"] in ("level", "diagnosis"):
            key, earlier = "condition", symptoms.get("condition", symptom)
            channels = list(dict.fromkeys([*earlier["channels"], *symptom["channels"]]))
            symptom |= {
                "kind": key,
                "channels": channels,
                "condition": max(earlier["condition"], symptom["condition"]),
                "grade": 0,
                "peak": values.get(channels[0], 0.0),
            }
        symptoms["frozen" if key == "stuck" else key] = symptom
    return symptoms


def _source(features: list[str], parts: list[Any], symptoms: dict[str, list[Any]]) -> Fields:
    own, _, cycle, *stored_sensors = parts
    source = _named(_SOURCE, own)
    sensors = {name: _named(_SENSOR, each) for name, each in zip(features, stored_sensors, strict=True)}
    sensors = {name: sensor for name, sensor in sensors.items() if sensor["recent"]}
    for name, sensor in sensors.items():
        lows = [
            {"time": time, "level": level} for time, level in zip(*[iter(sensor["lows"])] * 2, strict=True)
        ]
        sensor |= {"name": name, "steps": {}, "lows": lows, "last": sensor["recent"][-1]}
        sensor["changed"] = sensor["time"] - sensor["repeats"] * source["interval"]
        if sensor["stuck"]:
            sensor |= {"cause": "frozen", "blind": True, "doubt": 3}
    values = {name: sensor["last"] for name, sensor in sensors.items()}
    open_symptoms = _symptoms(symptoms, values)
    held = [open_symptoms["condition"]["condition"]] * 6 if "condition" in open_symptoms else []
    return source | {
        "values": values,
        "values_time": source["fresh"],
        "sensors": sensors,
        "cycle": _named(_CYCLE, cycle),
        "blindness": {"channels": sensors, "all_frozen": all(each["stuck"] for each in sensors.values())},
        "confirmation": {"recent": held, "last_reached": source["clock"]},
        "symptoms": open_symptoms,
    }


def _open_alarm(
    sources: Fields, fields: list[Any], events: int, symptoms: Fields, witnesses: list[str], has_risen: bool
) -> Fields:
    alarm = _named(_ALARM, fields)
    if alarm["node"] is None:
        alarm["condition"] = CONDITIONS[ACT if alarm["severity"] == "critical" else INVESTIGATE]
    by_source = {
        name: _symptoms(own, sources.get(name, {}).get("values", {})) for name, own in symptoms.items()
    }
    for name, own in by_source.items():
        if name in sources and "condition" in own:
            own["condition"] = sources[name]["symptoms"].get("condition", own["condition"])
    return {
        "alarm": alarm,
        "events": events,
        "symptoms": by_source,
        "witnesses": witnesses,
        "has_risen": has_risen,
    }
