"""A disposable PostgreSQL on loopback.

Run as a program, it prints the server's URL and stops the server when its input ends. Given such a
URL, it prints one for a new, empty schema there, as the harness's BERTH_TEST_DB wants.
"""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import unittest
import uuid
from pathlib import Path

FOLDERS = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda p: float(p.parts[-3]))
PROGRAMS = FOLDERS[-1].parent if FOLDERS else None
needs_postgres = unittest.skipUnless(PROGRAMS, "Debian's postgresql package is not installed")


def unprivileged():
    """Arguments for subprocess: the server refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Postgres:
    """With `primary`, a hot standby of that server."""

    def __init__(self, primary=None):
        self.folder = Path(tempfile.mkdtemp(prefix="berth-postgres-"))
        self.user = unprivileged()
        if self.user:
            os.chown(self.folder, self.user["user"], self.user["group"])
        # Bound but not listening, which keeps the port for the server across its restarts.
        self.holder = socket.socket()
        self.holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.holder.bind(("127.0.0.1", 0))
        self.port = self.holder.getsockname()[1]
        self.databases = 0
        if primary:
            self.run("pg_basebackup", "-NR", "-cfast", "-d", primary.url(), "-D", "data")
        else:
            self.run("initdb", "-N", "-Atrust", "-Uberth", "-EUTF8", "--no-locale", "data")
        self.start()

    def run(self, name, *arguments, check=True):
        command = [PROGRAMS / name, *arguments]
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, check=False, **self.user
        )
        if check and done.returncode:
            raise AssertionError(f"{name} failed: {done.stderr}")
        return done

    def start(self):
        # Processes are killed here and never the machine, so flushing would only cost time.
        command = [PROGRAMS / "postgres", "-Ddata", "-F", "-h127.0.0.1", f"-p{self.port}", "-k", ""]
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, stdout=log, stderr=log, **self.user
            )
        while self.run("pg_isready", "-d", self.url(), check=False).returncode:
            if self.process.poll() is not None:
                raise AssertionError((self.folder / "log").read_text())
            time.sleep(0.05)

    def crash(self):
        """Ends every session at once; the next start recovers from the log."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def close(self):
        self.crash()
        self.holder.close()
        shutil.rmtree(self.folder)

    def url(self, database="postgres", port=None):
        return f"postgresql://berth@127.0.0.1:{port or self.port}/{database}"

    def sql(self, text, database="postgres"):
        """The rows, each as a list of strings."""
        done = self.run("psql", "-XAtq", "-vON_ERROR_STOP=1", "-d", self.url(database), "-c", text)
        return [line.split("|") for line in done.stdout.splitlines()]

    def new_database(self):
        self.databases += 1
        name = f"test{self.databases}"
        self.sql(f"CREATE DATABASE {name}")
        return name


def new_schema(url):
    name = f"test_{uuid.uuid4().hex}"
    subprocess.run([PROGRAMS / "psql", "-Xq", "-d", url, "-c", f"CREATE SCHEMA {name}"], check=True)
    return f"{url}?options=-csearch_path%3D{name}"


if __name__ == "__main__" and sys.argv[1:]:
    print(new_schema(sys.argv[1]))
elif __name__ == "__main__" and PROGRAMS:
    server = Postgres()
    try:
        print(server.url(), flush=True)
        sys.stdin.read()
    finally:
        server.close()
