"""Runs the built programs for the integration tests.

BERTH_BIN names their folder. BERTH_TEST_DB may name a command that prints the URL of a new, empty
database each time it runs; every daemon that is not given a database then gets one from it.
"""

import http.client
import json
import os
import shlex
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
SHARED = ROOT.parent / "shared"
BIN = Path(os.environ.get("BERTH_BIN", ROOT / "build" / "bin")).resolve()
PATIENCE_SECONDS = 60

needs_shared = unittest.skipUnless(SHARED.is_dir(), "../shared is absent")


def environment(extra=None):
    """The caller's, without settings that would send a program to a real server."""
    kept = {key: value for key, value in os.environ.items() if not key.startswith("BERTH_")}
    kept.pop("NOTIFY_SOCKET", None)
    return kept | (extra or {})


def run(program, *arguments, stdin=None, env=None, expect=0):
    """Runs one of Berth's programs. With `expect=None` any exit status will do."""
    done = subprocess.run(
        [BIN / program, *map(str, arguments)],
        input=stdin or "",
        env=environment(env),
        capture_output=True,
        text=True,
        errors="backslashreplace",
        timeout=PATIENCE_SECONDS,
    )
    # A sanitizer exits with 1, which is also an ordinary failure.
    tripped = "Sanitizer" in done.stderr or "runtime error:" in done.stderr
    if tripped or expect not in (None, done.returncode):
        raise AssertionError(f"{program} {arguments} exited {done.returncode}:\n{done.stderr}")
    return done


def preload(source, folder):
    """Builds a library from one C file. Returns the variables that make a program load it."""
    library = folder / f"{source.stem}.so"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, source], check=True)
    return {
        "LD_PRELOAD": str(library),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }


def wait_until(condition, what, seconds=PATIENCE_SECONDS):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {seconds} s for {what}")
        time.sleep(0.01)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def code(self):
        """That of a problem document, else None."""
        is_problem = self.headers.get_content_type() == "application/problem+json"
        return self.json["code"] if is_problem else None


class Client:
    """A connection to a loopback port, opened on first use. `tls` is an ssl.SSLContext."""

    def __init__(self, port, token=None, tls=None):
        self.token = token
        kind = http.client.HTTPSConnection if tls else http.client.HTTPConnection
        options = {"context": tls} if tls else {}
        self.connection = kind("127.0.0.1", port, timeout=PATIENCE_SECONDS, **options)

    def send(self, method, path, body=None, headers=None):
        """Bytes are sent as they are, and any other body as JSON. A header of None is left out."""
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        fields = {
            "Content-Type": None if body is None else "application/json",
            "Authorization": self.token and f"Bearer {self.token}",
        } | (headers or {})
        try:
            sent = {name: value for name, value in fields.items() if value is not None}
            self.connection.request(method, path, body, sent)
            response = self.connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        except (OSError, http.client.HTTPException):
            self.close()
            raise

    def ok(self, method, path, body=None, headers=None):
        """The JSON of a 2xx reply, or None if it is empty."""
        reply = self.send(method, path, body, headers)
        if not 200 <= reply.status < 300:
            raise AssertionError(f"{method} {path} gave {reply.status}: {reply.text}")
        return reply.json if reply.body else None

    def get(self, path):
        return self.ok("GET", path)

    def put(self, path, body):
        return self.ok("PUT", path, body)

    def post(self, path, body=None):
        return self.ok("POST", path, body)

    def delete(self, path):
        return self.ok("DELETE", path)

    def close(self):
        self.connection.close()


class Daemon:
    """A berthd on loopback, started at once. It keeps its port and database across restarts.

    `config` is the text of a configuration file. `wrapper` is a command to start it with, such as
    prlimit. `ready=False` waits only until it listens, as for a standby.
    """

    def __init__(self, *flags, db=None, config=None, env=None, tls=None, wrapper=(), ready=True):
        self.scratch = tempfile.TemporaryDirectory(prefix="berth-test-")
        self.folder = Path(self.scratch.name)
        self.db = str(db or self.new_database())
        self.flags = list(flags)
        if config is not None:
            (self.folder / "berthd.ini").write_text(config)
            self.flags += ["--config", self.folder / "berthd.ini"]
        self.env, self.tls, self.wrapper = env, tls, wrapper
        self.ca_file = None  # for the admin tool
        # While this is bound, no other program is given the port, even if the daemon is down.
        self.port_holder = socket.socket()
        self.port_holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.port_holder.bind(("127.0.0.1", 0))
        self.port = self.port_holder.getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.clients = []
        self.api = self.client()
        self.process = None
        try:
            self.start(ready)
        except BaseException:
            self.kill()
            self.port_holder.close()
            self.scratch.cleanup()
            raise

    def new_database(self):
        if maker := os.environ.get("BERTH_TEST_DB"):
            return subprocess.check_output(shlex.split(maker), text=True).strip()
        return self.folder / "berth.db"

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="backslashreplace")

    def client(self, token=None):
        """A further connection, which is closed when the daemon stops."""
        self.clients.append(Client(self.port, token, self.tls))
        return self.clients[-1]

    def berth(self, *arguments, **options):
        """Runs the admin tool against this daemon."""
        trust = ["--ca-file", self.ca_file] if self.ca_file else []
        return run("berth", "--server", self.url, *trust, *arguments, **options)

    def start(self, ready=True):
        command = [*self.wrapper, BIN / "berthd", "--db", self.db]
        command += ["--listen", f"127.0.0.1:{self.port}", *self.flags]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                list(map(str, command)), stdout=log, stderr=log, env=environment(self.env)
            )
        wait_until(lambda: self.answers("/readyz" if ready else "/healthz"), "berthd to start")

    def answers(self, path):
        if self.process.poll() is not None:
            raise AssertionError(f"berthd exited {self.process.returncode}:\n{self.log}")
        probe = Client(self.port, tls=self.tls)
        try:
            return probe.send("GET", path).status == 200
        except (OSError, http.client.HTTPException):
            return False
        finally:
            probe.close()

    def end(self, how, expected):
        process, self.process = self.process, None
        if process is None:
            return
        # A test may have frozen it. Sent second, this could cancel the stop by which
        # LeakSanitizer halts the exiting process, which would then wait for ever.
        process.send_signal(signal.SIGCONT)
        process.send_signal(how)
        try:
            process.wait(PATIENCE_SECONDS)
        finally:
            process.kill()
            for client in self.clients:
                client.close()
        if expected is not None and process.returncode != expected:
            raise AssertionError(f"berthd exited {process.returncode}:\n{self.log}")

    def stop(self):
        """Fails unless it ends cleanly, so that a sanitizer's report fails the test."""
        self.end(signal.SIGTERM, 0)

    def kill(self):
        """Fails if it had already died."""
        alive_at_first = self.process and self.process.returncode is None
        self.end(signal.SIGKILL, -signal.SIGKILL if alive_at_first else None)

    def restart(self, kill=False):
        self.kill() if kill else self.stop()
        self.start()

    def close(self):
        try:
            self.stop()
        finally:
            self.port_holder.close()
            self.scratch.cleanup()


class Case(unittest.TestCase):
    """Cleans up the daemons and folders that a test asks for."""

    def start_daemon(self, *flags, **options):
        daemon = Daemon(*flags, **options)
        self.addCleanup(daemon.close)
        return daemon

    def scratch_folder(self):
        scratch = tempfile.TemporaryDirectory(prefix="berth-test-")
        self.addCleanup(scratch.cleanup)
        return Path(scratch.name)

    def assert_problem(self, reply, status, code, detail=""):
        self.assertEqual((reply.status, reply.code), (status, code), reply.text)
        self.assertIn(detail, reply.json["detail"])


class DaemonCase(Case):
    """Gives each test a daemon of its own, `self.daemon`, and a connection to it, `self.api`."""

    def setUp(self):
        self.daemon = self.start_daemon()
        self.api = self.daemon.api


def host_with_conditions(api, name):
    return api.ok("GET", f"/v1/hosts/{name}", headers={"Berth-Conditions": "true"})


def gpu_host(cards=2, memory_mib=81920, sharing="exclusive", model="NVIDIA A100", **fields):
    """A host document with the cards gpu0, gpu1 and so on."""
    card = {"model": model, "sharing": sharing, "memory_mib": memory_mib}
    devices = [{"id": f"gpu{number}"} | card for number in range(cards)]
    return {"cpu_milli": 96000, "memory_mib": 786432, "devices": devices} | fields
