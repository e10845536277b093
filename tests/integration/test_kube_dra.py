"""ResourceClaims on a real control plane, with the shipped configuration and RBAC.

kube-controller-manager makes claims from templates, and frees a claim when its last pod has gone.
"""

import json
import shutil
import threading
import unittest

import harness
from dra_support import (
    CLAIMS,
    CLASSES,
    GPU,
    NIC,
    ROOT,
    SLICES,
    TEMPLATES,
    Relay,
    claim_pod,
    config,
    device_class,
    devices,
    gpu,
    nic,
    node,
    option,
    resource_slice,
)
from kube_support import books, container, gpu_pod, hami_node, kube_cluster

NODES, PODS = kube_cluster.NODES, kube_cluster.PODS
MANAGER = "kube-controller-manager"
ABSENT = kube_cluster.absent_programs() + ([] if shutil.which(MANAGER) else [MANAGER])
FINALIZER = "resource.kubernetes.io/delete-protection"

OWN = f"device.attributes['{GPU}']"
MEMORY = f"device.capacity['{GPU}'].memory"
MIXED = [
    gpu(0, "Tesla T4", "15360Mi", "7.5.0", root=0),
    gpu(1, root=1),
    gpu(2, root=1),
    gpu(3, "NVIDIA H100 80GB HBM3", "81559Mi", "9.0.0-rc.1+b", root=2),
]
SELECTORS = [
    f"{OWN}.productName == 'Tesla T4'",
    f"{OWN}.productName.lowerAscii().matches('^.*a100.*$')",
    f"{OWN}.productName.upperAscii().startsWith('TESLA') || {OWN}.odd",
    f"{OWN}.index in [0, 3]",
    f"{OWN}.index > 7",
    f"{OWN}.absent == 1",
    f"{OWN}.absent == 1 || {OWN}.index >= 0",
    f"!has({OWN}.absent) && 'odd' in {OWN}",
    "device.attributes['other.example.com'].size() == 0",
    "'other.example.com' in device.attributes",
    "device.attributes['resource.kubernetes.io'].pcieRoot.endsWith('01')",
    f"{MEMORY}.compareTo(quantity('40Gi')) >= 0",
    f"{MEMORY} == quantity('40960Mi')",
    f"{MEMORY}.isGreaterThan(quantity('16G')) && {MEMORY}.isLessThan(quantity('80G'))",
    f"{MEMORY}.sub(quantity('15Gi')).add(1).asInteger() == 1",
    f"{MEMORY}.asApproximateFloat() > 8e10 && sign({MEMORY}) == 1",
    f"isQuantity({OWN}.productName) || !quantity('1500m').isInteger() && {OWN}.odd",
    f"{OWN}.cudaComputeCapability.isGreaterThan(semver('7.5.0'))",
    f"{OWN}.cudaComputeCapability.isLessThan(semver('9.0.0'))",
    f"{OWN}.cudaComputeCapability == semver('9.0.0-rc.1')",
    f"{OWN}.cudaComputeCapability.compareTo(semver('v8', true)) == 0",
    f"{OWN}.cudaComputeCapability.major() == 7 && {OWN}.cudaComputeCapability.minor() == 5",
    f"!isSemver('1.02.3') && isSemver('1.02', true) && {OWN}.odd",
    f"cel.bind(a, {OWN}, cel.bind(n, a.index, a.odd && n < 3))",
    f"cel.bind(a, {OWN}.absent, {OWN}.odd)",
    f"{OWN}.productName",
]
COMPARED = [devices(option(selector, count=0)) for selector in SELECTORS] + [
    devices(option(count=2), constraints=[{"matchAttribute": ROOT}]),
    devices(option(count=3), constraints=[{"matchAttribute": ROOT}]),
    devices(option(), constraints=[{"matchAttribute": "other.example.com/absent"}]),
    devices(option(count=0), constraints=[{"matchAttribute": ROOT}]),
    devices(option(f"{OWN}.index < 2"), option(f"{OWN}.index == 0")),
    devices(
        option(f"{OWN}.index == 1"),
        option(),
        option(f"{OWN}.index == 3"),
        constraints=[{"matchAttribute": f"{GPU}/productName", "requests": ["r0", "r1"]}],
    ),
    devices(
        [option(count=5), option(f"{OWN}.odd", count=2), option()],
        config=[config("a", requests=["r0/o0"]), config("b", requests=["r0/o1"]), config("c")],
    ),
]


def results(claim):
    found = claim["status"].get("allocation", {}).get("devices", {}).get("results", [])
    return sorted((result["request"], result["device"]) for result in found)


def claim_id(claim):
    return "claim.{namespace}_{name}_{uid}".format(**claim["metadata"])


@unittest.skipIf(ABSENT, f"not on PATH: {', '.join(ABSENT)}")
class Claims(unittest.TestCase):
    """Each test makes its own nodes."""

    @classmethod
    def setUpClass(cls):
        cluster = cls.cluster = kube_cluster.Cluster()
        cls.addClassCleanup(cluster.close)
        cluster.start()
        cluster.launch(
            MANAGER,
            kubeconfig=cluster.kubeconfig("admin", cluster.token),
            controllers="resourceclaim-controller",
            leader_elect="false",
            secure_port=0,
            kube_api_qps=1000,
            kube_api_burst=1000,
        )
        cluster.call("POST", CLASSES, device_class(GPU, config=[config("class")]))
        cluster.call("POST", CLASSES, device_class(NIC))
        urgent = {"metadata": {"name": "urgent"}, "value": 1000}
        cluster.call("POST", "/apis/scheduling.k8s.io/v1/priorityclasses", urgent)
        cls.relay = Relay(cluster)
        cls.addClassCleanup(cls.relay.close)
        cls.peer_port = harness.free_port()
        settings = cluster.berthd_config(cls.peer_port).replace(cluster.url, cls.relay.url)
        cls.daemon = harness.Daemon(config=settings + "node_lock = no\n")
        cls.addClassCleanup(cls.daemon.close)
        cls.api = cls.daemon.api
        cls.api.token = cls.api.put("/v1/tokens/root", {"role": "admin"})["secret"]
        cls.use_scheduler("berth")

    @classmethod
    def use_scheduler(cls, name):
        if "kube-scheduler" in cls.cluster.processes:
            cls.cluster.stop("kube-scheduler")
        settings = cls.cluster.scheduler_config(cls.peer_port)
        if name == "stock":
            settings = (
                settings[: settings.index("profiles:")] + "profiles: [{schedulerName: stock}]"
            )
        cls.cluster.start_scheduler(settings.replace("leaderElect: true", "leaderElect: false"))

    def tearDown(self):
        self.relay.intercept = None
        self.clear()
        for path in (SLICES, NODES, TEMPLATES):
            self.cluster.call("DELETE", path)
        self.wait(lambda: not self.api.get("/v1/hosts")["hosts"], "the hosts to go")

    def clear(self):
        self.cluster.call("DELETE", f"{PODS}?gracePeriodSeconds=0")
        self.cluster.call("DELETE", CLAIMS)
        self.wait(lambda: not self.claims() and not books(self.api), "every device to be freed")

    def wait(self, condition, what):
        try:
            self.cluster.wait_until(condition, what)
        except TimeoutError as error:
            said = {name: self.refusal(name) for name in self.pods()}
            raise AssertionError(f"{error}\n{said}\n{self.daemon.log[-3000:]}") from None

    def cards(self, name):
        reply = self.api.send("GET", f"/v1/hosts/{name}")
        return {card["id"]: card for card in reply.json.get("devices", [])}

    def add_node(self, name, *cards):
        self.cluster.call("POST", NODES, node(name))
        self.cluster.call("POST", SLICES, resource_slice(name, cards))
        self.wait(lambda: len(self.cards(name)) == len(cards), f"the cards of {name}")

    def add_claim(self, name, spec=None):
        spec = spec or devices(option())
        self.cluster.call("POST", CLAIMS, {"metadata": {"name": name}, "spec": spec})

    def add_pod(self, name, *claims, **spec):
        self.cluster.call("POST", PODS, claim_pod(name, *claims, **spec))

    def add_both(self, name, claim=None, **spec):
        self.add_claim(name, claim)
        self.add_pod(name, name, **spec)

    def remove_pod(self, name):
        self.cluster.call("DELETE", f"{PODS}/{name}?gracePeriodSeconds=0")

    def listed(self, path):
        return {item["metadata"]["name"]: item for item in self.cluster.call("GET", path)["items"]}

    def claims(self):
        return self.listed(CLAIMS)

    def pods(self):
        return self.listed(PODS)

    def node_of(self, name):
        return self.cluster.call("GET", f"{PODS}/{name}")["spec"].get("nodeName")

    def await_node(self, name):
        self.wait(lambda: self.node_of(name), f"{name} to be bound")
        return self.node_of(name)

    def refusal(self, name):
        conditions = self.cluster.call("GET", f"{PODS}/{name}")["status"].get("conditions", [])
        return "".join(condition.get("message", "") for condition in conditions)

    def await_refusal(self, name, words):
        self.wait(lambda: words in self.refusal(name), f"{name} to be told: {words}")
        self.assertIsNone(self.node_of(name))

    def assert_books_are_the_clusters(self):
        def expected():
            held = {}
            for claim in self.claims().values():
                if allocation := claim["status"].get("allocation"):
                    term = allocation["nodeSelector"]["nodeSelectorTerms"][0]
                    ids = [f"{r['driver']}:{r['device']}" for r in allocation["devices"]["results"]]
                    held[claim_id(claim)] = (term["matchFields"][0]["values"][0], sorted(ids))
            return held

        def booked():
            found = books(self.api).items()
            return {
                name: (host, [card[0] for card in cards])
                for name, (host, cards) in found
                if name.startswith("claim.")
            }

        self.wait(lambda: booked() == expected(), "the books to be the cluster's")
        taken = [(host, card) for host, cards in expected().values() for card in cards]
        self.assertEqual(len(taken), len(set(taken)))
        self.assertEqual(self.api.get("/v1/check")["problems"], [])

    def test_a_claim_is_allocated_shared_and_released(self):
        for name in "abc":
            self.add_node(name, gpu(0), gpu(1))
        card = self.cards("a")[f"{GPU}:gpu-0"]
        described = (card["vendor"], card["model"], card["memory_mib"])
        self.assertEqual(described, ("NVIDIA", "NVIDIA A100-SXM4-40GB", 40960))
        self.add_claim("shared", devices(option(count=2), config=[config("claim")]))
        names = [f"pod-{number}" for number in range(6)]
        for name in names:
            self.add_pod(name, "shared")
        self.assertEqual(len({self.await_node(name) for name in names}), 1)
        claim = self.claims()["shared"]
        self.assertEqual(claim["metadata"]["finalizers"], [FINALIZER])
        self.assertEqual(sorted(pod["name"] for pod in claim["status"]["reservedFor"]), names)
        self.assertEqual(
            claim["status"]["allocation"]["devices"]["config"],
            [
                config("class", source="FromClass", requests=["r0"]),
                config("claim", source="FromClaim"),
            ],
        )
        self.assert_books_are_the_clusters()
        for name in names[1:]:
            self.remove_pod(name)
        self.wait(lambda: len(self.claims()["shared"]["status"]["reservedFor"]) == 1, "one pod")
        self.assertEqual(list(books(self.api)), [claim_id(claim)])
        self.remove_pod(names[0])
        self.wait(lambda: not books(self.api), "the release")
        self.add_pod("again", "shared")
        self.await_node("again")
        self.assert_books_are_the_clusters()

    def test_a_burst_from_a_template_fills_the_cards_and_priority_gets_the_next(self):
        for name in "ab":
            self.add_node(name, gpu(0), gpu(1), gpu(2))
        template = {"metadata": {"name": "one"}, "spec": {"spec": devices(option())}}
        self.cluster.call("POST", TEMPLATES, template)
        for number in range(8):
            self.add_pod(f"pod-{number}", templates=["one"])

        def bound():
            return [name for name, pod in self.pods().items() if "nodeName" in pod["spec"]]

        self.wait(lambda: len(bound()) == 6, "six pods")
        self.assert_books_are_the_clusters()
        self.add_pod("urgent", templates=["one"], priorityClassName="urgent")
        self.await_refusal("urgent", "Berth: needs 1")
        self.remove_pod(bound()[0])
        self.wait(lambda: len(bound()) == 6, "the freed card to be taken")
        self.assertIn("urgent", bound())
        self.assert_books_are_the_clusters()

    def filter(self, name):
        """As kube-scheduler would ask, about node a."""
        pod = self.cluster.call("GET", f"{PODS}/{name}")
        return self.api.post("/kube/filter", {"Pod": pod, "NodeNames": ["a"]})

    def test_a_newcomer_does_not_take_freed_room_from_a_higher_priority(self):
        self.add_node("a", gpu(0))
        self.api.post("/v1/hosts/a/cordon")
        for name, more in (("urgent", {"priorityClassName": "urgent"}), ("newcomer", {})):
            self.add_both(name, schedulerName="test", **more)
        for name in ("newcomer", "urgent"):
            self.wait(lambda name=name: "cordoned" in str(self.filter(name)), "the refusal")
        self.api.post("/v1/hosts/a/uncordon")
        self.assertIn("a pod of a higher priority has its turn", str(self.filter("newcomer")))
        self.assertEqual(self.filter("urgent")["NodeNames"], ["a"])
        self.remove_pod("urgent")
        self.wait(lambda: self.filter("newcomer")["NodeNames"], "the newcomer's turn")

    def test_a_claim_takes_no_card_that_is_earmarked(self):
        self.add_node("a", gpu(0), gpu(1))
        self.add_both("first")
        self.await_node("first")
        waiter = {"owner": "kubernetes", "queue": True, "devices": [{"count": 2}]}
        self.api.put("/v1/allocations/waiter", waiter)
        self.addCleanup(self.api.send, "DELETE", "/v1/allocations/waiter")
        self.add_both("second")
        self.await_refusal("second", "Berth: ")
        self.assertIn("kept", self.refusal("second"))
        self.remove_pod("first")
        self.wait(lambda: list(books(self.api)) == ["waiter"], "the waiter to start")
        self.api.delete("/v1/allocations/waiter")
        self.await_node("second")

    def test_opaque_parameters_may_have_spaces(self):
        self.add_node("a", gpu(0))
        spec = devices(option(), config=[config("a <b> & " + "c" * 200)])
        metadata = {"name": "spaced", "labels": {"a": "b"}}
        self.cluster.call("POST", CLAIMS, json.dumps({"metadata": metadata, "spec": spec}).encode())
        held_back = []

        def refuse_once(path, forward):
            if not path.endswith("/status") or held_back:
                return forward()
            held_back.append(forward)
            return 403

        self.relay.intercept = refuse_once
        self.add_pod("pod", "spaced")
        self.await_node("pod")
        claim = self.claims()["spaced"]
        self.assertEqual(claim["metadata"]["finalizers"], [FINALIZER])
        self.assertEqual(list(claim["metadata"]["annotations"]), ["berth/touched"])
        given = claim["status"]["allocation"]["devices"]["config"][-1]
        self.assertEqual(given["opaque"], spec["devices"]["config"][0]["opaque"])
        with held_back[0]() as response:
            self.assertEqual(response.status, 409)
        self.assert_books_are_the_clusters()
        self.remove_pod("pod")
        self.wait(lambda: not books(self.api), "the release")
        self.add_pod("again", "spaced")
        self.await_node("again")

    def test_a_pod_gets_all_its_claims_together(self):
        self.add_node("a", gpu(0, root=0), gpu(1, root=1), gpu(2, root=2))
        self.cluster.call("POST", SLICES, resource_slice("a", [nic(0, root=1)], NIC))
        self.add_claim("any")
        pair = devices(option(), option(driver=NIC), constraints=[{"matchAttribute": ROOT}])
        self.add_claim("pair", pair)
        self.add_claim("first", devices(option(f"{OWN}.index == 0")))
        self.add_pod("pod", "any", "pair", "first")
        self.await_node("pod")
        self.assertEqual(
            {name: results(claim) for name, claim in self.claims().items()},
            {
                "any": [("r0", "gpu-2")],
                "pair": [("r0", "gpu-1"), ("r1", "nic-0")],
                "first": [("r0", "gpu-0")],
            },
        )
        self.assert_books_are_the_clusters()

    def test_claims_as_nvidias_driver_has_them(self):
        def mig(number, parent, profile):
            named = {"type": "mig", "productName": "A100", "profile": profile, "parentUUID": parent}
            attributes = {name: {"string": text} for name, text in named.items()}
            return {"name": f"mig-{number}", "attributes": attributes}

        domain = "compute-domain.nvidia.com"
        cuts = [
            ("GPU-a", "1g.5gb"),
            ("GPU-b", "1g.5gb"),
            ("GPU-b", "3g.20gb"),
            ("GPU-c", "3g.20gb"),
        ]
        self.add_node("a", gpu(0), *(mig(number, *cut) for number, cut in enumerate(cuts)))
        self.cluster.call("POST", SLICES, resource_slice("a", [{"name": "channel-0"}], domain))
        self.cluster.call("POST", CLASSES, device_class(domain))
        wanted = [f"{OWN}.type == 'mig' && {OWN}.profile == '{p}'" for p in ("1g.5gb", "3g.20gb")]
        one_card = [{"matchAttribute": f"{GPU}/parentUUID"}]
        self.add_claim("pair", devices(*map(option, wanted), constraints=one_card))
        self.add_claim("channel", devices(option(driver=domain)))
        self.add_pod("pod", "pair", "channel")
        self.await_node("pod")
        self.assertEqual(results(self.claims()["pair"]), [("r0", "mig-1"), ("r1", "mig-2")])
        self.add_both("split", devices(*map(option, wanted), constraints=one_card))
        self.await_refusal("split", "Berth: ")
        self.assert_books_are_the_clusters()

    def test_quotas_cordons_and_rules_hold_and_their_end_wakes_the_pod(self):
        self.add_node("a", gpu(0), gpu(1, "Tesla T4"), gpu(2))
        for path in ("/v1/quotas/default", "/v1/rules/old"):
            self.addCleanup(self.api.send, "DELETE", path)
        self.api.put("/v1/quotas/default", {"cards": {"*": 0}})
        self.add_both("quota", devices(option(f"{OWN}.index == 0")))
        self.await_refusal("quota", "quota")
        self.api.delete("/v1/quotas/default")
        self.await_node("quota")
        self.api.post("/v1/hosts/a/cordon")
        self.add_both("cordon")
        self.await_refusal("cordon", "cordoned")
        self.api.put("/v1/rules/old", {"card": "!card.model.contains('A100')"})
        self.api.post("/v1/hosts/a/uncordon")
        self.await_node("cordon")
        self.assertEqual(results(self.claims()["cordon"]), [("r0", "gpu-1")])
        self.add_both("rule")
        self.await_refusal("rule", "!card.model.contains")
        self.api.delete("/v1/rules/old")
        self.await_node("rule")

    def test_what_is_not_supported_is_refused_by_name(self):
        self.add_node("a", gpu(0))
        far = resource_slice("far", [nic(0, 0)], NIC)
        far["spec"] |= {"nodeName": None, "allNodes": True}
        self.cluster.call("POST", SLICES, far)
        label = {"metadata": {"labels": {"resource.kubernetes.io/admin-access": "true"}}}
        self.cluster.call("PATCH", "/api/v1/namespaces/default", label)
        refused = {
            "admin": (option(adminAccess=True), "does not support admin access"),
            "function": (option("device.driver.trim() == ''"), "no function trim"),
            "far": (option(driver=NIC), "does not support network-attached pools"),
            "class": (option(driver="none"), "no DeviceClass none"),
        }
        for name, (wanted, _) in refused.items():
            self.add_both(name, devices(wanted))
        self.add_pod("late", "late")
        member = claim_pod("member", "late")
        member["metadata"]["annotations"] = {"berth/gang": "g", "berth/gang-size": "1"}
        self.cluster.call("POST", PODS, member)
        self.await_refusal("member", "does not support ResourceClaims in a gang")
        for name, (_, words) in refused.items():
            self.await_refusal(name, words)
        self.await_refusal("late", "claim late does not exist")
        self.add_claim("late")
        self.await_node("late")

    def test_only_a_whole_pool_counts_and_a_cordon_outlasts_the_driver(self):
        self.add_node("a", gpu(0))
        self.api.post("/v1/hosts/a/cordon", {"devices": [f"{GPU}:gpu-0"]})
        newer = {"generation": 2, "count": 2}
        self.cluster.call("POST", SLICES, resource_slice("a", [gpu(0)], part="-x", **newer))
        self.add_both("pod")
        self.await_refusal("pod", f"a pool of {GPU} is not whole")
        self.cluster.call("POST", SLICES, resource_slice("a", [gpu(1)], part="-y", **newer))
        self.await_node("pod")
        self.assertEqual(results(self.claims()["pod"]), [("r0", "gpu-1")])
        self.assertTrue(self.cards("a")[f"{GPU}:gpu-0"]["cordoned"])

    def test_labels_give_no_cards_to_a_plugins_pods_while_the_driver_restarts(self):
        self.add_node("a", gpu(0))
        labels = {"count": "1", "product": "A100", "memory": "40960"}
        labels = {f"nvidia.com/gpu.{key}": value for key, value in labels.items()}
        self.cluster.call("PATCH", f"{NODES}/a", {"metadata": {"labels": labels}})
        self.wait(lambda: labels.keys() <= self.api.get("/v1/hosts/a")["labels"].keys(), "labels")
        self.cluster.call("DELETE", SLICES)
        self.wait(lambda: f"{GPU}:gpu-0" not in self.cards("a"), "the card to go")
        self.assertEqual(self.cards("a"), {})
        self.cluster.call("POST", PODS, gpu_pod("plugin", container(gpu=1)))
        self.await_refusal("plugin", "only to ResourceClaims")
        room = {"nvidia.com/gpu": "1"}
        status = {"status": {"capacity": room, "allocatable": room}}
        self.cluster.call("PATCH", f"{NODES}/a/status", status)
        self.await_node("plugin")

    def test_a_card_is_never_given_by_both_a_plugin_and_a_claim(self):
        def offer(count):
            room = {"nvidia.com/gpu": str(count)}
            status = {"status": {"capacity": room, "allocatable": room}}
            self.cluster.call("PATCH", f"{NODES}/a/status", status)

        self.cluster.call("POST", NODES, hami_node("a", 1))
        self.cluster.call("POST", SLICES, resource_slice("a", [gpu(0)]))
        self.cluster.call("POST", SLICES, resource_slice("a", [nic(0, 0)], NIC))
        self.add_claim("nic", devices(option(driver=NIC)))
        self.add_pod("both", "nic", containers=[container(gpu=1, gpumem=1000)])
        self.await_node("both")
        self.assertEqual(len(books(self.api)), 2)
        self.add_both("claimer")
        self.await_refusal("claimer", "a device plugin offers the node's GPUs too")
        offer(0)
        self.wait(lambda: f"{GPU}:gpu-0" in self.cards("a"), "the driver's card")
        self.add_pod("second", "claimer")
        self.await_refusal("second", "a pod still holds one of its GPUs")
        self.remove_pod("both")
        self.await_node("claimer")
        self.await_node("second")
        offer(10)
        self.wait(lambda: self.cards("a")[f"{GPU}:gpu-0"].get("missing"), "the plugin's card")
        self.cluster.call("POST", PODS, gpu_pod("plugin"))
        self.await_refusal("plugin", "a ResourceClaim still holds one of its GPUs")
        self.remove_pod("claimer")
        self.remove_pod("second")
        self.await_node("plugin")

    def test_nobody_is_evicted_from_a_node_that_cannot_meet_the_claims(self):
        self.add_node("a", gpu(0, "Tesla T4"))
        self.add_node("b", gpu(0))
        large = [{"name": "main", "image": "none", "resources": {"requests": {"cpu": "90"}}}]
        self.add_pod("on-a", nodeName="a", containers=large)
        self.add_pod("on-b", nodeName="b", containers=large)
        for name, model in (("a", "T4"), ("b", "A100")):
            wanted = devices(option(f"{OWN}.productName.contains('{model}')"))
            self.add_claim(name, wanted)
            self.add_pod("urgent", name, priorityClassName="urgent", containers=large)

            def leaving():
                return [n for n, p in self.pods().items() if "deletionTimestamp" in p["metadata"]]

            self.wait(leaving, "a victim")
            self.assertEqual(leaving(), [f"on-{name}"])
            self.remove_pod(f"on-{name}")
            self.assertEqual(self.await_node("urgent"), name)
            self.remove_pod("urgent")
            self.add_pod(f"on-{name}", nodeName=name, containers=large)

    def test_a_claim_that_is_released_by_hand_keeps_its_device(self):
        self.add_node("a", gpu(0))
        self.add_both("first")
        self.await_node("first")
        self.assert_books_are_the_clusters()
        self.api.delete(f"/v1/allocations/{claim_id(self.claims()['first'])}")
        self.add_both("second")
        self.await_refusal("second", "Berth: needs 1")
        self.assert_books_are_the_clusters()

    def test_a_failed_bind_gives_its_claims_back(self):
        self.add_node("a", gpu(0))
        self.add_node("b", gpu(0))
        self.api.post("/v1/hosts/b/cordon")
        refusals = []

        def refuse_once(path, forward):
            if not path.endswith("/binding") or refusals:
                return forward()
            refusals.append(results(self.claims()["pod"]))
            self.cluster.call("PATCH", f"{NODES}/a", {"spec": {"unschedulable": True}})
            return 422

        self.relay.intercept = refuse_once
        self.add_both("pod")
        self.wait(lambda: refusals, "the Binding")
        self.assertEqual(refusals, [[("r0", "gpu-0")]])
        self.api.post("/v1/hosts/b/uncordon")
        self.assertEqual(self.await_node("pod"), "b")
        self.assert_books_are_the_clusters()

    def kill_at(self, step, lands):
        """Kills berthd at that write of a bind. Returns the write if it is to land late."""
        paths, late, killed = [], [], threading.Event()

        def intercept(path, forward):
            paths.append(path)
            if len(paths) != step:
                return forward()
            self.daemon.kill()
            late.append(forward) if lands == "late" else forward().close()
            killed.set()
            return 503

        self.relay.intercept = intercept
        return late, killed

    def test_a_kill_at_any_write_leaks_nothing(self):
        # A bind touches the pod, gives each of two claims its finalizer and status, and binds.
        self.add_node("a", gpu(0), gpu(1))
        for step, lands in [(1, "late"), (2, "now"), (3, "late"), (3, "now"), (5, "now"),
                            (6, "late"), (6, "now")]:  # fmt: skip
            with self.subTest(step=step, lands=lands):
                self.add_claim("x")
                self.add_claim("y")
                self.add_node(f"mark-{step}-{lands}", gpu(0))
                late, killed = self.kill_at(step, lands)
                self.add_pod("pod", "x", "y", nodeSelector={"name": "a"})
                self.wait(killed.is_set, "the kill")
                # With its node closed, the pod is not tried again, and berthd must clear up itself.
                self.cluster.call("PATCH", f"{NODES}/a", {"spec": {"unschedulable": True}})
                self.daemon.start()
                if not self.node_of("pod"):
                    self.wait(lambda: not books(self.api), "the devices to be given back")
                    if late and step > 1:
                        with late[0]() as response:
                            self.assertEqual(response.status, 409)
                self.assert_books_are_the_clusters()
                self.cluster.call("PATCH", f"{NODES}/a", {"spec": {"unschedulable": False}})
                self.await_node("pod")
                self.assert_books_are_the_clusters()
                self.assertEqual(len(books(self.api)), 2)
                self.clear()

    def test_what_happened_while_berthd_was_dead_is_caught_up(self):
        self.add_node("a", gpu(0), gpu(1))
        for name in ("stays", "goes"):
            self.add_both(name)
            self.await_node(name)
        self.add_both("waits")
        self.await_refusal("waits", "Berth: needs 1")
        self.daemon.kill()
        self.remove_pod("goes")
        self.cluster.call("DELETE", f"{CLAIMS}/goes")
        self.wait(lambda: "goes" not in self.claims(), "the claim to go")
        self.daemon.start()
        self.await_node("waits")
        self.add_pod("joins", "stays")
        self.await_node("joins")
        self.assert_books_are_the_clusters()

    def outcomes(self, scheduler):
        for number, spec in enumerate(COMPARED):
            self.add_claim(f"n{number}", spec)
        for number in range(len(COMPARED)):
            name = f"n{number}"
            self.add_pod(name, name, schedulerName=scheduler, nodeSelector={"name": name})
        self.use_scheduler(scheduler)
        self.wait(
            lambda: all(pod["status"].get("conditions") for pod in self.pods().values()),
            "an answer for each pod",
        )
        self.assert_books_are_the_clusters()  # so the stock scheduler's claims were adopted
        found = {}
        for name, claim in self.claims().items():
            given = claim["status"].get("allocation", {"devices": {}})["devices"]
            words = [(c["source"], c["opaque"]) for c in given.get("config", [])]
            found[json.dumps(COMPARED[int(name[1:])])] = (results(claim), words)
        self.cluster.stop("kube-scheduler")
        self.clear()
        return found

    def test_the_stock_scheduler_chooses_the_same_devices(self):
        self.addCleanup(self.use_scheduler, "berth")
        self.cluster.stop("kube-scheduler")
        for number in range(len(COMPARED)):
            self.cluster.call("POST", NODES, node(f"n{number}"))
            self.cluster.call("POST", SLICES, resource_slice(f"n{number}", MIXED))
        stock, berth = self.outcomes("stock"), self.outcomes("berth")
        for spec, outcome in stock.items():
            with self.subTest(spec):
                self.assertEqual(berth[spec], outcome)
        self.assertEqual(sum(not given for given, _ in stock.values()), 7)

    def test_without_the_rights_pods_of_a_device_plugin_are_bound_as_before(self):
        path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/berthd-observe"
        rules = self.cluster.call("GET", path)["rules"]
        released = [rule for rule in rules if rule["apiGroups"] != ["resource.k8s.io"]]

        def restart(granted, verdict, verb="list"):
            self.daemon.kill()
            self.cluster.call("PATCH", path, {"rules": granted})
            spec = {
                "user": "system:serviceaccount:berth:berthd",
                "resourceAttributes": {
                    "group": "resource.k8s.io",
                    "resource": "resourceslices",
                    "verb": verb,
                },
            }
            review = ("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})
            self.wait(lambda: self.cluster.call(*review)["status"]["allowed"] == verdict, "RBAC")
            self.daemon.start()

        self.addCleanup(restart, rules, True)
        restart(released, False)
        self.cluster.call("POST", NODES, hami_node("a", 1))
        self.cluster.call("POST", PODS, gpu_pod("plugin"))
        self.await_node("plugin")
        self.add_both("claimer")
        self.await_refusal("claimer", "berthd cannot read the cluster's ResourceClaims")
        self.assertEqual(self.daemon.log.count("Berth allocates no ResourceClaims"), 1)

        deaf = [rule | {"verbs": ["list"]} for rule in rules if rule not in released]
        restart(released + deaf, True)
        self.await_refusal("claimer", "berthd cannot watch the cluster's ResourceClaims")
        restart(rules, True, "watch")


if __name__ == "__main__":
    unittest.main()
