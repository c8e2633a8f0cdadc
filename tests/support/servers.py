"""Real Mosquitto and PostgreSQL on free loopback ports, which a test can kill and start again.

Each is a context manager that starts the server, and at the end stops it and removes its files.
"""

import getpass
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from tests.support import needs


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what="the condition", timeout=90):
    """Poll `condition` until it returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.02)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Server:
    """A process that listens on `port`. Subclasses give its `command`."""

    host = "127.0.0.1"
    user = None
    stop_signal = signal.SIGTERM

    def __init__(self):
        self.port = free_port()
        # Not under pytest's tmp_path, which a server that runs as another user could not enter.
        self.folder = Path(tempfile.mkdtemp(prefix="evinet-test-"))
        self.process = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    @property
    def address(self):
        return f"{self.host}:{self.port}"

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def is_ready(self):
        return is_listening(self.port)

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                list(map(str, self.command)), stdout=log, stderr=log, user=self.user, cwd=self.folder
            )
        wait_until(lambda: self.process.poll() is not None or self.is_ready(), type(self).__name__)
        assert self.process.poll() is None, self.log
        return self

    def kill(self):
        """SIGKILL, with no chance to tidy up."""
        self.process.kill()
        self.process.wait()

    def stop(self):
        if self.process:
            self.process.send_signal(self.stop_signal)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(20)
            self.process.kill()
            self.process.wait()

    def restart(self):
        self.kill()
        return self.start()


class Mosquitto(Server):
    """Open to all, unless given `passwords` {user: password} and perhaps the text of an `acl` file.

    With `tls`, the certificate is for localhost and 127.0.0.1, and `ca` is the authority's PEM file.
    `settings` are further lines of configuration.
    """

    def __init__(self, passwords=None, acl=None, tls=False, settings=""):
        super().__init__()
        lines = [f"listener {self.port} {self.host}", f"user {getpass.getuser()}", "set_tcp_nodelay true"]
        if passwords:
            file = self._write("passwords", "".join(f"{user}:{word}\n" for user, word in passwords.items()))
            subprocess.run([needs.program("mosquitto_passwd"), "-U", file], check=True, capture_output=True)
            lines.append(f"password_file {file}")
        elif "password_file" not in settings:
            lines.append("allow_anonymous true")
        if acl:
            lines.append(f"acl_file {self._write('acl', acl)}")
        if tls:
            self.ca, certificate, key = make_certificates(self.folder)
            lines += [f"certfile {certificate}", f"keyfile {key}"]
        configuration = self._write("mosquitto.conf", "\n".join([*lines, settings, ""]))
        self.command = [needs.program("mosquitto"), "-c", configuration]

    def _write(self, name, text):
        (self.folder / name).touch(0o600)
        (self.folder / name).write_text(text)
        return self.folder / name

    def reload(self):
        """Read the password and ACL files again."""
        before = self.log.count("Reloading config")
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.log.count("Reloading config") > before, "Mosquitto to reload")


class Postgres(Server):
    """A cluster of its own. `url` names its first database, and `new_database()` makes another.

    Unless `durable`, it does not sync to disk. That is quicker, and loses nothing when only it is killed.
    """

    stop_signal = signal.SIGQUIT

    def __init__(self, durable=False):
        super().__init__()
        if os.getuid() == 0:  # PostgreSQL refuses to run as root
            self.user = "nobody"
            shutil.chown(self.folder, self.user)
        data = self.folder / "data"
        initdb = [self._program("initdb"), "-D", data, "-U", "evinet", "-A", "trust", "-E", "UTF8"]
        subprocess.run([*initdb, "--no-sync", "--no-locale"], check=True, capture_output=True, user=self.user)
        self.command = [self._program("postgres"), "-D", data, "-h", self.host, "-p", self.port, "-k", ""]
        self.command += [] if durable else ["-F"]
        self.url = f"postgresql://evinet@{self.address}/postgres"
        self._databases = 0

    def _program(self, name):
        """The program, from a copy of its installation if that lies in root's home, closed to `nobody`."""
        program = needs.program(name).resolve()
        if not self.user or all(folder.stat().st_mode & 0o001 for folder in program.parents):
            return program
        copy = self.folder / "installation"
        if not copy.exists():
            shutil.copytree(program.parents[1], copy, symlinks=True)
        return copy / "bin" / name

    def is_ready(self):
        import psycopg

        with suppress(psycopg.OperationalError), psycopg.connect(self.url, connect_timeout=5):
            return True
        return False

    def _execute(self, statement):
        import psycopg

        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self):
        self._databases += 1
        self._execute(f"CREATE DATABASE test{self._databases}")
        return f"postgresql://evinet@{self.address}/test{self._databases}"

    def drop_databases(self):
        while self._databases:
            self._execute(f"DROP DATABASE test{self._databases} WITH (FORCE)")
            self._databases -= 1

    def kill(self):
        """SIGKILL the server and every backend that it forked."""
        import psutil

        server = psutil.Process(self.process.pid)
        server.suspend()
        backends = server.children()
        for backend in backends:
            with suppress(psutil.NoSuchProcess):
                backend.kill()
        super().kill()

        def has_ended(backend):
            with suppress(psutil.NoSuchProcess):
                return backend.status() == psutil.STATUS_ZOMBIE
            return True

        wait_until(lambda: all(map(has_ended, backends)), "the backends to end")


def make_certificates(folder):
    """Write an authority and a loopback server's certificate and key; return the three paths."""

    def request(name, subject, *more):
        command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
        command += ["-nodes", "-days", "30", "-subj", f"/CN={subject}"]
        command += ["-keyout", f"{name}.key", "-out", f"{name}.pem", *more]
        subprocess.run(command, check=True, capture_output=True, cwd=folder)

    request("ca", "evinet test authority", "-addext", "keyUsage=critical,keyCertSign")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    request("server", "localhost", *signed, "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1")
    return folder / "ca.pem", folder / "server.pem", folder / "server.key"
