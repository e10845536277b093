"""A site's rules over HTTP: setting, trying and keeping them, and whom they bind."""

import contextlib
import sqlite3
import unittest
from concurrent.futures import ThreadPoolExecutor

import harness
from contract import ContractCase
from harness import gpu_host, wait_until
from kube_case import ClusterCase, running_pod
from kube_support import allocation_id, annotations, books, gpu_pod, hami_node
from postgres import Postgres, needs_postgres

CARD = {"devices": [{}]}
SHARE = {"devices": [{"sharing": "unlimited"}]}
APART = {
    "card": "card.holders.all(h, h.project == request.project)",
    "message": "is shared with another project",
}
NOT_B = {"host": "host.name != 'b'", "message": "is b"}
EVERY_FIELD = {
    "name": "cheap",
    "prefer": "host.zone == 'é'\n  || host.zone == \"x\"",
    "when": "request.gpus > 1",
    "message": "it's dear",
    "chains": ["batch", "night"],
    "weight": -0.1,
}


def loops(levels, body):
    """Evaluates the body 10 ** levels times."""
    return "".join(f"{list(range(10))}.all(v{n}, " for n in range(levels)) + body + ")" * levels


def counts(closed):
    return closed["tried"], closed["closed"], closed["closed_to_all"]


class Setting(harness.DaemonCase):
    def books(self):
        return self.api.get("/v1/rules"), self.api.get("/v1/events")

    def assert_refused(self, path, body, detail):
        before = self.books()
        for query in ("", "?dry_run=true"):
            self.assert_problem(self.api.send("PUT", path + query, body), 400, "invalid", detail)
        self.assertEqual(self.books(), before)

    def test_a_rule_reads_back_as_it_was_set(self):
        statuses = [self.api.send("PUT", "/v1/rules/cheap", EVERY_FIELD).status for _ in range(2)]
        self.assertEqual(statuses, [201, 200])
        self.daemon.restart(kill=True)
        self.api = self.daemon.api
        self.assertEqual(self.api.get("/v1/rules/cheap"), EVERY_FIELD)
        self.api.delete("/v1/rules/cheap?reason=gone")
        events = [(event["action"], event["reason"]) for event in self.books()[1]["events"]]
        self.assertEqual(events, [("set_rule", None), ("remove_rule", "gone")])
        for method in ("GET", "DELETE"):
            self.assert_problem(self.api.send(method, "/v1/rules/cheap"), 404, "not_found", "cheap")

    def test_a_bad_rule_is_refused_and_changes_nothing(self):
        self.api.put("/v1/rules/r", NOT_B)
        for body, detail in [
            ({"host": "host.zone =="}, "host: column 13"),
            ({"card": "card.modle == ''"}, "model"),
            ({"host": "host.zone"}, "host: column"),
            ({"host": "true", "when": "host.zone == ''"}, "when: column 1"),
            ({"host": "true" + " " * 4093}, "4096"),
            ({"host": "true" + " " * 1000000}, "4096"),
            ({"host": "(" * 101 + "true" + ")" * 101}, "100"),
            ({"host": loops(9, "v0 + v8 >= 0")}, "host: is too slow"),
            ({"host": "true", "card": "true"}, "exactly one"),
            ({}, "exactly one"),
            ({"host": ""}, "host: column 1"),
            ({"host": True}, "host"),
            ({"host": "true", "weight": 2}, "weight"),
            ({"host": "true", "chains": []}, "chains"),
            ({"host": "true", "chains": [f"c{n}" for n in range(257)]}, "the limit is 256"),
            ({"host": "true", "mesage": "x"}, "mesage"),
            ({"host": "true", "name": "other"}, "the path says r"),
            ([], "object"),
        ]:
            with self.subTest(detail):
                self.assert_refused("/v1/rules/r", body, detail)
        self.assert_refused("/v1/rules/quota", NOT_B, "built-in")
        reply = self.api.send("PUT", "/v1/rules/r", {"host": "true", "weight": 2})
        self.assertEqual(reply.json["detail"], 'weight: is for "prefer" rules only')

    def test_a_bad_document_is_refused_whole(self):
        self.api.put("/v1/rules/maintenance", NOT_B)
        good = {"name": "a", "host": "true"}
        for body, detail in [
            ({}, "rules"),
            ({"rules": [good, good]}, "a is listed twice"),
            ({"rules": [good, {"host": "true"}]}, "rules[1].name"),
            ({"rules": [good, {"name": "b"}]}, "rules[1]: a rule has exactly one"),
            ({"rules": [good, {"name": "b", "card": "1 +"}]}, "rule b: card: column 4"),
            ({"rules": [good], "resources": [{"name": "w"}]}, "resources[0].limit"),
        ]:
            with self.subTest(detail):
                self.assert_refused("/v1/rules", body, detail)

    def test_there_are_at_most_256(self):
        rules = [{"name": f"r{n}", "host": "true"} for n in range(257)]
        self.assert_refused("/v1/rules", {"rules": rules}, "256")
        self.api.put("/v1/rules", {"rules": rules[:256]})
        self.assert_refused("/v1/rules/more", NOT_B, "256")
        self.api.put("/v1/rules/r0", NOT_B)
        self.assertEqual(len(self.api.put("/v1/rules", {"rules": rules[1:]})["rules"]["added"]), 1)

    def test_what_is_listed_can_be_put_back_without_an_event(self):
        self.api.put(
            "/v1/rules", {"rules": [EVERY_FIELD], "resources": [{"name": "w", "limit": 2}]}
        )
        before = self.books()
        nothing = {"added": [], "changed": [], "removed": []}
        answer = self.api.put("/v1/rules", before[0])
        self.assertEqual(answer, {"rules": nothing, "resources": nothing})
        self.assertEqual(self.books(), before)

    def test_chains_are_listed_in_the_order_of_asking(self):
        self.api.put("/v1/rules/a", {"prefer": "true"})
        self.api.put("/v1/rules/b", NOT_B | {"chains": ["batch"]})
        self.api.put("/v1/rules/c", {"request": "true"})
        chains = self.api.get("/v1/chains")["chains"]
        own = {c["name"]: [r["name"] for r in c["rules"] if not r["built_in"]] for c in chains}
        self.assertEqual(own, {"default": ["c", "a"], "batch": ["c", "b", "a"]})
        self.assertIn({"name": "zone", "kind": "host", "built_in": True}, chains[0]["rules"])
        self.assertEqual(self.api.get("/v1/chains/batch"), chains[1])
        names = [rule["name"] for rule in chains[0]["rules"]]
        self.assertEqual((names.count("quota"), names.count("resource")), (1, 1))
        self.assert_problem(self.api.send("GET", "/v1/chains/none"), 404, "not_found", "none")


class Trying(ContractCase):
    def setUp(self):
        super().setUp()
        self.api.put("/v1/hosts/a", gpu_host(2, sharing="unlimited", labels={"state": "ok"}))
        self.api.put("/v1/hosts/b", gpu_host(1, sharing="unlimited"))
        for name, project, host in [("p1", "p", "a"), ("p2", "p", "b"), ("q1", "q", "b")]:
            self.api.put(f"/v1/allocations/{name}", SHARE | {"project": project, "hosts": [host]})

    def effect(self, rule):
        before = self.api.get("/v1/events")
        effect = self.api.put("/v1/rules/r?dry_run=true", rule)["effect"]
        self.assertEqual(
            (self.api.get("/v1/rules")["rules"], self.api.get("/v1/events")), ([], before)
        )
        return effect, [breach["allocation"] for breach in effect["breaches"]]

    def test_a_host_rule(self):
        effect, breakers = self.effect({"host": "host.labels.state == 'ok'"})
        self.assertEqual((counts(effect["hosts"]), counts(effect["cards"])), ((2, 1, 1), (3, 1, 1)))
        self.assertEqual((effect["failures"], breakers), (1, ["p2", "q1"]))
        (closure,) = effect["closures"]
        self.assertEqual(closure["host"], "b")
        self.assertIn("counts as false", closure["reason"])

    def test_a_rule_that_reads_the_request_is_tried_with_those_in_the_books(self):
        effect, breakers = self.effect(APART)
        self.assertEqual((effect["tried_with"], breakers), (["p1", "q1"], ["p2", "q1"]))
        self.assertEqual((counts(effect["hosts"]), counts(effect["cards"])), ((2, 1, 1), (3, 2, 1)))
        effect, breakers = self.effect(NOT_B | {"when": "request.project == 'q'"})
        self.assertEqual((effect["tried_with"], breakers), (["q1"], ["q1"]))
        self.assertEqual(effect["closures"][0]["allocation"], "q1")

    def test_the_other_kinds_close_nothing(self):
        for rule, expected in [
            ({"request": "request.project == 'p'"}, ["q1"]),
            ({"placement": "size(cards[0].holders) == 0"}, ["p2", "q1"]),
            ({"prefer": "host.labels.state == 'ok'"}, []),
            ({"request": "false", "chains": ["other"]}, []),
        ]:
            effect, breakers = self.effect(rule)
            self.assertEqual((effect["hosts"]["closed"], breakers), (0, expected), rule)

    def test_a_document_is_tried_by_what_differs(self):
        self.api.put("/v1/rules/old", NOT_B)
        site = self.api.get("/v1/rules")
        rules = [*site["rules"], APART | {"name": "new"}]
        answer = self.api.put("/v1/rules?dry_run=true", {"rules": rules})
        self.assertEqual([(e["rule"], e["breach_count"]) for e in answer["effects"]], [("new", 2)])
        self.assertEqual(self.api.get("/v1/rules"), site)

    def test_the_check_tells_breaches_from_damage(self):
        self.api.put("/v1/rules/apart", APART)
        adopted = {"id": "vm", "host": "b", "project": "z", "devices": [{"id": "gpu0"}]}
        self.assertEqual(
            self.api.post("/v1/adoptions", {"allocations": [adopted]})["conflicts"], []
        )
        found = self.api.get("/v1/check")
        self.assertEqual((found["ok"], found["problems"], found["breach_count"]), (True, [], 3))
        breach = {"rule": "apart", "allocation": "vm", "instance": 0, "host": "b"}
        self.assertEqual(found["breaches"][2], breach | {"reason": APART["message"]})


class Long(harness.DaemonCase):
    def setUp(self):
        super().setUp()
        self.api.post("/v1/hosts", {"hosts": [gpu_host(8, name=f"h{n}") for n in range(2000)]})

    def test_a_rule_that_is_too_slow_for_the_fleet_is_refused_or_named(self):
        # It prefers no host, so the search cannot stop at the first.
        rule = {"prefer": "!" + loops(4, "host.name != string(v0)"), "chains": ["c"]}
        for path, body in [("/slow", rule), ("", {"rules": [rule | {"name": "slow"}]})]:
            reply = self.api.send("PUT", f"/v1/rules{path}", body)
            self.assert_problem(reply, 400, "invalid", "the chain c would be too slow")
        self.assertEqual(self.api.get("/v1/rules")["rules"], [])
        self.api.put("/v1/rules/slow", rule | {"when": "request.project == 'p'"})
        reply = self.api.send("PUT", "/v1/allocations/x", CARD | {"project": "p", "chain": "c"})
        self.assert_problem(reply, 422, "search_limit", "rule slow")

    def test_a_slow_dry_run_is_cut_short_and_lets_others_be_served(self):
        self.api.put("/v1/allocations/x", {"project": "p"})
        rule = {"card": loops(4, "v0 + v3 >= 0") + " && card.id != 'gpu0'"}
        rule["when"] = "request.project == 'p'"
        with ThreadPoolExecutor(1) as pool, contextlib.closing(self.daemon.client()) as other:
            pending = pool.submit(other.put, "/v1/rules/r?dry_run=true", rule)
            served = 0
            while not pending.done():  # among them the hosts that it is looking at
                self.api.put(f"/v1/hosts/h{served % 2000}", gpu_host(served % 8 + 1))
                served += 1
        effect = pending.result()["effect"]
        self.assertGreater(served, 20)
        self.assertEqual((effect["cut_short"], len(effect["closures"])), (True, 20))

    def test_the_effect_of_a_slow_rule_pauses_for_a_backup_and_an_import(self):
        self.api.put("/v1/allocations/x", {"project": "p"})
        rule = {"card": loops(4, "v0 + v3 >= 0"), "when": "request.project == 'p'"}
        self.api.put("/v1/rules/r", rule)
        with ThreadPoolExecutor(1) as pool, contextlib.closing(self.daemon.client()) as other:
            pending = pool.submit(other.get, "/v1/rules/r?effect=true")
            served = 0
            while not pending.done() and served < 20:
                self.assertEqual(self.api.send("GET", "/v1/backup").status, 200)
                hosts = [gpu_host(8, name=f"h{n}", zone=f"z{served}") for n in range(200)]
                self.api.post("/v1/hosts", {"hosts": hosts})
                served += 1
        self.assertGreater(served, 3)
        self.assertTrue(pending.result()["effect"]["cut_short"])

    def test_a_stored_rule_has_the_effect_of_its_dry_run(self):
        self.api.put("/v1/allocations/x", CARD | {"hosts": ["h7"]})
        rule = {"host": "!host.name.endsWith('7')"}
        tried = self.api.put("/v1/rules/r?dry_run=true", rule)
        self.assert_problem(self.api.send("GET", "/v1/rules/r?effect=true"), 404, "not_found")
        self.api.put("/v1/rules/r", rule)
        self.assertEqual(self.api.get("/v1/rules/r?effect=true"), tried)
        self.assertEqual(counts(tried["effect"]["hosts"]), (2000, 200, 200))


class Binding(harness.DaemonCase):
    def test_dry_runs_and_plans_keep_to_the_rules(self):
        for host in "ab":
            self.api.put(f"/v1/hosts/{host}", gpu_host(1))
        self.api.put("/v1/rules/not-b", NOT_B)
        self.api.put("/v1/allocations/x", CARD | {"movable": True})
        ranking = self.api.post("/v1/candidates", CARD)
        self.assertEqual(ranking["feasible"], 0)
        self.assertIn("not-b", [rejection["predicate"] for rejection in ranking["rejections"]])
        self.assertEqual(self.api.post("/v1/hosts/a/drain")["moves"], [])
        self.assertEqual(self.api.send("POST", "/v1/plans", CARD).code, "no_fit")
        self.assertEqual(self.api.send("POST", "/v1/allocations/x/move", {}).code, "no_fit")
        plan = self.api.post("/v1/plans", CARD | {"priority": 1})
        self.assertEqual((plan["moves"], plan["evictions"]), ([], ["x"]))

    def test_a_refused_amendment_names_the_rule(self):
        self.api.put("/v1/hosts/a", gpu_host(1))
        self.api.put("/v1/allocations/x", CARD)
        rule = {"request": "request.priority + request.cpu_milli == 0", "message": "asks too much"}
        self.api.put("/v1/rules/modest", rule)
        for change, predicate, ending in [
            ({"priority": 1}, "modest", "^asks too much$"),
            ({"cpu_milli": 1}, "modest", "^a: rule modest: asks too much$"),
        ]:
            reply = self.api.send("POST", "/v1/allocations/x/amend", CARD | change)
            self.assertEqual(reply.json["rejections"][0]["predicate"], predicate)
            self.assertRegex(reply.json["rejections"][0]["example"], ending)

    def test_an_unknown_chain_is_400_everywhere(self):
        for call in ("PUT /v1/allocations/x", "POST /v1/candidates", "POST /v1/plans"):
            reply = self.api.send(*call.split(), CARD | {"chain": "nope"})
            self.assert_problem(reply, 400, "invalid", "chain: no rule belongs to nope")

    def test_a_tenant_learns_the_rule_and_nothing_of_the_others(self):
        api = self.api
        api.token = api.put("/v1/tokens/root", {"role": "admin"})["secret"]
        us = api.put("/v1/tokens/t", {"role": "scheduler", "project": "us"})["secret"]
        us = self.daemon.client(us)
        api.put("/v1/hosts/a", gpu_host(1, sharing="unlimited"))
        api.put("/v1/allocations/secret-id", SHARE | {"project": "secret", "owner": "secret"})
        api.put("/v1/rules/theirs", {"request": "request.project != 'secret-too'"})
        for expression in (APART["card"], "card.holders.all(h, host.labels[h.project] == '')"):
            api.put("/v1/rules/apart", APART | {"card": expression})
            reply = us.send("PUT", "/v1/allocations/x", SHARE)
            self.assert_problem(reply, 409, "no_fit", APART["message"])
            self.assertEqual(reply.json["rejections"][-1]["predicate"], "apart")
            self.assertNotIn("secret", reply.text + us.send("GET", "/v1/events").text)

    def test_the_names_of_rules_make_few_and_well_formed_series(self):
        self.api.put("/v1/hosts/a", gpu_host(1))
        for number in range(520):
            self.api.put("/v1/rules", {"rules": [{"name": f'"{number}\\', "host": "false"}]})
            self.api.send("PUT", "/v1/allocations/x", CARD)
        lines = self.api.send("GET", "/metrics").text.splitlines()
        series = [line for line in lines if line.startswith("berth_refusals_total")]
        self.assertEqual(len(series), 513)
        self.assertIn(r'berth_refusals_total{predicate="\"0\\"} 1', series)
        self.assertIn('berth_refusals_total{predicate="(other)"} 8', series)


class Keeping(harness.Case):
    def test_a_stored_rule_that_was_spoilt_stops_the_start(self):
        daemon = self.start_daemon(db=self.scratch_folder() / "berth.db")
        daemon.api.put("/v1/rules/r", NOT_B)
        daemon.stop()
        with contextlib.closing(sqlite3.connect(daemon.db)) as database, database:
            database.execute("UPDATE rules SET host = 'host.'")
        listen = f"127.0.0.1:{harness.free_port()}"
        done = harness.run("berthd", "--db", daemon.db, "--listen", listen, expect=1)
        self.assertIn("rule r must be mended or deleted: host: column", done.stderr)

    def test_a_stored_rule_outlasts_a_new_built_in_one_of_its_name(self):
        daemon = self.start_daemon(db=self.scratch_folder() / "berth.db")
        daemon.api.put("/v1/hosts/b", harness.gpu_host())
        daemon.api.put("/v1/rules/r", NOT_B)
        daemon.stop()
        with contextlib.closing(sqlite3.connect(daemon.db)) as database, database:
            database.execute("UPDATE rules SET name = 'kept'")
        daemon.start()
        self.assertEqual(daemon.api.send("PUT", "/v1/allocations/vm", {}).status, 409)
        daemon.api.delete("/v1/rules/kept")
        self.assertEqual(daemon.api.send("PUT", "/v1/allocations/vm", {}).status, 201)

    @needs_postgres
    def test_a_standby_that_takes_over_has_the_rules(self):
        server = Postgres()
        self.addCleanup(server.close)
        url = server.url(server.new_database())
        leader, standby = self.start_daemon(db=url), self.start_daemon(db=url, ready=False)
        leader.api.put("/v1/hosts/b", gpu_host(1))
        leader.api.put("/v1/rules", {"rules": [EVERY_FIELD, NOT_B | {"name": "not-b"}]})
        site = leader.api.get("/v1/rules")
        leader.kill()
        wait_until(lambda: standby.answers("/readyz"), "the takeover")
        self.assertEqual(standby.api.get("/v1/rules"), site)
        self.assert_problem(
            standby.api.send("PUT", "/v1/allocations/x", CARD), 409, "no_fit", "is b"
        )
        self.assertTrue(standby.api.get("/v1/check")["ok"])


class Pods(ClusterCase):
    def pod(self, name, **notes):
        pod = gpu_pod(name)
        annotations(pod).update({f"berth/{key}": value for key, value in notes.items()})
        return self.mock.put("pods", pod)

    def test_rules_bind_filter_prioritize_and_bind(self):
        self.start(*(hami_node(name) for name in "abc"))
        self.api.put("/v1/rules/not-b", NOT_B)
        wish = {"prefer": "host.name == request.params.near", "chains": ["near"]}
        self.api.put("/v1/rules/near", wish)
        for name, params in [("a", " near = a, x=1=2"), ("c", '{"near": "c", "x": "1,2"}')]:
            pod = self.pod(f"to-{name}", chain="near", params=params)
            answer = self.filter(pod)
            self.assertEqual(answer["NodeNames"], ["a", "c"])
            self.assertIn("is b", str(answer))
            scores = self.post("prioritize", {"Pod": pod, "NodeNames": ["a", "b", "c"]})
            self.assertEqual(max(scores, key=lambda score: score["Score"])["Host"], name)
            self.assertIn("is b", self.bind(pod, "b"))
            self.assertEqual(self.bind(pod, name), "")
            request = self.api.get(f"/v1/allocations/{allocation_id(pod)}")["request"]
            self.assertEqual((request["chain"], request["params"]["near"]), ("near", name))

    def test_a_bad_annotation_is_a_clear_refusal(self):
        self.start(hami_node("a"))
        for number, (key, value, reason) in enumerate(
            [
                ("chain", "nope", "no rule belongs to nope"),
                ("chain", "a,b", "one chain"),
                ("params", "tier", "KEY=VALUE"),
                ("params", "a=1,a=2", "twice"),
                ("params", "=1", "params"),
                ("params", '{"a": 1}', "string"),
            ]
        ):
            pod = self.pod(f"p{number}", **{key: value})
            refusal = self.filter(pod)["FailedAndUnresolvableNodes"]["a"]
            self.assertIn(f"berth/{key}", refusal)
            self.assertIn(reason, refusal)
            self.assertIn(reason, self.bind(pod, "a"))

    def test_a_running_pod_is_recorded_whatever_it_names(self):
        pods = [running_pod(name, "a", "GPU-a-0,NVIDIA,1000,0:;") for name in "pq"]
        for pod, notes in zip(
            pods, [{"berth/chain": "nope"}, {"berth/params": "=\n"}], strict=True
        ):
            annotations(pod).update(notes)
            self.mock.put("pods", pod)
        self.start(hami_node("a"))
        self.assertEqual(set(books(self.api)), {allocation_id(pod) for pod in pods})

    def test_a_refused_pod_is_woken_when_the_rules_change(self):
        self.start(hami_node("b"))
        self.api.put("/v1/rules/not-b", NOT_B)
        pod = self.pod("p")
        self.assertEqual(self.filter(pod)["NodeNames"], [])
        self.api.delete("/v1/rules/not-b")
        wait_until(lambda: "berth/touched" in annotations(pod), "the refused pod to be woken")
        self.assertEqual(self.schedule(pod), "")


if __name__ == "__main__":
    unittest.main()
