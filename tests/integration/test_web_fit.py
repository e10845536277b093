"""The page's "Would this fit?" in a real browser."""

import json
import unittest

from page_case import HOSTILE, PageCase


class WouldThisFit(PageCase):
    def setUp(self):
        super().setUp()
        self.register(["a", "b"])
        self.place("on-a", "a")
        self.open("fit")

    def check(self, **values):
        self.fill(**values)
        self.click("Check")
        return self.find(".verdict").text

    def test_a_fit_gives_the_ranking_and_books_nothing(self):
        self.assertEqual(self.check(model="a100", policy="spread"), "It fits\n2 hosts can take it.")
        ranked = self.api.post("/v1/candidates", {"devices": [{}], "policy": "spread"})
        hosts = [candidate["host"] for candidate in ranked["candidates"]]
        self.assertEqual([row[1] for row in self.rows("Ranking")], hosts)
        self.assertEqual(self.api.get("/v1/fleet")["allocations"], 1)

    def test_a_refusal_gives_the_reasons(self):
        self.assertIn("It does not fit", self.check(min_memory=80.5))
        self.assertEqual(self.rows("Reasons")[0][0], "2")
        self.assertIn("82,432", self.rows("Reasons")[0][2])

    def test_a_sites_rule_keeps_its_name_and_its_message_stays_text(self):
        rule = {"host": "false", "message": HOSTILE, "chains": ["strict"]}
        self.api.put("/v1/rules/no_way", rule)
        self.assertIn("It fits", self.check())
        self.assertIn("It does not fit", self.check(chain="strict"))
        ((hosts, name, example),) = self.rows("Reasons")
        self.assertEqual((hosts, name), ("2", "no_way"))
        self.assertIn(HOSTILE, example)
        self.open("events")
        self.assertRegex(self.rows("Events")[0][-1], "^no_way: host false")
        self.assertIn(HOSTILE, self.rows("Events")[0][-1])
        self.assertEqual(self.texts("main img"), [])

    def test_a_batch_fits_only_if_all_its_instances_do(self):
        self.assertIn("room for all 3 instances", self.check(instances=3))
        self.assertEqual([row[1] for row in self.rows("Placements")].count("b"), 2)
        self.assertIn("It does not fit\nThere is no room for all 4", self.check(instances=4))

    def test_a_plan_names_its_moves_and_evictions(self):
        self.place("on-b", "b", movable=True)
        self.assertEqual(self.check(count=2), "Not now\nIt would fit after 1 move.")
        self.assertEqual(self.texts(".steps li"), ["move on-b to a"])
        self.assertIn("2 evictions", self.check(instances=2, priority=1))
        self.assertCountEqual(self.texts(".steps li"), ["evict on-a", "evict on-b"])

    def test_the_form_becomes_json_and_a_fault_in_that_is_named(self):
        self.fill(sharing="Share", share_memory=0.3, share_cores=25, cpus=1.1, project="ml")
        self.find("#as-json").click()
        share = {"count": 1, "sharing": "hami", "memory_mib": 308, "cores_percent": 25}
        self.assertEqual(
            json.loads(self.find("textarea").get_property("value")),
            {"devices": [share], "cpu_milli": 1100, "project": "ml"},
        )
        self.fill(json='{"devices": [{"min_memory_mb": 1}]}')
        self.click("Check")
        self.expect("devices[0].min_memory_mb: is not a known field")
        self.assertIn("1 host can", self.check(json='{"hosts": ["b"]}'))


if __name__ == "__main__":
    unittest.main()
