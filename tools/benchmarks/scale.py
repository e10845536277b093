"""berthd with 100,000 hosts, 800,000 cards and 500,000 allocations: its memory, its restart, and
whether listing everything holds up placement.

`scale.py 0.1` runs it at a tenth of that size.
"""

import json
import random
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from common.programs import BIN, cpu_seconds, proc_number, unused_port
from common.report import print_goal, print_table

PART = float(sys.argv[1]) if len(sys.argv) > 1 else 1
HOSTS, ALLOCATIONS = round(100_000 * PART), round(500_000 * PART)
CONNECTIONS = 128
HOSTS_PER_CALL = 500
MODELS = [("NVIDIA H100 80GB HBM3", 81559, "exclusive"), ("NVIDIA L40S", 46068, "hami")]
STALL_MS = 50


class Line:
    """A connection that does less than http.client, so that the client is not what is measured."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.reader = self.socket.makefile("rb")

    def send(self, method: str, path: str, body: str = "") -> None:
        head = "HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length"
        self.socket.sendall(f"{method} {path} {head}: {len(body)}\r\n\r\n{body}".encode())

    def receive(self) -> bytes:
        status, size = self.reader.readline(), 0
        while header := self.reader.readline().strip():
            if header.lower().startswith(b"content-length:"):
                size = int(header.split(b":")[1])
        body = self.reader.read(size)
        if not status.startswith(b"HTTP/1.1 2"):
            raise ConnectionError(f"berthd answered {status!r} {body[:500]!r}")
        return body

    def call(self, method: str, path: str, body: str = "") -> bytes:
        self.send(method, path, body)
        return self.receive()


@contextmanager
def serving(database: Path) -> Iterator[tuple[int, int]]:
    """Yields the process id and port of a berthd that is ready, and ends it with kill -9."""
    port = unused_port()
    command = [str(BIN / "berthd"), "--db", str(database), "--listen", f"127.0.0.1:{port}"]
    with subprocess.Popen(command) as process:
        try:
            while True:
                try:
                    Line(port).call("GET", "/readyz")
                    break
                except ConnectionError:
                    if process.poll() is not None:
                        sys.exit(f"berthd exited with {process.returncode}")
                    time.sleep(0.02)
            yield process.pid, port
        finally:
            process.kill()


def host_document(number: int) -> dict[str, Any]:
    model, memory_mib, sharing = MODELS[number % len(MODELS)]
    card = {"model": model, "vendor": "NVIDIA", "memory_mib": memory_mib, "sharing": sharing}
    cards = [
        card
        | {"id": f"GPU-{number:08x}-0000-4000-8000-{slot:012x}", "numa_node": slot // 4}
        | {"pci_address": f"0000:{0x10 + slot:02x}:00.0"}
        for slot in range(8)
    ]
    host = {"name": f"host-{number:06}", "zone": f"zone-{number % 4}", "devices": cards}
    return host | {"labels": {"rack": f"r{number // 20}"}, "cpu_milli": 128000, "memory_mib": 2**20}


def request_bodies() -> Iterator[str]:
    """Whole cards and shares, of 48 shapes."""
    entries: list[dict[str, Any]] = [{"count": count} for count in (1, 1, 1, 1, 1, 2)]
    entries += [{"sharing": "hami", "memory_mib": gib << 10} for gib in (8, 12, 20, 24, 32, 40)]
    bodies = [
        json.dumps({"cpu_milli": cores * 1000, "memory_mib": cores * 4096, "devices": [entry]})
        for entry in entries
        for cores in (2, 4, 8, 12)
    ]
    draw = random.Random(1)
    while True:
        yield draw.choice(bodies)


def fill(port: int) -> tuple[float, float]:
    """The seconds that the hosts and the allocations took."""
    line, began = Line(port), time.monotonic()
    for first in range(0, HOSTS, HOSTS_PER_CALL):
        hosts = [host_document(n) for n in range(first, min(first + HOSTS_PER_CALL, HOSTS))]
        line.call("POST", "/v1/hosts", json.dumps({"hosts": hosts}))
    registered = time.monotonic()
    lines = [Line(port) for _ in range(CONNECTIONS)]
    bodies = enumerate(islice(request_bodies(), ALLOCATIONS))
    while batch := list(islice(bodies, CONNECTIONS)):
        for line, (number, body) in zip(lines, batch, strict=False):
            line.send("PUT", f"/v1/allocations/vm-{number:07}", body)
        for line in lines[: len(batch)]:
            line.receive()
    return registered - began, time.monotonic() - registered


def list_everything(port: int) -> float:
    """The seconds that it took to read every page of both lists."""
    line, began = Line(port), time.monotonic()
    for kind, marker, count in (
        ("hosts", b'"host-', HOSTS),
        ("allocations", b'"id":"vm-', ALLOCATIONS),
    ):
        path, listed = f"/v1/{kind}?limit=1000", 0
        cursor: str | None = ""
        while cursor is not None:
            page = line.call("GET", f"{path}&after={cursor}" if cursor else path)
            items, _, end = page.rpartition(b'"next":')
            listed += items.count(marker)
            cursor = json.loads(end.strip().removesuffix(b"}"))
        if listed != count:
            raise ValueError(f"listed {listed} {kind} of {count}")
    return time.monotonic() - began


def placement_ms(line: Line, bodies: Iterator[str]) -> float:
    began = time.monotonic()
    line.call("PUT", "/v1/allocations/probe", next(bodies))
    taken = time.monotonic() - began
    line.call("DELETE", "/v1/allocations/probe")
    return 1000 * taken


def spread_of(times: list[float]) -> str:
    times.sort()
    return " / ".join(f"{times[int(part * (len(times) - 1))]:.1f}" for part in (0.5, 0.99, 1))


def peak_mib(pid: int) -> float:
    return proc_number(pid, "status", "VmHWM") / 1024


def measure(database: Path) -> None:
    with serving(database) as (pid, port):
        host_seconds, allocation_seconds = fill(port)
        filled_mib = peak_mib(pid)
    stored_mib = sum(file.stat().st_size for file in database.parent.iterdir()) / 2**20
    print(f"Filled: {filled_mib:,.0f} MiB of memory, {stored_mib:,.0f} of files.", file=sys.stderr)
    began = time.monotonic()
    with serving(database) as (pid, port), ProcessPoolExecutor(1) as pool:
        restart_seconds, restart_cpu = time.monotonic() - began, cpu_seconds(pid)
        line, bodies = Line(port), request_bodies()
        first = [placement_ms(line, bodies) for _ in range(300)]
        alone = [placement_ms(line, bodies) for _ in range(1000)]
        listing = pool.submit(list_everything, port)
        meanwhile = [placement_ms(line, bodies)]
        while not listing.done():
            meanwhile.append(placement_ms(line, bodies))
        restarted_mib = peak_mib(pid)
    rows = [
        ["register the hosts", f"{host_seconds:.1f} s"],
        ["place the allocations", f"{ALLOCATIONS / allocation_seconds:,.0f} a second"],
        ["peak memory until then", f"{filled_mib:,.0f} MiB"],
        ["database and its log", f"{stored_mib:,.0f} MiB"],
        ["restart after kill -9", f"{restart_seconds:.1f} s ({restart_cpu:.1f} s of CPU)"],
        ["peak memory after the restart and the listing", f"{restarted_mib:,.0f} MiB"],
        ["list all hosts and allocations", f"{listing.result():.1f} s"],
        ["the first placements, median / p99 / longest", f"{spread_of(first)} ms"],
        ["later ones", f"{spread_of(alone)} ms"],
        ["those during the listing", f"{spread_of(meanwhile)} ms"],
    ]
    title = f"berthd with {HOSTS:,} hosts, {8 * HOSTS:,} cards and {ALLOCATIONS:,} allocations."
    print_table(title, ["", "measured"], rows)
    peak, longest = max(filled_mib, restarted_mib), max(meanwhile)
    print_goal("Under 1 GiB", f"{peak:,.0f} MiB", peak < 1024)
    print_goal("Restart in under 10 s", f"{restart_seconds:.1f} s", restart_seconds < 10)
    goal = f"Listing holds up no placement for {STALL_MS} ms"
    print_goal(goal, f"{longest:.0f} ms at most", longest < STALL_MS)


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="berth-bench-") as folder:
        measure(Path(folder, "berth.db"))


if __name__ == "__main__":
    main()
