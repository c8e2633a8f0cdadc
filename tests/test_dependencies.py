"""pyproject.toml declares what the code imports, and nothing that it does not use."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
OURS = {"evinet", "evinode", "evisim"}

# Run as a program, loaded by SQLAlchemy, and loaded by FastAPI.
USED_WITHOUT_IMPORT = {"esptool", "psycopg", "python-multipart"}
PYTEST_PLUGIN = ROOT / "simulator/evisim/pytest_plugin.py"  # only pytest loads it


def normal(requirement):
    return re.sub(r"[_.]", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def imported_modules(node):
    """The top-level names of the modules that this code imports when it runs."""
    if isinstance(node, ast.Import):
        yield from (alias.name.partition(".")[0] for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and not node.level:
        yield node.module.partition(".")[0]
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported_modules(child)


def imported_packages():
    """Each package that the host or the simulator imports, with a file that does."""
    providers = packages_distributions()
    return {
        normal(providers.get(module, [module])[0]): str(file.relative_to(ROOT))
        for file in [*ROOT.glob("host/**/*.py"), *ROOT.glob("simulator/**/*.py")]
        if file != PYTEST_PLUGIN
        for module in imported_modules(ast.parse(file.read_bytes()))
        if module not in sys.stdlib_module_names and module not in OURS
    }


def test_the_plain_install_is_exactly_what_is_used():
    declared, imported = set(map(normal, PROJECT["dependencies"])), imported_packages()
    assert {name: file for name, file in imported.items() if name not in declared} == {}
    assert declared - imported.keys() - USED_WITHOUT_IMPORT == set()


def test_every_dependency_has_a_lower_bound():
    assert [requirement for requirement in PROJECT["dependencies"] if ">=" not in requirement] == []
