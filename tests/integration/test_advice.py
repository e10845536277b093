"""What to do about a refusal: POST /v1/advice, and what `berth place` and `explain` make of it."""

import itertools
import json
import os
import re
import subprocess
import threading
import unittest
from datetime import datetime, timedelta, timezone
from http.server import BaseHTTPRequestHandler, HTTPServer

import harness
from harness import gpu_host

AWKWARD = [
    "a b",
    'it\'s "$(touch ran)" `touch ran`; touch ran #',
    "-rf",
    "--queue",
    "\\x41\\' !! ~ * {a,b} %s",
    "a,b",
    " padded ",
    "k=v",
    "gpu[1-2]",
    "!#:+",
    "right\u202eleft'\\",
    "no\u00a0break",
    "Zürich 東京",
]


def cards(count, **entry):
    return {"devices": [{"count": count} | entry]}


def run_in_bash(case, command):
    """In an empty folder, which it must leave empty."""
    folder = case.scratch_folder()
    path = f"{harness.BIN}:{os.environ['PATH']}"
    env = harness.environment({"PATH": path, "BERTH_SERVER": case.daemon.url})
    if case.daemon.ca_file:
        env["BERTH_CA_FILE"] = str(case.daemon.ca_file)
    done = subprocess.run(["bash", "-c", command], cwd=folder, env=env, capture_output=True)
    case.assertEqual((done.returncode, os.listdir(folder)), (0, []), (command, done.stderr))


class Advice(harness.DaemonCase):
    def setUp(self):
        super().setUp()
        self.api.put("/v1/hosts/a", gpu_host(4, zone="east"))
        self.api.put("/v1/hosts/b", gpu_host(2, 24576, model="L4", zone="west"))

    def place(self, name, count, **fields):
        return self.api.put(f"/v1/allocations/{name}", cards(count) | fields)

    def advise(self, request):
        return self.api.post("/v1/advice?plan=true", request)

    def steps(self, request, action):
        return [step for step in self.advise(request)["steps"] if step["action"] == action]

    def changes(self, request):
        """Each is tried, and must do what it says."""
        steps = self.steps(request, "change")
        for step in steps:
            state = self.api.put("/v1/allocations/try", step["request"])["state"]
            self.api.delete("/v1/allocations/try")
            self.assertEqual(state, "active" if "fits now" in step["detail"] else "queued")
        return [step["detail"].removesuffix(", which fits now") for step in steps]

    def test_it_tells_busy_from_closed_from_never(self):
        def verdicts():
            return [self.advise(cards(count))["verdict"] for count in (2, 4, 5)]

        self.assertEqual(verdicts(), ["fits", "fits", "never"])
        self.place("holder", 1, hosts=["a"])
        self.assertEqual(verdicts(), ["fits", "busy", "never"])
        self.api.post("/v1/hosts/a/cordon", {"reason": "new fans"})
        self.assertEqual(verdicts(), ["fits", "closed", "never"])
        self.assertRegex(self.advise(cards(4))["detail"], "a: is cordoned.*new fans")
        self.api.post("/v1/hosts/a/uncordon")
        self.api.post("/v1/hosts/a/heartbeat", {"devices": [{"id": "gpu3", "healthy": False}]})
        self.assertEqual(verdicts(), ["fits", "closed", "never"])
        self.assertIn("gpu3", self.advise(cards(4))["detail"])

    def test_a_used_quota_is_busy_and_one_that_is_too_small_is_never(self):
        self.daemon.berth("quota", "set", "ml", "--cards", "*=2")
        self.place("holder", 1, project="ml")
        self.assertEqual(self.advise(cards(2) | {"project": "ml"})["verdict"], "busy")
        advice = self.advise(cards(3) | {"project": "ml"})
        self.assertEqual([advice["verdict"], len(advice["steps"])], ["never", 1])
        self.assertIn("quota", advice["detail"])
        self.assertEqual(self.changes(cards(3) | {"project": "ml"}), ["1 card instead of 3"])

    def test_the_estimate_is_the_one_that_the_request_gets_and_asking_changes_nothing(self):
        self.place("holder", 4, lease_seconds=3600)
        for number, hours in enumerate([2, 9, 1, 5, 3, 8, 7, 6, 4, 12, 11, 1]):
            request = cards(4) | {"lease_seconds": hours * 3600}
            before = self.api.get("/v1/queue"), self.api.get("/v1/events")
            (told,) = self.steps(request, "queue")
            self.assertEqual((self.api.get("/v1/queue"), self.api.get("/v1/events")), before)
            got = self.api.put(f"/v1/allocations/w{number}", told["request"])["queue"]
            self.assertEqual(
                (told["position"], told["start_estimate"], told["detail"]),
                (
                    got["position"],
                    got["start_estimate"],
                    got["reason"].replace("is kept", "would be kept"),
                ),
            )
            self.assertNotIn("is kept", told["detail"])

    def test_one_that_ranks_ahead_of_an_earmark_would_start_at_once(self):
        self.place("holder", 1, hosts=["a"], lease_seconds=7300)
        self.place("waiter", 4, queue=True)
        request = cards(3) | {"priority": 1}
        self.assertEqual(self.changes(request), ["a lease of 2h", "2 cards instead of 3"])
        (told,) = self.steps(request, "queue")
        self.assertNotIn("position", told)
        self.assertEqual(self.api.put("/v1/allocations/vip", told["request"])["state"], "active")

    def test_a_full_queue_is_not_offered(self):
        self.daemon = self.start_daemon(config="[queue]\nwaiters = 0\n")
        self.api = self.daemon.api
        self.api.put("/v1/hosts/a", gpu_host(1))
        self.place("holder", 1)
        advice = self.advise(cards(1))
        self.assertEqual(advice["steps"], [])
        self.assertIn("It cannot wait", advice["detail"])

    def test_each_change_asks_for_as_much_as_fits(self):
        self.place("holder", 3, hosts=["a"])
        for request, expected in [
            (cards(2, models=["A100"]), ["any model, such as L4", "1 card instead of 2"]),
            (cards(2) | {"zone": "east"}, ["any zone, such as west", "1 card instead of 2"]),
            (cards(1) | {"instances": 9}, ["3 instances instead of 9"]),
            (cards(1, min_memory_mib=1 << 21), ["cards of at least 80 GiB instead of 2,048 GiB"]),
            (cards(1) | {"cpu_milli": 100500}, ["96 CPU cores instead of 100.5"]),
            (cards(1) | {"memory_mib": 1 << 20}, ["768 GiB of host memory instead of 1,024 GiB"]),
            (cards(1, models=["H100"]) | {"zone": "north"}, []),
        ]:
            with self.subTest(request):
                self.assertEqual(self.changes(request), expected)

    def test_what_can_never_fit_a_full_fleet_gets_a_change_that_can_wait(self):
        self.place("all", 2, instances=3)
        self.assertEqual(
            self.changes(cards(16)), ["4 cards instead of 16, which can wait in the queue"]
        )

    def test_a_lease_can_end_before_maintenance(self):
        start = datetime.now(timezone.utc) + timedelta(hours=5)
        self.api.post("/v1/hosts/a/cordon", {"from": start.strftime("%FT%TZ")})
        self.assertEqual(self.advise(cards(4))["verdict"], "closed")
        self.assertIn("a lease of 4h", self.changes(cards(4)))

    def test_a_project_gets_no_plan_and_no_name_of_another(self):
        self.place("theirs", 4, project="other")
        request = cards(4) | {"priority": 1}
        self.assertEqual(self.steps(request, "plan")[0]["detail"], "1 eviction")
        self.assertIn("theirs", self.steps(request, "queue")[0]["detail"])
        self.api.token = self.api.put("/v1/tokens/root", {"role": "admin"})["secret"]
        rights = {"role": "scheduler", "project": "ml"}
        self.api.token = self.api.put("/v1/tokens/ml", rights)["secret"]
        advice = self.advise(request)
        self.assertEqual([step["action"] for step in advice["steps"]], ["queue", "change"])
        self.assertEqual({step["request"]["project"] for step in advice["steps"]}, {"ml"})
        self.assertNotRegex(json.dumps(advice), 'theirs|"other"')

    def test_a_gang_is_refused_as_it_would_be_when_placed(self):
        for fields in ({"gang": "g"}, {"gang_size": 2}):
            request = cards(5) | fields
            self.assert_problem(
                self.api.send("POST", "/v1/advice", request), 400, "invalid", "gang"
            )
            page = self.api.post("/ui/data/fit", {"json": json.dumps(request)})
            self.assertIn("gang", page["faults"]["json"])

    def test_a_server_without_the_route_gives_the_refusal_alone(self):
        problem = self.api.send("PUT", "/v1/allocations/x", cards(5))

        class Older(BaseHTTPRequestHandler):
            def answer(self, status, body):
                self.rfile.read(int(self.headers["Content-Length"]))
                self.send_response(status)
                self.send_header("Content-Type", "application/problem+json")
                self.end_headers()
                self.wfile.write(body)

            def do_PUT(self):
                self.answer(409, problem.body)

            def do_POST(self):
                self.answer(404, b'{"code": "not_found", "detail": "no such route"}')

            def log_message(self, *_):
                pass

        with HTTPServer(("127.0.0.1", 0), Older) as server:
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            url = f"http://127.0.0.1:{server.server_port}"
            told = harness.run("berth", "--server", url, "place", "x", "--gpus", 5, expect=3).stderr
            server.shutdown()
        self.assertRegex(told, r"^berth: nothing fits\n\nWHY NOT.*\ntoo few such cards .*\n$")

    def test_a_plan_names_the_model_of_every_instance(self):
        plan = self.api.post("/v1/plans", cards(2) | {"instances": 3})
        models = [card["model"] for part in plan["placements"] for card in part["devices"]]
        self.assertCountEqual(models, ["NVIDIA A100"] * 4 + ["L4"] * 2)
        printed = self.daemon.berth("plan", "--gpus", 2, "--instances", 3).stdout
        self.assertEqual((printed.count("NVIDIA A100"), printed.count("L4")), (4, 2))

    def test_place_and_explain_give_the_same_advice_but_only_explain_seeks_a_plan(self):
        self.place("holder", 1, prefer_hosts=["a"], movable=True, lease_seconds=600)
        placed = self.daemon.berth("place", "NAME", "--gpus", 4, expect=3).stderr
        advice = placed[placed.index("\nIt would fit once") :]
        explained = self.daemon.berth("explain", "--gpus", 4, expect=3).stdout
        unsought = "See whether moves or evictions would make room."
        self.assertIn(unsought, advice)
        self.assertTrue(explained.endswith(advice.replace(unsought, "Make room, with 1 move.")))
        server = f"--server {self.daemon.url}"
        self.assertEqual(
            re.findall("(?m)^  (.*)", advice),
            [
                f"berth place NAME --gpus 4 --queue {server}",
                f"berth plan NAME --gpus 4 {server}",
                f"berth place NAME --gpus 3 {server}",
            ],
        )
        self.assertIn("Wait as number 1 in the queue, to start at about 2", advice)
        never = self.daemon.berth("place", "x", "--gpus", 5, "--queue", expect=3).stderr
        self.assertIn("Waiting would not help", never)
        batch = self.daemon.berth("explain", "--gpus", 1, "--instances", 6).stdout
        self.assertIn("5 instances instead of 6", batch)
        as_json = self.daemon.berth("place", "x", "--gpus", 4, "--json", expect=3)
        self.assertEqual(json.loads(as_json.stdout)["code"], "no_fit")
        self.assertNotIn("berth place", as_json.stderr)

    def test_the_pages_form_reads_a_text_as_the_tool_reads_that_flag(self):
        self.api.put("/v1/hosts/c", gpu_host(4, sharing="hami"))
        flags = ["gpus", "cpus", "memory", "lease", "share-memory", "share-cores", "model"]
        texts = ["2", "500m", "0,5", "50%", "1,500", "8\u00a0gb", "\ufeff2", "1e3", "L4, A100", ","]
        accepted = 0
        for flag, text in itertools.product(flags, texts):
            form = {"gpus": "1", "sharing": "hami", "share-memory": "1GiB", flag: text}
            read = self.api.post("/ui/data/fit", {"form": form, "only_read": True})
            words = [f"--{name}={value}" for name, value in form.items()]
            done = self.daemon.berth("place", "x", "--json", *words, expect=None)
            with self.subTest(flag=flag, text=text):
                self.assertEqual(flag in read.get("faults", {}), done.returncode == 2)
                if done.returncode == 0:
                    self.assertEqual(read["request"], json.loads(done.stdout)["request"])
                    self.api.delete("/v1/allocations/x")
                    accepted += 1
        self.assertGreater(accepted, 15)

    def check_command(self, name, request):
        """Runs the command that the tool gives for the queue."""
        refused = self.daemon.berth(
            "place", "--request", "-", "--", name, stdin=json.dumps(request), expect=3
        )
        command = re.search("(?m)^  (.*)", refused.stderr)[1]
        run_in_bash(self, command)
        (waiter,) = self.api.get("/v1/queue")["waiters"]
        (step,) = self.steps(request, "queue")
        self.assertEqual((waiter["id"], waiter["request"]), (name, step["request"]), command)
        self.daemon.berth("release", "--", name)
        return command

    def test_a_command_makes_the_request_whatever_its_names(self):
        self.place("all", 2, instances=3)
        for text in AWKWARD:
            name = text.replace("\u00a0", " ")
            for fields in [
                {"project": text, "owner": text},
                {"devices": [{"models": [text, "L4"]}]},
                {"exclude_hosts": [text]},
                {"labels": {"avoid": {text: text}}},
            ]:
                with self.subTest(fields):
                    self.check_command(name, cards(1) | fields)

    def test_flags_say_every_field_that_has_one(self):
        host = gpu_host(2, sharing="hami", zone="z", labels={"rack": "r1"})
        host["devices"].append({"id": "nic0", "type": "nic"})
        self.api.put("/v1/hosts/c", host)
        self.api.put("/v1/resources/watts", {"limit": 5000})
        self.api.post("/v1/hosts/c/cordon")
        request = {
            "devices": [
                {"type": "nic", "ids": ["nic0"]},
                {"sharing": "hami", "memory_percent": 50, "cores_percent": 5},
                {"sharing": "hami", "memory_mib": 1500, "strict_memory": True},
            ],
            "cpu_milli": 1125,
            "memory_mib": 2048,
            "labels": {"require": {"rack": "r1"}},
            "group": {"name": "g", "rule": "together", "over": "zone"},
            "uses": {"watts": 1500},
            "params": {"a": "1", "b": "2"},
            "policy": "pack",
            "priority": -5,
            "movable": True,
            "lease_seconds": 90061,
            "ttl_seconds": 61,
        }
        self.assertTrue(self.check_command("all", request).startswith("berth place all --count 1"))


if __name__ == "__main__":
    unittest.main()
