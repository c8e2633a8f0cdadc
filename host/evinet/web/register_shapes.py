"""What the API takes and gives about the register. The register's forms are checked by the same classes."""

from datetime import datetime
from typing import Literal

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field

from evinet.assets import Compartment, Fluid
from evinet.site.register import EVENTS


class Levels(BaseModel):
    """Above each level the asset is at least in that condition. Null leaves a level to the defaults."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    watch: float | None = None
    investigate: float | None = None
    act: float | None = None


class Signed(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    by: str = Field("", max_length=100, description="Who makes the change. Needed where there is no login.")


class AssetChange(Signed):
    """Only the fields that are sent are changed."""

    name: str = ""
    substation: str = ""
    compartment: Compartment = "main_tank"
    fluid: Fluid = "mineral"
    sealed: bool | None = Field(None, description="False if it breathes, and null if that is not known.")
    year: int | None = Field(None, description="Of manufacture.")
    rating_mva: float | None = None
    limits: dict[str, Levels] = Field(
        {}, description="By channel. A channel that is left out keeps its limits, and {} removes them."
    )


class NewAsset(AssetChange):
    name: str = Field(min_length=1)
    site: str = Field("", description="Needed only where the server shows several sites.")
    id: str = Field("", description="For topics and addresses. By default it is made from the name.")


class Retirement(Signed):
    reason: str = ""


class Merger(Signed):
    into: str = Field(min_length=1, description="The id or the name of the asset that stays.")


class NewEvent(Signed):
    kind: Literal[EVENTS]  # type: ignore[valid-type]
    time: datetime | None = Field(None, description="By default now.")
    text: str = ""


class NewMute(Signed):
    until: datetime = Field(description="Within a year.")
    reason: str


class RegisterFile(BaseModel):
    file: UploadFile = Field(description="A CSV file or a workbook, with a row for each asset.")
    site: str = Field("", description="Needed only where the server shows several sites.")
    by: str = Field("", max_length=100, description="Who imports it. Needed where there is no login.")
    sheet: str = Field("", description="By default the first that lists assets.")
    decimal: Literal["", ".", ","] = Field("", description="For numbers that could be read either way.")
    name_column: str = Field("", description="The heading of the assets' names, if it is not recognised.")


class Mute(BaseModel):
    until: datetime
    by: str
    reason: str


class Record(BaseModel):
    site: str
    id: str = Field(description="Never changes.")
    number: int = Field(description="Counts the site's assets from 1, and never changes.")
    name: str
    substation: str
    compartment: Compartment
    fluid: Fluid
    sealed: bool | None
    year: int | None
    rating_mva: float | None
    model: str
    limits: dict[str, Levels] = Field(description="The asset's own, by channel.")
    retired: bool
    merged_into: str | None
    mute: Mute | None


class LogLine(BaseModel):
    time: datetime = Field(description="When it happened.")
    kind: str = Field(description=f"change, mute, or an event: {', '.join(EVENTS)}.")
    text: str
    by: str
    logged: datetime


class ImportedRegister(BaseModel):
    added: list[str] = Field(description="Display names.")
    changed: list[str]
    unchanged: int
    taken: dict[str, str] = Field(description="By field, the heading that it was read from.")
    notes: list[str] = Field(description="What was assumed, and the cells that could not be read.")
