"""The belief arithmetic's methods and functions, each with the first paragraph of its docstring."""

import inspect
import re

from evinet import MassFunction, belief
from tests.reference.markdown import code, table


def paragraphs():
    methods = [name for name in dir(MassFunction) if name[0] != "_" and callable(getattr(MassFunction, name))]
    functions = [name for name in belief.__all__ if inspect.isfunction(getattr(belief, name))]
    yield "## Python"
    yield "[Belief functions](belief.md) has examples, and `help()` has each call in full."
    yield "### Methods of MassFunction"
    yield table(("Method", "Gives"), [(_call(MassFunction, name), _about_method(name)) for name in methods])
    yield "### Functions of evinet.belief"
    yield table(("Function", "Gives"), [(_call(belief, name), _about(belief, name)) for name in functions])
    yield f"`entropy` takes these kinds: {code(belief.ENTROPIES)}."


def _call(owner, name):
    parameters = inspect.signature(getattr(owner, name)).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return code([f"{name}{inspect.Signature(bare)}"])


def _about(owner, name):
    """A paragraph that leads into an equation takes the equation too."""
    first, *others = (inspect.getdoc(getattr(owner, name)) or "").split("\n\n")
    text = first if first.endswith(".") else " ".join([first, *others[:1]])
    return text.replace("**", r"\*\*")


def _about_method(name):
    """A method without a docstring does what the function of its name does, less the arrays' shapes."""
    if getattr(MassFunction, name).__doc__ or not hasattr(belief, name):
        return _about(MassFunction, name)
    return re.sub(r": \(\.\.\..*?-> \([^)]*\)| \(\.\.\.\)", "", _about(belief, name))
