"""`evinet plan`: compare designs of a network over many simulated runs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from evinet import progress
from evinet.cli.output import Format, FormatOption, print_json_lines, print_table, remark
from evinet.cli.reading import ModelOption
from evinet.cli.targets import PAGE, check_targets
from evinet.errors import EvinetError
from evisim.commands.running import SeedOption

app = typer.Typer()

T = TypeVar("T")
Choices = list[str] | None


@app.command()
def plan(
    scenario: Annotated[
        str, typer.Argument(metavar="SCENARIO", help="A TOML file or a built-in name.")
    ] = "planning",
    nodes: Annotated[Choices, typer.Option(metavar="1,3", help="Numbers of nodes on a transformer.")] = None,
    gases: Annotated[
        Choices, typer.Option(metavar="h2+ch4,all", help="Sets of gases that the nodes measure.")
    ] = None,
    interval: Annotated[Choices, typer.Option(metavar="4,24", help="Hours between readings.")] = None,
    rule: Annotated[Choices, typer.Option(metavar="micer,er", help="Rules that fuse the nodes.")] = None,
    seeds: Annotated[int, typer.Option(min=2, max=1000, help="Runs of each design.")] = 8,
    seed: SeedOption = 0,
    report: Annotated[Path, typer.Option(help="The page to write.")] = Path("evinet-plan.html"),
    model: ModelOption = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, max=256, help="Processes; by default one a core.")
    ] = None,
    output_format: FormatOption = Format.table,
) -> None:
    """Compare network designs in simulation: every combination of the choices given, or a few usual ones."""
    from evinet.model import load_model
    from evisim.healthy_oil import NINE_GASES
    from evisim.planning import report as reporting
    from evisim.planning.designs import choose_designs
    from evisim.planning.study import study
    from evisim.scenarios import load_scenario

    if report.suffix.lower() not in (".html", ".htm"):
        raise EvinetError(f"--report {report}: the report is a web page, so its name should end in .html")
    check_targets((report, PAGE), inputs=[scenario, model])
    played, chosen = load_scenario(scenario), load_model(model)
    designs = choose_designs(
        played,
        chosen.features,
        _listed("--nodes", nodes, int),
        _listed("--gases", gases, lambda text: NINE_GASES if text == "all" else tuple(text.split("+"))),
        _listed("--interval", interval, float),
        _listed("--rule", rule, str),
    )
    show = partial(progress.report, f"Simulating {len(designs)} designs under {seeds} seeds")
    results = study(played, chosen, designs, range(seed, seed + seeds), jobs, show)
    reporting.write_report(report, Path(scenario).stem, played, results)
    if output_format is Format.json:
        print_json_lines(map(reporting.record, results))
        remark(reporting.CAUTION)
    else:
        print_table(*reporting.grid(results))
        print(f"\n{reporting.basis(results)}\n{reporting.CAUTION}")
    remark(f"Wrote {report}")


def _listed(option: str, given: Choices, read: Callable[[str], T]) -> list[T]:
    """The choices of an option that may be repeated, and may hold several between commas."""
    texts = [text.lower().replace(" ", "") for each in given or () for text in each.split(",")]
    try:
        return [read(text) for text in texts]
    except ValueError:
        kind = "whole numbers" if read is int else "numbers"
        raise EvinetError(
            f'{option} "{",".join(texts)}": should be {kind} between commas, such as 2,4'
        ) from None
