import pytest

from evinet.model import load_model
from evinet.reports import diagnose_table
from evinet.tables import read_table


@pytest.fixture(scope="session")
def judge():
    """Diagnose a file, given as text or bytes, with the built-in model."""
    model = load_model()
    return lambda data: diagnose_table(
        model, read_table(data.encode() if isinstance(data, str) else data, "lab")
    )
