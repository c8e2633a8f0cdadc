"""A real `evinet serve`, set up by its settings file, with a mail server and a Modbus client."""

import time

import httpx

from evinet.mqtt.address import Endpoint
from evinet.mqtt.client import BrokerClient
from evinet.site.folder import Site
from tests.support.fleet import noisy
from tests.support.plant import mbpoll, run_mbpoll
from tests.support.reports import ARCING, HEALTHY, HOUR, Reporter
from tests.support.servers import free_port, wait_until
from tests.support.serving import Serve


def test_an_arc_reaches_an_inbox_and_scada_and_a_dead_destination_only_the_health_check(tmp_path, inbox):
    site, modbus, web = Site.open(tmp_path / "north"), free_port(), f"127.0.0.1:{free_port()}"
    dead = f"mailto://kim:hush-hush@127.0.0.1:{free_port()}?from=a@example.org&to=gone@example.org"
    (site.path / "settings.toml").write_text(
        f'modbus = "{modbus}"\nno_web = true\n[[notify]]\nurl = "{dead}"\n[[notify]]\nurl = "{inbox.url}"\n'
    )
    node = Reporter(site, "n1", "T1")
    for age in range(9, -1, -1):
        node.measure(time.time() - age * HOUR, noisy(ARCING if age < 2 else HEALTHY)[age])
    with Serve(site.path, "--web", web) as server, httpx.Client(trust_env=False, timeout=60) as client:
        with BrokerClient(Endpoint(server.host, server.port), [node.down_topic]) as link:
            wait_until(lambda: link.send([node.report()]) or node.hear(link.receive(0.3)))
        (message,) = wait_until(lambda: inbox.messages)
        assert "Critical: T1: act, D2" in message["Subject"]
        assert client.get(message.text.split()[-1]).status_code == 200
        wait_until(lambda: mbpoll(modbus, 50, 4) == [1, 4, 3, 4])
        assert run_mbpoll(modbus, "-r", 51, values=[1]).returncode

        def problems():
            return client.get(f"http://{web}/api/v1/health").json()["problems"]

        wait_until(lambda: problems().keys() == {"modbus", "email to gone@example.org"})
        metrics = client.get(f"http://{web}/metrics").text
        assert 'evinet_asset_condition{asset="T1",site="north"} 4' in metrics
        assert 'evinet_asset_gas_ppm{asset="T1",gas="c2h2",site="north"}' in metrics
        assert 'evinet_notifications_total{site="north"} 1' in metrics
        shown = str(problems()) + metrics
        server.stop()
        assert (server.process.returncode, len(inbox.messages)) == (0, 1)
        assert server.log.count("refuses the connection") == server.log.count("tried to write") == 1
        assert "Traceback" not in server.log
        assert "hush" not in server.log + shown
    assert not [file for file in site.path.glob("*.db*") if b"hush" in file.read_bytes()]
