"""A test that has a mock cluster, a daemon that follows it, and the part of kube-scheduler."""

import harness
from harness import wait_until
from kube_mock import MockCluster
from kube_support import DEVICES, annotations, gpu_pod, hami_node


def running_pod(name, node, devices):
    """One that HAMi has scheduled."""
    pod = gpu_pod(name, nodeName=node)
    annotations(pod)[DEVICES] = devices
    return pod


class ClusterCase(harness.Case):
    def setUp(self):
        self.mock = MockCluster()
        self.addCleanup(self.mock.close)

    def start(self, *nodes, settings="node_lock = no", **options):
        for node in nodes:
            self.mock.put("nodes", node)
        config = f"[kubernetes]\napi_server = {self.mock.url}\n{settings}\n"
        self.daemon = self.start_daemon(config=config, **options)
        self.api = self.daemon.api
        wait_until(self.lists, "the first list")

    def restart(self):
        """Starts a daemon that was stopped."""
        before = self.lists()
        self.daemon.start()
        wait_until(lambda: self.lists() > before, "the list after the restart")

    def lists(self):
        return self.daemon.log.count("listed the cluster")

    def hosts(self):
        return {host["name"]: host for host in self.api.get("/v1/hosts")["hosts"]}

    def settle(self):
        """Returns when the daemon has read all news of nodes."""
        self.mock.put("nodes", hami_node("marker"))
        wait_until(lambda: "marker" in self.hosts(), "the marker")
        self.mock.delete("nodes", "marker")
        wait_until(lambda: "marker" not in self.hosts(), "the marker to go")

    def post(self, verb, body):
        """On a connection of its own, so that any thread may call it."""
        client = harness.Client(self.daemon.port)
        try:
            return client.post(f"/kube/{verb}", body)
        finally:
            client.close()

    def filter(self, pod):
        return self.post("filter", {"Pod": pod, "NodeNames": list(self.mock.objects["nodes"])})

    def bind(self, pod, node):
        """The error, or "" if it was bound."""
        names = {key: pod["metadata"][key[3:].lower()] for key in ("PodName", "PodUID")}
        return self.post("bind", names | {"PodNamespace": "default", "Node": node})["Error"]

    def schedule(self, pod):
        """Binds it to the first node that fits. Returns the error or the refusals, or ""."""
        answer = self.filter(pod)
        return self.bind(pod, answer["NodeNames"][0]) if answer.get("NodeNames") else str(answer)
