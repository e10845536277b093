#!/usr/bin/python3
"""kube-scheduler alone and with Berth as its extender, on one fleet of a real control plane."""

import http.client
import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any

from common import kube_cluster
from common.kube_cluster import NODES, PODS, Cluster, gpu_pod, hami_node
from common.programs import BIN

NODE_NAMES = [f"gpu-{number}" for number in range(1213)]
POD_COUNT = 1500
FILTER_CALLS = 300
# By default kube-scheduler makes 50 calls a second, which would be all that is measured.
UNTHROTTLED = "clientConnection:\n  qps: 5000\n  burst: 10000\n"
DECISIONS = "scheduler_scheduling_algorithm_duration_seconds"


def metric(text: bytes, name: str, labels: str = "") -> float:
    pattern = rf"^{name}(?:{{[^}}]*{labels}[^}}]*}})? (\S+)$"
    return sum(map(float, re.findall(pattern, text.decode(), re.MULTILINE)))


def create_all(cluster: Cluster, path: str, things: list[kube_cluster.Object]) -> None:
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda thing: cluster.call("POST", path, thing), things))


def run_scheduler(cluster: Cluster, config: str, name: str) -> tuple[float, float, float]:
    """Pods per second, the mean decision in seconds and the failed attempts, for waiting pods."""
    create_all(cluster, PODS, [gpu_pod(f"p{n}", schedulerName=name) for n in range(POD_COUNT)])
    cluster.start_scheduler(config.replace("clientConnection:\n", UNTHROTTLED))
    samples: list[tuple[float, float]] = []

    def metrics() -> bytes:
        return cluster.send("GET", "/metrics", port=cluster.scheduler_port)[1]

    def is_done() -> bool:
        count = metric(metrics(), "scheduler_schedule_attempts_total", 'result="scheduled"')
        if count:
            samples.append((time.monotonic(), count))
        time.sleep(0.15)
        return count >= POD_COUNT

    cluster.wait_until(is_done, "the pods to be bound")
    last = metrics()
    cluster.stop("kube-scheduler")
    (began, first_count), (ended, count) = samples[0], samples[-1]
    decision = metric(last, f"{DECISIONS}_sum") / metric(last, f"{DECISIONS}_count")
    failures = metric(last, "scheduler_schedule_attempts_total") - count
    return (count - first_count) / (ended - began), decision, failures


class Berth:
    def __init__(self, port: int, peer_port: int) -> None:
        self.port, self.peer_port = port, peer_port
        self.connection = http.client.HTTPConnection("127.0.0.1", port)

    def call(self, method: str, path: str, body: bytes | None = None) -> bytes:
        self.connection.request(method, path, body, {"Content-Type": "application/json"})
        response = self.connection.getresponse()
        text = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{method} {path} gave {response.status}: {text!r}")
        return text

    def fleet(self) -> Any:
        return json.loads(self.call("GET", "/v1/fleet"))


@contextmanager
def run_berth(cluster: Cluster) -> Iterator[Berth]:
    berth = Berth(*kube_cluster.unused_ports(2))
    config, log = cluster.folder / "berthd.ini", cluster.folder / "berthd.log"
    # No device plugin is there to lift a lock.
    config.write_text(cluster.berthd_config(berth.peer_port) + "node_lock = no\n")
    command = [str(BIN / "berthd"), f"--db={cluster.folder}/berth.db", f"--config={config}"]
    command.append(f"--listen=127.0.0.1:{berth.port}")
    with log.open("wb") as output, closing(berth.connection):
        cluster.processes["berthd"] = subprocess.Popen(
            command, stderr=output, env=cluster.environment
        )
        cluster.wait_until(lambda: "listed the cluster" in log.read_text(), "berthd")
        yield berth


def berth_decision_seconds(berth: Berth) -> float:
    """As kube-scheduler's figure, the choice among all nodes without the write that follows."""
    card = {"sharing": "hami", "memory_percent": 100, "cores_percent": 100}
    request = json.dumps({"owner": "kubernetes", "devices": [card]}).encode()
    for number in range(POD_COUNT):
        berth.call("PUT", f"/v1/allocations/a{number}", request)
    text, name = berth.call("GET", "/metrics"), "berth_decision_duration_seconds"
    for number in range(POD_COUNT):
        berth.call("DELETE", f"/v1/allocations/a{number}")
    return metric(text, f"{name}_sum") / metric(text, f"{name}_count")


def filter_seconds(berth: Berth) -> list[float]:
    pod = gpu_pod("asking", kube_cluster.container(gpu=1, gpumem=3000, gpucores=30))
    pod["metadata"]["uid"] = "1"
    body = json.dumps({"Pod": pod, "NodeNames": NODE_NAMES}).encode()
    times = []
    for _ in range(FILTER_CALLS):
        began = time.perf_counter()
        answer = berth.call("POST", "/kube/filter", body)
        times.append(time.perf_counter() - began)
        if not json.loads(answer).get("NodeNames"):
            raise RuntimeError(f"no node passed the filter: {answer[:200]!r}")
    return times


def measure(cluster: Cluster) -> None:
    cluster.start()
    create_all(cluster, NODES, [hami_node(name, 8, 81920, slots=1) for name in NODE_NAMES])
    stock = (
        "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
        f"clientConnection:\n  kubeconfig: {cluster.kubeconfig('admin', cluster.token)}\n"
        "leaderElection: {leaderElect: false}\n"
    )
    alone, their_decision, _ = run_scheduler(cluster, stock, "default-scheduler")
    cluster.call("DELETE", f"{PODS}?gracePeriodSeconds=0")
    with run_berth(cluster) as berth:
        our_decision = berth_decision_seconds(berth)
        berth.connection.close()  # it would be idle for too long
        extended, _, retries = run_scheduler(
            cluster, cluster.scheduler_config(berth.peer_port), "berth"
        )
        if (held := berth.fleet()["allocations"]) != POD_COUNT:
            raise RuntimeError(f"{POD_COUNT} pods were bound, and {held} hold cards")
        calls = filter_seconds(berth)

    print(f"{len(NODE_NAMES):,} nodes of 8 GPUs, {POD_COUNT:,} pods of one card\n")
    print("| | kube-scheduler alone | Berth | ratio |\n|---|---:|---:|---:|")
    print(f"| pods bound per second | {alone:.0f} | {extended:.0f} | {extended / alone:.2f} |")
    print(
        f"| mean decision, µs | {their_decision * 1e6:,.0f} | {our_decision * 1e6:.1f} "
        f"| {their_decision / our_decision:,.0f} times faster |"
    )
    print(f"| attempts that had to be repeated | | {retries:.0f} | |")
    print(f"| filter call over all names, median ms | | {statistics.median(calls) * 1e3:.2f} | |")


def main() -> None:
    if absent := kube_cluster.absent_programs():
        print(f"skipped, since these are not on PATH: {', '.join(absent)}", file=sys.stderr)
        return
    with closing(Cluster()) as cluster:
        measure(cluster)


if __name__ == "__main__":
    main()
