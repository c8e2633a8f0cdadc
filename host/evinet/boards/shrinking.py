"""The firmware's source, rewritten to take less of a board's heap before it is compiled.

MicroPython keeps every name that loaded code uses, at about 20 bytes each. So constants are replaced by their
values, and private names and arguments by short ones that all modules share. Public functions, classes and
attributes keep their names, and so does everything that a user's driver builds on.
"""

import ast
from collections.abc import Mapping
from typing import Any

_DRIVER_INTERFACE = "evinode.sensors"
Function = ast.FunctionDef | ast.AsyncFunctionDef


def shrink(sources: Mapping[str, str]) -> dict[str, str]:
    """Take and return the source of each of the package's modules, by its dotted name."""
    trees = {name: ast.parse(source) for name, source in sources.items()}
    keywords = {
        node.arg for tree in trees.values() for node in ast.walk(tree) if isinstance(node, ast.keyword)
    }
    constants = {name: _take_constants(tree) for name, tree in trees.items() if name != _DRIVER_INTERFACE}
    for name, tree in trees.items():
        _drop_typing(tree)
        _Folder(name, constants).visit(tree)
        _drop_unused_imports(tree)
        if name != _DRIVER_INTERFACE:
            _shorten_private_names(tree)
            for function in _outer_functions(tree):
                _shorten_arguments(function, keywords)
        _keep_assignments_bare(tree)
    return {name: ast.unparse(ast.fix_missing_locations(tree)) for name, tree in trees.items()}


def _keep_assignments_bare(tree: ast.Module) -> None:
    """`ast.unparse` would write `a, b = (c, d)`, and for the brackets MicroPython allocates a tuple."""
    for node in ast.walk(tree):
        match node:
            case ast.Assign([ast.Tuple()], ast.Tuple([_, _, *_]) as value):
                node.value = ast.Name(ast.unparse(value)[1:-1], ast.Load())


def _take_constants(tree: ast.Module) -> dict[str, Any]:
    """Remove each `NAME = literal` or `NAME = const(literal)` from the top level, and return them."""
    constants = {}
    for statement in list(tree.body):
        match statement:
            case ast.Assign(
                [ast.Name(name)],
                ast.Constant(int() | str() as value) | ast.Call(ast.Name("const"), [ast.Constant(value)]),
            ) if name.isupper() and name != "TYPE_CHECKING":
                constants[name] = value
                tree.body.remove(statement)
    return constants


def _drop_typing(tree: ast.Module) -> None:
    """Annotations may go on naming what this removes: MicroPython does not evaluate them."""
    for statement in list(tree.body):
        match statement:
            case ast.Assign([ast.Name("TYPE_CHECKING")]) | ast.If(ast.Name("TYPE_CHECKING"), orelse=[]):
                tree.body.remove(statement)


class _Folder(ast.NodeTransformer):
    """Puts values in place of one module's own constants, and of those that it imports."""

    def __init__(self, module: str, constants: Mapping[str, Mapping[str, Any]]) -> None:
        self._constants = constants
        self._values = dict(constants.get(module, {}))
        self._modules: dict[str, Mapping[str, Any]] = {}

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.stmt:
        source = ".".join(filter(None, ("evinode" * node.level, node.module)))
        for alias in list(node.names):
            if f"{source}.{alias.name}" in self._constants:
                self._modules[alias.asname or alias.name] = self._constants[f"{source}.{alias.name}"]
            elif alias.name in self._constants.get(source, {}):
                self._values[alias.asname or alias.name] = self._constants[source][alias.name]
                node.names.remove(alias)
        return node if node.names else ast.Pass()

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(self._values[node.id]) if node.id in self._values else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Name) and node.attr in self._modules.get(node.value.id, {}):
            return ast.Constant(self._modules[node.value.id][node.attr])
        return self.generic_visit(node)


def _drop_unused_imports(tree: ast.Module) -> None:
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    for statement in list(tree.body):
        if isinstance(statement, ast.ImportFrom):
            statement.names = [alias for alias in statement.names if (alias.asname or alias.name) in used]
            if not statement.names:
                tree.body.remove(statement)


def _shorten_private_names(tree: ast.Module) -> None:
    """Only those that the module itself defines: `_thread` is not ours to rename."""
    defined = []
    for node in ast.walk(tree):
        match node:
            case (
                ast.Name(name, ast.Store())
                | ast.Attribute(_, name, ast.Store())
                | ast.FunctionDef(name)
                | ast.AsyncFunctionDef(name)
                | ast.ClassDef(name)
            ) if name.startswith("_") and name[1:2].isalpha():
                defined.append(name)
    short = {name: f"_{number}" for number, name in enumerate(dict.fromkeys(defined))}
    for node in ast.walk(tree):
        _rename_variable(node, short)
        if isinstance(node, ast.Attribute):
            node.attr = short.get(node.attr, node.attr)
        elif isinstance(node, Function | ast.ClassDef):
            node.name = short.get(node.name, node.name)


def _outer_functions(scope: ast.Module | ast.ClassDef) -> list[Function]:
    functions = [each for each in scope.body if isinstance(each, Function)]
    return functions + [
        f for each in scope.body if isinstance(each, ast.ClassDef) for f in _outer_functions(each)
    ]


def _shorten_arguments(function: Function, keywords: set[str | None]) -> None:
    """Only required arguments that no call passes by name."""
    required = function.args.args[: len(function.args.args) - len(function.args.defaults)]
    short = {each.arg: f"a_{i}" for i, each in enumerate(required) if each.arg not in {"self", *keywords}}
    for part in (*required, *function.body):
        for node in ast.walk(part):
            _rename_variable(node, short)


def _rename_variable(node: ast.AST, short: Mapping[str, str]) -> None:
    if isinstance(node, ast.Name):
        node.id = short.get(node.id, node.id)
    elif isinstance(node, ast.arg):
        node.arg = short.get(node.arg, node.arg)
    elif isinstance(node, ast.Global | ast.Nonlocal):
        node.names = [short.get(name, name) for name in node.names]
    elif isinstance(node, ast.ExceptHandler) and node.name:
        node.name = short.get(node.name, node.name)
