"""The page's Rules view, against what `berth rule show`, `chain` and `resource` print."""

import re
import unittest
from urllib.parse import quote

from harness import gpu_host
from page_case import HOSTILE, PageCase

UNFOLD = "document.querySelectorAll('details').forEach((part) => (part.open = true))"
ASKED = "return performance.getEntriesByType('resource').filter((e) => /effect=/.test(e.name))"
RULES = {
    "tier": {"host": "host.labels.tier == 'gold'", "message": "is not gold"},
    "apart": {"card": "card.holders.all(h, h.project == request.project)"},
    "big": {"card": "card.memory_mib > 20000", "message": "is too small"},
    "size": {"request": "request.gpus < 2", "when": "request.project != 'lab'"},
    "same": {"placement": "cards.all(c, c.model == cards[0].model)"},
    "cheap": {"prefer": "host.labels.tier == 'tin'", "chains": ["night"], "weight": -2},
    "region": {"host": "host.zone == request.params.at", "when": "has(request.params.at)"},
}


def cells(text):
    return [re.split(r"\s{2,}", line.strip()) for line in text.splitlines()]


class Rules(PageCase):
    def setUp(self):
        super().setUp()
        self.berth = self.daemon.berth
        self.api.put("/v1/hosts/a", gpu_host(2, labels={"tier": "gold"}))
        self.api.put("/v1/hosts/b", gpu_host(3, memory_mib=16384, labels={"tier": "tin"}))
        self.api.put("/v1/hosts/c", gpu_host(1))
        self.place("red-1", "b", project="red", devices=[{"count": 2}])
        self.place("blue-1", "a", project="blue")

    def set_rules(self, rules):
        self.api.put(
            "/v1/rules", {"rules": [rule | {"name": name} for name, rule in rules.items()]}
        )

    def shown(self):
        """The text of each rule, by its name."""
        self.browser.execute_script(UNFOLD)
        return dict(zip(self.texts(".rules h2 .name"), self.texts(".rules > li"), strict=True))

    def test_effects_are_those_of_berth_rule_show(self):
        self.set_rules(RULES)
        self.open("rules")
        shown = self.shown()
        for name, rule in RULES.items():
            with self.subTest(name):
                printed = self.berth("rule", "show", name).stdout
                counts = r"\d+ of \d+ (?:host|card|holder)s?|fails on \d+ \w+|not known|No holder"
                self.assertEqual(re.findall(counts, shown[name]), re.findall(counts, printed))
                for text in rule.values():
                    self.assertIn(text[0] if isinstance(text, list) else str(text), shown[name])
                for row in self.rows(f"Closed by {name}"):
                    self.assertIn([c for c in row if c != "a plain request"], cells(printed))
                for allocation, host, why in self.rows(f"Breaking {name}"):
                    self.assertIn([name, allocation, host, why], cells(printed))
        self.assertIn("It closes 2 of 3 hosts and 4 of 6 cards.", shown["tier"])
        self.assertEqual([row[0] for row in self.rows("Closed by tier")], ["b", "c"])
        self.assertIn("fails on 1 host, which counts as a refusal", shown["tier"])
        self.assertIn("To some requests it closes 0 of 3 hosts and 3 of 6 cards", shown["apart"])
        self.assertIn("1 of 2 holders breaks it", shown["size"])
        self.assertEqual(self.rows("Breaking size")[0][0], "red-1")
        self.assertIn("not known", shown["region"])
        self.assertIn("closes nothing", shown["cheap"])
        self.find('[aria-label="Closed by big"] a').click()
        self.assertIn("#host?name=b", self.browser.current_url)

    def test_the_order_is_that_of_berth_chain(self):
        self.set_rules(RULES)
        self.open("rules")
        printed = cells(self.berth("chain", "night").stdout)[1:]
        self.assertEqual(list(self.shown()), [row[0] for row in printed if row[2] == "site"])
        self.expect("Makes sure that")
        built_in = self.rows("Built-in rules")
        self.assertEqual([r[0] for r in built_in], [r[0] for r in printed if r[2] == "built in"])
        self.assertEqual([name for name, purpose in built_in if not purpose], [])

    def test_live_tries_no_rule_and_drops_the_effect_of_one_that_changed(self):
        self.set_rules({f"r{n:02}": RULES["tier"] for n in range(12)})
        self.open("rules")
        self.api.put("/v1/rules/r00", RULES["big"])
        self.api.put("/v1/hosts/d", gpu_host(1))
        self.refresh()
        self.assertEqual(len(self.browser.execute_script(ASKED)), 10)
        tried = [name for name, text in self.shown().items() if "Worked out at" in text]
        self.assertEqual(tried, [f"r{n:02}" for n in range(1, 10)])
        self.click("Work it out again")
        self.assertIn("3 of 4 hosts", self.shown()["r01"])
        self.assertIn("2 of 3 hosts", self.shown()["r02"])
        self.click("Work out what it closes")
        self.assertIn("3 of 4 hosts", self.shown()["r10"])

    def test_a_long_list_says_what_it_leaves_out_and_still_has_a_failure(self):
        self.register([f"h{n}" for n in range(30)], labels={"tier": "tin"})
        self.register(["z"])
        self.set_rules({"tier": RULES["tier"]})
        self.open("rules")
        self.assertIn("Only 21 of 33 are listed.", self.shown()["tier"])
        self.assertRegex(" ".join(self.rows("Closed by tier")[-1]), "^z .*no such key")

    def test_the_commands_of_the_empty_view_work(self):
        self.open("rules")
        self.expect("no rules of its own")
        rule, _, resource = self.texts(".empty code")
        for command in (rule, resource):
            self.berth(*[a or b for a, b in re.findall(r"'(.*?)'|(\S+)", command)][1:])
        self.refresh()
        self.assertEqual(list(self.shown()), ["small"])
        self.assertEqual(self.rows("Counted resources")[0][:2], ["watts", "No host offers it."])

    def test_resources_are_those_of_berth_resource(self):
        self.berth("resource", "set", "watts", "--limit", 2000, "--per", "tier")
        self.place("hot", "a", uses={"watts": 1400})
        self.place("warm", "b", uses={"watts": 100})
        self.berth("resource", "set", "watts", "--limit", 1000, "--per", "tier")
        self.open("rules")
        scope, _, used, limit, *_ = cells(self.berth("resource", "get", "watts").stdout)[1]
        self.assertEqual(
            self.rows("Counted resources"),
            [["watts", f"{used} of {limit} in {scope} over", "each tier (2)", "1,500"]],
        )

    def sign_in_to_a_site(self, project=None):
        self.set_rules(RULES)
        self.api.put("/v1/resources/seats", {"limit": 5})
        self.sign_in("rules", project)
        self.expect("seats")

    def test_a_viewers_token_is_enough_and_nothing_changes(self):
        self.sign_in_to_a_site()
        self.expect("It closes 2 of 3 hosts")
        events = self.api.get("/v1/events")
        self.click("Work it out again")
        self.assertEqual(self.api.get("/v1/events"), events)

    def test_a_projects_token_is_told_why_it_sees_no_rules(self):
        self.sign_in_to_a_site(project="blue")
        self.expect("token cannot read the rules")
        self.assertNotRegex(self.browser.page_source, "red-1|'lab'")

    def test_hostile_names_stay_text(self):
        name = quote(HOSTILE, safe="")
        self.api.put(f"/v1/hosts/{name}", gpu_host(1))
        resource = HOSTILE.replace("=", "")
        self.api.put(f"/v1/resources/{quote(resource, safe='')}", {"limit": 1, "per": "host"})
        self.place(name, HOSTILE, uses={resource: 1})
        rule = {"host": "!host.name.startsWith('<img')", "message": HOSTILE}
        self.set_rules({HOSTILE: rule | {"chains": ["default", HOSTILE]}})
        self.open("rules")
        self.assertEqual(list(self.shown()), [HOSTILE])
        self.assertEqual(self.texts(".effect td"), [HOSTILE] * 5)
        self.assertEqual(
            self.texts('[aria-label="Counted resources"] .name')[:2], [resource, HOSTILE]
        )
        self.assertEqual(self.texts("main img"), [])


if __name__ == "__main__":
    unittest.main()
