"""Printing diagnoses and triage lists, for every command that makes them."""

import shutil
import textwrap
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from evinet.cli.output import Format, print_json_lines, print_table, printable, remark
from evinet.cli.targets import PAGE, FileKind, check_targets, table_with
from evinet.errors import EvinetError

if TYPE_CHECKING:
    from evinet.diagnosis import Diagnoses
    from evinet.reports import JudgedTable
    from evinet.reports.triage import TriageEntry

TRIAGE_LIST = table_with("a triage list", "condition", "reason", "resample_by")
_WIDEST = 120


def check_outputs(
    report: Path | None, exports: Sequence[Path], kind: FileKind, inputs: Sequence[str | Path | None]
) -> None:
    """Refuse a --report or an --export that has the wrong suffix, or must not be written."""
    from evinet.reports.export import export_format

    if report and report.suffix.lower() not in (".html", ".htm"):
        raise EvinetError(f"a report's name ends in .html (print it to get a PDF); got {report}")
    for path in exports:
        export_format(path)
    check_targets((report, PAGE), *((path, kind) for path in exports), inputs=inputs)


def print_judged(judged: "JudgedTable", output_format: Format, explain: bool = False) -> None:
    """Print the engineer's table or JSON Lines, with the reasons for each row if `explain`."""
    from evinet.reports.summary import Tally, legend

    if output_format is Format.json:
        print_json_lines(judged.records(explain))
        return
    tally = Tally()

    def summaries() -> Iterator[tuple[list[str], list[tuple[str, ...]]]]:
        for rows, found in judged.samples.blocks():
            tally.add(found)
            yield judged.summary(rows, found)

    blocks = summaries()
    header, first = next(blocks)
    print_table(header, chain(first, (line for _, lines in blocks for line in lines)))
    if explain:
        _print_reasons(judged)
    print_paragraphs("", legend(judged.model, tally))


def _print_reasons(judged: "JudgedTable") -> None:
    from evinet.assets import UNKNOWN
    from evinet.gas import METHOD_TITLES
    from evinet.reports.summary import shows_zones

    for rows, found in judged.samples.blocks():
        zones, shown = judged.zones(rows, found), shows_zones(found)
        for place, row in enumerate(rows.tolist()):
            if found.condition[place] == UNKNOWN:
                continue
            lines = judged.reasons(row, found[[place]]).sentences
            named = [f"{METHOD_TITLES[m]}: {names[place]}" for m, names in zones.items() if names[place]]
            if named and shown[place]:
                lines = [*lines, ", ".join(named) + "."]
            print_paragraphs(f"Row {judged.table.lines[row]}", lines)


def print_legend(diagnoses: "Diagnoses") -> None:
    from evinet.reports.summary import Tally, legend

    print_paragraphs("", legend(diagnoses.model, Tally().add(diagnoses)))


def show_triage(
    entries: Sequence["TriageEntry"],
    as_of: date,
    output_format: Format,
    report: Path | None = None,
    exports: Sequence[Path] = (),
    warnings: Sequence[str] = (),
    sources: Sequence[str] = (),
) -> None:
    """Write the report and the exports, then print the list. `warnings` and `sources` go into the report."""
    from evinet.charts import write_page
    from evinet.reports import triage_list

    # Files first: `evinet triage ... | head` ends the printing early.
    if report:
        write_page(
            report, f"Triage on {as_of}", triage_list.triage_sections(entries, as_of, warnings, sources)
        )
        remark(f"wrote {report}")
    for path in exports:
        triage_list.write_triage_export(path, entries)
        remark(f"wrote {path}")
    if output_format is Format.json:
        print_json_lines(entry.record() for entry in entries)
        return
    print_table(triage_list.HEADER, map(triage_list.cells, entries))
    for entry in filter(triage_list.needs_attention, entries):
        print_paragraphs(f"{entry.asset.display_name}: {entry.condition_name}", [entry.reason, entry.action])
    print_paragraphs("", [triage_list.tally(entries, as_of)])


def print_paragraphs(heading: str, paragraphs: Sequence[str]) -> None:
    """Print text after a blank line, wrapped to the terminal, and indented if it has a heading."""
    width = min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST)
    indent = "  " if heading else ""
    wrapper = textwrap.TextWrapper(width, indent, indent + "  ", break_on_hyphens=False)
    print(f"\n{printable(heading)}" if heading else "")
    for text in paragraphs:
        print(wrapper.fill(printable(text)))
