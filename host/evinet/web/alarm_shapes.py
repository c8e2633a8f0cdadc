"""What the API takes and gives about alarms."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from evinet.fleet.alarms import MAX_AUTHOR, MAX_NOTE
from evinet.web.shapes import Severity


class Note(BaseModel):
    time: datetime
    by: str
    text: str


class GasChange(BaseModel):
    channel: str
    before: float | None
    before_time: datetime | None
    now: float
    now_time: datetime


class Alarm(BaseModel):
    id: str
    site: str
    asset: str = Field(description="Its id.")
    asset_name: str = Field(description="Its display name.")
    subject: Literal["asset", "node"]
    node: str | None
    kind: str = Field(description="burst, rise, level, diagnosis; silent, stuck, blind, disagreeing, twins.")
    severity: Severity
    raised: datetime
    updated: datetime
    cleared: datetime | None
    acknowledged: datetime | None
    acknowledged_by: str
    note: str = Field(description="Given with the acknowledgement. It is in `notes` too.")
    features: list[str]
    diagnosis: str | None
    reasons: list[str] = Field(description="Why it was raised, then what else was found.")
    summary: str = Field(description="How things were at its latest event.")
    action: str = Field(description="What to do next.")
    gases: list[GasChange] = Field(description="The channels concerned, the worst first.")
    condition: Literal["investigate", "act"] | None
    probability: float | None = Field(description="Of `diagnosis`, if there is a fault.")
    escalations: int = Field(description="How often it has got worse.")
    worsened: datetime | None = Field(description="When it last got worse.")
    worsening: str = Field(description="What got worse then.")
    made_up: bool = Field(description="It rests on a demo sensor's readings.")
    notes: list[Note] = Field(description="Oldest first.")


class Event(BaseModel):
    id: str
    change: Literal["raised", "escalated", "amended", "acknowledged", "cleared"]
    time: datetime
    reason: str


class AlarmWithEvents(Alarm):
    events: list[Event]


Author = Annotated[
    str, Field(max_length=MAX_AUTHOR, description="Used only where there is no login to take the name from.")
]


class NewNote(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: str = Field(max_length=MAX_NOTE)
    by: Author = ""


class Acknowledgement(BaseModel):
    model_config = ConfigDict(extra="forbid")

    note: str = Field("", max_length=MAX_NOTE, description="It is kept even if the answer is 409.")
    by: Author = ""
    seen: datetime | None = Field(
        None, description="The alarm's `updated` as you saw it. If it has got worse since, the answer is 409."
    )
    escalations: int | None = Field(
        None,
        ge=0,
        description="Its `escalations` as you saw them. Surer than `seen`: times can repeat.",
    )
