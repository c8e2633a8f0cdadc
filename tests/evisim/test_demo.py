import asyncio
import os
import re
import subprocess
import sys
from contextlib import suppress

import httpx
import pytest

from evinet.assets import NORMAL
from evinet.diagnosis import diagnose
from evinet.gas import GASES
from evinet.model import load_model
from evisim.demo import NOTICE, open_demo, stop_all
from evisim.healthy_oil import NINE_GASES
from tests.support.servers import wait_until


@pytest.fixture(scope="module")
def states():
    """How each asset of the demo stands, by name."""
    with open_demo(1, lambda _: None) as demo:
        return {state.summary.display_name: state for state in demo.queries.states()}


def test_the_monitors_find_the_hot_and_the_arcing_transformer(states):
    found = {
        name: (state.summary.condition, state.summary.diagnosis, state.summary.severity)
        for name, state in states.items()
        if state.by_nodes and (state.summary.condition != "normal" or state.alarms)
    }
    assert found == {
        "Mock Harbour T2": ("act", "T3", "critical"),
        "Sample Hill T1": ("act", "D2", "critical"),
    }
    assert states["Sample Hill T1"].sources_disagree
    assert tuple(states["Sample Hill T1"].line.diagnosis["readings"]) == NINE_GASES


def test_the_laboratory_shows_paper_and_stray_gassing_and_a_muted_fault(states):
    assert "paper" in states["Fiction Falls T4"].summary.findings
    assert "stray_gassing" in states["Pretend Quay T3"].summary.findings
    muted = states["Example Park T4"]
    assert (muted.summary.condition, muted.summary.severity, muted.mute.by) == (
        "investigate",
        "warning",
        "demo",
    )
    assert states["Pretend Quay T5"].summary.overdue


@pytest.mark.parametrize("name", ["Mock Harbour T1 tap changer", "Example Park T6"])
def test_the_tap_changer_and_the_ester_are_normal_only_by_their_own_limits(states, name):
    readings = states[name].line.diagnosis["readings"]
    assert states[name].summary.condition == "normal"
    assert diagnose(load_model(), [[readings[gas] for gas in GASES]]).condition[0] > NORMAL


def test_once_prints_the_triage_list_says_that_it_is_made_up_and_leaves_nothing(run_evinet, tmp_path):
    printed = run_evinet("demo", "--once", cwd=tmp_path, env=os.environ | {"TMPDIR": tmp_path}).stdout
    notice, _, header, _, first, second, *_ = printed.splitlines()
    assert notice == NOTICE
    assert header.startswith("Condition")
    assert re.match("act +Sample Hill T1 +D2 ", first)
    assert re.match("act +Mock Harbour T2 +T3 ", second)
    assert not list(tmp_path.iterdir())


def test_the_live_demo_serves_a_dashboard_whose_readings_advance_until_it_is_stopped(tmp_path):
    hurried = "import evinet.cli, evisim.demo; evisim.demo.LIVE_INTERVAL_S = 2; evinet.cli.main()"
    command = [sys.executable, "-c", hurried, "demo", "--port", "0"]
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": tmp_path}, **options) as process:
        try:
            url = next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line)))
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                page = client.get("/").text
                assert "Mock-Harbour-T2" in page
                assert NOTICE in page
                first = client.get("/api/v1/assets").text
                wait_until(lambda: client.get("/api/v1/assets").raise_for_status().text != first, "a reading")
            process.terminate()
            assert "Traceback" not in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert not list(tmp_path.iterdir())


def test_a_task_that_swallows_a_cancellation_cannot_keep_the_demo_from_ending():
    async def stubborn():
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(1000)
        await asyncio.sleep(1000)

    async def start_and_stop():
        task = asyncio.create_task(stubborn())
        await asyncio.sleep(0)
        await stop_all([task])
        return task.cancelled()

    assert asyncio.run(start_and_stop())
