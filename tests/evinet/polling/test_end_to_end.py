"""From a pymodbus monitor to an aiosmtpd inbox and to mbpoll, through the commands as processes."""

import random
import re
import time

import pytest

from evinet.cli import main
from tests.support.modbus_devices import tcp_monitor
from tests.support.plant import Inbox, mbpoll
from tests.support.polling import ARC, ChangingMonitor, Gateway, counts_in, node_table, stored, write_plant
from tests.support.servers import free_port, wait_until
from tests.support.serving import Serve

VALID, NORMAL, ACT, NO_ALARM, CRITICAL, NO_FAULT, D2 = 1, 1, 4, 1, 3, 1, 4


def test_an_arc_is_one_email_and_scada_reads_it(site, tmp_path):
    """With -s, it prints how long each took from the confirming reading."""
    read_at = {}
    monitor, port = (
        ChangingMonitor(on_reading=lambda count: read_at.update({count: time.time()})),
        free_port(),
    )
    with tcp_monitor(monitor.device) as address, Inbox() as inbox:
        plant = write_plant(tmp_path, node_table("m1", "Harbour T1", address, interval_s=2))
        with Serve(site.path, "--poll", plant, "--notify", inbox.url, "--modbus", f"127.0.0.1:{port}"):
            wait_until(
                lambda: monitor.readings >= 4 and mbpoll(port, 50, 4) == [VALID, NORMAL, NO_ALARM, NO_FAULT]
            )
            monitor.ppm = ARC
            wait_until(lambda: mbpoll(port, 50, 4) == [VALID, ACT, CRITICAL, D2], "SCADA")
            on_scada = time.time()
            assert mbpoll(port, 64, kind="4:float") == [pytest.approx(ARC["h2"], rel=0.02)]
            wait_until(lambda: inbox.messages, "the email")
            later = monitor.readings + 3
            wait_until(lambda: monitor.readings >= later)
    (message,) = inbox.messages
    assert "Harbour T1" in message["Subject"]
    assert all(word in message.text for word in ("act", "D2", "C2H2"))
    _, confirming, *_ = counts_in(each for each in stored(site) if each["readings"]["c2h2"])
    took = [moment - read_at[confirming] for moment in (message.arrived, on_scada)]
    print("\nFrom the confirming reading: {:.2f} s to the inbox, {:.2f} s to SCADA".format(*took))


@pytest.mark.parametrize("rounds", [1, pytest.param(5, marks=[pytest.mark.soak, pytest.mark.timeout(1800)])])
def test_nothing_is_lost_with_each_part_killed_in_turn(site, tmp_path, rounds):
    """Each outage has a transformer that arcs during it."""
    monitors = {f"T{unit}x": ChangingMonitor(unit) for unit in range(1, 3 * rounds + 1)}
    to_arc, draw = iter(monitors.items()), random.Random(rounds)

    def arc():
        asset, monitor = next(to_arc)
        monitor.ppm = ARC
        return asset, monitor

    def let_read(monitor, more):
        wanted = monitor.readings + more
        wait_until(lambda: monitor.readings >= wanted, "readings")
        time.sleep(draw.random() * (rounds > 1))  # so that the long form kills at every stage of the work

    def is_told(asset):
        return any(f"{asset}: act, D2" in each["Subject"] + each.text for each in inbox.messages)

    with tcp_monitor(*(each.device for each in monitors.values())) as address, Inbox() as inbox:
        tables = (node_table(f"m{n}", asset, address, unit=n) for n, asset in enumerate(monitors, 1))
        plant = write_plant(tmp_path / "gateway", *tables)
        with Serve(site.path, "--notify", inbox.url) as serve:
            keys = ["gateway", plant, "--write-keys", "--site", site.path, "--broker", serve.address]
            with pytest.raises(SystemExit, match="0"):
                main(list(map(str, keys)))
            with Gateway(plant) as gateway:
                let_read(monitors["T1x"], 4)
                for _ in range(rounds):
                    let_read(arc()[1], 1)
                    gateway.restart()

                    serve.kill()
                    let_read(arc()[1], 3)
                    gateway.restart()  # with readings that only its spools hold

                    inbox.stop()
                    serve.start()
                    asset, monitor = arc()
                    wait_until(lambda: re.search(rf"{asset} +ALARM \w+ \(critical", serve.log))  # noqa: B023
                    let_read(monitor, 2)
                    serve.restart()  # with messages that only its outbox holds
                    inbox.start()
                    wait_until(lambda: is_told(asset), "the messages that waited")  # noqa: B023
                wait_until(lambda: all(map(is_told, monitors)), "a message for every arc")
                taken = {(node, int(n)) for node, n in re.findall(r"(m\d+)  reading (\d+)", gateway.log)}
                wait_until(lambda: taken <= {(each["node"], each["number"]) for each in stored(site)})
    readings = stored(site)
    assert all(each["dated"] for each in readings)
    for node in {node for node, _ in taken}:
        own = [each for each in readings if each["node"] == node]
        assert [each["number"] for each in own] == list(range(1, len(own) + 1))
        assert counts_in(own) == sorted(set(counts_in(own)))
    print(f"\n{len(taken)} readings, {len(monitors)} arcs, {len(inbox.messages)} emails")
