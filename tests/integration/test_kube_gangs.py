"""Gangs of pods, against the mock cluster."""

import time
import unittest

from harness import wait_until
from kube_mock import failure
from kube_support import LOCK, annotations, books, hami_node
from kube_waiting_case import WaitingCase, gang_notes


class GangCase(WaitingCase):
    """Two nodes of two cards."""

    settings = "node_lock = no"

    def setUp(self):
        super().setUp()
        self.start(hami_node("a"), hami_node("b"), settings=self.settings)

    def tearDown(self):
        self.assertEqual(self.api.get("/v1/check")["problems"], [])

    def member(self, name, size, cards=1, notes=None):
        """Its gang is the first letter of its name."""
        return self.create(name, cards, gang_notes(name[0], size) | (notes or {}))

    def gang(self, name, *cards):
        pods = [self.member(f"{name}{i}", len(cards), count) for i, count in enumerate(cards)]
        for pod in pods:
            self.ask(pod)
        return pods

    def bind_all(self, pods):
        binds = [self.begin_bind(pod, self.await_node(pod)) for pod in pods]
        return [bind.result() for bind in binds]

    def bound(self):
        return sorted(
            n for n, pod in self.mock.objects["pods"].items() if "nodeName" in pod["spec"]
        )


class Gangs(GangCase):
    def test_nothing_is_held_until_all_exist_and_nothing_bound_until_all_binds_have_come(self):
        first, second = self.member("g0", 2), self.member("g1", 2)
        self.assertIn("1 of its 2 pods", self.refusal(first))
        self.assertIn("no room is held", self.bind(first, "a"))
        self.assertEqual((books(self.api), self.queue()), ({}, []))
        node = self.await_node(second)
        self.await_touch(first)
        early = self.begin_bind(second, node)
        wait_until(lambda: "has not ended" in self.ask(second)["Error"], "the bind to come")
        self.assertEqual((self.state(second), self.bound()), ("reserved", []))
        self.assertEqual((self.bind_all([first]), early.result()), ([""], ""))
        self.assertEqual(self.bound(), ["g0", "g1"])

    def test_two_gangs_that_ask_in_turn_do_not_deadlock(self):
        holders = [self.run_pod(f"x{i}", node) for i, node in enumerate("aabb")]
        gangs = {"g": [], "h": []}
        for number, cards in enumerate((2, 1, 1)):
            for name, pods in gangs.items():
                pods.append(self.member(f"{name}{number}", 3, cards))
                self.refusal(pods[-1])
        self.assertIn("gang g is number 1 in the queue", self.refusal(gangs["g"][0]))
        for holder in holders[:3]:
            self.finish(holder)
        self.assertEqual(len(books(self.api)), 1)
        self.finish(holders[3])
        self.assertEqual(self.bind_all(gangs["g"]), [""] * 3)
        for pod in gangs["g"]:
            self.finish(pod)
        self.assertEqual(self.bind_all(gangs["h"]), [""] * 3)

    def test_single_pods_do_not_starve_a_gang(self):
        holders = [self.run_pod(f"x{i}", node) for i, node in enumerate("abab")]
        pods = self.gang("g", 2, 1, 1)
        for number, holder in enumerate(holders):
            self.finish(holder)
            self.refusal(self.create(f"single-{number}"))
        self.assertEqual(self.bind_all(pods), [""] * 3)

    def test_members_with_leases_get_earmarks_side_by_side(self):
        for node in "ab":
            self.run_pod(node, node, 2, {"berth/lease": "1h" if node == "a" else "9h"})
        for name, cards in (("g0", 2), ("g1", 1)):
            self.refusal(self.member(name, 2, cards, {"berth/lease": "1h"}))
        earmarks = [waiter["earmark"] for waiter in self.api.get("/v1/queue")["waiters"]]
        self.assertEqual(sorted(kept["placements"][0]["host"] for kept in earmarks), ["a", "b"])

    def test_a_gang_whose_members_fit_only_apart_keeps_nothing(self):
        self.gang("g", 2, 2, 1)
        for number, node in enumerate("aabb"):
            self.run_pod(f"single-{number}", node)

    def test_a_gang_that_can_never_fit_is_told(self):
        pods = self.gang("g", 2, 2, 2)
        self.await_touch(pods[0])
        self.assertRegex(self.refusal(pods[0]), "gang g is not in the queue: .*would not fit")

    def test_members_keep_to_their_own_nodes(self):
        free, tied = self.member("g0", 2, 2), self.member("g1", 2, 2)
        for nodes in "ab":
            self.ask(free)
            self.assertEqual(
                (self.await_node(tied, nodes), self.await_node(free) != nodes), (nodes, True)
            )
            self.finish(tied)
            self.await_state(free, None)
            tied = self.member("g1", 2, 2)

    def test_a_member_that_is_not_sent_to_its_node_gets_another(self):
        first, second = self.gang("g", 1, 1)
        node = self.await_node(first)
        self.assertEqual(self.await_node(second), node)
        early, other = self.begin_bind(first, node), "ab".replace(node, "")
        wait_until(lambda: "has not ended" in self.ask(first)["Error"], "the bind to come")
        self.assertEqual(self.await_node(second, other), other)
        last = self.begin_bind(second, other)
        if early.result():
            self.assertEqual(self.bind_all([first]), [""])
        self.assertEqual((last.result(), self.bound()), ("", ["g0", "g1"]))

    def test_a_member_deleted_before_its_bind_frees_all(self):
        first, second = self.gang("g", 2, 2)
        early = self.begin_bind(first, self.await_node(first))
        wait_until(lambda: "has not ended" in self.ask(first)["Error"], "the bind to come")
        self.finish(second)
        self.assertIn("so none is", early.result())
        self.assertEqual((books(self.api), self.bound()), ({}, []))
        self.ask(first)
        self.assertEqual(self.bind_all([self.member("g2", 2, 2), first]), ["", ""])

    def test_a_member_whose_binding_fails_keeps_its_room(self):
        pods = self.gang("g", 2, 2)
        rival = self.create("rival")
        self.refusal(rival)
        self.mock.hook = lambda call: (
            failure(403, "denied") if call.path.endswith("g1/binding") else call.perform()
        )
        self.assertIn("denied", self.bind_all(pods)[1])
        self.assertEqual((self.state(pods[1]), self.state(rival)), ("reserved", "queued"))
        self.mock.hook = self.mock.perform
        self.assertEqual(self.bind_all(pods[1:]), [""])

    def test_a_kill_between_two_bindings_keeps_the_room_of_the_rest(self):
        pods = self.gang("g", 2, 2)
        self.gang("h", 1, 1)
        self.mock.hook = lambda call: None if call.path.endswith("g1/binding") else call.perform()
        for pod in pods:
            self.begin_bind(pod, self.await_node(pod))
        wait_until(lambda: self.bound() == ["g0"], "the first Binding")
        self.daemon.kill()
        self.mock.hook = self.mock.perform
        self.restart()
        self.await_state(pods[1], "reserved")
        self.assertEqual((self.queue(), self.bind_all(pods[1:])), (["h"], [""]))

    def test_a_gang_keeps_its_place_and_its_grant_through_a_restart(self):
        holder = self.run_pod("x", "a")
        pods = self.gang("g", 2, 1, 1)
        self.refusal(self.create("single"))
        self.daemon.kill()
        self.mock.delete("pods", holder["metadata"]["name"])
        self.restart()
        for pod in pods:
            self.await_touch(pod)
            self.ask(pod)
        self.assertEqual((self.bind_all(pods), self.queue()), ([""] * 3, ["single"]))

    def test_a_gang_that_went_during_a_stop_leaves_the_queue(self):
        self.run_pod("x", "a")
        self.gang("g", 2, 2)
        self.daemon.stop()
        for name in ("g0", "g1"):
            self.mock.delete("pods", name)
        self.restart()
        self.assertEqual(self.queue(), [])

    def test_a_pod_beyond_the_size_waits_and_replaces_a_member(self):
        pods = self.gang("g", 1, 1)
        spare = self.member("g2", 2)
        self.assertIn("has its 2 pods", self.refusal(spare))
        self.assertEqual(self.bind_all(pods), ["", ""])
        self.assertIn("has its 2 pods", self.refusal(spare))
        self.finish(pods[0])
        self.await_touch(spare)
        self.assertEqual(self.bind_all([spare]), [""])

    def test_a_replacement_goes_before_a_gang_that_waits_for_the_cards_of_the_others(self):
        pods = self.gang("g", 2, 2)
        self.bind_all(pods)
        for name in ("h0", "h1"):
            self.refusal(self.create(name, 2, gang_notes("h", 2), priority=9))
        self.finish(pods[0])
        self.assertIn("as 3, and g1 as 2", self.refusal(wrong := self.member("g2", 3, 2)))
        self.mock.delete("pods", wrong["metadata"]["name"])
        self.assertEqual(self.bind_all([self.member("g3", 2, 2)]), [""])

    def test_a_replacement_does_not_pass_a_higher_priority(self):
        pods = self.gang("g", 1, 1)
        self.bind_all(pods)
        last = self.run_pod("x", "b" if pods[0]["spec"]["nodeName"] == "a" else "a", 2)
        self.finish(pods[0])
        filler = self.run_pod("y", pods[0]["spec"]["nodeName"])
        urgent = self.create("urgent", priority=9, preemptionPolicy="Never")
        self.refusal(urgent)
        self.assertIn("number 2 in the queue", self.refusal(replacement := self.member("g2", 2)))
        self.finish(filler)
        self.assertEqual((self.state(urgent), self.state(replacement)), ("reserved", None))
        self.finish(last)
        self.assertEqual(self.bind_all([replacement]), [""])

    def test_a_replacement_has_the_age_of_a_lost_member_only_if_it_asks_the_same(self):
        pods = self.gang("g", 1, 1)
        self.bind_all(pods)
        self.run_pod("x", "b" if pods[0]["spec"]["nodeName"] == "a" else "a", 2)
        self.finish(pods[0])
        self.run_pod("y", pods[0]["spec"]["nodeName"])
        self.refusal(self.create("earlier"))
        self.assertIn("number 2 in the queue", self.refusal(larger := self.member("g2", 2, 2)))
        self.mock.delete("pods", larger["metadata"]["name"])
        wait_until(lambda: self.queue() == ["earlier"], "the gang to leave the queue")
        self.assertIn("number 1 in the queue", self.refusal(self.member("g3", 2)))

    def test_a_replacement_that_waits_already_gets_the_room_of_its_predecessor(self):
        pods = self.gang("g", 2, 2)
        self.bind_all(pods)
        self.refusal(self.create("earlier"))
        self.mock.patch("pods", "g0", {"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}})
        replacement = self.member("g2", 2, 2)
        wait_until(lambda: "number 2 in the queue" in self.refusal(replacement), "its place")
        self.finish(pods[0])
        self.assertEqual(self.bind_all([replacement]), [""])

    def test_a_replacement_takes_what_is_kept_until_the_leases_of_the_others_end(self):
        lease = {"berth/lease": "9h"}
        pods = [self.member(name, 2, 2, lease) for name in ("g0", "g1")]
        self.ask(pods[0])
        self.bind_all(pods[::-1])
        for name, cards in (("h0", 2), ("h1", 1)):
            self.refusal(self.create(name, cards, gang_notes("h", 2), priority=9))
        self.finish(pods[0])
        self.assertEqual(self.bind_all([self.member("g2", 2, 2, lease)]), [""])

    def test_terminating_members_do_not_start_their_successors_singly(self):
        self.bind_all(self.gang("g", 1, 1))
        for name in ("g0", "g1"):
            self.mock.patch(
                "pods", name, {"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}}
            )
        successor = self.member("g2", 2)
        wait_until(lambda: "1 of its 2 pods" in str(self.ask(successor)), "the gang to begin anew")

    def test_sizes_that_disagree_are_refused(self):
        self.refusal(self.member("g0", 2))
        self.assertIn(
            "g0 gives berth/gang-size as 2, and g1 as 3", self.refusal(self.member("g1", 3))
        )
        self.assertEqual((books(self.api), self.queue()), ({}, []))

    def test_bad_annotations_are_refused(self):
        cases = [(gang_notes("g", size), "from 1 to 256") for size in (0, -1, "two", 1.5, 257)]
        cases += [(gang_notes(name, 2), "like a pod's") for name in ("a/b", "a,b", "g" * 64)]
        cases += [({"berth/gang": "g"}, "needs berth/gang-size")]
        cases += [({"berth/gang-size": "2"}, "needs berth/gang,")]
        for number, (notes, reason) in enumerate(cases):
            self.assertIn(reason, self.refusal(self.create(f"pod-{number}", notes=notes)))

    def test_a_client_cannot_name_a_gang(self):
        reply = self.api.send("PUT", "/v1/allocations/x", {"devices": [{}], "gang": "g"})
        self.assertEqual(reply.status, 400)
        self.assertIn("gang: only Berth sets it", reply.text)


class Deadlocks(GangCase):
    """Gangs g and h have a pod on a and on b, and each had another on a node that has gone."""

    settings = "node_lock = no\ngang_wait = 1s"

    def setUp(self):
        super().setUp()
        self.evicted, self.verdict = [], (201, {})
        self.mock.hook = self.serve
        for name in "cd":
            self.mock.put("nodes", hami_node(name))
        self.settle()
        for gang, nodes in (("g", "ac"), ("h", "bd")):
            pods = {node: self.member(f"{gang}{i}", 2, 2) for i, node in enumerate(nodes)}
            for node, pod in pods.items():
                self.ask(pod, node)
            binds = [self.begin_bind(p, self.await_node(p, node)) for node, p in pods.items()]
            self.assertEqual([bind.result() for bind in binds], ["", ""])
            self.finish(pods[nodes[1]])
            self.mock.delete("nodes", nodes[1])
        self.settle()

    def serve(self, call):
        if call.path.endswith(("/poddisruptionbudgets", "/events")):
            return 200, {}
        if not call.path.endswith("/eviction"):
            return call.perform()
        if self.verdict[0] == 201 and "dryRun" not in call.query:
            self.evicted.append(call.body["metadata"]["name"])
            self.mock.delete("pods", self.evicted[-1])
        return self.verdict

    def replace(self, gang, **spec):
        pod = self.create(f"{gang}2", 2, gang_notes(gang, 2), **spec)
        self.assertIn("in the queue", self.refusal(pod))
        return pod

    def await_warning(self, words):
        wait_until(lambda: words in self.daemon.log, "the warning")
        self.assertIn("until default_h_gang-1 leaves", self.daemon.log)
        self.assertEqual(self.evicted, [])

    def test_the_later_gang_is_evicted_and_runs_after_the_other(self):
        first, second = self.replace("g"), self.replace("h")
        self.assertEqual((self.bind_all([first]), self.evicted), ([""], ["h0"]))
        self.ask(again := self.member("h3", 2, 2))
        for name in ("g0", "g2"):
            self.finish(self.mock.objects["pods"][name])
        self.assertEqual(self.bind_all([second, again]), ["", ""])

    def test_the_lower_priority_loses(self):
        self.replace("g")
        self.assertEqual(
            (self.bind_all([self.replace("h", priority=9)]), self.evicted), ([""], ["g0"])
        )

    def test_a_refused_eviction_is_logged(self):
        self.verdict = failure(429, "it would violate the budget")
        self.replace("g")
        self.replace("h")
        self.await_warning("violate the budget")

    def test_nobody_is_evicted_for_a_gang_that_never_preempts(self):
        self.replace("g", preemptionPolicy="Never")
        self.replace("h")
        self.await_warning("preemptionPolicy: Never")

    def test_nobody_is_evicted_while_the_end_of_another_pod_would_do(self):
        self.mock.put("nodes", hami_node("e"))
        self.settle()
        other = self.run_pod("other", "e", 2)
        first = self.replace("g")
        self.replace("h")
        time.sleep(2.5)  # over twice gang_wait
        self.finish(other)
        self.assertEqual((self.bind_all([first]), self.evicted), ([""], []))


class WithTheNodeLock(GangCase):
    settings = "lock_wait = 2s"

    def lift(self, node):
        self.mock.patch("nodes", node, {"metadata": {"annotations": {LOCK: None}}})

    def test_two_gangs_take_turns_at_each_nodes_lock(self):
        pods = [self.member(name, 2) for name in ("g0", "g1", "h0", "h1")]
        for pod, node in zip(pods, "abba", strict=True):
            self.ask(pod, node)
        binds = [
            self.begin_bind(p, self.await_node(p, node))
            for p, node in zip(pods, "abba", strict=True)
        ]

        def serve():
            for node in "ab":
                holder = annotations(self.mock.objects["nodes"][node]).get(LOCK, "")
                if holder.split(",")[-1] in self.bound():
                    self.lift(node)
            return len(self.bound()) == 4

        wait_until(serve, "all to be bound")
        self.assertEqual([bind.result() for bind in binds], [""] * 4)

    def test_a_slow_device_plugin_does_not_cost_a_member_its_room(self):
        pods = [self.member(name, 2) for name in ("g0", "g1")]
        for pod in pods:
            self.ask(pod, "a")
        rival = self.create("rival")
        self.refusal(rival, "a")
        binds = [self.begin_bind(pod, self.await_node(pod, "a")) for pod in pods]
        (late,) = [pod for pod, bind in zip(pods, binds, strict=True) if LOCK in bind.result()]
        wait_until(lambda: LOCK in self.refusal(rival, "a"), "the lock to count as stuck")
        self.ask(late, "a")
        self.assertIn(LOCK, self.bind(late, "a"))
        self.assertEqual(self.state(late), "reserved")
        self.lift("a")
        self.settle()
        self.refusal(rival, "a")
        self.assertEqual(self.bind(late, self.await_node(late, "a")), "")


if __name__ == "__main__":
    unittest.main()
