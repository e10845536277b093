"""One project learns none of another's strings, nor which of them exist."""

import itertools
import re
import sqlite3
import unittest
from contextlib import closing
from datetime import UTC, datetime, timedelta

import harness
from harness import gpu_host

MARK = "zqmark"
CARD = {"devices": [{}]}
HOSTS = ["evict", "from", "to", "await", "cordoned", "spoilt", "busy", "dedicated", "free", "spare"]
HOSTS += ["kept", "booked"]
THEIRS = [f"{MARK}-{name}" for name in ["evictor", "waiter", "busy", "project", "token", "course"]]
OURS = ["victim", "mover", "waiter", "plain", "queued"]
QUERIES = ["", "?limit=1", "?newest=true", "?host=busy", "?show=attention", "?instance=7"]


def booking(day, host="booked"):
    times = [(datetime.now(UTC) + timedelta(days=day + n)).isoformat() for n in (0, 1)]
    return {"request": CARD | {"hosts": [host]}, "from": times[0], "until": times[1]}


# Every route gets each body. One that none of them lets succeed fails the test until it has one.
BODIES = [
    None,
    {"devices": [{"ids": ["gpu1"]}]},
    {"devices": [{"count": 2}]},
    CARD,
    {},
    CARD | {"group": {"name": "group", "rule": "together"}},
    *(CARD | {"hosts": [host]} for host in HOSTS),
    *({"hosts": [host]} for host in HOSTS),
    {"owner": "us", "workloads": ["plain"]},
    {"lease_seconds": 3600},
    {"form": {"gpus": "2", "priority": "9"}},
    booking(1),
    booking(5),
    {"isolated_devices": [{"model": "NVIDIA A100"}], "count": 99},
    gpu_host(1),
]


def routes():
    lines = harness.run("berthd", "--routes").stdout.splitlines()
    table = [line.split() for line in lines]
    return sorted(table, key=lambda route: route[0] == "DELETE")


def fill(path, name):
    return re.sub(r"\{\w+\}", name, path)


class TwoProjects(harness.DaemonCase):
    """Project `us`, whose allocations have met with those of a project that is marked all over."""

    def setUp(self):
        super().setUp()
        self.api.token = self.token("root", role="admin")
        self.us = self.daemon.client(self.token("ours", role="scheduler", project="us"))
        self.them = self.daemon.client(
            self.token(f"{MARK}-token", role="scheduler", project=f"{MARK}-project")
        )
        for host in HOSTS:
            self.api.put(f"/v1/hosts/{host}", gpu_host(2 if host == "evict" else 1))
        self.api.put("/v1/quotas/us", {"cards": {"*": 50}})
        self.api.put(f"/v1/quotas/{MARK}-project", {"cards": {"*": 50, f"{MARK}-model": 1}})
        self.api.put("/v1/resources/us", {"limit": 50, "per": "host"})
        rule = {"card": f"request.project != '{MARK}' && (card.id != 'gpu1' || request.gpus < 2)"}
        self.api.put(f"/v1/rules/pairs?reason={MARK}", rule | {"message": "is not for pairs"})
        self.api.put(f"/v1/rules/{MARK}-rule", {"host": "false", "chains": [f"{MARK}-chain"]})
        self.mark_hosts()
        self.cross_paths()

    def token(self, name, **fields):
        return self.api.put(f"/v1/tokens/{name}", fields)["secret"]

    @staticmethod
    def marked(host, **fields):
        return CARD | {
            "hosts": [host],
            "project": f"{MARK}-project",
            "owner": f"{MARK}-owner",
            "uses": {"us": 1},
            "group": {"name": f"{MARK}-{host}", "rule": "apart"},
            "labels": {"prefer": {f"{MARK}-key": f"{MARK}-value"}},
            **fields,
        }

    def mark_hosts(self):
        self.them.put(f"/v1/allocations/{MARK}-busy?reason={MARK}", self.marked("busy"))
        pods = {"workloads": [{"namespace": f"{MARK}-namespace", "pod": f"{MARK}-pod"}]}
        report = {"id": "gpu0", "guests": [f"{MARK}-busy"], "telemetry": pods}
        self.api.post("/v1/hosts/busy/heartbeat", {"devices": [report]})
        self.them.put(f"/v1/allocations/{MARK}-gone", self.marked("spoilt"))
        self.api.delete(f"/v1/allocations/{MARK}-gone?cordon=true")
        self.api.post("/v1/hosts/cordoned/cordon", {"reason": f"kept for {MARK}"})
        self.api.post("/v1/hosts/cordoned/cordon", {"from": "2999-01-01T00:00:00Z", "reason": MARK})
        self.api.put("/v1/hosts/dedicated/settings", {"projects": [f"{MARK}-project"]})

    def make_room(self, name, request, **steps):
        plan = steps | {"placements": [{"host": request["hosts"][0], "devices": [{"id": "gpu0"}]}]}
        order = {"id": name, "request": request, "plan": plan}
        self.api.post(f"/v1/plans/apply?reason=for+{MARK}", order)

    def evict(self, victim, name, request):
        generations = {victim["id"]: victim["generation"]}
        self.make_room(name, request, evictions=[victim["id"]], generations=generations)

    def displace(self, mover, name, request):
        to = [{"host": "to", "devices": [{"id": "gpu0"}]}]
        move = {"id": mover["id"], "generation": mover["generation"], "to": to}
        self.make_room(name, request, moves=[move])

    def cross_paths(self):
        def place(name, host, **fields):
            return self.us.put(f"/v1/allocations/{name}", CARD | {"hosts": [host]} | fields)

        # Their release spares our victim, and their abort cancels our waiter.
        victim = place("victim", "evict", devices=[{"ids": ["gpu0"]}])
        self.evict(victim, f"{MARK}-first", self.marked("evict", priority=5))
        self.them.delete(f"/v1/allocations/{MARK}-first?reason={MARK}")
        victim = self.us.get("/v1/allocations/victim")
        self.evict(victim, f"{MARK}-evictor", self.marked("evict", priority=5))
        movable = {"movable": True, "hosts": ["from", "to"], "exclude_hosts": ["to"]}

        def place_movable(client, name, request):
            client.put(f"/v1/allocations/{name}", request | movable)
            return client.post(
                f"/v1/allocations/{name}/amend", request | movable | {"exclude_hosts": []}
            )

        theirs = place_movable(self.them, f"{MARK}-mover", self.marked("from"))
        self.displace(theirs, "cancelled", CARD | {"project": "us", "hosts": ["from"]})
        self.them.post(f"/v1/allocations/{MARK}-mover/abort?reason={MARK}")
        self.them.delete(f"/v1/allocations/{MARK}-mover")
        self.displace(place_movable(self.us, "mover", CARD), f"{MARK}-waiter", self.marked("from"))

        # Our waiter is held up by a cordon whose reason names them.
        leaver = self.them.put(f"/v1/allocations/{MARK}-leaver", self.marked("await"))
        self.evict(leaver, "waiter", CARD | {"project": "us", "hosts": ["await"], "priority": 5})
        self.api.delete(f"/v1/allocations/{MARK}-leaver?cordon=true")
        # We wait behind their holder and their earmark, and have booked a host after them.
        self.them.put(f"/v1/allocations/{MARK}-holder", self.marked("kept"))
        self.them.put(f"/v1/allocations/{MARK}-queued", CARD | {"hosts": ["kept"], "queue": True})
        place("queued", "kept", queue=True)
        self.them.put(f"/v1/bookings/{MARK}-course", booking(1))
        self.us.put("/v1/bookings/us", booking(3))
        self.us.put("/v1/allocations/plain", CARD | {"owner": "us", "hosts": ["free", "spare"]})

    def replies(self, client, method, path):
        names = [*OURS, "new"] if "{id}" in path else [*HOSTS, "us", "main.js"]
        names = names if "{" in path else [""]
        queries, bodies = (QUERIES, [None]) if method in ("GET", "DELETE") else ([""], BODIES)
        if path == "/ui/data/host":
            queries = [f"?name={host}" for host in HOSTS]
        for name, query, body in itertools.product(names, queries, bodies):
            target = fill(path, name) + query
            reply = client.send(method, target, body)
            if reply.status == 201:  # so that the next body is judged too
                client.delete(target)
            yield f"{method} {target} {body}", reply

    def marks_seen(self, client, method, path):
        """The replies that have a mark, and whether the route ever succeeded."""
        seen, succeeded = [], False
        for call, reply in self.replies(client, method, path):
            self.assertNotEqual(reply.status, 429)
            succeeded |= reply.status < 300
            if MARK.encode() in reply.body + str(reply.headers).encode():
                seen.append(f"{call}: {reply.body[:2000]}")
        return seen, succeeded

    def walk(self, client, kind):
        """Reads come before the changes, and again after them."""
        reads = [route for route in routes() if route[0] == "GET"]
        for step, (method, path, rule) in enumerate(reads + routes() + reads):
            with self.subTest(route=f"{method} {path}"):
                admitted = kind in rule.split(",")
                if admitted or rule == "anyone":
                    seen, succeeded = self.marks_seen(client, method, path)
                    self.assertEqual(seen[:1], [])
                    is_repeat = method == "GET" and step >= len(reads)
                    self.assertTrue(succeeded or is_repeat, "add a body to BODIES")
                else:
                    reply = client.send(method, fill(path, "spoilt"))
                    self.assertEqual(reply.status, 403)
                    self.assertNotIn(MARK, reply.text)

    def test_no_route_shows_a_project_the_marks_of_another(self):
        self.walk(self.us, "project")

    def test_no_route_shows_an_agent_the_marks_of_a_project(self):
        for host in ["spoilt", "cordoned", "dedicated", "evict"]:
            agent = self.daemon.client(self.token(host, role="agent", host=host))
            for method, path, _ in routes():
                for body in [None] if method == "GET" else [None, gpu_host(1), gpu_host(0)]:
                    reply = agent.send(method, fill(path, host), body)
                    shown = reply.text
                    if path.endswith("/books"):  # it names the holders of the agent's own cards
                        shown = re.sub(r'"(allocation|guest|owner)":"[^"]*"', "", shown)
                    self.assertNotIn(MARK, shown, f"{method} {path}")
        agent = self.daemon.client(self.token("busy", role="agent", host="busy"))
        self.assertEqual(agent.get("/v1/hosts/busy")["devices"][0]["guests"], [f"{MARK}-busy"])

    def test_the_same_calls_show_an_admin_the_marks(self):
        for route in [
            "GET /v1/hosts",
            "GET /v1/allocations/{id}",
            "GET /v1/events",
            "GET /v1/queue",
            "GET /v1/bookings",
            "GET /v1/quotas",
            "GET /v1/rules",
            "GET /v1/chains",
            "GET /v1/usage",
            "GET /v1/usage/allocations",
            "POST /v1/candidates",
            "POST /scheduler/forecast",
            "PUT /v1/allocations/{id}",
            "POST /v1/allocations/{id}/amend",
        ]:
            self.assertTrue(self.marks_seen(self.api, *route.split())[0], route)
        events = self.api.get("/v1/events?project=us")["events"]
        marked = {event["action"] for event in events if MARK in str(event)}
        self.assertEqual(marked, {"evict", "spare", "wait", "cancel", "move"})

    def test_a_victim_still_learns_that_it_must_leave(self):
        self.assertEqual(self.us.get("/v1/allocations/victim")["evicted_by"], "another project")
        self.assertIn("is cordoned", self.us.get("/v1/allocations/waiter")["waiting_reason"])

    def test_their_names_are_answered_as_names_that_nobody_has(self):
        def answer(method, target, body, headers, name):
            sent = body and body.replace("NAME", name).encode()
            reply = self.us.send(method, target.replace("NAME", name), sent, headers)
            return reply.status, re.sub('"time":"[^"]*"', "", reply.text.replace(name, "NAME"))

        calls = [
            (method, fill(path, "NAME"), None if method in ("GET", "DELETE") else "{}", headers)
            for (method, path, _), headers in itertools.product(routes(), [{}, {"If-Match": '"1"'}])
            if "{" in path and (method, path, headers) != ("PUT", "/v1/allocations/{id}", {})
        ]
        filters = "events?allocation events?project allocations?owner allocations?project"
        calls += [("GET", f"/v1/{query}=NAME", None, {}) for query in filters.split()]
        calls += [
            ("POST", "/v1/reconcile", '{"owner": "NAME", "workloads": ["NAME"]}', {}),
            ("POST", "/v1/candidates", '{"project": "NAME"}', {}),
            ("POST", "/v1/candidates", '{"group": {"name": "NAME", "rule": "apart"}}', {}),
        ]
        for call, name in itertools.product(calls, [*THEIRS, f"{MARK}-owner"]):
            self.assertEqual(answer(*call, name), answer(*call, "nobodys"), call)

    def test_a_taken_id_tells_nothing_more(self):
        for name in THEIRS[:3]:
            for request in [{}, CARD | {"hosts": ["busy"], "owner": f"{MARK}-owner"}]:
                reply = self.us.send("PUT", f"/v1/allocations/{name}", request)
                self.assert_problem(reply, 409, "id_conflict", f"the id {name} is taken")


class FailedCommit(harness.Case):
    def test_only_those_who_may_read_all_are_given_the_database_s_words(self):
        daemon = self.start_daemon(db=self.scratch_folder() / "berth.db")
        api = daemon.api
        api.token = api.put("/v1/tokens/root", {"role": "admin"})["secret"]
        us = daemon.client(
            api.put("/v1/tokens/t", {"role": "scheduler", "project": "us"})["secret"]
        )
        agent = daemon.client(api.put("/v1/tokens/h", {"role": "agent", "host": "h"})["secret"])
        agent.put("/v1/hosts/h", gpu_host(1))
        with closing(sqlite3.connect(daemon.db, timeout=60)) as database:
            quoting = f"SELECT RAISE(ABORT, 'a bad value: {MARK}')"
            database.execute(f"CREATE TRIGGER refuse AFTER INSERT ON events BEGIN {quoting}; END")
        self.assert_problem(api.send("PUT", "/v1/allocations/a", CARD), 503, "unavailable", MARK)
        for reply in [
            us.send("PUT", "/v1/allocations/a", CARD),
            agent.send("PUT", "/v1/hosts/h", gpu_host(2)),
        ]:
            self.assertNotIn(MARK, reply.text)
            self.assert_problem(reply, 503, "unavailable", "the server's log says why")
        self.assertIn(MARK, daemon.log)


class Paging(harness.DaemonCase):
    def test_no_cursor_is_the_id_of_another_project(self):
        api = self.api
        api.token = api.put("/v1/tokens/root", {"role": "admin"})["secret"]
        secret = api.put("/v1/tokens/t", {"role": "scheduler", "project": "us"})["secret"]
        us = self.daemon.client(secret)
        api.post("/v1/hosts", {"hosts": [gpu_host(0, name=f"h{n}") for n in range(210)]})
        for batch in range(3):  # more than a page may pass over
            theirs = [
                {"id": f"{MARK}-{batch}-{n}", "host": f"h{n % 210}", "cpu_milli": 1}
                for n in range(7000)
            ]
            self.assertEqual(api.post("/v1/adoptions", {"allocations": theirs})["conflicts"], [])
        us.put("/v1/allocations/zz", {"cpu_milli": 1})
        page = us.get("/v1/allocations")
        self.assertEqual(([a["id"] for a in page["allocations"]], page["next"]), (["zz"], None))


if __name__ == "__main__":
    unittest.main()
