"""What the API takes and gives. These classes check each answer, and make the OpenAPI description."""

from datetime import date, datetime
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from evinet.fleet.nodes import STATES

Item = TypeVar("Item")
Severity = Literal["warning", "critical"]
Condition = Annotated[
    Literal["normal", "watch", "investigate", "act"] | None,
    Field(description="How urgent it is. Null means Unknown: there is no sound evidence."),
]
Urgency = Annotated[float | None, Field(description="Orders assets within and across conditions.")]
Findings = Annotated[list[str], Field(description="paper, stray_gassing, tap_changer_leak or rising.")]
Best = Annotated[
    str | None,
    Field(description="The healthy class or the likeliest fault. Null where the readings cannot name one."),
]
Answer = Annotated[list[str], Field(description="The classes that it may well be.")]
Risk = Annotated[float | None, Field(description="The probability of any fault. Null means Unknown.")]
Shares = Annotated[dict[str, float], Field(description="By class.")]
Readings = Annotated[dict[str, float | None], Field(description="By channel. Null means not measured.")]
MadeUp = Annotated[bool, Field(description="The readings come from a demo sensor or a rehearsal.")]


class Refusal(BaseModel):
    detail: str = Field(description="What is wrong, in one line.")


class Listing(BaseModel, Generic[Item]):
    total: int = Field(description="How many there are, whatever the limit and the offset.")
    items: list[Item]


class LastSound(BaseModel):
    """The last reading of an asset's nodes that could be judged."""

    time: datetime
    condition: Condition
    diagnosis: Best


class Triaged(BaseModel):
    """What an asset has both in the list and by itself."""

    site: str
    name: str = Field(description="The asset's id, which addresses and topics use.")
    display_name: str
    substation: str
    reason: str
    action: str = Field(description="What to do next.")
    resample_by: date | None
    overdue: bool
    source: str | None = Field(description="What decides: node, laboratory, or monitor for a monitor's file.")
    made_up: MadeUp
    time: datetime | None = Field(description="Of the latest reading, fresh or not.")
    last_sound: LastSound | None = Field(description="Given only while its nodes have no evidence.")
    disputed: bool = Field(description="The nodes disagree, and nothing breaks the tie.")
    outvoted_fault: bool = Field(description="An outvoted node sees a fault.")
    distrusted: list[str]
    severity: Severity | None = Field(description="Of the worst open alarm on the asset itself.")
    since: datetime | None = Field(description="When the oldest of those was raised.")
    muted_until: datetime | None


class AssetSummary(Triaged):
    condition: Condition
    urgency: Urgency
    findings: Findings
    diagnosis: Best
    answer: Answer
    probability: float | None = Field(description="Of the diagnosis.")
    risk: Risk
    novel: bool = Field(description="The readings are unlike any training case.")
    nodes: int
    fresh_nodes: int
    alarms: int = Field(description="Open alarms, those of its nodes included.")


class Diagnosis(BaseModel):
    """As `evinet diagnose --format json` gives it."""

    condition: Condition
    urgency: Urgency
    findings: Findings
    diagnosis: Best
    answer: Answer
    probability: Shares
    belief: Shares
    plausibility: Shares
    risk: Risk
    conflict: float
    novelty: float
    novel: bool
    settle: str | None = Field(description="The unmeasured feature that would tell most.")
    readings: Readings
    methods: dict[str, str | None] = Field(description="The classical methods' zones, for a transformer.")


class NodeEvidence(BaseModel):
    node: str
    time: datetime
    made_up: MadeUp
    condition: Condition
    diagnosis: str | None = Field(description="From this node alone. Null if it is stale or failed.")
    probability: dict[str, float] | None = Field(
        description="For a transformer, given that there is a fault."
    )
    masses: dict[str, float] | None = Field(
        description="The mass function that it sent, by sets such as D1|D2. The masses sum to one."
    )
    reliability: float
    readings: Readings


class Sample(BaseModel):
    time: datetime | None = Field(description="Null if its file gave no date.")
    sample: str | None = Field(description="The laboratory's number.")
    readings: Readings
    problem: str | None = Field(description="Why a part of its row could not be read.")


class Difference(BaseModel):
    """A gas on which a monitor and the latest sample differed by more than both could be out."""

    source: str
    channel: str
    monitor: float
    laboratory: float
    sampled: datetime


class Reasons(BaseModel):
    sentences: list[str]
    features: list[dict[str, Any]] = Field(description="Each feature, its reading and its odds_factor.")
    views: list[dict[str, Any]] = Field(description="Each view, the class it favours and its support.")
    differing_methods: dict[str, str]


class Asset(Diagnosis, Triaged):
    gases: list[str] = Field(description="The channels that matter, the worst first.")
    rates: dict[str, float] = Field(description="By channel, in its unit a year.")
    reasons: Reasons
    nodes: list[NodeEvidence]
    samples: list[Sample] = Field(description="The laboratory's, the newest first.")
    sources_disagree: bool = Field(description="The nodes and the latest sample give unlike conditions.")
    differences: list[Difference]


class NodeHistory(BaseModel):
    """Where thinned, a point holds the highest readings and the lowest reliability that it stands for."""

    kind: Literal["node", "monitor", "laboratory"]
    made_up: MadeUp
    times: list[datetime]
    until: list[datetime] = Field(description="When each point went stale.")
    readings: dict[str, list[float | None]]
    reliability: list[float | None] = Field(description="Null for what was imported.")


class History(BaseModel):
    """Where thinned, the most urgent diagnosis stands for the rest."""

    times: list[datetime]
    condition: list[str | None]
    diagnosis: list[str | None]
    probability: dict[str, list[float | None]]
    belief: dict[str, list[float | None]]
    plausibility: dict[str, list[float | None]]
    nodes: dict[str, NodeHistory] = Field(description="Each source, the laboratory included.")
    readings: int = Field(description="How many stored readings it was made from.")
    truncated: bool = Field(description="The period holds older readings; ask again with an earlier end.")


class NodeStatus(BaseModel):
    site: str
    name: str
    asset: str
    asset_name: str
    state: str = Field(description=f"ok, or the first that holds of: {', '.join(STATES)}.")
    status: str = Field(
        description="The state under its alarm's name: silent for stale, blind for a failing sensor."
    )
    alarm: str | None = Field(description="The id of its open alarm.")
    action: str = Field(description="What to do next.")
    made_up: MadeUp
    heard: datetime | None = Field(description="Its latest message.")
    reading: datetime | None = Field(description="Its latest dated reading.")
    interval: float | None = Field(description="Seconds between readings.")
    model: str | None
    received: int
    waiting: int = Field(description="Readings in its spool when last heard.")
    dropped: int = Field(description="Readings that its full spool gave up.")
    missing: int = Field(description="Readings that never came, the dropped among them.")
    boots: int | None
    uptime: float | None = Field(description="Seconds.")
    free_heap: int | None = Field(description="Bytes.")
    signal_dbm: int | None
    reset_cause: str | None
    sensor_errors: int | None
    update: str | None


class Notice(BaseModel):
    site: str
    node: str
    time: datetime
    kind: str
    text: str


class Site(BaseModel):
    name: str
    rule: str | None
    heartbeat: datetime | None
    healthy: bool
    problems: dict[str, str]
    counters: dict[str, int] = Field(description="Since its aggregator started.")


class Health(BaseModel):
    healthy: bool
    problems: dict[str, str] = Field(description="Of this process, by part.")
    sites: list[Site]
