"""schema/openapi.yaml against the route table and against real replies."""

import json
import unittest
from datetime import datetime, timedelta, timezone

import jsonschema
from contract import OPERATIONS, SPEC, ContractCase, query_names, validate
from harness import FIXTURES, gpu_host, run

ONE_GPU = {"devices": [{}]}


def fixture(name):
    return json.loads((FIXTURES / "wire" / f"{name}.json").read_text())


class Description(unittest.TestCase):
    def test_it_has_exactly_the_routes_and_roles_of_the_table(self):
        lines = [line.split() for line in run("berthd", "--routes").stdout.splitlines()]
        served = {(method, path): set(admits.split(",")) for method, path, admits in lines}
        described = {route: set(operation["x-admits"]) for route, operation in OPERATIONS.items()}
        self.maxDiff = None
        self.assertEqual(served, described)

    def test_its_schemas_are_sound_and_its_operation_ids_distinct(self):
        for schema in SPEC["components"]["schemas"].values():
            jsonschema.Draft202012Validator.check_schema(schema)
        ids = {operation["operationId"] for operation in OPERATIONS.values()}
        self.assertEqual(len(ids), len(OPERATIONS))

    def test_a_wrong_missing_or_undescribed_field_is_caught(self):
        schema = {"$ref": "#/components/schemas/Allocation"}
        good = fixture("allocation")
        validate(good, schema)
        lacking = {key: value for key, value in good.items() if key != "state"}
        for bad in (good | {"generation": "12"}, good | {"colour": "red"}, lacking):
            with self.assertRaises(jsonschema.ValidationError):
                validate(bad, schema)


class Tour(ContractCase):
    """The client checks each exchange. The tour must get each success and use each parameter."""

    def test_real_replies_of_every_route_are_as_described(self):
        for visit in (
            self.hosts,
            self.allocations,
            self.queue,
            self.plans,
            self.rules,
            self.books,
            self.kube,
            self.cloudpods,
            self.service,
        ):
            visit()
        for route, operation in OPERATIONS.items():
            with self.subTest(route):
                answers = [answer for answer in self.api.answered if answer[0] == route]
                successes = {int(code) for code in operation["responses"] if code[0] == "2"}
                self.assertEqual({status for _, status, _ in answers}, successes)
                used = set().union(*(names for _, _, names in answers))
                self.assertEqual(used - {"reason"}, query_names(route) - {"reason"})

    def hosts(self):
        api = self.api
        api.put("/v1/hosts/gpu-1", fixture("host"))
        api.put("/v1/hosts/gpu-1?take_over=true", api.get("/v1/hosts/gpu-1"))
        fleet = [gpu_host(2, name=name, labels={"rack": "r2"}) for name in "ab"]
        api.post("/v1/hosts?take_over=false", {"hosts": fleet})
        api.get("/v1/hosts?limit=2&after=a")
        report = {"id": "gpu0", "healthy": True, "guests": [], "telemetry": {"xid": 13}}
        api.post("/v1/hosts/a/heartbeat", {"devices": [report]})
        api.put("/v1/hosts/a/settings", {"labels": {"tier": "prod"}, "cpu_overcommit": 1.5})
        api.post("/v1/hosts/a/cordon", {"from": "2999-01-01T00:00:00Z", "reason": "firmware"})
        api.get("/v1/hosts/a")
        api.post("/v1/hosts/a/uncordon", {"window": True})
        for verb in ("cordon", "uncordon"):
            api.post(f"/v1/hosts/a/{verb}", {"devices": ["gpu0"], "reason": "fan"})
            api.post(f"/v1/{verb}", {"labels": {"rack": "r2"}, "reason": "power"})
            api.get("/v1/hosts/a")
        api.get("/v1/device-counts?sharing=exclusive&min_memory_mib=1&host=a&model=A100&type=gpu")
        api.get("/v1/device-counts?vgpu_profile=A10-4Q")
        api.get("/v1/fleet")
        api.delete("/v1/hosts/gpu-1?reason=sold")

    def allocations(self):
        api = self.api
        api.put("/v1/hosts/mig", gpu_host(1, sharing="mig", model="NVIDIA A100-SXM4-80GB"))
        api.put("/v1/allocations/cut", {"devices": [{"sharing": "mig", "mig_profile": "3g.40gb"}]})
        api.post("/v1/candidates?limit=1", ONE_GPU)
        for name in fixture("request")["uses"]:
            api.put(f"/v1/resources/{name}", {"limit": 5000})
        api.post("/v1/candidates", fixture("request"))
        api.post("/v1/advice?plan=true", fixture("request"))
        api.post("/ui/data/fit", {"form": {"gpus": "1"}})
        self.assertEqual(api.send("PUT", "/v1/allocations/vm", fixture("request")).code, "no_fit")
        request = ONE_GPU | {"ttl_seconds": 600, "project": "ml", "owner": "kvm"}
        api.put("/v1/allocations/vm", request)
        api.put("/v1/allocations/vm", request)
        api.post("/v1/allocations/vm/confirm")
        api.post("/v1/allocations/vm/amend", request | {"cpu_milli": 1000})
        api.post("/v1/allocations/vm/move", {"hosts": ["a", "b"]})
        api.post("/v1/allocations/vm/abort")
        (held,) = api.get("/v1/allocations/vm")["placements"]
        api.post("/v1/allocations/vm/renew", {"lease_seconds": 3600})
        api.get("/v1/allocations?overdue=true")
        api.get("/v1/allocations?limit=5&after=a&host=a&project=ml&owner=kvm&state=active")
        old = held["devices"][0]["id"]
        (new,) = {"gpu0", "gpu1"} - {old}
        api.post(f"/v1/hosts/{held['host']}/replace", {"old": old, "new": new})
        api.post(f"/v1/hosts/{held['host']}/uncordon", {"devices": [old]})
        api.delete("/v1/allocations/vm?instance=0&cordon=false")

    def queue(self):
        api = self.api
        waiter = {"devices": [{"sharing": "mig", "mig_profile": "7g.80gb"}], "queue": True}
        api.put("/v1/allocations/waiter", waiter | {"project": "ml"})
        api.get("/v1/allocations/waiter?wait=0")
        self.assertEqual(len(api.get("/v1/queue?limit=5&after=0&project=ml")["waiters"]), 1)
        api.delete("/v1/allocations/waiter")

    def plans(self):
        api = self.api
        guests = [
            {"id": f"on-{host}", "host": host, "movable": True, "devices": [{"id": "gpu0"}]}
            for host in ("a", "b", "nowhere")
        ]
        api.post("/v1/adoptions?dry_run=false", {"allocations": guests})
        guest = {"name": "on-a", "state": "idle", "idle_by": "cpu", "idle_seconds": 60}
        listing = {"owner": "libvirt", "origin": "here", "follow": True, "guests": [guest]}
        api.post("/v1/hosts/a/books", listing | {"mark": api.get("/v1/hosts/a/books")["mark"]})
        api.get("/v1/allocations/on-a")
        api.post("/v1/hosts/mig/drain")
        whole = {"devices": [{"sharing": "mig", "mig_profile": "7g.80gb"}]}
        refusal = api.send("POST", "/v1/plans", whole)
        self.assertEqual((refusal.code, bool(refusal.json["rejections"])), ("no_fit", True))
        self.assertEqual(api.post("/v1/plans", whole | {"priority": 1})["evictions"], ["cut"])
        both = {"devices": [{"count": 2}]}
        order = {"plan": api.post("/v1/plans", both), "id": "large", "request": both}
        api.post("/v1/plans/apply", order)
        now = datetime.now(timezone.utc).isoformat()
        api.post("/v1/reconcile", {"owner": "kvm", "workloads": ["ghost"], "listed_at": now})

    def rules(self):
        api = self.api
        rule = {"card": "card.id == request.params.card", "message": "no", "when": "true"}
        effect = api.put("/v1/rules/named?dry_run=true", rule)["effect"]
        self.assertTrue(effect["closures"] and effect["breaches"])
        api.put("/v1/rules/named", rule)
        api.get("/v1/rules/named?effect=true")
        self.assertTrue(api.get("/v1/check")["breaches"])
        api.put("/v1/rules/named", api.get("/v1/rules/named") | {"chains": ["batch"]})
        api.post("/v1/candidates", ONE_GPU | {"chain": "batch", "params": {"card": "gpu0"}})
        api.put("/v1/rules?dry_run=true", fixture("rules"))
        site = api.get("/v1/rules")
        site["rules"].append({"name": "near", "prefer": "host.zone == 'a'", "weight": 0.5})
        api.put("/v1/rules", site)
        api.get("/v1/chains")
        api.get("/v1/chains/batch")
        api.delete("/v1/rules/named")

    def books(self):
        api = self.api
        api.put("/v1/quotas/ml", {"cards": {"A100": 8}, "cpu_milli": 1000})
        api.put("/v1/quotas/ml", api.get("/v1/quotas/ml"))
        terms = {"max_priority": 1, "max_lease_seconds": 60, "default_lease_seconds": 6}
        api.put("/v1/quotas/*", terms | {"weight": 2, "card_hours": 9, "period": "day"})
        api.get("/v1/quotas/new")
        api.get("/v1/quotas?inherited=true")
        api.delete("/v1/quotas/*")
        api.delete("/v1/quotas/ml")
        api.put("/v1/resources/watts", {"limit": 900, "per": "host"})
        api.put("/v1/resources/watts", api.get("/v1/resources/watts"))
        api.post("/v1/candidates", {"uses": {"watts": 700}})
        api.get("/v1/resources")
        api.get("/v1/resources/watts/scopes?limit=1&after=a")
        api.delete("/v1/resources/watts")
        soon, later = (datetime.now(timezone.utc) + timedelta(days=days) for days in (1, 2))
        booking = {
            "request": {"devices": [{}]},
            "from": soon.isoformat(),
            "until": later.isoformat(),
        }
        api.put("/v1/hosts/booked", gpu_host(cards=1, zone="booked"))
        booking["request"]["zone"] = "booked"
        api.put("/v1/bookings/course", booking)
        api.put("/v1/bookings/course", api.get("/v1/bookings/course"))
        self.assertIn("earliest_from", api.send("PUT", "/v1/bookings/rival", booking).json)
        api.get("/v1/bookings?limit=1&after=a&host=booked&project=ml")
        api.delete("/v1/bookings/course")
        api.get("/v1/events?limit=100&after=1&before=1000000")
        api.get("/v1/events?newest=true&allocation=vm&host=a&project=ml")
        api.get("/v1/usage?from=2020-01-01&to=2999-12-31")
        api.get("/v1/usage/allocations?from=2020-01-01&to=2999-12-31&limit=1")
        api.get("/v1/usage/allocations?project=ml&after=2:mla")
        api.get("/v1/events?since=2020-01-01T00:00:00Z&until=2999-01-01T00:00:00Z")
        api.get("/v1/check")

    def kube(self):
        api = self.api
        api.put("/v1/hosts/node", gpu_host(1, sharing="hami", owner="kubernetes"))
        container = {"name": "main", "resources": {"limits": {"nvidia.com/gpu": "1"}}}
        metadata = {"name": "train", "namespace": "ml", "uid": "u-1"}
        pod = {"metadata": metadata, "spec": {"containers": [container]}}
        names = ["node", "a", "unknown"]
        nodes = {"items": [{"metadata": {"name": name}} for name in names]}
        for verb in ("filter", "prioritize"):
            api.post(f"/kube/{verb}", {"Pod": pod, "NodeNames": names})
            api.post(f"/kube/{verb}", {"Pod": pod, "Nodes": nodes})
        api.post("/kube/preempt", {"Pod": pod, "NodeNameToMetaVictims": {"node": {"Pods": []}}})
        api.post("/kube/filter?choose=true", {"Pod": pod, "NodeNames": names})
        api.post("/kube/prioritize?sparse=true", {"Pod": pod, "NodeNames": names})
        binding = {"PodName": "train", "PodNamespace": "ml", "PodUID": "u-1", "Node": "node"}
        api.post("/kube/bind", binding)

    def cloudpods(self):
        api = self.api
        api.put("/v1/hosts/spare", gpu_host(1, model="T4"))
        wish = {"isolated_devices": [{"model": "T4"}], "count": 2, "disks": [{"size": 1}]}
        self.assertEqual(api.post("/scheduler/forecast", wish)["allow_count"], 1)
        self.assertEqual(api.send("POST", "/scheduler/forecast", {"count": -1}).status, 400)

    def service(self):
        api = self.api
        for path in ("/healthz", "/readyz?platforms=true", "/metrics", "/v1/backup"):
            api.send("GET", path)
        for path in ("/", "/ui/icon.svg", "/ui/data/map?search=a&show=all&skip=0&limit=1"):
            api.send("GET", path)
        api.get("/ui/data/host?name=a")
        api.get("/ui/data/conditions")
        api.get("/ui/data/built-in")
        api.get("/ui/data/queue?project=ml&skip=0&name=a")
        api.get("/ui/data/timeline?days=1&host=a&project=ml&name=a&kept=true&skip=0")
        api.get("/ui/data/timeline?skip_bookings=1")
        api.get("/ui/data/projects?project=ml&no_project=false&search=m&show=all&skip=0&limit=1")
        api.get("/ui/data/card-hours?project=ml&no_project=false&days=7&to=2026-03-01")
        api.token = api.put("/v1/tokens/root", {"role": "admin"})["secret"]
        api.put("/v1/tokens/team", {"role": "scheduler", "project": "ml"})
        api.put("/v1/tokens/node", {"role": "agent", "host": "a"})
        api.get("/v1/tokens")
        api.delete("/v1/tokens/team")


if __name__ == "__main__":
    unittest.main()
