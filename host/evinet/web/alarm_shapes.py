"""What the API takes and gives about alarms."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from evinet.fleet.alarms import MAX_NOTE
from evinet.web.shapes import Severity


class Alarm(BaseModel):
    id: str
    site: str
    asset: str
    subject: Literal["asset", "node"]
    node: str | None
    kind: str = Field(description="burst, rise, level or diagnosis; for a node silent, stuck or disagreeing.")
    severity: Severity
    raised: datetime
    updated: datetime
    cleared: datetime | None
    acknowledged: datetime | None
    acknowledged_by: str
    note: str
    features: list[str]
    diagnosis: str | None
    reasons: list[str] = Field(description="Why it was raised, then what else was found.")


class Event(BaseModel):
    id: str
    change: Literal["raised", "escalated", "amended", "acknowledged", "cleared"]
    time: datetime
    reason: str


class AlarmWithEvents(Alarm):
    events: list[Event]


class Acknowledgement(BaseModel):
    model_config = ConfigDict(extra="forbid")

    note: str = Field("", max_length=MAX_NOTE)
    by: str = Field(
        "", max_length=100, description="Used only where there is no login to take the name from."
    )
    seen: datetime | None = Field(
        None, description="The alarm's `updated` as you saw it. If it has got worse since, the answer is 409."
    )
