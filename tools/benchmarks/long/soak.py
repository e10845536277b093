#!/usr/bin/python3
"""Serves a steady mix of requests for a long time, and fails unless berthd's memory stays flat."""

import argparse
import http.client
import itertools
import json
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

HOSTS = 200
LIVE_ALLOCATIONS = 1500
SAMPLES = 30
GROWTH_LIMIT_PERCENT = 2  # over the second half, by when every cache has filled
Document = dict[str, object]


class Traffic:
    """Every kind of work that allocates memory, with names that never repeat."""

    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        self.random = random.Random(1)
        self.numbers = itertools.count()
        self.live: list[str] = []
        self.statuses: Counter[int] = Counter()

    def send(self, method: str, path: str, body: Document | None = None) -> tuple[int, bytes]:
        headers = {"Content-Type": "application/json"} if body is not None else {}
        self.connection.request(method, path, None if body is None else json.dumps(body), headers)
        reply = self.connection.getresponse()
        self.statuses[reply.status] += 1
        return reply.status, reply.read()

    def request(self) -> Document:
        choose = self.random.choice
        device: Document = choose(
            [
                {"count": choose([1, 1, 2])},
                {"sharing": "hami", "memory_mib": self.random.randrange(1000, 20000)},
                {"sharing": "mig", "mig_profile": choose(["1g.10gb", "3g.40gb"])},
            ]
        )
        return {
            "cpu_milli": self.random.randrange(100, 4000),
            "devices": [device],
            "project": choose(["vision", "speech"]),
            "policy": choose(["pack", "pack", "spread", "lowload"]),
            "movable": True,
        }

    def register(self, number: int) -> None:
        modes = ["exclusive"] * 4 + ["hami"] * 3 + ["mig"]
        card = {"model": "NVIDIA A100-SXM4-80GB", "memory_mib": 81920}
        host: Document = {
            "cpu_milli": 96000,
            "labels": {"boot": str(next(self.numbers))},
            "devices": [{"id": f"g{i}", "sharing": mode, **card} for i, mode in enumerate(modes)],
        }
        self.send("PUT", f"/v1/hosts/h{number}", host)

    def allocate(self) -> None:
        path = f"/v1/allocations/vm-{next(self.numbers)}"
        if self.random.random() < 0.1:  # left to lapse
            self.send("PUT", path, self.request() | {"ttl_seconds": 1})
        elif self.send("PUT", path, self.request())[0] == 201:
            self.live.append(path)
        if len(self.live) > LIVE_ALLOCATIONS:
            self.send("DELETE", self.live.pop(self.random.randrange(len(self.live))))

    def rework(self) -> None:
        path = self.random.choice(self.live)
        if self.random.random() < 0.5:
            self.send("POST", f"{path}/amend", self.request())
        elif self.send("POST", f"{path}/move")[0] == 200:
            self.send("POST", f"{path}/{self.random.choice(['confirm', 'abort'])}")

    def report(self) -> None:
        workloads = [{"namespace": "jobs", "pod": f"pod-{next(self.numbers)}"}]
        telemetry = {"utilization_percent": self.random.randrange(101), "workloads": workloads}
        path = f"/v1/hosts/h{self.random.randrange(HOSTS)}/heartbeat"
        self.send("POST", path, {"devices": [{"id": "g0", "telemetry": telemetry}]})

    def look(self) -> None:
        paths = ["/metrics", "/v1/fleet", "/v1/hosts?limit=20", "/v1/events?limit=50", "/v1/usage"]
        self.send("GET", self.random.choice(paths))

    def blunder(self) -> None:
        self.send("PUT", "/v1/allocations/bad", {"devices": [{f"x{next(self.numbers)}": 1}]})
        self.send("PUT", "/v1/allocations/huge", {"devices": [{"count": 9}]})
        self.send("GET", f"/nowhere/{next(self.numbers)}")
        self.connection.close()

    def step(self) -> None:
        weights = {
            self.allocate: 50,
            self.report: 25,
            self.rework: 10 if self.live else 0,
            lambda: self.send("POST", "/v1/candidates", self.request()): 8,
            lambda: self.register(self.random.randrange(HOSTS)): 3,
            self.blunder: 2,
            self.look: 2,
        }
        self.random.choices(list(weights), list(weights.values()))[0]()


def resident_mib(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def await_start(traffic: Traffic, daemon: subprocess.Popen[bytes]) -> None:
    while daemon.poll() is None:
        try:
            if traffic.send("GET", "/readyz")[0] == 200:
                traffic.statuses.clear()
                return
        except OSError:
            traffic.connection.close()
        time.sleep(0.05)
    sys.exit("berthd did not start")


def soak(traffic: Traffic, pid: int, minutes: float, rate: float) -> bool:
    for number in range(HOSTS):
        traffic.register(number)
    print("| minute | requests | resident MiB | open files |\n|---|---|---|---|")
    start = time.monotonic()
    sizes = []
    sound = True
    for sample in range(1, SAMPLES + 1):
        while (elapsed := time.monotonic() - start) < minutes * 60 * sample / SAMPLES:
            time.sleep(max(0, traffic.statuses.total() / rate - elapsed))
            traffic.step()
        sound &= traffic.send("GET", "/v1/backup")[0] == 200
        sound &= json.loads(traffic.send("GET", "/v1/check")[1])["ok"]
        sizes.append(resident_mib(pid))
        files = len(os.listdir(f"/proc/{pid}/fd"))
        requests = traffic.statuses.total()
        print(f"| {elapsed / 60:.1f} | {requests:,} | {sizes[-1]:.1f} | {files} |", flush=True)
    growth = 100 * (max(sizes[SAMPLES // 2 :]) / max(sizes[: SAMPLES // 2]) - 1)
    print(f"\nGrowth in the second half: {growth:.1f}%. Books sound: {sound}.")
    print(f"Statuses: {dict(sorted(traffic.statuses.items()))}")
    return sound and growth < GROWTH_LIMIT_PERCENT and max(traffic.statuses) < 500


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=float, default=200, help="requests a second")
    options = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="berth-soak-") as folder:
        # With the default, the event log and so SQLite's cache would still be filling at the end.
        Path(folder, "berthd.ini").write_text("[server]\nevents_kept = 20000\n")
        program = Path(os.environ.get("BERTH_BIN", "build/bin")).resolve() / "berthd"
        flags = ["--db=berth.db", "--config=berthd.ini", f"--listen=127.0.0.1:{port}"]
        with subprocess.Popen([str(program), *flags], cwd=folder) as daemon:
            try:
                traffic = Traffic(port)
                await_start(traffic, daemon)
                return 0 if soak(traffic, daemon.pid, options.minutes, options.rate) else 1
            finally:
                daemon.terminate()


if __name__ == "__main__":
    sys.exit(main())
