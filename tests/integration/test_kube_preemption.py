"""Preemption against the mock cluster, which can refuse, stall and lose evictions."""

import copy
import unittest
from datetime import datetime, timedelta, timezone

from harness import wait_until
from kube_case import ClusterCase, running_pod
from kube_mock import failure
from kube_support import allocation_id, annotations, container, gpu_pod, hami_node

NO_RIGHT = 'User "berthd" cannot create resource "pods/eviction" in API group ""'


def time_in(seconds):
    return (datetime.now(timezone.utc) + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")


class Preemption(ClusterCase):
    def setUp(self):
        super().setUp()
        self.budgets, self.events, self.dry_runs, self.evicted = [], [], [], []
        self.interfere = lambda name, is_dry: False
        self.mock.hook = self.serve

    def serve(self, call):
        if call.path.endswith("/poddisruptionbudgets"):
            return 200, {"items": self.budgets}
        if call.path.endswith("/events"):
            self.events.append(call.body)
            return 201, {}
        if not call.path.endswith("/eviction"):
            return call.perform()
        name, is_dry = call.body["metadata"]["name"], "dryRun" in call.query
        uid = call.body["deleteOptions"]["preconditions"]["uid"]
        if uid != self.mock.objects["pods"][name]["metadata"]["uid"]:
            return failure(409, "the UID differs")
        outcome = self.interfere(name, is_dry)
        (self.dry_runs if is_dry else self.evicted if outcome is False else []).append(name)
        if outcome is False and not is_dry:
            self.terminate(name)
        return (201, {}) if outcome is False else outcome

    def terminate(self, name, seconds=30):
        self.mock.patch("pods", name, {"metadata": {"deletionTimestamp": time_in(seconds)}})

    def run_pod(self, name, node, mib=16384, priority=0, **metadata):
        pod = running_pod(name, node, f"GPU-{node}-0,NVIDIA,{mib},0:;")
        pod["spec"]["priority"] = priority
        pod["status"] = {"conditions": [{"type": "Ready", "status": "True"}]}
        pod["metadata"]["labels"] = metadata.get("labels", {})
        annotations(pod).update(metadata.get("notes", {}))
        return self.mock.put("pods", pod)

    def begin(self, nodes="a", settings=""):
        self.start(*(hami_node(name, 1) for name in nodes), settings=f"node_lock = no\n{settings}")

    def create(self, name="urgent", mib=16384, priority=100, **spec):
        pod = gpu_pod(name, container(gpu=1, gpumem=mib), priority=priority, **spec)
        pod = copy.deepcopy(self.mock.put("pods", pod))
        self.settle_pods()
        return pod

    def settle_pods(self):
        """Returns when the daemon has read all news of pods."""
        self.mock.put("nodes", hami_node("marker"))
        marker = self.run_pod("marker", "marker", priority=10**6)
        wait_until(lambda: self.state(marker), "the marker")
        self.mock.delete("pods", "marker")
        self.mock.delete("nodes", "marker")
        wait_until(lambda: "marker" not in self.hosts(), "the marker to go")

    def ask(self, *arguments, **spec):
        pod = self.create(*arguments, **spec)
        self.assertEqual(self.filter(pod)["NodeNames"], [])
        return pod

    def allocation(self, pod):
        listed = self.api.get("/v1/allocations")["allocations"]
        listed += self.api.get("/v1/allocations?state=queued")["allocations"]
        return next((item for item in listed if item["id"] == allocation_id(pod)), {})

    def state(self, pod):
        return self.allocation(pod).get("state")

    def await_evicted(self, *names, asking=()):
        """Meanwhile the pods that are `asking` are tried again, as after each touch."""

        def is_done():
            for pod in asking:
                self.filter(pod)
            return len(self.evicted) >= len(names)

        wait_until(is_done, f"the eviction of {names}")
        self.assertEqual(sorted(self.evicted), sorted(names))

    def await_event(self, name, reason):
        def messages():
            about = [event for event in self.events if event["involvedObject"]["name"] == name]
            return [event["message"] for event in about if event["reason"] == reason]

        wait_until(messages, f"the event {reason} of {name}")
        return messages()[0]

    def propose(self, pod, broken=0, **victims):
        """What kube-scheduler may evict on each node, by name."""
        pods = self.mock.objects["pods"]
        uids = {name: thing["metadata"]["uid"] for name, thing in pods.items()}
        names = {uid: name for name, uid in uids.items()}
        proposals = {
            node: {"Pods": [{"UID": uids[name]} for name in listed], "NumPDBViolations": broken}
            for node, listed in victims.items()
        }
        answer = self.post("preempt", {"Pod": pod, "NodeNameToMetaVictims": proposals})
        return {
            node: sorted(names[victim["UID"]] for victim in allowed["Pods"])
            for node, allowed in answer["NodeNameToMetaVictims"].items()
        }

    def run_plain(self, name, node):
        plain = {"name": "main", "image": "none"}
        return self.mock.put("pods", gpu_pod(name, plain, nodeName=node))

    def test_the_fewest_are_evicted_and_their_room_is_kept(self):
        self.run_pod("big", "a", 8000)
        for name in "xyz":
            self.run_pod(name, "a", 2700)
        self.begin()
        pod = self.ask(mib=8000)
        self.await_evicted("big", asking=[pod])
        self.assertIn("priority 100", self.await_event("big", "Preempted"))
        self.assertIn("node a, once 1 pod has left", self.await_event("urgent", "Preempting"))
        self.assertEqual(self.state(pod), "waiting")
        self.assertEqual(self.filter(pod)["NodeNames"], [])
        self.mock.delete("pods", "big")
        wait_until(lambda: self.state(pod) == "reserved", "the room")
        self.ask("replacement", mib=8000, priority=0)
        self.assertEqual(self.schedule(pod), "")
        self.assertEqual(self.evicted, ["big"])
        self.assertIn('berth_evictions_total{outcome="evicted"} 1', self.metrics())
        self.assertEqual(self.api.get("/v1/check")["problems"], [])

    def metrics(self):
        return self.api.send("GET", "/metrics").text

    def test_those_who_may_not_preempt_are_passed_over(self):
        for node in "abc":
            self.run_pod(f"on-{node}", node, priority=5)
        self.run_pod("lowest", "d")
        self.begin("abcd")
        never = self.create("never", priority=300, preemptionPolicy="Never")
        equal = self.create("equal", priority=5)
        member = self.create("member", priority=300)
        gang = {"berth/gang": "g", "berth/gang-size": "2"}
        member = self.mock.patch("pods", "member", {"metadata": {"annotations": gang}})
        last = self.create("last", priority=1)
        for pod, node in ((never, "a"), (equal, "b"), (member, "c")):
            self.post("filter", {"Pod": pod, "NodeNames": [node]})
            self.assertEqual(self.propose(pod, **{node: [f"on-{node}"]}), {})
        self.post("filter", {"Pod": last, "NodeNames": ["d"]})
        self.await_evicted("lowest")
        self.assertEqual((self.state(never), self.state(equal)), ("queued", "queued"))

    def test_each_of_many_preemptors_has_its_own_victim(self):
        nodes = [f"n{number}" for number in range(12)]
        for node in nodes:
            self.run_pod(node, node)
        self.begin(nodes)
        self.ask("earlier", priority=0)  # its earmark is in nobody's way
        pods = [self.create(f"p{number}", priority=10 + number % 3) for number in range(12)]
        self.await_evicted(*nodes, asking=pods)
        victims = [self.allocation(self.mock.objects["pods"][node]) for node in nodes]
        self.assertEqual({v["evicted_by"] for v in victims}, set(map(allocation_id, pods)))

    def test_an_overdue_lease_goes_first_but_only_below_the_preemptor(self):
        pods = [
            self.run_pod(node, node, priority=n) for node, n in (("a", 1), ("b", 2), ("c", 100))
        ]
        self.begin("abc")
        for pod in pods[1:]:
            self.api.post(f"/v1/allocations/{allocation_id(pod)}/renew", {"lease_seconds": 1})
        wait_until(lambda: self.allocation(pods[2]).get("overdue"), "the leases to end")
        self.await_evicted("b", asking=[self.ask("first")])
        self.await_evicted("a", "b", asking=[self.ask("second")])

    def test_a_vm_is_no_victim_and_a_gang_is_the_last(self):
        self.run_pod("member", "a", notes={"berth/gang": "g", "berth/gang-size": "2"})
        self.run_pod("single", "b")
        self.begin("abc")
        devices = [{"sharing": "hami", "memory_percent": 100}]
        vm = {"owner": "kubernetes", "priority": -1, "hosts": ["c"], "devices": devices}
        self.api.put("/v1/allocations/vm", vm)
        self.await_evicted("single", asking=[self.ask("first")])
        self.await_evicted("single", "member", asking=[self.ask("second")])
        self.assertIsNone(self.api.get("/v1/allocations/vm").get("evicted_by"))

    def test_a_launcher_is_spared_by_kubevirts_webhook_and_not_by_its_label(self):
        for name, node, priority in (("migrates", "a", 0), ("stops", "b", 1)):
            self.run_pod(name, node, priority=priority, labels={"kubevirt.io": "virt-launcher"})
        self.run_pod("dearer", "c", priority=2)
        denial = failure(429, "Eviction triggered evacuation of VMI")
        self.interfere = lambda name, is_dry: name == "migrates" and denial
        self.begin("abc")
        self.await_evicted("stops", asking=[self.ask()])
        self.assertIn("migrates", self.dry_runs)

    def test_a_budget_for_one_loses_neither_of_two(self):
        for name in "xy":
            self.run_pod(name, "a", 8000, labels={"app": "web"})
        self.run_pod("dearer", "b", priority=5)
        selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web"]}]}
        self.budgets.append(
            {
                "metadata": {"name": "web", "namespace": "default"},
                "spec": {"selector": selector},
                "status": {"disruptionsAllowed": 1},
            }
        )
        self.begin("ab")
        self.await_evicted("dearer", asking=[self.ask()])
        self.ask("second")
        self.assertIn("disruption budget web", self.await_event("second", "PreemptionFailed"))
        self.assertEqual(self.evicted, ["dearer"])

    def test_a_refused_dry_run_spares_the_whole_plan(self):
        for name in "xy":
            self.run_pod(name, "a", 8000)
        self.interfere = lambda name, is_dry: name == "y" and failure(429, "100% no")
        self.begin()
        pod = self.ask()
        self.assertIn("100% no", self.await_event("urgent", "PreemptionFailed"))
        self.assertEqual((self.evicted, self.state(pod)), ([], "queued"))
        self.assertIn('berth_evictions_total{outcome="refused"}', self.metrics())

    def test_an_eviction_that_is_refused_after_its_dry_run_leads_to_another_plan(self):
        kept = self.run_pod("kept", "a")
        self.run_pod("dearer", "b", priority=5)
        self.interfere = lambda name, is_dry: name == "kept" and not is_dry and failure(429, "no")
        self.begin("ab")
        self.await_evicted("dearer", asking=[self.ask()])
        self.assertIsNone(self.allocation(kept).get("evicted_by"))

    def test_a_pod_that_is_leaving_is_waited_for_until_it_is_stuck(self):
        self.run_pod("low", "a")
        self.run_pod("leaving", "b", priority=500)
        self.terminate("leaving")
        self.begin("ab")
        pod = self.ask()
        self.assertIn("node b", self.await_event("urgent", "Preempting"))
        self.assertEqual(self.dry_runs, [])
        self.terminate("leaving", -61)
        self.assertIn("grace period", self.await_event("urgent", "PreemptionFailed"))
        self.await_evicted("low", asking=[pod])

    def kill_before_the_second_eviction(self):
        for name in "xy":
            self.run_pod(name, "a", 8000)
        stalled = []
        self.interfere = lambda name, is_dry: name == "y" and not is_dry and stalled.append(name)
        self.begin()
        pod = self.ask()
        wait_until(lambda: stalled, "the second eviction")
        self.daemon.kill()
        self.interfere = lambda name, is_dry: False
        return pod

    def test_the_plan_outlasts_a_kill(self):
        pod = self.kill_before_the_second_eviction()
        self.restart()
        self.await_evicted("x", "y")
        for name in "xy":
            self.mock.delete("pods", name)
        wait_until(lambda: self.state(pod) == "reserved", "the room")
        self.assertEqual(self.schedule(pod), "")

    def test_nobody_more_is_evicted_for_a_pod_that_was_deleted(self):
        pod = self.kill_before_the_second_eviction()
        self.mock.delete("pods", "urgent")
        self.restart()
        wait_until(lambda: not self.state(pod), "its plan to go")
        self.assertIsNone(self.allocation(self.mock.objects["pods"]["y"]).get("evicted_by"))
        self.assertEqual(self.evicted, ["x"])

    def test_only_the_nodes_of_the_last_offer_lose_a_pod(self):
        self.run_pod("low", "a")
        self.run_pod("dearer", "b", priority=5)
        self.begin("ab")
        self.interfere = lambda name, is_dry: failure(429, "not yet")
        pod = self.create()
        self.filter(pod)
        self.post("filter", {"Pod": pod, "NodeNames": ["b"]})
        self.interfere = lambda name, is_dry: False
        self.await_evicted("dearer")

    def test_without_the_right_the_log_says_so_and_the_scheduler_evicts(self):
        self.run_pod("victim", "a")
        self.interfere = lambda name, is_dry: failure(403, NO_RIGHT)
        self.begin()
        pod = self.ask()
        wait_until(lambda: "apply rbac.yaml" in self.daemon.log, "the warning")
        self.assertEqual(self.propose(pod, a=["victim"]), {"a": ["victim"]})
        self.assertEqual(self.state(pod), "queued")

    def test_switched_off_it_only_keeps_the_scheduler_from_evicting_in_vain(self):
        for node in "ab":
            self.run_pod(f"on-{node}", node)
        self.run_plain("plain", "b")
        self.begin("ab", "preemption = no")
        pod = self.ask()
        self.assertEqual(self.propose(pod, a=["on-a"], b=["plain"]), {"a": ["on-a"]})
        self.assertEqual((self.dry_runs, self.state(pod)), ([], "queued"))

    def test_an_observer_lets_nobody_be_evicted(self):
        self.run_pod("victim", "a")
        self.begin("a", "observe_only = yes")
        self.assertEqual(self.propose(self.ask(), a=["victim"]), {})
        self.assertEqual({call.method for call in self.mock.calls}, {"GET"})

    def test_the_scheduler_evicts_for_cpu_only_where_the_cards_are_free(self):
        self.run_pod("high", "a", priority=500)
        for node in "abc":
            self.run_plain(f"on-{node}", node)
        self.begin("abc")
        victims = {node: [f"on-{node}"] for node in "abc"}
        pod = self.create()
        self.assertEqual(self.propose(pod, broken=1, **victims), {})
        self.assertEqual(self.propose(pod, **victims), {"b": ["on-b"], "c": ["on-c"]})
        self.assertEqual(self.propose(self.run_plain("cpu", "b"), **victims), victims)

    def test_berth_evicts_the_schedulers_victims_if_it_follows_them_all(self):
        for name in "xy":
            self.run_pod(name, "a", 8000)
        self.begin()
        pod = self.create()
        self.assertEqual(self.propose(pod, a=["x"]), {})
        self.await_evicted("x", "y")
        self.assertEqual(self.propose(pod, a=["x"]), {})
        notes = annotations(self.mock.objects["pods"]["urgent"])
        before = notes.get("berth/touched")
        for name in "xy":
            self.mock.delete("pods", name)
        wait_until(lambda: self.state(pod) == "reserved", "the room")
        wait_until(lambda: notes.get("berth/touched") != before, "the pod to be woken")
        self.assertEqual(self.schedule(pod), "")

    def test_the_scheduler_evicts_for_both_if_one_victim_has_no_cards(self):
        self.run_pod("holder", "a")
        self.run_plain("plain", "a")
        self.begin()
        pod = self.create()
        self.assertEqual(self.propose(pod, a=["plain"]), {"a": ["holder", "plain"]})
        self.assertEqual((self.state(pod), self.dry_runs), ("waiting", ["holder"]))
        self.assertIn("kube-scheduler has not", self.await_event("urgent", "PreemptionFailed"))
        self.assertEqual(self.evicted, [])

    def test_berth_evicts_nobody_for_a_pod_that_the_scheduler_has_nominated(self):
        for node in "ab":
            self.run_pod(f"on-{node}", node)
        self.begin("ab")
        nominated = self.create("nominated", priority=100)
        self.mock.patch("pods", "nominated", {"status": {"nominatedNodeName": "c"}})
        self.settle_pods()
        self.filter(nominated)
        other = self.ask("other", priority=50)
        wait_until(lambda: self.state(other) == "waiting", "the plan of the pod behind it")
        self.assertEqual(self.state(nominated), "queued")

    def test_a_proposal_may_come_before_the_news_of_its_pod(self):
        self.run_plain("plain", "a")
        self.begin()
        self.mock.is_silent = True
        pod = self.mock.put("pods", gpu_pod("urgent", priority=1))
        self.assertEqual(self.propose(pod, a=["plain"]), {"a": ["plain"]})

    def test_a_proposal_for_a_pod_that_has_gone_evicts_nobody(self):
        victim = self.run_pod("victim", "a")
        self.begin()
        gone = self.create("gone")
        self.mock.delete("pods", "gone")
        self.settle_pods()
        self.assertEqual(self.propose(gone, a=["victim"]), {})
        pod = self.ask(priority=1)
        self.await_evicted("victim", asking=[pod])
        self.assertEqual(self.allocation(victim)["evicted_by"], allocation_id(pod))

    def test_the_scheduler_is_not_given_a_victim_that_is_leaving(self):
        self.run_pod("holder", "a")
        self.terminate("holder")
        self.run_plain("plain", "a")
        self.begin()
        self.assertEqual(self.propose(self.create(), a=["plain"]), {"a": ["plain"]})

    def test_victims_may_come_as_whole_pods(self):
        plain = self.run_plain("plain", "a")
        self.begin()
        proposal = {"Pod": self.create(), "NodeNameToVictims": {"a": {"Pods": [plain]}}}
        allowed = {"a": {"Pods": [{"UID": plain["metadata"]["uid"]}], "NumPDBViolations": 0}}
        self.assertEqual(self.post("preempt", proposal), {"NodeNameToMetaVictims": allowed})

    def test_one_large_pod_goes_rather_than_two_where_the_kubelet_chooses_the_cards(self):
        room = {"cpu": "96", "memory": "768Gi", "nvidia.com/gpu": "4"}
        for name, cards in (("large", 2), ("x", 1), ("y", 1)):
            self.mock.put("pods", gpu_pod(name, container(gpu=cards), nodeName="a"))
        self.start({"metadata": {"name": "a"}, "status": {"capacity": room, "allocatable": room}})
        pod = self.mock.put("pods", gpu_pod("urgent", container(gpu=2), priority=1))
        self.await_evicted("large", asking=[pod])

    def test_a_gangs_replacement_at_the_head_of_the_queue_stops_no_preemption(self):
        notes = {"berth/gang": "g", "berth/gang-size": "2"}
        self.run_pod("g0", "a", notes=notes)
        self.run_pod("low", "b")
        self.begin("ab")
        replacement = self.create("g1", priority=0)
        annotations(replacement).update(notes)
        self.assertIn("gang g is number 1", str(self.filter(replacement)))
        self.await_evicted("low", asking=[self.ask()])

    def test_a_blank_gang_annotation_is_none(self):
        self.run_pod("low", "a")
        self.begin()
        pod = gpu_pod("urgent", container(gpu=1), priority=1)
        annotations(pod).update({"berth/gang": "", "berth/gang-size": ""})
        self.await_evicted("low", asking=[self.mock.put("pods", pod)])

    def test_bad_proposals_are_refused(self):
        self.begin()
        pod = self.create()
        self.assertEqual(self.propose(pod, unknown=["urgent"]), {})
        for bad in ([], {"a": {"Pods": [{}]}}, {"a": {"Pods": 1}}):
            answer = self.api.send(
                "POST", "/kube/preempt", {"Pod": pod, "NodeNameToMetaVictims": bad}
            )
            self.assertEqual(answer.status, 400, bad)


if __name__ == "__main__":
    unittest.main()
