"""A dashboard on a real port, over an aggregator that runs on the test's own clock."""

import html
import json
import re
from contextlib import contextmanager
from functools import cache

import httpx
import numpy as np
import pytest

from evinet.fleet.importing import import_table
from evinet.gas import GASES
from evinet.model import train
from evinet.model.cases import Cases
from evinet.tables import read_table
from evinet.web.server import Dashboard
from tests.support.reports import ARCING, HEALTHY

MARKUP = '<img src=x onerror="window.ran=1">\\%{x}'
LAB_FILE = b"Asset,Date,H2,CH4,C2H6,C2H4,C2H2\nA,2024-01-13,8,3,2,3,0\nA,2024-06-13,900,210,35,420,610\n"
# Hydrogen or acetylene would be a burst, and so an alarm of its own.
WORSE = tuple(ppm * factor for ppm, factor in zip(ARCING, (1, 10, 10, 10, 1), strict=True))
AS_BROWSER = {"Accept": "text/html"}


@contextmanager
def serving(queries, folder, address="127.0.0.1:0", **options):
    """Yield a client of a new dashboard. Its `dashboard` is the server."""
    with (
        Dashboard(queries, folder, address, **options) as dashboard,
        httpx.Client(base_url=dashboard.url, trust_env=False, timeout=60) as client,
    ):
        client.dashboard = dashboard
        yield client


def populate(rig):
    """`arcing` has an open alarm, `quiet` is healthy, `silent` has gone stale, and `new` never reported."""
    rig.node("unheard", "new")
    rig.nodes = {name: rig.node(name, name.split("-")[0]) for name in ("arcing-a", "arcing-b", "quiet-a")}
    silent = rig.node("silent-a", "silent")
    rig.run(30, dict.fromkeys([*rig.nodes.values(), silent], HEALTHY))
    carry_on(rig, 8)
    return rig


def carry_on(rig, hours, fault=ARCING, quiet=HEALTHY):
    rig.run(hours, {node: fault if "arcing" in name else quiet for name, node in rig.nodes.items()})
    rig.aggregator.beat("{}")


@cache
def flywheel_model(normal="smooth"):
    """No gases, and a class and a feature that are named with markup."""
    centres = np.repeat([[1.0, -20.0], [9.0, 60.0]], 30, axis=0)
    values = centres + np.random.default_rng(0).normal(0, 0.5, centres.shape)
    labels = [("smooth",)] * 30 + [(MARKUP,)] * 30
    return train(Cases.of(values, labels, ("vibration", "<b>heat</b>"), normal=normal))


def get(client, path, **parameters):
    response = client.get(f"/api/v1/{path}", params=parameters)
    assert response.status_code == 200, response.text
    return json.loads(response.text, parse_constant=pytest.fail)


def upload(client, data, name="lab.csv", path="/api/v1/diagnose", **fields):
    return client.post(path, files={"file": (name, data)}, data=fields)


def store_samples(rig, *rows, header="Asset,Date,H2,CH4,C2H6,C2H4,C2H2", **options):
    table = read_table("\n".join([header, *rows]).encode(), "lab.csv", features=GASES, **options)
    import_table(rig.queries, rig.site.name, table, "kim")


def words(client, path, element=None):
    """What a page says or, given its id, one row or section of it."""
    response = client.get(path, headers=AS_BROWSER)
    assert response.status_code == 200, response.text
    text = response.text
    if element:
        text = re.search(rf'<(\w+) id="{re.escape(element)}".*?</\1>', text, re.S)[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", text)).split())
