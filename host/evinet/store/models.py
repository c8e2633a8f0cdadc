"""How stored rows refer to a model."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evinet.model import Model

# In place of an id: the built-in model of whichever release is running, so that an upgrade brings its model.
BUILT_IN = b""
FIRST_BUILT_IN_ID = bytes.fromhex("a1f73f554539f588")  # release 0.1.0 stored its built-in model by this id


def reference_to(model: "Model") -> bytes:
    from evinet.model import load_model

    return BUILT_IN if model.id == load_model().id else model.id
