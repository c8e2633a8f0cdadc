"""What the API takes and gives. These classes check each answer, and make the OpenAPI description."""

from datetime import datetime
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field

Item = TypeVar("Item")
Severity = Literal["warning", "critical"]
Best = Annotated[str | None, Field(description="The one best class. Null means Unknown.")]
Answer = Annotated[list[str], Field(description="The classes that hold the truth nine times in ten.")]
Risk = Annotated[float | None, Field(description="The probability of any fault. Null means Unknown.")]
Shares = Annotated[dict[str, float], Field(description="By class.")]
Readings = Annotated[dict[str, float | None], Field(description="By feature. Null means not measured.")]


class Refusal(BaseModel):
    detail: str = Field(description="What is wrong, in one line.")


class Listing(BaseModel, Generic[Item]):
    total: int = Field(description="How many there are, whatever the limit and the offset.")
    items: list[Item]


class AssetSummary(BaseModel):
    site: str
    name: str
    diagnosis: Best
    answer: Answer
    probability: float | None = Field(description="Of the diagnosis.")
    risk: Risk
    disputed: bool = Field(description="The nodes disagree, and nothing breaks the tie.")
    outvoted_fault: bool = Field(description="An outvoted node sees a fault.")
    novel: bool = Field(description="The readings are unlike any training case.")
    time: datetime | None = Field(description="Of the latest reading, fresh or not.")
    nodes: int
    fresh_nodes: int
    distrusted: list[str]
    alarms: int = Field(description="Open alarms, those of its nodes included.")
    severity: Severity | None = Field(description="Of the worst open alarm on the asset itself.")
    since: datetime | None = Field(description="When the oldest of those was raised.")


class Diagnosis(BaseModel):
    """As `evinet diagnose --format json` gives it."""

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
    methods: dict[str, str | None] = Field(description="The classical methods' zones, for the gas model.")


class NodeEvidence(BaseModel):
    node: str
    time: datetime
    diagnosis: str | None = Field(description="From this node alone. Null if it is stale or failed.")
    probability: dict[str, float] | None
    reliability: float
    readings: Readings


class Reasons(BaseModel):
    sentences: list[str]
    features: list[dict[str, Any]] = Field(description="Each feature, its reading and its odds_factor.")
    views: list[dict[str, Any]] = Field(description="Each view, the class it favours and its support.")
    differing_methods: dict[str, str]


class Asset(Diagnosis):
    site: str
    name: str
    time: datetime | None
    severity: Severity | None
    since: datetime | None
    disputed: bool
    outvoted_fault: bool
    distrusted: list[str]
    nodes: list[NodeEvidence]
    reasons: Reasons


class NodeHistory(BaseModel):
    """Where thinned, a point holds the highest readings and the lowest reliability that it stands for."""

    times: list[datetime]
    readings: dict[str, list[float | None]]
    reliability: list[float]


class History(BaseModel):
    """Where thinned, the diagnosis of most risk stands for the rest."""

    times: list[datetime]
    diagnosis: list[str | None]
    probability: dict[str, list[float | None]]
    belief: dict[str, list[float | None]]
    plausibility: dict[str, list[float | None]]
    nodes: dict[str, NodeHistory]
    readings: int = Field(description="How many stored readings it was made from.")
    truncated: bool = Field(description="The period holds older readings; ask again with an earlier end.")


class NodeStatus(BaseModel):
    site: str
    name: str
    asset: str
    state: str = Field(
        description="ok, revoked, never heard, safe mode, stale, spool failing, sensor failing or stuck."
    )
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
