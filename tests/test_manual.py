"""The manual's commands and examples run, each page in an empty folder, and its links lead somewhere.

`console` blocks are not run: they need a board, run until stopped, or are benchmarks. Their options
must exist.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests import reference
from tests.reference.commands import commands
from tests.support import manual

LANGUAGES = ["python", "pycon", "sh"]
PAGES = [manual.DOCS.parent / "README.md", *sorted(manual.DOCS.glob("*.md"))]


def run(page, languages, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [sys.executable, "-P", manual.__file__, page, *languages]
    environment = os.environ | {"PATH": path}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=230)


@pytest.mark.parametrize(
    "page", [page for page in PAGES[1:] if manual.blocks(page, LANGUAGES)], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path):
    done = run(page, LANGUAGES, tmp_path)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]


@pytest.mark.parametrize("block", ["python\n>>> 1 + 1\n3", "python\nassert 0", "sh\nfalse | cat\ntrue"])
def test_a_wrong_example_fails(block, tmp_path):
    (tmp_path / "page.md").write_text(f"```{block}\n```\n")
    assert run("page.md", ["python", "sh"], tmp_path).returncode == 1


def test_the_reference_is_up_to_date():
    written = reference.PAGE.read_text(encoding="utf-8").splitlines()
    assert written == reference.page_text().splitlines(), "run `python -m tests.reference`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_that_are_not_run_have_their_options(page):
    shown = "".join(code for *_, code in manual.blocks(page, ["console", "ini"])).replace("\\\n", " ")
    for line in re.findall(r"^(?:\$ |ExecStart=)(?:.*[ /])?evinet ([a-z][^|&#\n]*)", shown, re.MULTILINE):
        words = line.split()
        command = commands().get(" ".join(words[:2])) or commands()[words[0]]
        known = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known, line


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
