"""Run the code blocks of a page of the manual, in order: python manual.py PAGE LANGUAGE...

Python blocks share one namespace. One that has `>>>` prompts must also print what the page shows.
"""

import doctest
import re
import subprocess
import sys
import textwrap
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, languages):
    """The (language, line, code) of each fenced block in one of these languages."""
    text = Path(page).read_text(encoding="utf-8")
    found = re.finditer(r"^ *```(\w*)\n(.*?)^ *```$", text, re.MULTILINE | re.DOTALL)
    return [
        (m[1], text.count("\n", 0, m.start(2)), textwrap.dedent(m[2])) for m in found if m[1] in languages
    ]


def run_page(page, languages):
    namespace = {"__name__": "__main__"}
    for language, line, code in blocks(page, languages):
        if language == "sh":
            subprocess.run(["bash", "-e", "-o", "pipefail", "-c", code], check=True)
        elif code.startswith(">>>"):
            test = doctest.DocTestParser().get_doctest(code, namespace, page, page, line)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
            if runner.run(test, clear_globs=False).failed:
                sys.exit(1)
            namespace = test.globs
        else:
            exec(compile("\n" * line + code, page, "exec"), namespace)


if __name__ == "__main__":
    run_page(sys.argv[1], sys.argv[2:])
