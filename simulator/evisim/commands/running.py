"""The option that all of the simulator's commands share."""

from typing import Annotated

import typer

SeedOption = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="One seed gives one result.")]
