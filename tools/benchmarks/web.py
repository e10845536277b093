"""What the web page's views cost at 10,000 hosts, against fetching their inventory."""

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
    "the hosts' conditions": "/ui/data/conditions",
    "a page of the map": "/ui/data/map?limit=120",
    "the same, needing attention": "/ui/data/map?limit=120&show=attention",
    "the same, searched by model": "/ui/data/map?limit=120&search=h100",
}
BUSY_CALLS = {
    "a page of the timeline, with each card leased": "/ui/data/timeline",
    "the same, for one project": "/ui/data/timeline?project=p0",
}
URGENT = {"devices": [{"count": CARDS}], "priority": 1}
ADVICE = {
    "advice on a busy fleet, as after `berth place`": ("/v1/advice", URGENT),
    "the same with a plan, as for `berth explain`": ("/v1/advice?plan=true", URGENT),
    "advice on what can never fit": ("/v1/advice", {"devices": [{"count": CARDS + 1}]}),
}


def call(
    line: http.client.HTTPConnection, path: str, body: object = None, method: str = "POST"
) -> tuple[bytes, float]:
    """The answer, and its milliseconds. Without a body it is a GET."""
    method, sent = (method, json.dumps(body)) if body else ("GET", None)
    start = time.perf_counter()
    line.request(method, path, sent, {"Content-Type": "application/json"})
    reply = line.getresponse()
    answer = reply.read()
    if reply.status not in (200, 201):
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


def lease_all(line: http.client.HTTPConnection) -> None:
    for number in range(HOSTS * CARDS // BATCH):
        terms = {"project": f"p{number}", "lease_seconds": 3600 * (number + 1), "policy": "spread"}
        call(
            line, f"/v1/allocations/a{number}", terms | {"devices": [{}], "instances": BATCH}, "PUT"
        )


def measure(line: http.client.HTTPConnection, calls: dict[str, str], body: object = None) -> None:
    for name, path in calls.items():
        runs = [call(line, path, body) for _ in range(RUNS)]
        best_ms = min(ms for _, ms in runs)
        print(f"| {name}, best of {RUNS} | {len(runs[0][0]) / 1024:,.1f} | {best_ms:.1f} |")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, daemon(Path(folder), "") as (_, port):
        line = http.client.HTTPConnection("127.0.0.1", port)
        register(line)
        print(f"| {HOSTS:,} hosts of {CARDS} cards | KiB | ms |\n|---|---:|---:|")
        measure(line, CALLS)
        size, ms = list_hosts(line)
        print(f"| all of `/v1/hosts`, once | {size / 1024:,.0f} | {ms:,.0f} |")
        lease_all(line)
        measure(line, BUSY_CALLS)
        for name, (path, request) in ADVICE.items():
            measure(line, {name: path}, request)
        line.close()


if __name__ == "__main__":
    main()
