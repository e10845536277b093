"""What the web page's first view costs at 10,000 hosts, against fetching their inventory."""

import http.client
import json
import tempfile
import time
from pathlib import Path

from common.programs import daemon
from heartbeats import CARDS, HOSTS, readings

BATCH = 1000
RUNS = 15
CALLS = {
    "totals and capacity": "/v1/fleet",
    "a page of the map": "/ui/data/map?limit=120",
    "the same, needing attention": "/ui/data/map?limit=120&show=attention",
    "the same, searched by model": "/ui/data/map?limit=120&search=h100",
}


def call(line: http.client.HTTPConnection, path: str, body: object = None) -> tuple[bytes, float]:
    """The answer, and its milliseconds. With a body it is a POST."""
    method, sent = ("POST", json.dumps(body)) if body else ("GET", None)
    start = time.perf_counter()
    line.request(method, path, sent, {"Content-Type": "application/json"})
    reply = line.getresponse()
    answer = reply.read()
    if reply.status != 200:
        raise SystemExit(f"{path}: {answer.decode()}")
    return answer, 1000 * (time.perf_counter() - start)


def register(line: http.client.HTTPConnection) -> None:
    card = {"model": "NVIDIA H100 80GB", "memory_mib": 81920}
    for first in range(0, HOSTS, BATCH):
        hosts = [
            {
                "name": f"gpu-{host:05}",
                "cpu_milli": 96000,
                "devices": [card | reading for reading in readings(host, 0)],
            }
            for host in range(first, first + BATCH)
        ]
        call(line, "/v1/hosts", {"hosts": hosts})


def list_hosts(line: http.client.HTTPConnection) -> tuple[int, float]:
    size, total_ms, after = 0, 0.0, ""
    while after is not None:
        answer, ms = call(line, f"/v1/hosts?after={after}")
        size, total_ms, after = size + len(answer), total_ms + ms, json.loads(answer)["next"]
    return size, total_ms


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, daemon(Path(folder), "") as (_, port):
        line = http.client.HTTPConnection("127.0.0.1", port)
        register(line)
        print(f"| {HOSTS:,} hosts of {CARDS} cards | KiB | ms |\n|---|---:|---:|")
        for name, path in CALLS.items():
            runs = [call(line, path) for _ in range(RUNS)]
            best_ms = min(ms for _, ms in runs)
            print(f"| {name}, best of {RUNS} | {len(runs[0][0]) / 1024:,.1f} | {best_ms:.1f} |")
        size, ms = list_hosts(line)
        print(f"| all of `/v1/hosts`, once | {size / 1024:,.0f} | {ms:,.0f} |")
        line.close()


if __name__ == "__main__":
    main()
