"""Aggregators for tests: in this process on a clock of their own, or as a real `evinet serve`."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from evinet.aggregator.aggregator import Aggregator
from evinet.fleet.alarms import list_alarms
from evinet.fleet.nodes import list_notices
from evinet.fleet.queries import Queries
from evinet.fleet.stored import stored_readings
from evinet.site.register import editing
from tests.support.fleet import noisy
from tests.support.reports import HEALTHY, HOUR, Reporter, gas_model
from tests.support.servers import Server

START = 1_800_000_000


class Rig:
    """`now` is the time, and `batches` all that the aggregator has told."""

    def __init__(self, site, store, **options):
        self.site, self.store, self.now = site, store, START
        self.queries = Queries(store, clock=lambda: self.now)
        self.batches, self.aggregator = [], None
        self.restart(**options)

    def restart(self, model=None, **options):
        if self.aggregator:
            self.aggregator.close()
        model, hear = model or gas_model(), self.batches.append
        self.aggregator = Aggregator(self.site, self.store, model, lambda: self.now, on_batch=hear, **options)

    def node(self, name="n1", asset="T1", **options):
        return Reporter(self.site, name, asset, **options)

    def send(self, node, message=None):
        """Deliver a message, by default the node's next, and return the number acknowledged."""
        return node.hear(self.aggregator.handle([message or node.report()]))

    def run(self, hours, states):
        """Each hour, the nodes in `states` report a noisy reading of their values, all in one batch."""
        for _ in range(hours):
            self.now += HOUR
            for node, values in states.items():
                pool = noisy(values or HEALTHY)
                node.measure(self.now, pool[(len(node.records) + sum(node.name.encode())) % len(pool)])
            answers = self.aggregator.handle([node.report() for node in states])
            assert all(node.hear(answers) for node in states)
            self.aggregator.tick()

    def diagnosed(self):
        """The batches that hold diagnoses."""
        return [batch for batch in self.batches if batch.rounds]

    def events(self):
        return [event for batch in self.batches for event in batch.events]

    def editing(self, author="kim"):
        return editing(self.store, self.site.name, author, lambda: self.now)

    def readings(self):
        return list(stored_readings(self.queries))

    def numbers(self):
        return sorted(reading["number"] for reading in self.readings())

    def notices(self):
        return list_notices(self.queries)

    def alarms(self, **options):
        return list_alarms(self.queries, **options)

    def state(self, asset="T1"):
        return self.queries.asset(self.site.name, asset).summary


class Serve(Server):
    """`evinet serve` in a process of its own, with its embedded broker on `port` unless given `--broker`."""

    def __init__(self, folder, *options):
        super().__init__()
        self.command = [sys.executable, "-m", "evinet", "serve", "--site", folder, *options]
        if "--broker" not in options and "--web-only" not in options:
            self.command += ["--listen", self.address]
        if "--web" not in options:
            self.command.append("--no-web")
        self._starts = 0

    def start(self):
        self._starts += 1
        return super().start()

    def is_ready(self):
        return self.log.count("Serving site") >= self._starts


class WebhookReceiver:
    """Keeps the events that it accepts. `answer(event)` gives the status."""

    def __init__(self, answer=lambda event: 204):
        self.answer, self.events, self.requests = answer, [], []
        self.headers = {"Location": "/elsewhere"}
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                if not body:  # the sender was killed
                    return
                receiver.requests.append((self.path, self.headers))
                status = receiver.answer(event := json.loads(body))
                if status < 300:
                    receiver.events.append(event)
                self.send_response(status)
                for name, value in receiver.headers.items():
                    self.send_header(name, value)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = HTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/hook?token=hush"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
