"""What the routes under /v1 add to the ledger: strict input, pages, filters and the summary."""

import json
import unittest
from urllib.parse import quote

from contract import OPERATIONS, ContractCase
from harness import FIXTURES, gpu_host, host_with_conditions, wait_until

ONE_GPU = {"devices": [{}]}


def share(memory_mib, **fields):
    return {"devices": [{"sharing": "hami", "memory_mib": memory_mib}]} | fields


def ids(page):
    return [allocation["id"] for allocation in page["allocations"]]


class BadInput(ContractCase):
    def setUp(self):
        super().setUp()
        self.api.put("/v1/hosts/a", gpu_host(3, labels={"rack": "r1"}))
        self.api.put("/v1/allocations/vm", ONE_GPU | {"instances": 2})
        self.before = self.state()

    def state(self):
        return [
            self.api.get(f"/v1/{kind}") for kind in ("hosts", "allocations", "quotas", "events")
        ]

    def assert_refused(self, cases):
        for method, path, body, detail in cases:
            with self.subTest(f"{method} {path} {body}"):
                self.assert_problem(self.api.send(method, path, body), 400, "invalid", detail)
        self.assertEqual(self.state(), self.before)

    def test_a_bad_body_is_named_and_changes_nothing(self):
        new = gpu_host(1, name="new")
        sick = {"id": "gpu2", "healthy": False, "telemetry": {"xid": 79}}
        guest = {"id": "g", "host": "a", "devices": [{"id": "gpu2"}]}
        census = {"owner": "kvm", "workloads": []}
        to_all = [
            (
                "/v1/hosts",
                {"hosts": [new, {"name": "b", "devices": [{}]}]},
                "hosts[1].devices[0].id",
            ),
            ("/v1/hosts", {"hosts": [new, {}]}, "hosts[1].name: is required"),
            ("/v1/hosts", {"hosts": [new], "take_over": True}, "take_over: is not a known field"),
            ("/v1/hosts", {"hosts": [new, new]}, "new"),
            ("/v1/hosts/a/heartbeat", {"devices": [sick, {"healthy": True}]}, "devices[1].id"),
            ("/v1/hosts/a/heartbeat", {"devices": [sick | {"healthy": "no"}]}, "healthy"),
            ("/v1/hosts/a/cordon", {"device": ["gpu2"]}, "device: is not a known field"),
            ("/v1/hosts/a/cordon", {"devices": []}, "devices: must name at least one"),
            ("/v1/hosts/a/cordon", {"reason": "\x1b[2J"}, "reason: has a control character"),
            ("/v1/cordon", {"labels": {}}, "labels"),
            ("/v1/cordon", {"reason": "all"}, "labels: is required"),
            ("/v1/hosts/a/replace", {"old": "gpu0"}, "new: is required"),
            ("/v1/hosts/a/drain", {"apply": True}, "apply: is not a known field"),
            ("/v1/candidates", {"devices": [{"count": 0}]}, "devices[0].count"),
            ("/v1/allocations/vm/confirm", {"instance": 1}, "instance: is not a known field"),
            ("/v1/allocations/vm/amend", {"cpu_milli": 0.5}, "cpu_milli: must be a whole number"),
            ("/v1/allocations/vm/move", {"hosts": "b"}, "hosts: must be an array"),
            ("/v1/adoptions", {"allocations": [guest, {"id": "h"}]}, "allocations[1].host"),
            ("/v1/reconcile", census | {"listed_at": "yesterday"}, "listed_at"),
            ("/v1/reconcile", {"owner": "kvm"}, "workloads: is required"),
            ("/v1/plans/apply", {"plan": {}, "id": "x"}, "request: is required"),
            ("/v1/plans/apply", {"plan": {"moves": [{}]}}, "plan.moves[0].id: is required"),
        ]
        self.assert_refused(
            [("POST", *case) for case in to_all]
            + [
                ("PUT", "/v1/hosts/a", b"", "the text is empty"),
                ("PUT", "/v1/hosts/a", b'{\n  "zone": "a"\n  "cpu_milli": 1}', "line 3, column 3"),
                ("PUT", "/v1/hosts/a", {"Zone": "b"}, "Zone: is not a known field"),
                ("PUT", "/v1/hosts/a/settings", {"cpu_overcommit": 0}, "cpu_overcommit"),
                ("PUT", "/v1/quotas/ml", {"cards": {"A100": "8"}}, "cards.A100"),
                ("PUT", "/v1/allocations/new", b"[" * 10000, "the nesting is too deep"),
                ("PUT", "/v1/allocations/new", share("16Gi"), "devices[0].memory_mib"),
                ("PUT", "/v1/allocations/new", share(4294967296), "devices[0].memory_mib"),
                ("PUT", "/v1/allocations/" + "x" * 256, ONE_GPU, "the limit is 255"),
                ("DELETE", "/v1/allocations/vm", {"instance": 1}, "instance: is not a known field"),
            ]
        )

    def test_a_bad_query_is_named_and_changes_nothing(self):
        self.assert_refused(
            [
                ("GET", "/v1/device-counts?min_memory_mb=1", None, "min_memory_mb"),
                ("GET", "/v1/device-counts?min_memory_mib=40GiB", None, "min_memory_mib"),
                ("GET", "/v1/device-counts?sharing=shared", None, "sharing"),
                ("GET", "/v1/hosts?limit=0", None, "limit"),
                ("GET", "/v1/allocations?state=running", None, "state"),
                ("GET", "/v1/events?after=x", None, "after"),
                ("GET", "/v1/usage?from=01/02/2025", None, "from"),
                ("GET", "/v1/usage?from=2025-02-01&to=2025-01-01", None, "to: must not be before"),
                ("PUT", "/v1/hosts/b?take_over=maybe", gpu_host(), "take_over"),
                ("DELETE", "/v1/allocations/vm?instance=", None, "instance"),
                ("DELETE", "/v1/allocations/vm?instance=0&instance=1", None, "instance"),
            ]
        )

    def test_no_route_ignores_an_unknown_field_or_parameter(self):
        cases = []
        for (method, template), operation in OPERATIONS.items():
            path = template.format(name="a", id="vm", project="ml")
            if path.startswith("/v1/"):
                cases.append((method, path + "?colour=red", None, "colour"))
                if "requestBody" in operation:
                    cases.append((method, path, {"colour": "red"}, ""))
        self.assert_refused(cases)


class Hosts(ContractCase):
    def test_put_accepts_what_get_returns_and_changes_nothing(self):
        document = json.loads((FIXTURES / "wire" / "host.json").read_text())
        self.api.put("/v1/hosts/gpu-1", document)
        self.api.put("/v1/hosts/gpu-1/settings", {"projects": ["ml"]})
        self.api.post("/v1/hosts/gpu-1/cordon?reason=new%20fans")
        shown = self.api.get("/v1/hosts/gpu-1")
        self.assertEqual((shown["state"], shown["cordon_reason"]), ("cordoned", "new fans"))
        self.assertEqual(self.api.put("/v1/hosts/gpu-1", shown), shown)

    def test_sending_back_a_lost_card_does_not_revive_it(self):
        self.api.put("/v1/hosts/a", gpu_host(2))
        self.api.put("/v1/allocations/vm", {"devices": [{"ids": ["gpu1"]}]})
        shown = self.api.put("/v1/hosts/a", gpu_host(1))
        self.assertEqual(self.api.put("/v1/hosts/a", shown), shown)
        self.assertTrue(self.api.get("/v1/allocations/vm")["degraded"])

    def test_a_heartbeat_changes_only_what_it_says(self):
        self.api.put("/v1/hosts/a", gpu_host(1))
        for report in ({"telemetry": {"temperature_c": 50}}, {"healthy": False}, {}):
            self.api.post("/v1/hosts/a/heartbeat", {"devices": [{"id": "gpu0"} | report]})
        (card,) = self.api.get("/v1/hosts/a")["devices"]
        self.assertEqual((card["healthy"], card["telemetry"]["temperature_c"]), (False, 50))
        newer = b'{"devices": [{"id": "gpu0", "telemetry": {"power_watts": 300}}]}'
        self.assertEqual(self.api.send("POST", "/v1/hosts/a/heartbeat", newer).status, 204)

    def test_counts_cover_every_mode_unless_one_is_named(self):
        self.api.put("/v1/hosts/a", gpu_host(2))
        self.api.put("/v1/hosts/b", gpu_host(1, sharing="hami", model="NVIDIA L4"))
        self.api.put("/v1/hosts/c", {"devices": [{"id": "eth0", "type": "nic"}]})
        for query, expected in [
            ("", {"a": 2, "b": 1}),
            ("sharing=&host=&model=", {"a": 2, "b": 1}),
            ("sharing=hami", {"b": 1}),
            ("model=a100", {"a": 2}),
            ("host=b", {"b": 1}),
            ("type=nic", {"c": 1}),
            ("min_memory_mib=81921", {}),
        ]:
            with self.subTest(query):
                counts = self.api.get(f"/v1/device-counts?{query}")
                self.assertEqual({row["host"]: row["count"] for row in counts["hosts"]}, expected)
                self.assertEqual(counts["total"], sum(expected.values()))
        self.assert_problem(self.api.send("GET", "/v1/device-counts?host=d"), 404, "not_found")

    def test_conditions_are_given_only_if_asked_for_and_can_be_put_back(self):
        """The released `berth import` refuses a field of a host that it does not know."""
        self.api.put("/v1/hosts/mute", gpu_host(heartbeat_ttl_seconds=1))
        since = wait_until(
            lambda: host_with_conditions(self.api, "mute").get("silent_since"), "silence"
        )
        self.api.post("/v1/hosts/mute/cordon")
        for path in ("/v1/hosts", "/v1/hosts/mute"):
            self.assertNotIn("silent_since", self.api.send("GET", path).text)
        host = host_with_conditions(self.api, "mute")
        self.assertEqual(host["silent_since"], since)
        self.api.put("/v1/hosts/mute", host | {"unreconciled": True, "heartbeat_ttl_seconds": 600})
        self.assertFalse(
            {"silent_since", "unreconciled"} & set(host_with_conditions(self.api, "mute"))
        )


class Generations(ContractCase):
    def test_a_late_change_cannot_hit_the_next_holder_of_an_id(self):
        self.api.put("/v1/hosts/a", gpu_host())
        first = self.api.send("PUT", "/v1/allocations/vm", ONE_GPU)
        old = {"If-Match": first.headers["ETag"]}
        self.assertEqual(first.headers["ETag"], f'"{first.json["generation"]}"')
        self.api.ok("DELETE", "/v1/allocations/vm", headers=old)
        second = self.api.put("/v1/allocations/vm", ONE_GPU)
        for method, verb, body in [
            ("DELETE", "", None),
            ("PUT", "", ONE_GPU),
            ("POST", "/confirm", None),
            ("POST", "/amend", ONE_GPU),
            ("POST", "/move", None),
            ("POST", "/abort", None),
        ]:
            with self.subTest(method + verb):
                reply = self.api.send(method, f"/v1/allocations/vm{verb}", body, old)
                self.assert_problem(reply, 412, "stale_generation")
        self.assertEqual(self.api.get("/v1/allocations/vm"), second)


class Listings(ContractCase):
    def pages(self, client, kind, query=""):
        cursor = ""
        while cursor is not None:
            page = client.get(f"/v1/{kind}?{query}&after={quote(str(cursor), safe='')}")
            yield page[kind]
            cursor = page["next"]

    def test_pages_give_each_host_once_whatever_its_name(self):
        names = ["a b", "a&b=c", "a+b", "a/b", "b", "zürich"]
        self.api.post("/v1/hosts", {"hosts": [{"name": name} for name in reversed(names)]})
        pages = [
            [host["name"] for host in page] for page in self.pages(self.api, "hosts", "limit=2")
        ]
        self.assertEqual(pages, [names[0:2], names[2:4], names[4:6]])

    def test_a_page_of_large_hosts_ends_early(self):
        client = self.daemon.api  # checking megabytes against the schema is slow
        client.post("/v1/hosts", {"hosts": [gpu_host(64, name=f"h{n}") for n in range(100)]})
        sizes = [len(page) for page in self.pages(client, "hosts", "limit=1000000")]
        self.assertEqual(sum(sizes), 100)
        self.assertLess(max(sizes), 50)

    def test_a_rare_match_is_found_over_bounded_pages(self):
        client = self.daemon.api
        client.post("/v1/hosts", {"hosts": [{"name": f"h{n}"} for n in range(1000)]})
        for batch in "ab":
            guests = [{"id": f"{batch}{n}", "host": f"h{n % 1000}"} for n in range(10000)]
            client.post("/v1/adoptions", {"allocations": guests})
        client.put("/v1/allocations/z", {"owner": "kvm"})
        pages = self.pages(client, "allocations", "owner=kvm")
        self.assertEqual([[found["id"] for found in page] for page in pages], [[], ["z"]])

    def test_allocations_are_filtered(self):
        for name in "ab":
            self.api.put(f"/v1/hosts/{name}", gpu_host(8))
        for name, fields in {
            "w": {"hosts": ["a"], "instances": 2, "project": "ml"},
            "x": {"hosts": ["b"], "project": "ml", "owner": "kvm"},
            "y": {"hosts": ["a"], "ttl_seconds": 600},
            "z": {"hosts": ["b"]},
        }.items():
            self.api.put(f"/v1/allocations/{name}", ONE_GPU | fields)
        self.api.post("/v1/allocations/z/move", {"hosts": ["a"]})
        for query, expected in [
            ("", "wxyz"),
            ("host=a", "wyz"),
            ("host=a&project=ml", "w"),
            ("project=ml", "wx"),
            ("owner=kvm", "x"),
            ("state=reserved", "y"),
        ]:
            with self.subTest(query):
                pages = self.pages(self.api, "allocations", f"limit=1&{query}")
                self.assertEqual([found["id"] for (found,) in pages], list(expected))

    def test_events_are_paged_by_serial(self):
        self.api.put("/v1/hosts/a", gpu_host(8))
        for name in "vwxyz":
            self.api.put(f"/v1/allocations/{name}?reason=for%20{name}", ONE_GPU)
        everything = self.api.get("/v1/events")["events"]
        self.assertEqual([event["reason"] for event in everything[-2:]], ["for y", "for z"])
        first = self.api.get("/v1/events?limit=4")
        rest = self.api.get(f"/v1/events?limit=4&after={first['next']}")
        self.assertEqual((first["events"] + rest["events"], rest["next"]), (everything, None))
        self.assertEqual(self.api.get("/v1/events?newest=true&limit=2")["events"], everything[-2:])


class Summary(ContractCase):
    def figures(self):
        (row,) = self.api.get("/v1/fleet")["models"]
        keys = ("total", "free", "unavailable", "free_cards", "stranded_cards")
        return tuple(row[key] for key in keys)

    def test_an_empty_fleet_has_no_best_host(self):
        fleet = self.api.get("/v1/fleet")
        self.assertEqual((fleet["hosts"], fleet["best_host"], fleet["models"]), (0, None, []))

    def test_cards_are_stranded_as_their_cpu_or_memory_goes(self):
        self.api.put("/v1/hosts/a", gpu_host(4, cpu_milli=40000) | {"memory_mib": 4000})
        self.api.put("/v1/allocations/fair", ONE_GPU | {"cpu_milli": 10000})
        self.assertEqual(self.figures(), (4, 3, 0, 3, 0))
        self.api.put("/v1/allocations/cpu", {"cpu_milli": 15000})
        self.assertEqual(self.figures(), (4, 3, 0, 3, 1.5))
        self.api.put("/v1/allocations/memory", {"memory_mib": 4000})
        self.assertEqual(self.figures(), (4, 3, 0, 3, 3))
        self.api.post("/v1/hosts/a/cordon")
        self.assertEqual(self.figures(), (4, 0, 4, 0, 0))
        self.assertEqual(self.api.get("/v1/fleet")["hosts_by_state"]["cordoned"], 1)

    def test_a_shared_card_counts_by_what_is_left(self):
        card = {"id": "g", "sharing": "hami", "memory_mib": 1100, "memory_reserved_mib": 100}
        self.api.put("/v1/hosts/a", {"devices": [card | {"slots": 2}]})
        self.api.put("/v1/allocations/x", share(250))
        self.assertEqual(self.figures(), (1, 0, 0, 0.75, 0))
        self.api.put("/v1/allocations/y", share(250))
        self.assertEqual(self.figures(), (1, 0, 0, 0.5, 0.5))

    def test_parts_that_add_up_to_whole_cards_are_not_rounded_past_them(self):
        """In floating point, these tenths add up to less than 1 and to more than 9."""
        self.api.put("/v1/hosts/a", gpu_host(10, 1000, "hami"))
        self.api.put("/v1/allocations/tenths", share(900) | {"instances": 10})
        thirds = gpu_host(9, sharing="unlimited", model="T4")
        thirds["devices"] = [card | {"slots": 3} for card in thirds["devices"]]
        self.api.put("/v1/hosts/b", thirds)
        self.api.put("/v1/allocations/thirds", {"devices": [{"sharing": "unlimited", "count": 9}]})
        rows = self.api.get("/v1/fleet")["models"]
        self.assertEqual([(r["held_cards"], r["free_cards"]) for r in rows], [(9, 1), (3, 6)])

    def test_unknown_models_are_not_pooled_and_unknown_load_is_not_idle(self):
        self.api.put("/v1/hosts/a", gpu_host(4, model="Q"))
        self.api.put("/v1/hosts/b", gpu_host(8, model="P"))
        self.api.put("/v1/hosts/c", {"devices": [{"id": "gpu0", "model": "Q", "type": "GPU"}]})
        report = {"id": "gpu0", "telemetry": {"utilization_percent": 20}}
        self.api.post("/v1/hosts/c/heartbeat", {"devices": [report]})
        fleet = self.api.get("/v1/fleet")
        rows = [(row["model"], row["total"], row["utilization_percent"]) for row in fleet["models"]]
        self.assertEqual(rows, [("P", 8, None), ("Q", 5, 20)])
        self.assertEqual((fleet["utilization_percent"], fleet["best_host"]["name"]), (20, "b"))

    def test_the_best_host_is_judged_by_real_cards_then_their_memory(self):
        functions = [{"id": f"vf{n}", "parent": "card"} for n in range(8)]
        self.api.put("/v1/hosts/a", {"devices": [{"id": "card"}, *functions]})
        self.api.put("/v1/hosts/b", gpu_host(2, memory_mib=40960))
        self.api.put("/v1/hosts/c", gpu_host(2, model="NVIDIA H100"))
        best = self.api.get("/v1/fleet")["best_host"]
        self.assertEqual(list(best.values()), ["c", 2, "NVIDIA H100", 81920, "h100_sxm"])


class Projects(ContractCase):
    def setUp(self):
        super().setUp()
        self.api.token = self.api.put("/v1/tokens/root", {"role": "admin"})["secret"]
        bound = self.api.put("/v1/tokens/team", {"role": "scheduler", "project": "ml"})
        self.team = self.connect(bound["secret"])
        self.api.put("/v1/hosts/a", gpu_host(4))
        other = ONE_GPU | {"project": "rival", "owner": "kvm"}
        self.theirs = self.api.put("/v1/allocations/rival-vm", other)
        self.api.put("/v1/quotas/rival", {"cards": {"*": 1}})
        self.api.put("/v1/quotas/ml", {"cards": {"*": 1}})

    def test_an_absent_project_is_the_tokens_own(self):
        self.assertEqual(self.team.put("/v1/allocations/vm", ONE_GPU)["request"]["project"], "ml")
        self.assertEqual(self.team.send("PUT", "/v1/allocations/vm", ONE_GPU).status, 200)
        self.assertEqual(ids(self.team.get("/v1/allocations")), ["vm"])
        self.assertEqual(self.team.post("/v1/candidates", ONE_GPU)["feasible"], 0)
        self.assertEqual(self.api.post("/v1/candidates", ONE_GPU)["feasible"], 1)

    def test_nothing_that_it_reads_names_another_project(self):
        self.api.put("/v1/hosts/a/settings", {"projects": ["ml", "rival"]})
        card = self.theirs["placements"][0]["devices"][0]["id"]
        pods = {"workloads": [{"namespace": "rival", "pod": "rival-pod"}]}
        report = {"id": card, "guests": ["rival-vm"], "telemetry": pods}
        self.api.post("/v1/hosts/a/heartbeat", {"devices": [report]})
        listings = ("hosts", "hosts/a", "allocations", "allocations?host=a")
        for path in (*listings, "quotas", "events", "usage"):
            with self.subTest(path):
                self.assertIn("rival", self.api.send("GET", f"/v1/{path}").text)
                self.assertNotIn("rival", json.dumps(self.team.get(f"/v1/{path}")))

    def test_it_cannot_reach_another_project(self):
        self.team.put("/v1/allocations/vm", ONE_GPU)
        theirs = "/v1/allocations/rival-vm"
        for method, path, body in [
            ("GET", theirs, None),
            ("DELETE", theirs, None),
            ("POST", f"{theirs}/confirm", None),
            ("POST", f"{theirs}/amend", ONE_GPU),
            ("POST", f"{theirs}/move", None),
            ("POST", f"{theirs}/abort", None),
        ]:
            with self.subTest(f"{method} {path}"):
                self.assert_problem(self.team.send(method, path, body), 404, "not_found")
        for method, path, body in [
            ("PUT", theirs, self.theirs["request"]),
            ("POST", "/v1/allocations/vm/amend", {"project": "rival"}),
            ("POST", "/v1/candidates", {"project": "rival"}),
            ("DELETE", "/v1/allocations/vm?cordon=true", None),
            ("GET", "/v1/allocations?project=rival", None),
            ("GET", "/v1/events?project=rival", None),
            ("GET", "/v1/quotas/rival", None),
        ]:
            with self.subTest(f"{method} {path}"):
                self.assert_problem(self.team.send(method, path, body), 403, "forbidden")
        census = {"owner": "kvm", "workloads": ["other"]}
        report = self.team.post("/v1/reconcile", census)
        self.assertEqual(report["orphaned"] + report["too_new"], [])
        self.assertEqual(self.api.get(theirs), self.theirs)

    def test_only_an_admin_cordons_through_a_plan(self):
        secret = self.api.put("/v1/tokens/any", {"role": "scheduler"})["secret"]
        reply = self.connect(secret).send("POST", "/v1/plans/apply", {"plan": {}, "cordon": "a"})
        self.assert_problem(reply, 403, "forbidden", "cordon")
        self.assertEqual(self.api.get("/v1/hosts/a")["state"], "ready")


if __name__ == "__main__":
    unittest.main()
