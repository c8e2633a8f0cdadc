import json

import numpy as np
import pytest

from evinet.diagnosis import diagnose
from evinet.errors import EvinetError
from evinet.model import load_model
from evinet.model.storage import MAX_FILE_BYTES
from tests.support.models import fitted


def test_a_saved_model_comes_back_whole(tmp_path):
    model, values = fitted("wine")
    model.save(tmp_path / "m.json")
    loaded = load_model(tmp_path / "m.json")
    assert (loaded.id, loaded.node_tables()) == (model.id, model.node_tables())
    assert np.allclose(diagnose(loaded, values).probability, diagnose(model, values).probability, atol=1e-12)


def test_a_model_that_an_editor_reformatted_is_the_same_model(tmp_path):
    text = json.dumps(json.loads(load_model().to_json()), indent=2)
    (tmp_path / "m.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load_model(tmp_path / "m.json").id == load_model().id


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: "", "damaged"),
        (lambda text: text[:-100], "damaged"),
        (lambda text: text.replace("7", "8", 40), "checksum"),
        (lambda text: text.replace('"version":', '"version":9'), "version 9"),
        (lambda text: "[1]", "not a model file"),
        (lambda text: "[" * 100_000, "damaged"),
        (lambda text: " " * (MAX_FILE_BYTES + 1), "larger than"),
    ],
)
def test_a_damaged_file_gets_one_line_that_names_it(damage, cause, tmp_path):
    (tmp_path / "m.json").write_text(damage(load_model().to_json()))
    with pytest.raises(EvinetError, match=rf"^[^\n]*m\.json[^\n]*{cause}[^\n]*$"):
        load_model(tmp_path / "m.json")
