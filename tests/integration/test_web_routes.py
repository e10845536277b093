"""What the server gives the web page. These need no browser."""

import unittest
from urllib.parse import urlencode

import harness
from harness import ROOT, gpu_host

PAGE = ROOT / "src" / "web" / "page"
TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


class Files(harness.DaemonCase):
    def test_each_is_served_as_written_under_the_policy_and_needs_no_token(self):
        self.api.put("/v1/tokens/root", {"role": "admin"})
        files = {f"/ui/{file.name}": file for file in PAGE.iterdir() if file.suffix in TYPES}
        for path, file in (files | {"/": PAGE / "index.html"}).items():
            with self.subTest(path):
                reply = self.api.send("GET", path)
                self.assertEqual(reply.body, file.read_bytes())
                self.assertEqual(reply.headers.get_content_type(), TYPES[file.suffix])
                policy = reply.headers["Content-Security-Policy"]
                self.assertRegex(policy, "^default-src 'none'; script-src 'self';")
                self.assertNotIn("unsafe", policy)

    def test_nothing_else_is(self):
        for name in ("types.d.ts", "..%2Fweb.c", "main"):
            self.assert_problem(self.api.send("GET", f"/ui/{name}"), 404, "not_found")


class Map(harness.DaemonCase):
    def map(self, **query):
        return self.api.get(f"/ui/data/map?{urlencode(query)}")

    def test_filters(self):
        hosts = [
            gpu_host(0, name="cpu", zone="East"),
            gpu_host(1, name="full", model="Tesla T4", labels={"rack": "r1"}),
            gpu_host(name="off", labels={"rack": "r10"}),
            gpu_host(name="sick", sharing="hami", zone="east"),
        ]
        hosts[3]["devices"][1] |= {"healthy": False, "model": "L4"}
        self.api.post("/v1/hosts", {"hosts": hosts})
        self.api.post("/v1/hosts/off/cordon")
        self.api.put("/v1/allocations/vm", {"devices": [{}]})
        for query, expected in [
            ({"search": " "}, "cpu full off sick"),
            ({"search": "U"}, "cpu full"),
            ({"search": "east"}, "cpu sick"),
            ({"search": "l4  EAST"}, "sick"),
            ({"search": "hami"}, "sick"),
            ({"search": "rack=r1"}, "full"),
            ({"search": "="}, ""),
            ({"show": "gpus"}, "full off sick"),
            ({"show": "free"}, "sick"),
            ({"show": "used"}, "full"),
            ({"show": "attention"}, "off sick"),
            ({"show": "attention", "search": "exclusive"}, "off"),
        ]:
            with self.subTest(query):
                self.assertEqual([h["name"] for h in self.map(**query)["hosts"]], expected.split())
        page = self.map(show="gpus", skip=1, limit=1)
        self.assertEqual([host["name"] for host in page.pop("hosts")], ["off"])
        self.assertEqual(page, {"matched": 3, "total": 4})

    def found(self, search, show="all"):
        return " ".join(host["name"] for host in self.map(search=search, show=show)["hosts"])

    def test_words_about_cards_and_the_filter_must_meet_in_one_card(self):
        host = gpu_host(3, name="a100-1")
        host["devices"][1] |= {"model": "Tesla T4", "sharing": "hami"}
        host["devices"][2] |= {"model": "L4", "sharing": "unlimited", "healthy": False}
        self.api.post("/v1/hosts", {"hosts": [host]})
        self.api.put("/v1/allocations/vm", {"devices": [{"ids": ["gpu0"]}]})
        cards = {
            "used": ("A100", "exclusive", "nvidia a100 exclusive"),
            "free": ("T4", "hami", "tesla hami", "a100-1 t4"),
            "attention": ("L4", "unlimited"),
        }
        for show in cards:
            self.assertEqual(self.found("a100-1", show), "a100-1")
            for state, searches in cards.items():
                for search in searches:
                    with self.subTest(search=search, show=show):
                        self.assertEqual(self.found(search, show), "a100-1" * (state == show))
        self.assertEqual(self.found("A100 hami"), "")

    def test_a_label_is_found_in_any_letter_case(self):
        labels = {"Rack": "R1", "tier": "slow", "Étage": "Süd"}
        self.api.put("/v1/hosts/h", gpu_host(labels=labels, zone="Київ"))
        self.api.put("/v1/hosts/h/settings", {"labels": {"tier": "Fast"}})
        for search in ("rack=r1", "RACK=R1", "TIER=fast", "étage=SÜD", "КИЇ"):
            self.assertEqual(self.found(search), "h", search)
        for search in ("rack=r", "TIER=slow", "étage=Sü"):
            self.assertEqual(self.found(search), "", search)

    def test_the_other_searches_ignore_letter_case_in_any_alphabet_too(self):
        self.api.put("/v1/hosts/K%C3%B6ln", gpu_host())
        self.api.put("/v1/quotas/%C3%89quipe", {"cpu_milli": 1})
        for view, query in (("timeline", {"host": "KÖL"}), ("projects", {"search": "équi"})):
            self.assertEqual(self.api.get(f"/ui/data/{view}?{urlencode(query)}")["matched"], 1)

    def test_rounding_never_makes_a_card_look_free_or_full(self):
        self.api.put("/v1/hosts/h", gpu_host(4, sharing="hami"))
        shares = [
            {"sharing": "hami", "memory_mib": mib, "ids": [f"gpu{card}"]}
            for card, mib in enumerate([1, 81919, 81920])
        ]
        self.api.put("/v1/allocations/vm", {"devices": shares})
        self.assertEqual([d["fill"] for d in self.map()["hosts"][0]["devices"]], [1, 99, 100, 0])

    def test_an_answer_is_bounded(self):
        self.api.put("/v1/hosts/h", gpu_host(100))
        (host,) = self.map()["hosts"]
        self.assertEqual((host["device_count"], len(host["devices"])), (100, 32))
        for query in ("limit=201", "skip=-1", "show=some", "search=" + "a+" * 9):
            reply = self.api.send("GET", f"/ui/data/map?{query}")
            self.assert_problem(reply, 400, "invalid", query.split("=")[0])


if __name__ == "__main__":
    unittest.main()
