"""The `evinet` command. Only the module of the command that was asked for is imported."""

import pkgutil
import sys
from contextlib import nullcontext, suppress
from importlib import import_module

import typer

from evinet.cli import commands
from evinet.cli.ending import unwinding_on_signals, watch_standard_output
from evinet.cli.waiting import showing_progress
from evinet.errors import EvinetError

# These ask questions, or say for themselves what they are waiting for.
_TALKATIVE = ("flash", "gateway", "logins", "monitor", "rehearse", "serve", "update")


def _command_modules(wanted: str | None) -> dict[str, str]:
    """Map command names to modules: just `wanted` if it is a command, otherwise all of them."""
    modules = (module.name for module in pkgutil.iter_modules(commands.__path__))
    found = {name.rstrip("_"): f"{commands.__name__}.{name}" for name in modules}  # import_ is `import`
    if wanted not in found:
        from importlib.metadata import entry_points

        found |= {entry.name: entry.module for entry in entry_points(group="evinet.commands")}
    return {wanted: found[wanted]} if wanted in found else dict(sorted(found.items()))


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"evinet {version('evinet')}")
        raise typer.Exit


def build_app(wanted: str | None = None) -> typer.Typer:
    """Assemble the command line. A module with several commands becomes a group."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

    @app.callback()
    def root(
        version: bool = typer.Option(False, "--version", callback=_print_version, help="Print the version."),
    ) -> None:
        """Diagnose faults from sensor networks with belief functions."""

    for name, module in _command_modules(wanted).items():
        part: typer.Typer = import_module(module).app
        if len(part.registered_commands) == 1 and not part.registered_callback:
            part.registered_commands[0].name = name
            app.add_typer(part)
        else:
            app.add_typer(part, name=name)
    return app


def main(argv: list[str] | None = None) -> None:
    """Run one command. Bad input and failed system calls end in one line and exit status 1."""
    argv = sys.argv[1:] if argv is None else argv
    watch_standard_output()
    try:
        with (
            unwinding_on_signals(),
            showing_progress() if argv and argv[0] not in _TALKATIVE else nullcontext(),
        ):
            try:
                build_app(argv[0] if argv else None)(argv, prog_name="evinet")
            finally:
                sys.stdout.flush()
    except (EvinetError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        message = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and named else error
        with suppress(OSError):
            print(f"error: {message}", file=sys.stderr)
        sys.exit(1)
