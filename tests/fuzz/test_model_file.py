"""A model file is refused in one line, or else it diagnoses and exports. The checksum is mended first."""

import json
from dataclasses import asdict, replace
from functools import cache
from hashlib import sha256

import numpy as np

from evinet.diagnosis import diagnose
from evinet.errors import EvinetError
from evinet.model import Model, train
from evinet.model.checking import run_kernel
from evinode.kernel import Kernel
from tests.fuzz.harness import Target
from tests.support.models import QUICK, blobs, cases_of


@cache
def seeds():
    values, labels = blobs(classes=2, features=2, rows=12)
    linear = train(cases_of(values, labels), QUICK)
    logarithmic = train(cases_of(np.exp(3 * values), labels), QUICK)
    shares = replace(
        logarithmic.views[0], kind="shares", features=(int(np.argmin(logarithmic.scales.linear)),)
    )
    models = linear, replace(logarithmic, views=(shares, *logarithmic.views))
    return [
        json.dumps(asdict(model), default=lambda array: np.round(array * 1.0, 3).tolist()).encode()
        for model in models
    ]


def check(data):
    try:
        checksum = (
            sha256(json.dumps(json.loads(data), separators=(",", ":"), sort_keys=True).encode())
            .hexdigest()
            .encode()
        )
    except (ValueError, RecursionError):
        checksum = b""
    model = Model.from_json(
        b'{"format":"evinet-model","version":2,"checksum":"%s","model":%s}' % (checksum, data)
    )
    values = np.outer([0, 1, -5, 1e9, np.nan], np.ones(len(model.features)))
    found = diagnose(model, np.stack([values, values[::-1]], axis=1))
    assert np.allclose(found.probability.sum(axis=1), 1)
    json.dumps(list(found.records()), allow_nan=False)
    run_kernel(model, Kernel(model.node_tables()), values)


WORDS = [
    b"null",
    b"true",
    b"[]",
    b"{}",
    b'""',
    b"NaN",
    b"e9",
    b"e-9",
    b"e30",
    b"-",
    b"0",
    b"99",
    b"[0]",
    b'"excesses"',
]
TARGET = Target(check, seeds, allowed=(EvinetError,), words=WORDS)


def test_no_model_file_causes_a_crash():
    tried, accepted = TARGET.run()
    assert 0 < accepted < tried


if __name__ == "__main__":
    TARGET.main()
