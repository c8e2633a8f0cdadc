import json
import sqlite3
from contextlib import closing
from hashlib import sha256

import numpy as np
import pytest

from evinet.diagnosis import diagnose
from evinet.errors import EvinetError
from evinet.model import Model, load_model
from evinet.model.checking import TOLERANCE, check_tables
from evinet.model.storage import MAX_FILE_BYTES
from tests import released
from tests.support.models import fitted


def test_a_saved_model_comes_back_whole(tmp_path):
    model, values = fitted("wine")
    model.save(tmp_path / "m.json")
    loaded = load_model(tmp_path / "m.json")
    assert (loaded.id, loaded.node_tables()) == (model.id, model.node_tables())
    assert np.allclose(diagnose(loaded, values).probability, diagnose(model, values).probability, atol=1e-12)


def test_the_released_models_keep_their_ids_tables_and_answers(tmp_path):
    with closing(sqlite3.connect(released.unpack(tmp_path) / "site" / "site.db")) as site:
        stored = dict(site.execute("SELECT id, json FROM models"))
    models = {model.id: model for model in map(Model.from_json, stored.values())}
    assert {key: model.to_json() for key, model in models.items()} == stored

    # The hash and the probabilities are those that the release gave.
    gas = models[bytes.fromhex("a1f73f554539f588")]
    assert sha256(gas.node_tables()).hexdigest().startswith("4f5091ce45eff959")
    samples = np.array([[700, 200, 25, 380, 450], [90, 400, 150, 500, 0], [230, 41, np.nan, np.nan, 80]])
    types = [[0, 0.18, 0.8, 0, 0, 0.01], [0, 0, 0, 0.1, 0.32, 0.56], [0.01, 0.42, 0.55, 0, 0, 0.01]]
    assert diagnose(gas, samples).type_probability[:, 1:] == pytest.approx(np.array(types), abs=0.03)
    assert check_tables(gas, samples) < TOLERANCE

    pump = diagnose(load_model(tmp_path / "pump.json"), [[2.21, 50.22, 11.06]])
    assert next(pump.records())["diagnosis"] == "normal"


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
