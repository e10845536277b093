"""The page's Projects view, against what `berth quota` and `berth usage` print."""

import csv
import re
import time
import unittest
from collections import Counter
from datetime import date, timedelta
from urllib.parse import quote

from false_clock import FalseClock
from harness import gpu_host
from page_case import HOSTILE, PageCase

NO_PROJECT = "Work without a project"
UNFOLD = "document.querySelectorAll('details').forEach((part) => (part.open = true))"
BARS = """return [...document.querySelector('.day-bars').children].map((bar) => [bar.className,
    parseFloat(getComputedStyle(bar, '::after').height) / bar.clientHeight])"""
ASKED = "return performance.getEntriesByType('resource').filter((e) => /card-hours/.test(e.name))"
TICK = 0.3  # card-hours that pass while a test runs


def number(text):
    return float(text.replace(",", ""))


class Projects(PageCase):
    def serve(self, *flags, **options):
        self.clock = FalseClock(self.scratch_folder())
        self.clock.jump(30 - int(time.time()) // 3600 % 24)  # between 06:00 and 07:00 UTC
        super().serve(*flags, env=self.clock.env, **options)

    def setUp(self):
        super().setUp()
        self.berth = self.daemon.berth
        self.api.put("/v1/hosts/a", gpu_host(16))
        self.api.put("/v1/hosts/b", gpu_host(2, sharing="hami", model="L4", memory_mib=16384))

    def hold(self, name, project, *flags, **options):
        self.berth("place", name, *(["--project", project] if project else []), *flags, **options)

    def make_history(self):
        self.hold("old", "gone", "--gpus", 3)
        self.hold("train", "vision", "--gpus", 2, "--cpus", "1.5")
        self.clock.spend(50)
        self.berth("release", "old")
        self.hold("part", "vision", "--share-memory", "4GiB")
        self.hold("stray", None, "--gpus", 1)
        self.hold("brief", "vision", "--gpus", 1)
        self.clock.spend(48)
        self.berth("release", "brief")

    def day(self, days_ago=0):
        return date.fromisoformat(self.clock.after(0)[:10]) - timedelta(days_ago)

    def usage(self, first, last, *flags, by="project"):
        printed = self.berth("usage", "--csv", "--from", first, "--to", last, *flags).stdout
        hours = Counter()
        for row in csv.DictReader(printed.splitlines()):
            hours[row[by] or NO_PROJECT] += float(row["card_hours"])
        return hours

    def figures(self, table):
        self.browser.execute_script(UNFOLD)
        return self.rows(table)

    def assert_close(self, shown, printed, delta=TICK):
        self.assertEqual(set(shown), set(printed))
        for name, text in shown.items():
            self.assertAlmostEqual(number(text), printed[name], delta=delta, msg=name)

    def assert_days_agree(self, *flags, by="project"):
        rows = self.figures("Card-hours by day")
        names = self.texts('[aria-label="Card-hours by day"] th')[2:]
        self.assertEqual(rows[0][0], f"{self.day()} so far")
        for day, whole, *parts in rows:
            printed = self.usage(day[:10], day[:10], *flags, by=by)
            delta = TICK if "so far" in day else 0.006
            self.assertAlmostEqual(number(whole), printed.total(), delta=delta)
            shown = {name: part for name, part in zip(names, parts, strict=True) if number(part)}
            self.assert_close(shown, printed, delta)
        return rows

    def test_card_hours_are_those_of_berth_usage(self):
        self.make_history()
        self.open("projects", days=7)
        self.expect("midnight UTC")
        rows = self.assert_days_agree()
        self.assertEqual(rows[3][1], "120.00")
        week = self.usage(self.day(6), self.day())
        self.assertEqual(set(week), {"vision", "gone", NO_PROJECT})
        self.assert_close(dict(self.figures("Card-hours by project")), week)
        month = self.usage(self.day().replace(day=1), self.day())
        self.assert_close(
            {row[0]: row[5] for row in self.rows("Projects")}, {name: month[name] for name in week}
        )

        top = number(self.texts(".ticks span")[0])
        bars = self.browser.execute_script(BARS)
        self.assertEqual([kind for kind, _ in bars], [""] * 6 + ["running"])
        for (_, height), row in zip(bars, reversed(rows), strict=True):
            self.assertAlmostEqual(height, number(row[1]) / top, delta=0.02)

        self.click("vision")
        self.fill(days="7")
        self.expect(f"{self.day(6)} to")
        self.assert_days_agree("--project", "vision", by="model")
        self.open("project", days=7)
        self.expect(NO_PROJECT)
        self.assert_close(
            dict(self.figures("Card-hours by model")), {"NVIDIA A100": week[NO_PROJECT]}
        )

    def test_earlier_days_have_a_project_that_is_long_gone(self):
        self.hold("old", "gone", "--gpus", 1)
        self.clock.spend(10)
        self.berth("release", "old")
        self.clock.spend(24 * 500)
        self.open("projects", days=365)
        self.expect("No card-hours in these days")
        self.click("Earlier")
        self.expect(f"{self.day(729)} to {self.day(365)}")
        self.assert_close(dict(self.figures("Card-hours by project")), {"gone": 10})
        self.assertEqual(self.texts(".running"), [])
        self.click("Later")
        self.expect(f"to {self.day()}")

    def test_limits_are_those_of_berth_quota(self):
        self.make_history()
        self.hold("leased", "intro", "--gpus", 1, "--lease", "10h")
        self.berth("quota", "set", "idle", "--cards", "4,H200=0")
        limits = "--cards", "8,A100=1", "--cpus", 4, "--memory", "1GiB", "--share-memory", "4GiB"
        self.berth("quota", "set", "vision", *limits, "--instances", 9, "--max-priority", 0)
        self.berth("quota", "set", "*", "--cards", 1, "--card-hours", 900, "--max-lease", "36h")
        self.hold("next", "intro", "--gpus", 1, "--lease", "1h", "--queue", expect=None)
        self.open("projects")
        self.expect("2 projects at or over a limit")
        self.expect("default: cards: 1 · card-hours a month: 900 · longest lease: 1 d 12 h")
        shown = {row[0]: row[1:] for row in self.rows("Projects")}
        self.assertEqual(
            list(shown), ["vision over a limit", "intro at a limit", NO_PROJECT, "gone", "idle"]
        )
        self.assertEqual(shown["intro at a limit"][1:4], ["1", "1", "1"])
        self.assertEqual(shown["vision over a limit"][1:4], ["2", "0", "2.3"])
        self.assertEqual(shown["vision over a limit"][5], "its own\nhighest priority: 0")
        self.assertIn("A100 cards: 2 of 1 over", shown["vision over a limit"][0])
        self.assertEqual(shown[NO_PROJECT][0], "none")

        words = {"all cards": "cards", "cpus": "CPU cores", "memory": "host memory"}
        words["share-memory"] = "card memory in shares"
        for project in ("vision", "intro", "idle"):
            printed = []
            for line in self.berth("quota", "list", project).stdout.splitlines()[1:]:
                _, on, used, most = re.split(r"\s{2,}", line)
                used, _, ahead = used.partition(" + ")
                if used != "-":
                    printed.append(
                        f"{words.get(on, on)}: {used} of {most}{ahead and ', and '}{ahead}"
                    )
            self.open("project", name=project)
            lines = [re.sub(" (over|reached)$", "", line) for line in self.texts(".limits li")]
            plain = [re.sub(r"\.0\b| [GM]iB|[GM]iB", "", line) for line in lines + printed]
            self.assertEqual(plain[: len(lines)], plain[len(lines) :])

        self.open("projects", show="waiting")
        links = self.browser.find_elements("css selector", '[aria-label="Projects"] a')
        self.assertEqual(
            [link.get_dom_attribute("href") for link in links],
            ["#project?name=intro", "#allocations?project=intro", "#queue?project=intro"],
        )

    def test_a_budget_that_is_promised_or_overspent_stands_out(self):
        self.hold("lease", "promised", "--gpus", 1, "--lease", "10h")
        self.hold("open", "spent", "--gpus", 2)
        self.clock.spend(3)
        for project in ("promised", "spent"):
            self.berth("quota", "set", project, "--card-hours", 5, "--period", "day")
        self.open("projects", show="limited")
        spent, promised = self.texts(".limits li")
        self.assertRegex(spent, r"^card-hours a day: 6(\.\d)? of 5, and [\d.]+ ahead over$")
        self.assertRegex(promised, r"^card-hours a day: 3(\.\d)? of 5, and [\d.]+ ahead none left$")

    def test_many_projects_come_in_pages_and_their_sum_is_whole(self):
        share = {"devices": [{"sharing": "hami", "memory_mib": 128}]}
        self.api.put("/v1/hosts/c", gpu_host(16, sharing="hami", memory_mib=1024))
        for n in range(60):
            self.api.put(f"/v1/allocations/{n}", share | {"project": f"p{n:02}"})
        self.clock.spend(48)
        self.open("projects", days=7)
        self.expect("1\u201320 of 60")
        self.expect("54 other projects")
        _, whole, *parts = self.figures("Card-hours by day")[1]
        self.assertAlmostEqual(sum(map(number, parts)), number(whole), delta=0.05)
        self.assertAlmostEqual(number(whole), self.usage(self.day(1), self.day(1)).total(), 1)
        self.assertEqual(len(self.rows("Card-hours by project")), 50)
        self.click("Next")
        self.expect("21\u201340 of 60")
        self.fill(search="P5")
        self.expect("10 matching projects")

    def test_live_follows_the_limits_and_leaves_the_history_alone(self):
        self.open("projects")
        self.expect("No projects yet")
        self.hold("vm", "new", "--gpus", 1)
        self.refresh()
        self.assertEqual(self.rows("Projects")[0][0], "new")
        self.assertEqual(len(self.browser.execute_script(ASKED)), 1)
        self.click("Count again")
        self.assertEqual(self.texts("figcaption strong"), ["new"])

    def test_a_viewer_sees_all(self):
        self.make_history()
        self.sign_in("projects")
        self.assertEqual(len(self.rows("Projects")), 3)
        self.assertEqual(len(self.figures("Card-hours by project")), 3)

    def test_a_projects_token_sees_only_its_own(self):
        self.make_history()
        self.hold("theirs", "rival", "--gpus", 1)
        self.clock.spend(1)
        own = self.usage(self.day(29), self.day(), "--project", "vision", by="model")
        client = self.sign_in("projects", project="vision")
        self.assertEqual([row[0] for row in self.rows("Projects")], ["vision"])
        self.assert_close(dict(self.figures("Card-hours by model")), own)
        for route in ("projects", "card-hours"):
            self.assertNotRegex(client.send("GET", f"/ui/data/{route}").text, "rival|gone")
            for query in ("project=rival", "no_project=true"):
                self.assertEqual(client.send("GET", f"/ui/data/{route}?{query}").status, 403)

    def test_hostile_names_stay_text(self):
        self.api.put("/v1/hosts/c", gpu_host(1, model=HOSTILE))
        self.api.put("/v1/allocations/x", {"project": HOSTILE, "hosts": ["c"], "devices": [{}]})
        self.api.put(f"/v1/quotas/{quote(HOSTILE, safe='')}", {"cards": {HOSTILE: 1}})
        self.clock.spend(1)
        self.open("projects")
        self.assertEqual(self.texts("figcaption strong"), [HOSTILE])
        self.find('[aria-label="Projects"] a').click()
        self.expect("The figures by model")
        self.assertEqual(self.texts("h1 bdi, figcaption strong"), [HOSTILE] * 2)
        self.assertIn(f"{HOSTILE} cards: 1 of 1", self.texts(".limits li")[0])
        self.assertEqual(self.texts("main img"), [])

    def test_a_bad_day_is_refused_with_its_cause(self):
        self.open("projects", to="soon")
        self.expect("to: ")
        for query in ("days=0", "days=367", "no_project=maybe"):
            self.assertEqual(self.api.send("GET", f"/ui/data/card-hours?{query}").code, "invalid")


if __name__ == "__main__":
    unittest.main()
