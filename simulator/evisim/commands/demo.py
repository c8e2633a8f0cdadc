"""`evinet demo`: see the whole system work, with no hardware."""

import sys
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from evinet import progress
from evinet.cli.ending import outlive_standard_output
from evinet.cli.output import Format, FormatOption, print_json_lines, remark
from evinet.cli.waiting import stop_showing_progress
from evinet.errors import EvinetError
from evisim.commands.running import SeedOption

if TYPE_CHECKING:
    from evisim.demo import Demo

app = typer.Typer()


@app.command()
def demo(
    once: Annotated[bool, typer.Option("--once", help="Print the triage list and exit.")] = False,
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, help="The dashboard's, on loopback. By default the usual or a free one."
        ),
    ] = None,
    seed: SeedOption = 0,
    output_format: FormatOption = Format.table,
) -> None:
    """Run a broker, the aggregator, the dashboard and a made-up fleet of transformers."""
    from evisim.demo import LIVE_INTERVAL_S, open_demo

    if not once:
        outlive_standard_output()
    with ExitStack() as stack:
        running = stack.enter_context(
            open_demo(seed, partial(progress.report, "Simulating the fleet's past"))
        )
        url = None if once else _start_dashboard(running, port, stack)

        def ready() -> None:
            stop_showing_progress()
            _print(running, output_format)
            if url:
                remark(f"Nodes report every {LIVE_INTERVAL_S} s to the broker at {running.service.address}.")
                remark(f"The dashboard is at {url} - Ctrl-C stops the demo and deletes its data.")

        running.run(ready, forever=not once)


def _start_dashboard(running: "Demo", port: int | None, stack: ExitStack) -> str:
    from evinet.web.server import DEFAULT_PORT, Dashboard
    from evisim.demo import NOTICE

    folder = running.service.aggregator.site.path

    def start(port: int) -> str:
        return stack.enter_context(
            Dashboard(running.queries, folder, f"127.0.0.1:{port}", service=running.service, notice=NOTICE)
        ).url

    try:
        return start(DEFAULT_PORT if port is None else port)
    except EvinetError:
        if port is None:
            return start(0)
        raise EvinetError(
            f"--port {port} is in use or not allowed; leave it out to take a free one"
        ) from None


def _print(running: "Demo", output_format: Format) -> None:
    from evinet.cli.diagnoses import show_triage
    from evisim.demo import NOTICE

    states = running.queries.states()
    if output_format is Format.json:
        remark(NOTICE)
        print_json_lines(
            state.line.record()
            | {"truth": running.fleet.true_class(state.summary.name), "alarm": state.summary.severity}
            for state in states
        )
    else:
        print(f"{NOTICE}\n")
        show_triage([state.line for state in states], running.queries.today(), output_format)
        sys.stdout.flush()
