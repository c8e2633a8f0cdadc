"""Shrinking must not change what code does. The tests of the compiled node check that for the firmware."""

import builtins
import symtable
import sys
from types import ModuleType

from evinet.boards.firmware import board_sources
from evinet.boards.shrinking import shrink

LIMITS = """
def const(value):
    return value
TOP = const(40)
LAYOUT = "<H"
"""
COUNTER = """
import _thread
from . import limits
from .limits import LAYOUT as FORMAT
TYPE_CHECKING = False
if TYPE_CHECKING:
    from nowhere import Thing
_made = 0

def scaled(number, factor=2):
    return number * factor

class Counter:
    def __init__(self, start: "Thing", stride):
        global _made
        _made += 1
        self._position, self._stride = start, stride

    def _advanced(self, steps):
        return [(lambda steps: self._position + steps * self._stride)(each) for each in range(steps)]

    def result(self):
        return self._advanced(3), limits.TOP, FORMAT, scaled(number=4), _made, _thread.__name__

answer = Counter(1, 5).result()
"""


def test_shrunk_code_gives_the_same_answer_without_its_private_names_and_constants(monkeypatch):
    sources = {"evinode.limits": LIMITS, "evinode.counter": COUNTER}
    shrunk, answers = shrink(sources), []
    for version in (sources, shrunk):
        for name, source in version.items():
            module = ModuleType(name)
            module.__package__ = "evinode"
            monkeypatch.setitem(sys.modules, name, module)
            exec(source, vars(module))
        answers.append(module.answer)
    assert answers == [([1, 6, 11], 40, "<H", 8, 1, "_thread")] * 2
    for name in ("_position", "stride", "_made", "TOP", "FORMAT", "nowhere"):
        assert name not in shrunk["evinode.counter"]


def test_no_path_of_the_shrunk_firmware_uses_a_name_that_was_taken_away():
    def globals_read(scope):
        names = {each.get_name() for each in scope.get_symbols() if each.is_global() and each.is_referenced()}
        return names.union(*map(globals_read, scope.get_children()))

    for name, source in board_sources().items():
        module = symtable.symtable(source, name, "exec")
        defined = {
            each.get_name() for each in module.get_symbols() if each.is_assigned() or each.is_imported()
        }
        assert globals_read(module) - defined - set(dir(builtins)) == set(), name


def test_what_a_users_driver_builds_on_is_left_alone():
    source = "LIMIT = 5\n\nclass Driver:\n\n    def _fill(self, values):\n        return values"
    assert shrink({"evinode.sensors": source}) == {"evinode.sensors": source}
