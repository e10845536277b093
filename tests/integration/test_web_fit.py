"""The page's "Would this fit?" in a real browser."""

import json
import unittest

import chromium
from page_case import HOSTILE, PageCase
from test_advice import AWKWARD, run_in_bash

if chromium.IS_INSTALLED:
    from selenium.webdriver import Keys

SET_VALUE = """const field = document.querySelector(`[name="${arguments[0]}"]`);
    field.value = arguments[1];
    field.dispatchEvent(new Event('input', {bubbles: true}))"""
ANSWER_SIZES = """return performance.getEntriesByType('resource')
    .filter((entry) => entry.name.endsWith('data/fit')).map((entry) => entry.decodedBodySize)"""


class WouldThisFit(PageCase):
    def setUp(self):
        super().setUp()
        self.register(["a", "b"])
        self.place("on-a", "a")
        self.open("fit")

    def enter(self, **values):
        for name, value in values.items():
            self.browser.execute_script(SET_VALUE, name.replace("_", "-"), str(value))

    def check(self, **values):
        self.enter(**values)
        self.click("Check")
        return "".join(self.find(".verdict").text for _ in self.texts(".verdict"))

    def value(self, name):
        return self.find(f"[name={name}]").get_property("value")

    def understood(self):
        return dict(zip(self.texts(".answer dt"), self.texts(".answer dd"), strict=True))

    def command(self, step):
        return self.texts(f"[data-step={step}] pre")[0]

    def cordon(self):
        for host in "ab":
            self.daemon.berth("cordon", host)

    def tick_json(self):
        self.find("#as-json").click()
        self.settle()

    def test_a_fit_gives_the_ranking_and_books_nothing(self):
        self.assertEqual(self.check(model="a100", policy="spread"), "It fits\n2 hosts can take it.")
        ranked = self.api.post("/v1/candidates", {"devices": [{}], "policy": "spread"})
        hosts = [candidate["host"] for candidate in ranked["candidates"]]
        self.assertEqual([row[1] for row in self.rows("Ranking")], hosts)
        self.assertEqual({len(row) for row in self.rows("Ranking")}, {3})
        self.find(".answer summary").click()
        self.assertEqual([row[0] for row in self.rows("Scores")], hosts)
        self.assertEqual(self.api.get("/v1/fleet")["allocations"], 1)

    def test_a_refusal_gives_the_reasons(self):
        self.assertIn("It can never fit", self.check(min_memory="80.5GiB"))
        self.assertEqual(
            self.rows("Reasons")[0][:2],
            ["2", "too few cards with room"],
        )
        self.assertIn("82,432", self.rows("Reasons")[0][2])

    def test_a_sites_rule_keeps_its_name_and_its_message_stays_text(self):
        rule = {"host": "false", "message": HOSTILE, "chains": ["strict"]}
        self.api.put("/v1/rules/no_way", rule)
        self.assertIn("It fits", self.check())
        self.assertIn("It can never fit", self.check(chain="strict"))
        ((hosts, name, example),) = self.rows("Reasons")
        self.assertEqual((hosts, name), ("2", "rule no_way"))
        self.assertIn(HOSTILE, example)
        self.open("events")
        self.assertRegex(self.rows("Events")[0][-1], "^no_way: host false")
        self.assertIn(HOSTILE, self.rows("Events")[0][-1])
        self.assertEqual(self.texts("main img"), [])

    def test_a_batch_fits_only_if_all_its_instances_do(self):
        self.assertIn("room for all 3 instances", self.check(instances=3))
        self.assertEqual([row[1] for row in self.rows("Placements")].count("b"), 2)
        self.assertEqual([row[2][:14] for row in self.rows("Placements")], ["1× NVIDIA A100"] * 3)
        self.assertIn("Not now", self.check(instances=4))
        self.assertEqual(self.rows("Reasons")[-1][1], "not all instances fit")

    def test_a_plan_names_its_moves_and_evictions(self):
        self.place("on-b", "b", movable=True)
        self.assertIn("Not now", self.check(gpus=2))
        self.expect("Make room, with 1 move")
        self.assertEqual(self.command("plan"), "berth plan my-workload --gpus 2")
        self.assertEqual(self.texts(".steps li"), ["move on-b to a"])
        self.check(instances=2, priority=1)
        self.expect("Make room, with 2 evictions")
        self.assertCountEqual(self.texts(".steps li"), ["evict on-a", "evict on-b"])

    def test_the_form_becomes_json_and_a_fault_in_that_is_named(self):
        self.fill(sharing="Share")
        self.enter(share_memory="0,3GiB", share_cores="25%", cpus=1.1, project="ml")
        self.tick_json()
        share = {"sharing": "hami", "memory_mib": 308, "cores_percent": 25}
        self.assertEqual(
            json.loads(self.value("json")), {"devices": [share], "cpu_milli": 1100, "project": "ml"}
        )
        self.check(json='{"devices": [{"min_memory_mb": 1}]}')
        self.expect("Request: devices[0].min_memory_mb: is not a known field")
        self.assertIn("1 host can", self.check(json='{"hosts": ["b"]}'))

    def test_amounts_and_lists_are_read_as_the_tool_reads_them(self):
        self.assertIn("never", self.check(min_memory="2TiB", cpus="500m", lease="90m"))
        self.assertEqual(
            self.understood(),
            {"GPUs": "1", "Least card memory": "2048GiB", "CPU cores": "0.5", "Lease": "1h30m"},
        )
        self.assertIn("It fits", self.check(min_memory="", cpus="0,5", model="H100, A100"))
        self.assertEqual(self.understood()["Models"], "A100 or H100")
        self.assertEqual(self.understood()["CPU cores"], "0.5")
        self.check(sharing="hami", share_memory="50%")
        self.assertEqual(self.understood()["Share of memory"], "50%")

    def test_a_fault_stands_at_its_field_and_names_it(self):
        self.assertEqual(self.check(gpus="two", memory="64", cpus="50%"), "")
        self.assertEqual(
            [fault.split('"')[0] for fault in self.texts("[aria-invalid] + .fault")],
            ["GPUs: ", "CPU cores: ", "Host memory: "],
        )
        self.assertEqual(self.browser.switch_to.active_element.get_attribute("name"), "gpus")
        self.tick_json()
        self.assertFalse(self.find("#as-json").is_selected())
        self.check(gpus=1, memory="", cpus="", chain="none")
        self.assertEqual(self.texts(".fault"), ["Chain of rules: no rule belongs to none"])
        self.check(chain="", sharing="hami")
        self.assertRegex(self.texts(".fault")[0], "^Share of memory: give a size")
        self.assertIn("It fits", self.check(sharing="exclusive"))
        self.assertEqual(self.texts(".fault"), [])

    def test_an_old_bookmark_means_what_it_meant(self):
        old = {"min_memory": "1e1", "share_memory": "1.500", "share_cores": 25, "memory": 64}
        self.open("fit", count=2, sharing="hami", cpus=".5", **old)
        self.assertEqual(
            list(self.understood().values()),
            ["2", "Share (hami)", "10GiB", "1536MiB", "25", "0.5", "64GiB"],
        )
        self.open("fit", count=0, sharing="exclusive", memory=1)
        self.assertEqual(self.command("place"), "berth place my-workload --memory 1GiB")

    def test_busy_closed_and_never_differ(self):
        self.place("on-b", "b")
        self.assertRegex(self.check(gpus=2), "^Not now\n")
        self.assertRegex(self.check(gpus=3), "^It can never fit as it is\nWaiting would not help")
        self.assertEqual(self.texts("[data-step=queue]"), [])
        self.cordon()
        self.assertRegex(self.check(gpus=2), "^Not until hardware is back in service\n")

    def test_the_queues_command_gets_the_estimate_that_was_shown(self):
        self.place("on-b", "b", lease_seconds=3600)
        self.check(gpus=2, lease="2h", name="train")
        self.expect("Wait as number 1 in the queue")
        self.expect("Room would be kept for it on b")
        run_in_bash(self, self.command("queue"))
        got = json.loads(self.daemon.berth("show", "train", "--json").stdout)["queue"]
        self.assertEqual(self.find(".next time").get_attribute("datetime"), got["start_estimate"])

    def test_a_change_is_a_link_that_asks_again(self):
        self.check(gpus=5, cpus="500m", name="train")
        self.click("Ask for 2 cards instead of 5, which fits now")
        self.expect("1 host can take it")
        self.assertEqual(self.command("place"), "berth place train --gpus 2 --cpus 0.5")
        self.browser.back()
        self.expect("It can never fit")
        self.open("fit", json='{"devices": [{"count": 5}], "hosts": ["a"]}')
        self.click("Ask for 1 card instead of 5, which fits now")
        self.expect("1 host can take it")
        self.assertEqual(json.loads(self.value("json"))["hosts"], ["a"])

    def test_the_command_makes_the_request_whatever_its_names(self):
        for text in [HOSTILE, *AWKWARD]:
            self.check(name=text, project=text, model=f"A100,{text}")
            run_in_bash(self, self.command("place"))
            name = text.replace("\u00a0", " ").strip()
            (made,) = [
                a for a in self.api.get("/v1/allocations")["allocations"] if a["id"] != "on-a"
            ]
            models = sorted({"A100", *name.split(",")})
            self.assertEqual(
                (made["id"], made["request"]),
                (name, {"devices": [{"models": models}], "project": name}),
            )
            self.daemon.berth("release", "--", name)

    def test_copying_needs_no_secure_page(self):
        self.check(name="it's")
        self.browser.execute_script(
            "Object.defineProperty(navigator, 'clipboard', {value: undefined})"
        )
        command = self.command("place")
        self.click("Copy")
        self.expect("Copied")
        self.find("[name=owner]").send_keys(Keys.CONTROL, "v")
        self.assertEqual(self.value("owner"), command)
        self.browser.execute_script("document.execCommand = () => false")
        self.click("Copy")
        self.expect("It is selected")
        self.assertEqual(self.browser.execute_script("return `${getSelection()}`"), command)

    def test_a_projects_token_gets_the_same_verdict_and_its_project_is_implied(self):
        self.place("theirs", "b", project="other")
        self.api.token = self.api.put("/v1/tokens/root", {"role": "admin"})["secret"]
        secret = self.api.put("/v1/tokens/ml", {"role": "scheduler", "project": "ml"})["secret"]
        self.browser.execute_script("sessionStorage.setItem('berth-token', arguments[0])", secret)
        self.assertRegex(self.check(gpus=2, priority=1), "^Not now\n")
        self.assertEqual(self.understood()["Project"], "ml")
        self.assertEqual(self.texts("[data-step=plan]"), [])
        self.assertNotRegex(self.browser.page_source, "theirs|on-a")
        self.assertRegex(self.check(gpus=3), "^It can never fit")
        self.assertIn("room for all 2", self.check(gpus=1, instances=2))
        self.check(project="other")
        self.assertEqual(self.texts(".fault"), ["Project: this token is for ml only"])

    def test_a_live_answer_follows_the_fleet_and_searches_only_after_a_change(self):
        self.assertIn("It fits", self.check(gpus=2))
        self.expect("As of 2")
        self.refresh()
        self.assertLess(self.browser.execute_script(ANSWER_SIZES)[-1], 40)
        self.expect("It fits")
        self.place("on-b", "b")
        self.refresh()
        self.expect("Not now")
        self.cordon()
        self.refresh()
        self.expect("Not until")

    def test_what_was_typed_outlasts_the_view_and_the_box(self):
        self.check(gpus=2)
        self.enter(zone="east")
        self.tick_json()
        self.enter(json='{"unfinished')
        self.tick_json()
        for leave in (lambda: self.open("events"), self.browser.refresh):
            leave()
            self.settle()
            self.click("Would this fit?")
            self.expect("1 host can take it")
            self.assertEqual(
                (self.value("zone"), self.texts(".outdated h2")[0]), ("east", "Understood as")
            )
        self.tick_json()
        self.assertEqual(self.value("json"), '{"unfinished')
        self.click("Start again from the form")
        self.assertEqual(
            json.loads(self.value("json")), {"devices": [{"count": 2}], "zone": "east"}
        )


if __name__ == "__main__":
    unittest.main()
