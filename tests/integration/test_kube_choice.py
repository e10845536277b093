"""When filter passes the best node alone, and how it keeps two pods off one card."""

import json
import os
import signal
import unittest

from harness import wait_until
from kube_case import ClusterCase
from kube_support import gpu_pod, hami_node

NODES = ["idle", "used"]
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
TERM = {"topologyKey": "zone", "labelSelector": {}}


def affinity(kind, **reach):
    return {"affinity": {kind: {PREFERRED: [{"weight": 1, "podAffinityTerm": TERM | reach}]}}}


class Choice(ClusterCase):
    def setUp(self):
        super().setUp()
        self.start(*(hami_node(name, 2, slots=1) for name in NODES))
        self.assertEqual(self.bind(self.pod("first"), "used"), "")

    def pod(self, name, **spec):
        return self.mock.put("pods", gpu_pod(name, **spec))

    def question(self, name="next", **spec):
        pod = self.pod(name, **spec)
        pod["metadata"]["annotations"] = {"hami.io/node-scheduler-policy": "binpack"}
        return {"Pod": pod, "NodeNames": NODES}

    def passed(self, **spec):
        return self.post("filter?choose=true", self.question(**spec))["NodeNames"]

    def expect(self, nodes):
        question = self.question("probe")
        wait_until(lambda: self.post("filter?choose=true", question)["NodeNames"] == nodes, nodes)

    def bystander(self, namespace, spec):
        pod = {"metadata": {"name": "web", "namespace": namespace}, "spec": {"containers": []}}
        pod["spec"] |= spec
        self.mock.put("pods", pod)

    def test_only_the_best_node_passes_if_the_scheduler_lets_berth_choose(self):
        self.assertEqual(self.passed(), ["used"])
        self.assertEqual(self.post("filter", self.question())["NodeNames"], NODES)

    def test_equal_nodes_take_turns(self):
        self.assertEqual(self.bind(self.pod("second"), "idle"), "")
        self.assertCountEqual(self.passed(name="a") + self.passed(name="b"), NODES)

    def test_a_pod_with_a_preference_gets_every_node_that_fits(self):
        for spec in [
            affinity("podAffinity"),
            affinity("podAntiAffinity"),
            {"affinity": {"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": {}}]}}},
            {"topologySpreadConstraints": [TERM | {"whenUnsatisfiable": "ScheduleAnyway"}]},
        ]:
            with self.subTest(spec):
                self.assertEqual(self.passed(**spec), NODES)
                self.mock.delete("pods", "next")
                self.expect(["used"])

    def test_so_does_every_pod_while_a_node_would_rather_take_none(self):
        for effect, nodes in ("PreferNoSchedule", NODES), ("NoExecute", ["used"]):
            self.mock.patch("nodes", "idle", {"spec": {"taints": [{"key": "k", "effect": effect}]}})
            self.expect(nodes)

    def test_and_a_pod_that_another_ones_affinity_may_reach(self):
        for namespace, spec in [
            ("default", affinity("podAntiAffinity")),
            ("default", {"affinity": {"podAffinity": {REQUIRED: [TERM]}}}),
            ("other", affinity("podAffinity", namespaces=["default"])),
            ("other", affinity("podAffinity", namespaceSelector={})),
        ]:
            with self.subTest(spec):
                self.bystander(namespace, spec)
                self.expect(NODES)
                self.mock.delete("pods", "web")
                self.expect(["used"])

    def test_a_new_list_forgets_a_pod_that_left_unseen_and_keeps_to_namespaces(self):
        self.bystander("default", affinity("podAntiAffinity"))
        self.expect(NODES)
        self.daemon.process.send_signal(signal.SIGSTOP)
        del self.mock.objects["pods"]["web"]
        self.mock.end_watches()
        self.bystander("default-2", affinity("podAntiAffinity"))
        self.mock.end_watches(expire=True)
        self.daemon.process.send_signal(signal.SIGCONT)
        self.expect(["used"])

    def overtake(self, verb, offered=NODES):
        """The nodes for a pod whose filter arrives just before the bind of the pod before."""
        before, after = self.question("before"), self.question("after")
        metadata = before["Pod"]["metadata"]
        bind = {"PodName": "before", "PodNamespace": "default", "PodUID": metadata["uid"]}
        calls = {"filter": after, "bind": bind | {"Node": "used"}}
        clients = {name: self.daemon.client() for name in calls}
        for client in clients.values():
            client.get("/healthz")
        self.post("filter", before)
        self.post(verb, before | {"NodeNames": offered})
        self.daemon.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.daemon.process.pid, os.WUNTRACED)
        for name, body in calls.items():
            headers = {"Content-Type": "application/json"}
            clients[name].connection.request("POST", f"/kube/{name}", json.dumps(body), headers)
        self.daemon.process.send_signal(signal.SIGCONT)
        return json.load(clients["filter"].connection.getresponse())["NodeNames"]

    def test_a_filter_does_not_overtake_the_bind_of_a_pod_whose_nodes_were_scored(self):
        self.assertEqual(self.overtake("prioritize"), ["idle"])

    def test_nor_that_of_a_pod_whose_node_was_chosen(self):
        self.assertEqual(self.overtake("filter?choose=true"), ["idle"])

    def test_nor_that_of_a_pod_that_was_offered_one_node(self):
        self.assertEqual(self.overtake("filter", ["used"]), ["idle"])


if __name__ == "__main__":
    unittest.main()
