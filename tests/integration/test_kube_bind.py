"""Bind and the node lock, against a mock API server that fails at each step."""

import json
import os
import resource
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import product

from harness import wait_until
from kube_case import ClusterCase, running_pod
from kube_mock import failure
from kube_support import (
    DEVICES,
    LOCK,
    allocation_id,
    annotations,
    books,
    container,
    given,
    gpu_pod,
    hami_node,
)


def is_binding(call):
    return call.path.endswith("/binding")


class BindCase(ClusterCase):
    def setUp(self):
        super().setUp()
        self.pool = ThreadPoolExecutor(8)
        self.addCleanup(self.pool.shutdown)

    def pod(self, name, *containers, wishes=None, **spec):
        pod = gpu_pod(name, *containers, **spec)
        annotations(pod).update(wishes or {})
        return self.mock.put("pods", pod)

    def share(self, name, memory_mib=1000, **options):
        return self.pod(name, container(gpu=1, gpumem=memory_mib), **options)

    def lock(self):
        return annotations(self.mock.objects["nodes"]["a"]).get(LOCK, "")

    def set_lock(self, value):
        self.mock.patch("nodes", "a", {"metadata": {"annotations": {LOCK: value}}})


class Handover(BindCase):
    def test_what_hamis_device_plugin_reads(self):
        self.start(hami_node("a"), settings="")
        step = container("step", gpu=1, gpumem=9000)
        main = container(gpu=2, gpumem="3k", gpucores=30)
        pod = self.pod("p", container("logs"), main, initContainers=[step])
        self.assertEqual(self.schedule(pod), "")

        for_step, for_logs, for_main = given(pod)
        big, small = (card for card, _, _ in for_main)
        self.assertEqual((for_step, for_logs), ([(big, 9000, 0)], []))
        self.assertEqual(for_main, [(big, 3000, 30), (small, 3000, 30)])
        held = ("a", sorted([(big, 9000, 30), (small, 3000, 30)]))
        self.assertEqual(books(self.api), {allocation_id(pod): held})
        written = annotations(pod)
        self.assertEqual(written["hami.io/vgpu-devices-to-allocate"], written[DEVICES])
        self.assertEqual(written["hami.io/bind-phase"], "allocating")
        self.assertAlmostEqual(int(written["hami.io/bind-time"]), time.time(), delta=600)
        self.assertEqual(written["hami.io/vgpu-node"], "a")
        self.assertEqual(pod["metadata"]["labels"], {"hami.io/vgpu-node": "a"})
        since, *holder = self.lock().split(",")
        self.assertEqual(holder, ["default", "p"])
        datetime.strptime(since, "%Y-%m-%dT%H:%M:%SZ")

        # A daemon with a new database comes to the same books from the annotations alone.
        self.daemon.stop()
        self.start()
        self.assertEqual(books(self.api), {allocation_id(pod): held})

    def test_hami_before_init_containers(self):
        self.start(hami_node("a", 1), settings="hami_lists_init_containers = no")
        self.assertIn(
            "init containers", self.schedule(self.pod("q", initContainers=[container(gpu=1)]))
        )
        pod = self.share("p", initContainers=[container("step")])
        self.assertEqual(self.schedule(pod), "")
        self.assertEqual(annotations(pod)[DEVICES], "GPU-a-0,NVIDIA,1000,0:;")

    def test_mig_positions(self):
        places = [{"start": start, "size": 4} for start in (0, 4)]
        profile = {"name": "3g.20gb", "memoryMB": 19968, "placements": places}
        self.start(hami_node("a", 1, 40960, mode="mig", migProfiles=[profile]))
        pod = self.pod("p", container(gpu=2, gpumem=8000))
        self.assertEqual(self.schedule(pod), "")
        cuts = json.loads(annotations(pod)["hami.io/vgpu-mig-allocations"])
        self.assertEqual(
            [(c["deviceIndex"], c["profile"]) for c in cuts], [(0, "3g.20gb"), (1, "3g.20gb")]
        )
        self.assertCountEqual([cut["placement"] for cut in cuts], places)
        before = books(self.api)
        self.daemon.stop()
        self.start()
        self.assertEqual(books(self.api), before)
        self.assertEqual(self.filter(self.share("q"))["NodeNames"], [])

    def test_volcano(self):
        node = hami_node("a")
        node["metadata"]["annotations"] = {"volcano.sh/node-vgpu-register": "G0,4,1600,T4,true,:"}
        self.start(node, hami_node("b"), settings="volcano_memory_factor = 10")
        limits = {"volcano.sh/vgpu-number": "1", "volcano.sh/vgpu-memory": "300"}
        pod = self.pod("p", container("logs"), container() | {"resources": {"limits": limits}})
        self.assertEqual(self.filter(pod)["NodeNames"], ["a"])
        self.assertEqual(self.bind(pod, "a"), "")
        self.assertEqual(annotations(pod)["volcano.sh/devices-to-allocate"], "G0,NVIDIA,300,0:")
        self.assertEqual(books(self.api), {allocation_id(pod): ("a", [("G0", 3000, 0)])})

    def test_volcanos_plugin_never_has_two_pods_to_choose_from(self):
        node = hami_node("a")
        node["metadata"]["annotations"] = {"volcano.sh/node-vgpu-register": "G0,4,1600,T4,true,:"}
        self.start(node, settings="lock_wait = 60s")
        limits = {"volcano.sh/vgpu-number": "1", "volcano.sh/vgpu-memory": "300"}
        first, second, third = (
            self.pod(name, container() | {"resources": {"limits": limits}}) for name in "pqr"
        )
        self.assertEqual(self.bind(first, "a"), "")
        waiting = self.pool.submit(self.bind, second, "a")
        wait_until(lambda: allocation_id(second) in books(self.api), "the second's cards")
        self.settle()
        self.assertNotIn("berth/touched", annotations(second))
        served = {"metadata": {"annotations": {"volcano.sh/bind-phase": "success"}}}
        self.mock.patch("pods", "p", served)
        self.assertEqual(waiting.result(), "")

        # Another daemon sees from the pods alone that the second has not been served.
        self.daemon.stop()
        self.start(settings="lock_wait = 1ms")
        self.assertIn("the pod before", self.bind(third, "a"))
        self.assertNotIn(allocation_id(third), books(self.api))
        wait_until(lambda: "not served" in str(self.filter(third)), "the node to close")
        self.mock.delete("pods", "q")
        wait_until(lambda: self.schedule(third) == "", "the third's turn")

        # The plugin has served it but failed to say so, and its image never arrives.
        struck_out = {"metadata": {"annotations": {"volcano.sh/devices-to-allocate": ""}}}
        self.mock.patch("pods", "r", struck_out)
        fourth = self.pod("s", container() | {"resources": {"limits": limits}})
        wait_until(lambda: self.schedule(fourth) == "", "the fourth's turn")

    def test_volcanos_queue_may_outlast_lock_wait(self):
        node = hami_node("a")
        node["metadata"]["annotations"] = {"volcano.sh/node-vgpu-register": "G0,16,1600,T4,true,:"}
        self.start(node, settings="lock_wait = 2s")

        def serve_at_once(call):
            if call.path.endswith("/binding"):
                call.body["metadata"]["annotations"]["volcano.sh/bind-phase"] = "success"
            return call.perform()

        self.mock.hook = serve_at_once  # a turn then takes a tick, of 250 ms
        limits = {"volcano.sh/vgpu-number": "1", "volcano.sh/vgpu-memory": "10"}
        asked = container() | {"resources": {"limits": limits}}
        pods = [self.pod(f"p{number}", asked) for number in range(14)]
        with ThreadPoolExecutor(14) as pool:
            self.assertEqual(list(pool.map(lambda pod: self.bind(pod, "a"), pods)), [""] * 14)

    def renamed_node(self):
        node = hami_node("a", 1)
        node["status"]["allocatable"] |= {"nvidia.com/gpu": "0", "nvidia.com/vgpu": "10"}
        return node

    def test_hamis_own_names_factor_and_defaults(self):
        plain = hami_node("b", 1, slots=1)
        plain["metadata"]["annotations"] = {}
        settings = """node_lock = no
hami_resource_count_name = nvidia.com/vgpu
hami_resource_memory_name = nvidia.com/vmem
hami_resource_memory_percentage_name = nvidia.com/vpart
hami_resource_core_name = nvidia.com/vcores
hami_memory_factor = 1024
hami_default_memory = 500
hami_default_cores = 15"""
        self.start(self.renamed_node(), plain, settings=settings)
        for limits, share in [
            ({"vmem": 2}, (2048, 15)),
            ({"vcores": 5}, (500, 5)),
            ({"vpart": 25, "vcores": 0}, (4096, 0)),
            ({}, (500, 100)),
        ]:
            pod = self.pod("p" + "".join(limits), container(vgpu=1, **limits))
            self.assertEqual(self.filter(pod)["NodeNames"], ["a"])
            self.assertEqual(self.bind(pod, "a"), "")
            self.assertEqual(given(pod), [[("GPU-a-0", *share)]])
            self.assertEqual(books(self.api), {allocation_id(pod): ("a", [("GPU-a-0", *share)])})
            self.mock.delete("pods", pod["metadata"]["name"])
            wait_until(lambda: not books(self.api), "the release")
        self.assertEqual(self.filter(self.pod("two", container(vgpu=2)))["NodeNames"], [])
        self.assertEqual(self.filter(self.pod("usual", container(gpu=1)))["NodeNames"], ["b"])

    def test_names_that_berthd_was_not_told_of(self):
        theirs = running_pod("theirs", "a", "GPU-a-0,NVIDIA,1000,0:;")
        theirs["spec"]["containers"] = [container(vgpu=1)]
        self.mock.put("pods", theirs)
        self.start(self.renamed_node(), hami_node("b"))
        self.assertIn("node a: it offers its cards as nvidia.com/vgpu", self.daemon.log)
        self.assertEqual(books(self.api), {allocation_id(theirs): ("a", [("GPU-a-0", 1000, 0)])})
        pod = self.pod("p", container(vgpu=2))
        self.assertNotIn("a", self.filter(pod)["NodeNames"])
        self.assertIn("hami_resource_count_name", self.bind(pod, "a"))
        pod = self.pod("q", container(gpu=1, vmem=100))
        self.assertIn("vmem: is not a resource that Berth knows", self.bind(pod, "b"))

    def test_nvidias_own_plugin_needs_only_the_count(self):
        node = hami_node("a")
        labels = {"nvidia.com/gpu.count": "3", "nvidia.com/gpu.product": "Tesla-T4"}
        node["metadata"] = {"name": "a", "labels": labels}
        node["status"]["allocatable"]["nvidia.com/gpu"] = "3"
        self.pod("theirs", nodeName="a")
        self.start(node, settings="")
        pod = self.pod("p", container(gpu=2))
        self.assertEqual(self.schedule(pod), "")
        self.assertEqual((list(annotations(pod)), self.lock()), (["berth/touched"], ""))
        self.assertEqual(self.filter(self.pod("q"))["NodeNames"], [])

    def test_bind_without_a_filter_and_twice(self):
        self.start(hami_node("a"), hami_node("b"))
        pod, plain = self.share("p"), self.pod("plain", container())
        for _ in range(2):
            self.assertEqual((self.bind(pod, "a"), self.bind(plain, "a")), ("", ""))
        self.assertIn("another node", self.bind(pod, "b"))
        self.assertEqual(sum(map(is_binding, self.mock.calls)), 2)
        self.assertEqual(list(books(self.api)), [allocation_id(pod)])


class KnownFaults(BindCase):
    def burst(self, pods):
        """Every filter comes before every bind, as in the worst of bursts."""
        self.assertEqual([self.filter(pod)["NodeNames"] for pod in pods], [["a"]] * len(pods))
        return list(self.pool.map(lambda pod: self.bind(pod, "a"), pods))

    def test_simultaneous_pods_do_not_overfill_a_card(self):
        self.start(hami_node("a", 8, 24576))
        self.assertEqual(self.schedule(self.pod("seven", container(gpu=7))), "")
        errors = self.burst([self.share(name, 12288) for name in "xyz"])
        self.assertEqual((errors.count(""), len(books(self.api))), (2, 3))
        self.assertIn("12,288 MiB", max(errors))

    def test_simultaneous_pods_keep_their_own_limits(self):
        self.start(hami_node("a", 2, 24576))
        pods = [self.share("large", 24576), self.share("small", 600)]
        self.assertEqual(self.burst(pods), ["", ""])
        self.assertEqual([given(pod)[0][0][1] for pod in pods], [24576, 600])

    def test_each_container_takes_a_slot_also_after_a_restart(self):
        self.start(hami_node("a", 1, slots=3))
        two = [container(name, gpu=1, gpumem=10) for name in "xy"]
        self.assertEqual(self.schedule(self.pod("first", *two)), "")
        self.daemon.kill()
        self.restart()
        self.assertEqual(self.filter(self.pod("second", *two))["NodeNames"], [])
        self.assertEqual(self.schedule(self.share("third")), "")

    def test_pinned_cards(self):
        self.start(hami_node("a", 4))
        first, second = (
            self.pod(name, container(gpu=2), wishes={"nvidia.com/use-gpuuuid": cards})
            for name, cards in [("first", "GPU-a-2,GPU-a-3"), ("second", "GPU-a-1, GPU-a-2")]
        )
        self.assertEqual(self.schedule(first), "")
        self.assertCountEqual([card for card, _, _ in given(first)[0]], ["GPU-a-2", "GPU-a-3"])
        self.assertNotEqual(self.bind(second, "a"), "")
        self.assertEqual(len(books(self.api)), 1)


class Failures(BindCase):
    def test_a_refusal_at_any_step_leaves_nothing_held(self):
        self.start(hami_node("a"), settings="")
        pod = self.share("p")
        for ending in "/nodes/a", "/pods/p", "/binding":
            with self.subTest(ending):
                self.mock.hook = lambda call, ending=ending: (
                    failure(403, "denied by policy")
                    if call.path.endswith(ending)
                    else call.perform()
                )
                self.assertIn("denied by policy", self.schedule(pod))
                self.assertEqual(books(self.api), {})
                self.assertNotIn(DEVICES, annotations(pod))
                wait_until(lambda: not self.lock(), "the lock to be lifted")

    def test_a_passing_failure_at_any_step_fails_no_bind(self):
        def hang_up(call):
            raise ConnectionError

        def lose_answer(call):
            call.perform()
            return failure(500, "etcdserver: request timed out")

        self.start(hami_node("a"), settings="")
        faults = [lambda call: failure(429, "too many requests"), hang_up, lose_answer]
        for number, (step, fault) in enumerate(product(("/nodes/a", "/pods/", "/binding"), faults)):
            # libcurl itself sends a request again if an idle connection was closed.
            left = [fault] * (2 if fault is hang_up else 1)
            self.mock.hook = lambda call, step=step, left=left: (
                left.pop()(call) if left and step in call.path else call.perform()
            )
            with self.subTest(step=step, number=number):
                self.assertEqual((self.schedule(self.share(f"p{number}")), left), ("", []))
                self.assertEqual(len(books(self.api)), number + 1)
            self.set_lock(None)
            self.settle()

    def test_a_refusal_does_not_settle_an_earlier_binding_that_is_in_doubt(self):
        self.start(hami_node("a"))
        sent = []

        def fail(call):
            if not is_binding(call):
                return call.perform()
            sent.append(call)
            return failure(504, "timed out") if len(sent) == 1 else failure(403, "denied")

        self.mock.hook = fail
        self.assertNotEqual(self.schedule(self.share("p")), "")
        self.assertEqual((books(self.api), sent[0].perform()[0]), ({}, 409))

    def test_a_pod_that_was_replaced_is_not_bound(self):
        self.start(hami_node("a"))
        old = self.share("p")
        self.filter(old)
        self.mock.is_silent = True
        self.mock.delete("pods", "p")
        new = self.share("p")
        self.assertNotEqual(self.bind(old, "a"), "")
        self.assertEqual((new["spec"].get("nodeName"), books(self.api)), (None, {}))

    def test_a_pod_that_is_changed_just_before_its_binding_keeps_its_cards(self):
        self.start(hami_node("a"))
        for name, changes in (("once", 1), ("always", 99)):
            edits = []

            def edit(call, name=name, changes=changes, edits=edits):
                if is_binding(call) and len(edits) < changes:
                    edits.append(call)
                    self.mock.patch("pods", name, {"metadata": {"labels": {"n": str(len(edits))}}})
                return call.perform()

            self.mock.hook = edit
            self.assertEqual(self.schedule(self.share(name)) == "", changes == 1)
            self.assertEqual((len(edits), len(books(self.api))), (min(changes, 3), 1))

    def test_a_binding_whose_answer_is_lost_keeps_its_cards(self):
        self.start(hami_node("a"), settings="timeout = 1s")
        self.mock.is_silent = True
        self.mock.hook = lambda call: [call.perform(), None][is_binding(call)]
        pod = self.share("p")
        self.assertEqual(self.schedule(pod), "")
        self.assertEqual(list(books(self.api)), [allocation_id(pod)])

    def test_a_binding_in_doubt_is_held_until_read_back_and_cannot_land_late(self):
        self.start(hami_node("a", 1), settings="timeout = 1s")
        late = []

        def swallow(call):
            if is_binding(call):
                return late.append(call)
            return failure(503, "overloaded") if late else call.perform()

        self.mock.hook = swallow
        pod = self.pod("p")
        self.assertIn("cards are held", self.schedule(pod))
        self.assertEqual(list(books(self.api)), [allocation_id(pod)])
        self.assertIn("last bind", self.filter(pod)["Error"])
        self.assertEqual(self.filter(self.pod("q"))["NodeNames"], [])

        self.mock.hook = self.mock.perform
        wait_until(lambda: not books(self.api) and not self.lock(), "the release")
        self.assertEqual(late[0].perform()[0], 409)

    def test_the_cards_are_on_disk_before_the_binding_and_settled_after_a_crash(self):
        self.start(hami_node("a"), settings="")
        late = []
        self.mock.hook = lambda call: late.append(call) if is_binding(call) else call.perform()
        pod = self.share("p")
        self.pool.submit(self.schedule, pod)
        wait_until(lambda: late, "the Binding")
        self.daemon.kill()
        self.mock.hook = lambda call: failure(503, "overloaded")
        self.daemon.start()
        self.assertEqual(list(books(self.api)), [allocation_id(pod)])
        self.assertIn("not been listed", self.bind(self.share("q"), "a"))

        self.mock.hook = self.mock.perform
        wait_until(lambda: not books(self.api) and not self.lock(), "the release")
        self.assertEqual(late[0].perform()[0], 409)
        self.assertEqual(self.schedule(pod), "")

    @unittest.skipIf("BERTH_TEST_DB" in os.environ, "it needs berthd to write the database")
    def test_a_full_disk_binds_nothing_and_forgets_no_running_pod(self):
        self.start(hami_node("a", 1))
        pid, limit = self.daemon.process.pid, resource.RLIMIT_FSIZE
        usual = resource.prlimit(pid, limit)
        resource.prlimit(pid, limit, (4096, usual[1]))
        pod = self.share("p")
        self.filter(pod)
        self.assertNotEqual(self.bind(pod, "a"), "")
        self.assertEqual((pod["spec"].get("nodeName"), books(self.api)), (None, {}))

        theirs = self.mock.put("pods", running_pod("theirs", "a", "GPU-a-0,NVIDIA,16384,0:;"))
        wait_until(lambda: "listed again" in self.daemon.log, "the failed adoption")
        resource.prlimit(pid, limit, usual)
        self.assertNotEqual(self.bind(pod, "a"), "")
        wait_until(lambda: list(books(self.api)) == [allocation_id(theirs)], "the adoption")

    def test_stopping_answers_an_open_bind(self):
        self.start(hami_node("a"))
        self.mock.hook = lambda call: None if is_binding(call) else call.perform()
        outcome = self.pool.submit(self.schedule, self.share("p"))
        wait_until(lambda: any(map(is_binding, self.mock.calls)), "the Binding")
        self.daemon.stop()
        self.assertIn("stopping", outcome.result())


class Burst(BindCase):
    def test_binds_go_by_the_version_shown_and_the_labels_follow(self):
        self.start(hami_node("a", 8))
        pods = [self.pod(f"p{number}", container(gpu=1, gpumem=100)) for number in range(80)]
        for pod in pods:
            self.filter(pod)
        for pod in pods[::2]:
            self.mock.patch("pods", pod["metadata"]["name"], {"metadata": {"labels": {"a": "b"}}})
        self.assertEqual(list(self.pool.map(lambda pod: self.bind(pod, "a"), pods)), [""] * 80)
        self.daemon.kill()
        self.restart()

        def labels():
            return {pod["metadata"].get("labels", {}).get("hami.io/vgpu-node") for pod in pods}

        wait_until(lambda: labels() == {"a"}, "the labels")
        self.assertEqual(books(self.api).keys(), set(map(allocation_id, pods)))


class NodeLock(BindCase):
    def test_binds_queue_for_the_lock(self):
        self.start(hami_node("a"), settings="")
        pods = {name: self.share(name) for name in "xyz"}
        outcomes = self.pool.map(self.schedule, pods.values())
        served = []
        for _ in pods:
            name = wait_until(self.lock, "the lock").split(",")[-1]
            wait_until(lambda name=name: "nodeName" in pods[name]["spec"], "the Binding")
            served.append(name)
            self.assertCountEqual([n for n in pods if "nodeName" in pods[n]["spec"]], served)
            self.set_lock(None)
        self.assertEqual(list(outcomes), [""] * 3)

    def test_a_node_whose_lock_nobody_lifts_is_passed_over(self):
        self.start(hami_node("a"), hami_node("b"), settings="lock_wait = 1s")
        self.assertEqual(self.bind(self.share("first"), "a"), "")
        second = self.share("second")
        self.assertIn(LOCK, self.bind(second, "a"))
        self.assertEqual((len(books(self.api)), self.filter(second)["NodeNames"]), (1, ["b"]))
        self.assertTrue(self.lock().endswith(",first"))
        self.mock.delete("pods", "first")
        wait_until(lambda: self.filter(second)["NodeNames"] == ["a", "b"], "the node to open")

    def test_a_lock_that_the_watch_has_not_shown_yet_is_not_taken(self):
        self.mock.put("pods", running_pod("theirs", "a", "GPU-a-0,NVIDIA,1,0:;"))
        self.start(hami_node("a"), settings="lock_wait = 1s")
        self.mock.is_silent = True
        self.set_lock("2030-01-01T00:00:00+08:00,default,theirs")
        self.assertIn(LOCK, self.schedule(self.share("p")))
        self.assertTrue(self.lock().endswith(",theirs"))

    def test_a_late_answer_does_not_hide_a_newer_lock(self):
        self.start(hami_node("a"), settings="")

        def overtake(call):
            answer = call.perform()
            if call.method == "PATCH":
                self.mock.hook = self.mock.perform
                self.set_lock("2030-01-01T00:00:00Z,default,newer")
                self.settle()
            return answer

        self.mock.hook = overtake
        self.set_lock("2030-01-01T00:00:00Z,default,older")
        wait_until(lambda: any("newer" in c.path for c in self.mock.calls), "a look at the second")

    def test_the_lock_of_a_pod_that_needs_none_is_broken(self):
        self.start(hami_node("a"), settings="timeout = 1s")
        self.pod("elsewhere", container(), nodeName="b")
        self.pod("abandoned")
        for name in "gone", "elsewhere", "abandoned":
            self.set_lock(f"2030-01-01T00:00:00Z,default,{name}")
            wait_until(lambda: not self.lock(), f"the lock of {name} to be broken")


if __name__ == "__main__":
    unittest.main()
