import doctest
import importlib
import pkgutil
from pathlib import Path

import evinet.belief

MANUAL = Path(__file__).parents[3] / "docs" / "belief.md"


def test_examples_in_the_manual_print_what_they_show():
    text = MANUAL.read_text(encoding="utf-8").replace("```", "\n")
    results = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, MANUAL.name, None, 0))
    assert results.attempted == text.count(">>> ") > 0
    assert not results.failed


def test_manual_names_everything_public():
    text = "".join(page.read_text(encoding="utf-8") for page in (MANUAL, MANUAL.with_name("reference.md")))
    functions = [name for name in evinet.belief.__all__ if not name.isupper()]
    assert [name for name in (*functions, *evinet.RULES, *evinet.belief.ENTROPIES) if name not in text] == []


def test_examples_in_docstrings_print_what_they_show():
    modules = pkgutil.iter_modules(evinet.belief.__path__, "evinet.belief.")
    results = [doctest.testmod(importlib.import_module(module.name)) for module in modules]
    assert sum(result.attempted for result in results) > 15
    assert not any(result.failed for result in results)
