"""Runs the built programs for the benchmarks, and reads what they cost."""

import http.client
import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

BIN = Path(os.environ.get("BERTH_BIN", "build/bin"))


def proc_number(pid: int, file: str, key: str) -> int:
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{key}:"))


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def unused_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def running(folder: Path, program: str, config: str, *flags: str) -> Iterator[int]:
    path = folder / f"{program}.ini"
    path.write_text(config)
    environment = {"PATH": os.environ["PATH"]}
    command = [str(BIN / program), "--config", str(path), *flags]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, env=environment) as process:
        try:
            yield process.pid
        finally:
            process.terminate()


def get(port: int, path: str) -> Any:
    """Waits for the daemon to have it."""
    for _ in range(3000):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        try:
            connection.request("GET", path)
            if (reply := connection.getresponse()).status == 200:
                return json.load(reply)
        except ConnectionRefusedError:
            pass
        finally:
            connection.close()
        time.sleep(0.01)
    raise SystemExit(f"berthd did not answer {path}")


@contextmanager
def daemon(folder: Path, config: str) -> Iterator[tuple[int, int]]:
    port = unused_port()
    flags = ["--db", str(folder / "berth.db"), "--listen", f"127.0.0.1:{port}"]
    with running(folder, "berthd", config, *flags) as pid:
        get(port, "/v1/fleet")
        yield pid, port
