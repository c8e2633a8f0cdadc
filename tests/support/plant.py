"""The other ends of the ways out: a real mail server, and an independent Modbus client."""

import email.policy
import re
import shutil
import subprocess
import time

from aiosmtpd.controller import Controller

from tests.support.needs import missing
from tests.support.servers import free_port


class Inbox:
    """aiosmtpd on loopback. It can be stopped and started again on its port, and keeps its `messages`.

    Each message has the Unix time that it `arrived`, and its plain `text`. Addresses in `refused` get a 550.
    """

    def __init__(self, **options):
        self.port, self.messages, self.refused, self._options = free_port(), [], set(), options
        self.url = self.url_to("duty@example.org")
        self._controller = None

    def url_to(self, *addresses, login=""):
        return f"mailto://{login}127.0.0.1:{self.port}?from=evinet@example.org&to={','.join(addresses)}"

    @property
    def subjects(self):
        return [str(message["Subject"]) for message in self.messages]

    def start(self):
        self._controller = Controller(
            self, "127.0.0.1", self.port, server_hostname="localhost", ready_timeout=60, **self._options
        )
        self._controller.start()
        return self

    def stop(self):
        if self._controller:
            self._controller.stop()
        self._controller = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refused:
            return "550 no such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        message.arrived, message.recipients = time.time(), envelope.rcpt_tos
        message.text = message.get_body(["plain"]).get_content().replace("\r\n", "\n")
        self.messages.append(message)
        return "250 OK"


def run_mbpoll(port, *options, values=()):
    """One request with addresses from zero, which writes if there are `values`. Returns the process."""
    if not shutil.which("mbpoll"):
        missing("mbpoll is not installed; .ci/install-tools installs it")
    command = ["mbpoll", "-1", "-0", "-o", "10", "-p", port, *options, "127.0.0.1", *values]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=60)


def mbpoll(port, address, count=1, kind="4"):
    """Read numbers. `kind` is mbpoll's: 4 (holding), 3 (input), or 4:float and 4:int for pairs."""
    done = run_mbpoll(port, "-r", address, "-c", count, "-t", kind, "-B")
    assert done.returncode == 0, done.stderr
    return [float(value) for value in re.findall(r"^\[\d+\]:\s+(\S+)", done.stdout, re.MULTILINE)]
