"""The options that describe an asset."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from evinet.assets import Limit
from evinet.errors import EvinetError


class Compartment(StrEnum):
    main_tank = "main_tank"
    tap_changer = "tap_changer"


class Fluid(StrEnum):
    mineral = "mineral"
    natural_ester = "natural_ester"
    synthetic_ester = "synthetic_ester"
    silicone = "silicone"


AssetArgument = Annotated[str, typer.Argument(metavar="ASSET", help="Its name or its id.")]
SubstationOption = Annotated[str | None, typer.Option(help="Where it stands.")]
CompartmentOption = Annotated[Compartment | None, typer.Option(help="A tap changer is an asset of its own.")]
FluidOption = Annotated[Fluid | None, typer.Option(help="By default mineral oil.")]
SealedOption = Annotated[
    bool | None, typer.Option("--sealed/--breathing", help="Whether air reaches the oil.")
]
YearOption = Annotated[int | None, typer.Option(help="Of manufacture.")]
RatingOption = Annotated[float | None, typer.Option("--rating", metavar="MVA", help="Its rated power.")]
LimitOption = Annotated[
    list[str] | None,
    typer.Option(
        "--limit",
        metavar="CHANNEL=WATCH/INVESTIGATE/ACT",
        help="As in c2h2=5/15/50 or moisture=/30/. `c2h2=` restores the defaults. Repeatable.",
    ),
]
OwnModelOption = Annotated[Path | None, typer.Option("--model", help="A model file of its own.")]


def own_limits(texts: list[str] | None) -> dict[str, Limit] | None:
    """The values of --limit, by channel."""
    limits = {}
    for text in texts or ():
        name, equals, levels = text.partition("=")
        try:
            if not equals or (levels and levels.count("/") != 2):
                raise ValueError
            limits[name] = Limit(*(float(level) if level else None for level in levels.split("/")))
        except ValueError:
            raise EvinetError(
                f"--limit takes CHANNEL=WATCH/INVESTIGATE/ACT, as in c2h2=2.5/15/50; got {text!r}"
            ) from None
    return limits or None


def given(**fields: Any) -> dict[str, Any]:
    """Those that the user gave, with each choice as plain text."""
    return {
        name: str(value) if isinstance(value, StrEnum) else value
        for name, value in fields.items()
        if value is not None
    }
