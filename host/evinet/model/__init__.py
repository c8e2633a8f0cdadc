"""Models: fitted on the host, evaluated on nodes in integers and on the host in floats."""

from evinet.model.cases import Cases
from evinet.model.compiled import compiled_kernel
from evinet.model.evidence import Evidence
from evinet.model.model import Model, load_model
from evinet.model.recipes import Recipe
from evinet.model.training import train

__all__ = ["Cases", "Evidence", "Model", "Recipe", "compiled_kernel", "load_model", "train"]
