"""`evinet simulate`: run a scenario, or the rows of a table, through the firmware and the aggregator."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from evinet import progress
from evinet.cli.output import Format, FormatOption, print_json_lines, print_table, remark
from evinet.cli.reading import (
    ColumnOption,
    DatesOption,
    DecimalOption,
    ModelOption,
    SheetOption,
    read_and_tell,
)
from evinet.errors import EvinetError
from evisim.commands.running import SeedOption

app = typer.Typer()

_DEFAULT_SCENARIO = "substation"
_DEFAULT_NODES = 3
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods")


class Runtime(StrEnum):
    cpython = "cpython"
    micropython = "micropython"


@app.command()
def simulate(
    scenario: Annotated[
        str | None,
        typer.Argument(
            metavar="SCENARIO", help=f"A TOML file or a built-in name; by default {_DEFAULT_SCENARIO}."
        ),
    ] = None,
    cases: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Instead of a scenario: each row is one transformer.")
    ] = None,
    nodes: Annotated[
        int | None, typer.Option(help=f"Nodes on each transformer; with --cases {_DEFAULT_NODES} by default.")
    ] = None,
    noise: Annotated[
        float | None, typer.Option(help="The deviation of log-normal noise; with --cases 0 by default.")
    ] = None,
    fault: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND:K", help="Break K nodes of each: stuck, gain, drift, noisy or silent."),
    ] = None,
    seed: SeedOption = 0,
    runtime: Annotated[
        Runtime, typer.Option(help="micropython: real processes, and a real broker.")
    ] = Runtime.cpython,
    rule: Annotated[str, typer.Option(help="The rule that fuses a transformer's nodes.")] = "micer",
    model: ModelOption = None,
    listing: Annotated[bool, typer.Option("--list", help="List the built-in scenarios, and exit.")] = False,
    column: ColumnOption = None,
    sheet: SheetOption = None,
    dates: DatesOption = None,
    decimal: DecimalOption = None,
    output_format: FormatOption = Format.table,
) -> None:
    """Simulate a network, with the real firmware and the real aggregator."""
    if listing:
        return _list_scenarios(output_format)
    from evinet.model import load_model
    from evisim.scenarios import check_options, load_scenario
    from evisim.sensors import BrokenNodes

    if cases and scenario:
        raise EvinetError("give either a scenario or --cases, not both")
    if scenario and Path(scenario).suffix.lower() in _TABLE_SUFFIXES:
        raise EvinetError(f"a scenario is a TOML file; for the rows of a table, write --cases {scenario}")
    changes = check_options(count=nodes, noise=noise)
    faults, chosen = [BrokenNodes.parse(text) for text in fault or ()], load_model(model)
    read = partial(
        read_and_tell, features=chosen.features, column=column, sheet=sheet, dates=dates, decimal=decimal
    )
    show = partial(progress.report, "Simulating")
    if cases:
        from evinet.cli.diagnoses import print_judged
        from evinet.reports import diagnose_table
        from evinet.reports.samples import samples_of
        from evisim.cases import simulate_cases

        table = read(cases)
        context = samples_of(chosen, [table]).context
        found = simulate_cases(
            chosen,
            table.sound_values,
            nodes or _DEFAULT_NODES,
            noise or 0.0,
            faults,
            seed,
            rule,
            runtime,
            show,
            context,
        )
        print_judged(diagnose_table(chosen, table, found), output_format)
        return table.require_rows()

    from evisim.commands.printing import print_outcomes
    from evisim.scenarios import varied
    from evisim.simulation import run_scenario

    if scenario is None:
        remark(f"Simulating the scenario {_DEFAULT_SCENARIO}; `evinet simulate --list` shows the others.")
    played = varied(load_scenario(scenario or _DEFAULT_SCENARIO), changes, faults)
    outcomes = list(run_scenario(played, chosen, seed, rule, runtime, read, show).values())
    if output_format is Format.json:
        return print_json_lines(outcome.to_dict() for outcome in outcomes)
    return print_outcomes(outcomes, played.days)


def _list_scenarios(output_format: Format) -> None:
    from evisim.scenarios import built_in, load_scenario

    found = [(name, load_scenario(path).description, str(path)) for name, path in built_in().items()]
    if output_format is Format.json:
        print_json_lines(dict(zip(("name", "description", "path"), row, strict=True)) for row in found)
    else:
        print_table(("Scenario", "What happens"), (row[:2] for row in found))
        print(f"\nTo write your own, copy one from {Path(found[0][2]).parent}")
