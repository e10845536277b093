"""What a real control plane says of its nodes and of berthd, and pods that name no HAMi card."""

import unittest
from contextlib import closing

import harness
from kube_support import HamiPlugin, annotations, books, container, gpu_pod, hami_node, kube_cluster

NODES, PODS = kube_cluster.NODES, kube_cluster.PODS
ABSENT = kube_cluster.absent_programs()
T4, SLICE = "nvidia.com/TU104GL_Tesla_T4", "nvidia.com/GRID_T4-1Q"
SETTINGS = f"""lock_wait = 3s
kubevirt_gpus = {T4}=Tesla T4:16GiB
kubevirt_vgpus = {SLICE}=GRID T4-1Q:1GiB
"""


def offering(name, offer, **labels):
    room = {"cpu": "96", "memory": "768Gi", "pods": "110"} | {k: str(n) for k, n in offer.items()}
    named = {f"nvidia.com/gpu.{key}": str(value) for key, value in labels.items()}
    status = {"capacity": room, "allocatable": room}
    return {"metadata": {"name": name, "labels": named}, "status": status}


def asking(resource, count=1):
    return {"name": "compute", "image": "none", "resources": {"limits": {resource: str(count)}}}


@unittest.skipIf(ABSENT, f"not on PATH: {', '.join(ABSENT)}")
class RealNodes(unittest.TestCase):
    """There are no nodes at the start of each test."""

    @classmethod
    def setUpClass(cls):
        cls.cluster = kube_cluster.Cluster()
        cls.addClassCleanup(cls.cluster.close)
        cls.cluster.start()
        peer_port = harness.free_port()
        cls.daemon = harness.Daemon(config=cls.cluster.berthd_config(peer_port) + SETTINGS)
        cls.addClassCleanup(cls.daemon.close)
        cls.api = cls.daemon.api
        cls.api.token = cls.api.put("/v1/tokens/root", {"role": "admin"})["secret"]
        cls.cluster.start_scheduler(cls.cluster.scheduler_config(peer_port))

    def tearDown(self):
        self.assertEqual(self.api.get("/v1/check")["problems"], [])
        self.cluster.call("DELETE", f"{PODS}?gracePeriodSeconds=0")
        self.cluster.call("DELETE", NODES)
        self.wait(lambda: not self.hosts(), "the hosts to go")

    def wait(self, condition, what):
        self.cluster.wait_until(condition, what)

    def hosts(self):
        return {host["name"]: host for host in self.api.get("/v1/hosts")["hosts"]}

    def add_node(self, node):
        self.cluster.call("POST", NODES, node)
        self.wait(lambda: node["metadata"]["name"] in self.hosts(), "the host")

    def create(self, name, *containers, **spec):
        self.cluster.call("POST", PODS, gpu_pod(name, *containers, **spec))

    def events(self, selector):
        path = f"/api/v1/namespaces/default/events?fieldSelector={selector}"
        return self.cluster.call("GET", path)["items"]

    def refusal(self, name, *containers, **spec):
        """Creates a pod that must be refused, and returns the message of its event."""
        self.create(name, *containers, **spec)
        selector = f"involvedObject.name={name}"
        self.wait(lambda: self.events(selector), f"an event of {name}")
        event = self.events(selector)[0]
        self.assertEqual(event["reason"], "FailedScheduling")
        self.cluster.call("DELETE", f"{PODS}/{name}?gracePeriodSeconds=0")
        self.wait(lambda: not any(f"_{name}_" in key for key in books(self.api)), "it to go")
        return event["message"]

    def await_bound(self, name):
        self.wait(lambda: "nodeName" in self.cluster.call("GET", f"{PODS}/{name}")["spec"], name)

    def cards_of(self, name):
        def held():
            return [cards for key, (_, cards) in books(self.api).items() if f"_{name}_" in key]

        self.await_bound(name)
        self.wait(held, f"the cards of {name}")
        return [card for card, _, _ in held()[0]]

    def assert_quotas_and_cordons_hold(self, node, resource):
        self.api.post(f"/v1/hosts/{node}/cordon", {})
        self.assertRegex(self.refusal(f"{node}-1", asking(resource)), "Berth: .*cordoned")
        self.api.post(f"/v1/hosts/{node}/uncordon", {})
        self.api.put("/v1/quotas/default", {"cards": {"*": 1}})
        self.addCleanup(self.api.delete, "/v1/quotas/default")
        self.create(f"{node}-2", asking(resource))
        self.assertEqual(len(self.cards_of(f"{node}-2")), 1)
        self.assertRegex(self.refusal(f"{node}-3", asking(resource)), "Berth: .*quota")

    def test_time_slices_meet_quotas_and_cordons(self):
        offer = {"nvidia.com/gpu.shared": 8}
        self.add_node(offering("sliced", offer, count=2, product="T4", memory=16384, replicas=4))
        self.assert_quotas_and_cordons_hold("sliced", "nvidia.com/gpu.shared")

    def test_mig_instances_meet_quotas_and_cordons(self):
        offer = {"nvidia.com/mig-1g.5gb": 7}
        self.add_node(offering("cut", offer, count=1, product="A100", memory=40960))
        self.assert_quotas_and_cordons_hold("cut", "nvidia.com/mig-1g.5gb")

    def test_passed_through_cards_meet_quotas_and_cordons(self):
        self.add_node(offering("passed", {T4: 2}))
        self.assert_quotas_and_cordons_hold("passed", T4)

    def test_vgpus_meet_quotas_and_cordons(self):
        self.add_node(offering("virtual", {SLICE: 16}))
        self.assert_quotas_and_cordons_hold("virtual", SLICE)

    def test_vms_and_containers_on_one_node_get_their_own_cards(self):
        offer = {"nvidia.com/gpu": 1, T4: 2, SLICE: 2, "devices.kubevirt.io/kvm": 1000}
        self.add_node(offering("mixed", offer, count=1, product="Tesla-T4", memory=16384))
        launcher = asking(T4)
        launcher["resources"]["limits"] |= {SLICE: "1", "devices.kubevirt.io/kvm": "1"}
        self.create("launcher", launcher)
        kinds = sorted(card.rsplit("-", 1)[0] for card in self.cards_of("launcher"))
        self.assertEqual(kinds, ["kubevirt-GRID_T4-1Q", "kubevirt-TU104GL_Tesla_T4"])
        self.api.post("/v1/hosts/mixed/cordon", {"devices": ["gpu0"]})
        self.assertIn("gpu0 is cordoned", self.refusal("kept-off", container(gpu=1)))
        self.api.post("/v1/hosts/mixed/uncordon", {"devices": ["gpu0"]})
        self.create("adopted", asking(T4), nodeName="mixed")
        self.assertRegex(self.cards_of("adopted")[0], "^kubevirt-TU104GL_Tesla_T4-[01]$")
        self.create("plain", container(gpu=1))
        self.assertEqual(self.cards_of("plain"), ["gpu0"])

    def test_a_rule_refuses_a_vm_with_its_percent_signs_readable(self):
        self.add_node(offering("ruled", {T4: 1}))
        rule = {"card": "card.model != 'Tesla T4'", "message": "T4s are 100% full, %s or %d"}
        self.api.put("/v1/rules/no-t4", rule)
        self.addCleanup(self.api.delete, "/v1/rules/no-t4")
        self.assertIn("T4s are 100％ full, ％s or ％d", self.refusal("ruled", asking(T4)))

    def test_a_pod_without_gpus_passes_a_cordon_and_holds_nothing(self):
        self.add_node(hami_node("any"))
        self.api.post("/v1/hosts/any/cordon", {})
        self.create("no-gpus", asking("cpu"))
        self.await_bound("no-gpus")
        self.assertEqual(books(self.api), {})

    def test_cordons_outlast_a_node_that_offers_nothing_for_a_while(self):
        def offer(count, ready):
            room = {T4: str(count)}
            status = {"capacity": room, "allocatable": room}
            status["conditions"] = [{"type": "Ready", "status": ready}]
            for name in ("whole", "card", "open"):
                self.cluster.call("PATCH", f"{NODES}/{name}/status", {"status": status})

        for name in ("whole", "card", "open"):
            self.add_node(offering(name, {T4: 1}))
        self.create("held", asking(T4), nodeName="whole")
        (card,) = self.cards_of("held")
        self.api.post("/v1/hosts/whole/cordon", {})
        self.api.post("/v1/hosts/card/cordon", {"devices": [card]})
        offer(0, "False")
        self.wait(lambda: "open" not in self.hosts(), "the host without a cordon to go")
        self.cluster.call("DELETE", f"{PODS}/held?gracePeriodSeconds=0")
        self.wait(lambda: not books(self.api), "the release")
        states = {name: host["state"] for name, host in self.hosts().items()}
        self.assertEqual(states, {"whole": "cordoned", "card": "stale"})
        offer(1, "True")
        self.wait(lambda: "open" in self.hosts(), "the cards to come back")
        self.assertEqual(self.hosts()["whole"]["state"], "cordoned")
        self.assertTrue(self.api.get("/v1/hosts/card")["devices"][0]["cordoned"])

    def test_a_nodes_state_is_followed_and_lifts_no_cordon_of_an_operator(self):
        def becomes(platform_state, state):
            def told():
                return self.hosts()["n"].get("platform_state", "ready") == platform_state

            self.wait(told, platform_state)
            self.assertEqual(self.hosts()["n"]["state"], state)

        def report(ready):
            conditions = [{"type": "Ready", "status": ready}]
            self.cluster.call("PATCH", f"{NODES}/n/status", {"status": {"conditions": conditions}})

        self.add_node(offering("n", {"nvidia.com/gpu": 1}))
        for ready in ("False", "Unknown"):
            report(ready)
            becomes("not_ready", "stale")
            self.assertIn("is not ready", self.refusal(f"while-{ready.lower()}"))
            report("True")
            becomes("ready", "ready")
        self.cluster.kubectl("cordon", "n")
        becomes("cordoned", "cordoned")
        self.api.post("/v1/hosts/n/uncordon", {})
        becomes("cordoned", "cordoned")
        self.api.post("/v1/hosts/n/cordon", {})
        self.cluster.kubectl("uncordon", "n")
        becomes("ready", "cordoned")
        self.api.post("/v1/hosts/n/uncordon", {})
        becomes("ready", "ready")

    def test_readiness_tells_of_a_refused_token_while_the_watches_are_open(self):
        def status():
            return self.api.send("GET", "/readyz?platforms=true").status

        self.wait(lambda: status() == 200, "readiness")
        token_file = self.cluster.folder / "berthd.token"
        token = token_file.read_text()
        token_file.write_text("expired")
        try:
            self.wait(lambda: status() == 503, "the refusal")
            warning = "kubernetes: the API server refuses berthd's credentials"
            self.assertEqual(self.api.get("/readyz"), {"ok": True, "warning": warning})
            self.assertEqual(self.hosts(), {})
        finally:
            token_file.write_text(token)
        self.wait(lambda: status() == 200, "the recovery")
        self.assertEqual(self.api.get("/readyz"), {"ok": True})

    def test_no_bind_fails_in_a_queue_that_outlasts_lock_wait(self):
        self.add_node(hami_node("busy", 3))
        # kube-scheduler hears of the node by a watch of its own, and refuses any pod until then.
        self.create("scout", asking("cpu"))
        self.await_bound("scout")
        self.cluster.call("DELETE", f"{PODS}/scout?gracePeriodSeconds=0")
        with closing(HamiPlugin(self.cluster, delay=0.25)) as plugin:
            for number in range(24):
                self.create(f"queued-{number}", container(gpu=1, gpumem=1000))
            self.wait(lambda: len(plugin.served) == 24, "the pods to be bound")
        pods = self.cluster.call("GET", PODS)["items"]
        self.assertEqual({annotations(pod)["hami.io/bind-phase"] for pod in pods}, {"success"})
        failed = self.events("reason=FailedScheduling")
        ours = [event for event in failed if "queued-" in event["involvedObject"]["name"]]
        self.assertEqual([event["message"] for event in ours], [])


if __name__ == "__main__":
    unittest.main()
