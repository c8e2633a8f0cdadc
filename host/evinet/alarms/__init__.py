"""Alarms: from readings and their diagnoses to a few events worth acting on. No I/O and no clock.

A `SourceWatch` turns one source's readings into symptoms: a burst, a rise, a confirmed condition, a blind
sensor. The `Ledger` gathers the symptoms of one incident into one alarm. An `AssetWatch` holds them all.
"""

from evinet.alarms.alarm import Alarm, Event
from evinet.alarms.observation import Observation, Verdict, verdicts
from evinet.alarms.watch import AssetWatch

__all__ = ["Alarm", "AssetWatch", "Event", "Observation", "Verdict", "verdicts"]
