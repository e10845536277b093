"""Advice on seeded random fleets is held against what then happens.

BERTH_ADVICE_SEEDS sets how many fleets are tried.
"""

import os
import random
import unittest
from collections import Counter
from datetime import datetime, timedelta, timezone

import harness
from false_clock import FalseClock
from harness import gpu_host

NOW = datetime(2031, 3, 1, tzinfo=timezone.utc)
SEEDS = int(os.environ.get("BERTH_ADVICE_SEEDS", "6"))
RULES = {
    "apart": {"host": "host.holders.all(h, h.project == request.project)"},
    "no-l4": {"when": 'request.project == "red"', "card": 'card.model != "L4"'},
    "few": {"host": "size(host.holders) < 2"},
}


def in_hours(hours):
    return (NOW + timedelta(hours=hours)).strftime("%FT%TZ")


def some(chance, odds, fields):
    return {name: value for name, value in fields.items() if chance.random() < odds}


def draw_request(chance, number, bookings=()):
    pick = chance.choice
    entry = {"count": pick([1, 1, 1, 2, 2, 3, 4, 5])}
    entry |= some(chance, 0.15, {"models": [pick(["A100", "L4"])], "min_memory_mib": 30000})
    if chance.random() < 0.2:
        entry |= {"sharing": "hami", "memory_mib": pick([8192, 20000, 50000])}
    common = {"project": pick(["red", "blue"]), "lease_seconds": 420 + 600 * number}
    rare = {
        "instances": pick([2, 3]),
        "cpu_milli": pick([30000, 60000, 100000]),
        "zone": pick(["east", "west"]),
        "hosts": [f"h{chance.randrange(4)}"],
        "priority": pick([-1, 1]),
        "uses": {"watts": pick([1, 2, 4])},
        "group": pick([{"name": "g", "rule": "together"}, {"name": "h", "rule": "apart"}]),
        "queue": True,
    } | ({"booking": pick(bookings)} if bookings else {})
    request = {"devices": [entry], "movable": chance.random() < 0.5}
    return request | some(chance, 0.7, common) | some(chance, 0.14, rare)


class Truth(harness.Case):
    def send(self, method, path, body=None):
        """To both servers, of which only the first is ever asked for advice."""
        replies = [api.send(method, path, body) for api in (self.api, self.twin)]
        asked, spared = (
            (reply.status, reply.body and [reply.json.get(key) for key in ("state", "placements")])
            for reply in replies
        )
        self.assertEqual(asked, spared, (path, body))
        return replies[0]

    def must(self, method, path, body=None):
        reply = self.send(method, path, body)
        self.assertLess(reply.status, 300, reply.text)

    def outcome(self, request):
        reply = self.send("PUT", "/v1/allocations/try", request)
        if reply.code:
            self.assertEqual(reply.code, "no_fit", (request, reply.text))
            return "refused"
        self.must("DELETE", "/v1/allocations/try")
        return reply.json["state"]

    def fill(self, chance, numbers):
        for number in numbers:
            request = draw_request(chance, number) | {"queue": chance.random() < 0.6}
            self.send("PUT", f"/v1/allocations/a{number}", request)

    def build(self, chance):
        """Returns the bookings, and the calls that open all that is closed."""
        pick = chance.choice
        cures = []
        for path in (f"/v1/hosts/h{number}" for number in range(4)):
            model, mib = pick([("A100", 81920), ("L4", 24576)])
            sharing = pick(["exclusive", "exclusive", "exclusive", "hami"])
            host = gpu_host(pick([2, 4, 4]), mib, sharing, model, zone=pick(["east", "west"]))
            self.must("PUT", path, host)
        self.must("PUT", "/v1/resources/watts", {"limit": pick([3, 6])})
        self.must("PUT", "/v1/quotas/red", {"cards": {"*": pick([2, 4, 8])}})
        for name, rule in some(chance, 0.3, RULES).items():
            self.must("PUT", f"/v1/rules/{name}", rule)
        self.fill(chance, range(chance.randrange(4)))
        for path in (f"/v1/hosts/h{number}" for number in range(4)):
            window = {"from": in_hours(2)} | some(chance, 0.5, {"until": in_hours(5)})
            if chance.random() < 0.35:
                cards = some(chance, 0.4, {"devices": ["gpu1"]})
                self.must("POST", f"{path}/cordon", cards | pick([{}, window]))
                cures.append((f"{path}/uncordon", cards))
        # After the cordons, or the twins would move them off closed hosts at different ticks.
        bookings = []
        for name, begins in some(chance, 0.6, {"soon": 0, "later": 3}).items():
            booking = {"from": in_hours(begins), "until": in_hours(begins + 4)}
            booking["request"] = {"devices": [{"count": pick([1, 2])}], "project": "blue"}
            if not self.send("PUT", f"/v1/bookings/{name}", booking).code:
                bookings.append(name)
        self.fill(chance, range(4, chance.randrange(6, 12)))
        return bookings, cures

    def check_step(self, step):
        action, request = step["action"], step["request"]
        if action == "plan":
            self.api.post("/v1/plans", request)
        elif "can wait" in step["detail"]:
            self.assertNotEqual(self.outcome(request), "refused", step)
        else:
            self.assertEqual(
                self.outcome(request), "queued" if "position" in step else "active", step
            )

    def check_fleet(self, chance, seen):
        bookings, cures = self.build(chance)
        verdicts = []
        for number in range(12, 32):
            request = draw_request(chance, number, bookings)
            reply = self.api.send("POST", "/v1/advice?plan=true", request)
            if reply.code:
                self.assertEqual(self.send("PUT", "/v1/allocations/try", request).code, reply.code)
                continue
            verdict, steps = reply.json["verdict"], reply.json["steps"]
            seen.update([verdict, *(step["action"] for step in steps)])
            at_once = self.outcome(request | {"queue": False})
            self.assertEqual(at_once == "active", verdict == "fits", (request, reply.json))
            waiting = self.outcome(request | {"queue": True})
            self.assertEqual(waiting == "refused", verdict == "never", (request, reply.json))
            for step in steps:
                self.check_step(step)
            if "booking" not in request:
                verdicts.append((verdict, request | {"queue": False}))
        for number in range(12):
            self.send("DELETE", f"/v1/allocations/a{number}")
        for name in bookings:
            self.must("DELETE", f"/v1/bookings/{name}")
        for path, body in cures:
            self.must("POST", path, body)
        for verdict, request in verdicts:
            expected = "refused" if verdict == "never" else "active"
            self.assertEqual(self.outcome(request), expected, (verdict, request))

    def test_each_verdict_and_step_comes_true_and_asking_changes_no_answer(self):
        env = FalseClock(self.scratch_folder()).env | {"FROZEN_CLOCK": f"{NOW.timestamp():.0f}"}
        seen = Counter()
        for seed in range(SEEDS):
            daemons = self.start_daemon(env=env), self.start_daemon(env=env)
            self.api, self.twin = (daemon.api for daemon in daemons)
            with self.subTest(seed=seed):
                self.check_fleet(random.Random(seed), seen)
            for daemon in daemons:
                daemon.stop()
        self.assertEqual(
            set(seen), {"fits", "busy", "closed", "never", "place", "queue", "plan", "change"}
        )


if __name__ == "__main__":
    unittest.main()
