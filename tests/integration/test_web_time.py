"""The page's Queue and Timeline, against the admin tool."""

import json
import random
import re
import time
import unittest
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from urllib.parse import quote, urlencode

import harness
import troubled_fleet
from false_clock import FalseClock
from harness import gpu_host, wait_until
from page_case import HOSTILE, PageCase

HOUR = 3600
ENTER = "\n"
# For each bar: its text, its address, and where it begins and ends, in percent of its track.
BARS = """return [...document.querySelectorAll('.lane li .row')].map((row) => {
    const track = row.querySelector('.track').getBoundingClientRect();
    const bar = row.querySelector('.bar').getBoundingClientRect();
    const percent = (x) => 100 * (x - track.left) / track.width;
    return [row.textContent, row.hash ?? null, percent(bar.left), percent(bar.right)];
})"""
TICKS = """return [...document.querySelectorAll('.axis .tick')]
    .map((tick) => [tick.textContent, tick.getBoundingClientRect().left])"""


def after(hours):
    return (datetime.now(UTC) + timedelta(hours=hours)).replace(microsecond=0).isoformat()


def local(stamp):
    return f"{datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M}"


def hold(api, name, host, cards=1, hours=0, **fields):
    request = {"devices": [{"count": cards}], "hosts": [host]} | fields
    request |= {"lease_seconds": round(hours * HOUR)} if hours else {}
    return api.put(f"/v1/allocations/{quote(name, safe='')}", request)


def book(api, name, host, cards, start, end, **fields):
    request = {"devices": [{"count": cards}], "hosts": [host]} | fields
    booking = {"from": after(start), "until": after(end), "request": request}
    return api.put(f"/v1/bookings/{quote(name, safe='')}", booking)


class TimeCase(PageCase):
    def printed(self, *arguments):
        """The rows of the admin tool's table, by heading, and what it prints below."""
        table, _, below = self.daemon.berth(*arguments).stdout.partition("\n\n")
        head, *rows = (re.split(r"  +", line.strip()) for line in table.splitlines())
        return [dict(zip(head, row, strict=True)) for row in rows], below

    def bars(self):
        return self.browser.execute_script(BARS)

    def bar_texts(self):
        return [text for text, *_ in self.bars()]

    def lanes(self):
        return self.texts(".lane h2 a")


class Queue(TimeCase):
    def test_it_agrees_with_the_admin_tool(self):
        troubled_fleet.build(self.api)
        self.register(["a", "b"], cards=4, model="H200")
        hold(self.api, "sweep", "a", 3, hours=3)
        hold(self.api, "service", "b", 1)
        hold(self.api, "llm", "a", 4, hours=60, queue=True, priority=2, project="vision")
        hold(self.api, "huge", "b", 4, hours=1.5, queue=True, priority=1, cpu_milli=1500)
        self.open("queue")
        waiters, plans = self.printed("queue")
        self.assertEqual([waiter["ID"] for waiter in waiters], ["llm", "huge", "patient"])
        for waiter, row in zip(waiters, self.rows("Queue"), strict=True):
            place, who, wants, _, start, kept = row
            self.assertEqual(place, waiter["POSITION"])
            self.assertEqual(
                who, f"{waiter['ID']}\nproject {waiter['PROJECT']}".split("\nproject -")[0]
            )
            self.assertEqual(wants.split("\n")[0].replace("×", " x"), waiter["REQUEST"])
            when = (
                "No estimate\nbecause " if waiter["STARTS"] == "-" else f"{waiter['STARTS'][:-3]}\n"
            )
            self.assertTrue(start.endswith(when + waiter["REASON"]), start)
            self.assertIn(f" on {waiter['KEPT'].split(':')[0]}\n{waiter['IDLE']} idle", kept)
        llm, huge, patient = self.rows("Queue")
        self.assertEqual(llm[2:4], ["4× GPU\nfor 2 d 12 h, priority 2", "under 1 min"])
        self.assertRegex(llm[4], "^in (3 h|2 h 59 min), ")
        self.assertIn("for 1 h 30 min", huge[2])
        self.assertIn("after evicting service.", plans)
        self.assertIn("Stop service and run berth release service.", huge[5])
        self.assertIn("No plan frees the rest", patient[5])
        self.assertEqual(self.texts(".totals b"), ["3", "1", "under 1 min", "4"])
        self.expect("asking for 10 cards")

        (urgent,) = self.rows("Waiting for room")
        self.assertEqual(urgent[0], "urgent\nproject vision")
        leavers, reason = urgent[4].split("\n")
        self.assertEqual(leavers, "To be stopped and released: batch")
        self.assertIn(reason, self.daemon.berth("show", "urgent").stdout)
        self.assert_fits_a_phone()
        self.click("timeline")
        wait_until(lambda: self.texts(".marked .who") == ["urgent"], "its bar")

    def test_a_plans_waiter_shows_though_the_queue_is_empty(self):
        self.register(["a"])
        self.open("queue")
        self.expect("berth place NAME --gpus 8 --lease 12h --queue")
        hold(self.api, "low", "a")
        self.daemon.berth("plan", "high", "--gpus", 2, "--priority", 1, "--apply")
        self.refresh()
        self.assertEqual([row[0] for row in self.rows("Waiting for room")], ["high"])
        self.expect("Nobody is in the queue")

    def test_the_commands_beside_a_plan_let_the_waiter_start(self):
        self.register(["a", "b"])
        hold(self.api, "pinned", "b", priority=2)
        self.place("mover", "a", movable=True)
        hold(self.api, "low", "a")
        hold(self.api, "big", "a", 2, queue=True, priority=1)
        self.open("queue")
        commands = self.texts("td code")
        self.assertEqual(commands, ["berth move mover", "berth confirm mover", "berth release low"])
        for command in commands:
            self.daemon.berth(*command.split()[1:])
        self.assertEqual(self.api.get("/v1/allocations/big?wait=10")["state"], "active")

    def test_who_must_leave_is_named_to_those_who_may_know(self):
        self.register(["a"], cards=3)
        self.register(["b"], cards=1)
        self.place("secret", "a", movable=True, project="other")
        hold(self.api, "mine", "a", project="ml")
        hold(self.api, "secret-2", "a", project="other")
        self.daemon.berth("plan", "big", "--gpus", 3, "--priority", 1, "--project", "ml", "--apply")
        self.open("allocation", name="big")
        self.expect("To be stopped and released: mine, secret-2\nTo finish moving: secret")
        api = self.sign_in("queue", project="ml")
        self.expect("released: mine and 1 more\nTo finish moving: 1 allocation of others")
        self.assertNotIn("secret", api.send("GET", "/ui/data/queue").text)

    def test_a_project_is_not_told_that_nobody_waits_while_others_do(self):
        self.register(["a"])
        for name in ("holder", "waiter"):
            hold(self.api, name, "a", 2, hours=1, queue=True, project="other")
        self.sign_in("queue", project="ml")
        self.expect("Not shown: 1 waiter of other projects.\nNobody of this project")
        self.open("queue", project="other")
        self.assertEqual(self.texts(".problem"), ["this token is for project ml only"])

    def test_pages_of_a_project_are_kept_in_the_address(self):
        self.register(["a"])
        hold(self.api, "holder", "a", 2, hours=1)
        for number in range(120):
            hold(self.api, f"w{number}", "a", hours=1, queue=True, project=f"p{number % 2}")
        waiters = json.loads(self.daemon.berth("queue", "--project", "p1", "--json").stdout)
        expected = [f"{w['position']} {w['id']}" for w in waiters["waiters"]]

        def shown():
            return [f"{row[0]} {row[1].split()[0]}" for row in self.rows("Queue")]

        self.open("queue")
        self.fill(project="p1")
        self.expect("1–50 of 60 waiters")
        self.assertEqual(shown(), expected[:50])
        self.click("Next")
        self.browser.refresh()
        self.expect("51–60 of 60 waiters")
        self.assertEqual(shown(), expected[50:])
        self.click("Previous")
        self.assertEqual(shown(), expected[:50])


class Timeline(TimeCase):
    def test_each_kind_of_bar_says_what_the_admin_tool_does(self):
        self.register(["a", "b", "c"], cards=4)
        api = self.api
        lease = hold(api, "sweep", "a", 3, hours=24, project="vision")
        hold(api, "late", "b", hours=1 / HOUR)
        hold(api, "service", "b")
        maybe = hold(api, "maybe", "b", ttl_seconds=2 * HOUR)
        book(api, "course", "c", 3, 72, 96, project="teaching")
        book(api, "demo", "c", 2, 0, 12)
        hold(api, "demo-1", "c", booking="demo")
        window = {"from": after(120), "until": after(144), "reason": "fans"}
        api.post("/v1/hosts/c/cordon", window | {"devices": ["gpu0", "gpu1"]})
        late = wait_until(lambda: api.get("/v1/allocations?overdue=true")["allocations"], "it")[0]
        hold(api, "llm", "a", 4, hours=48, queue=True, priority=1)
        hold(api, "huge", "b", 4, hours=48, queue=True)
        self.open("timeline")

        llm = self.printed("queue")[0][0]
        course, demo = bookings = self.printed("bookings")[0]
        self.assertIn(local(lease["lease_ends_at"]), self.daemon.berth("show", "sweep").stdout)
        expected = [
            f"sweep · 3 of 4 cards · vision leased until {local(lease['lease_ends_at'])} (in 1 d)",
            f"llm · 4 of 4 cards kept for a waiter from {llm['STARTS'][:-3]} (in 1 d)",
            f"maybe · 1 of 4 cards reserved, lapses {local(maybe['expires_at'])} (in ",
            f"late · 1 of 4 cards overdue since {local(late['lease_ends_at'])} (under 1 min ago)",
            "service · 1 of 4 cards held with no end",
            "huge · 4 of 4 cards kept for a waiter with no estimate",
            f"demo-1 · 1 of 4 cards leased until {demo['UNTIL'][:-3]}",
            f"demo · 2 of 4 cards booked until {demo['UNTIL'][:-3]}",
            f"course · 3 of 4 cards · teaching booked from {course['FROM'][:-3]} (in 3 d) until ",
            f"Maintenance · 2 of 4 cards closed for maintenance from {local(window['from'])}",
        ]
        bars = self.bars()
        self.assertEqual([b[0][: len(e)] for b, e in zip(bars, expected, strict=True)], expected)
        self.assertEqual(bars[1][1], "#allocation?name=llm")
        self.assertEqual(self.texts(".step")[:3], ["1 free", "0 free", "4 free"])
        now = bars[0][2]
        days = [round(7 * (x - now) / (100 - now), 1) for i in (0, 1, 4, 8) for x in bars[i][2:]]
        self.assertEqual(days, [0, 1, 1, 3, 0, 7, 3, 4])

        for booking, row in zip(bookings, self.rows("Bookings"), strict=True):
            row[4:] = row[4] or "-", row[5].replace("×", " x"), row[6].split()[0]
            booking |= {end: booking[end][:-3] for end in ("FROM", "UNTIL")}
            self.assertEqual(row, list(booking.values()))
        self.assert_fits_a_phone()

        self.fill(days="A day")
        wait_until(lambda: "course" not in self.texts(".who"), "the shorter span")
        self.click("course")
        wait_until(lambda: self.lanes() == ["c"], "its host")
        self.assertEqual(self.texts(".marked .who"), ["course"])
        link = self.find(".lane li a")
        self.assertRegex(
            link.accessible_name, "^demo-1 · 1 of 4 cards leased until .* booking demo"
        )
        link.send_keys(ENTER)
        self.expect("Lease ends")

    def test_free_cards_are_those_of_the_admin_tool(self):
        troubled_fleet.build(self.api)
        self.open("timeline")
        free = [int(text.split()[0]) for text in self.texts(".free > div > .note")]
        self.assertEqual(free, [2, 0, 1, 0, 1, 0, 0, 0])
        fleet = json.loads(self.daemon.berth("fleet", "--json").stdout)
        self.assertEqual(sum(free), sum(model["free"] for model in fleet["models"]))
        texts = self.bar_texts()
        self.assertIn("urgent · 2 of 2 cards · vision waiting for room", texts)
        self.assertIn("ci · 25% of a card · web held with no end", texts)
        self.assertIn("Unavailable · 3 of 4 cards closed to new work", texts)
        self.assertIn("chat · 5% of a card · web held with no end", texts)
        self.assertIn("gone cordoned stale", self.texts(".lane h2"))
        for query, hosts in [
            ({"host": "S"}, "closed promised shared silent"),
            ({"kept": "true"}, "mixed promised"),
            ({"kept": "true", "days": 1}, "promised"),
            ({"project": "vision"}, "calm mixed promised"),
        ]:
            self.open("timeline", **query)
            self.assertEqual(self.lanes(), hosts.split())
        self.assertEqual(self.texts(".who"), ["train", "notebook", "Maintenance", "urgent"])

    def test_many_hosts_and_many_shares_are_paged(self):
        self.register([f"h{number:02}" for number in range(25)], sharing="hami")
        book(self.api, "course", "h00", 1, 48, 50, devices=[{"sharing": "hami", "memory_mib": 1}])
        for number in range(120):
            share = [{"sharing": "hami", "memory_mib": 512}]
            hold(self.api, f"s{number}", "h00", hours=1 + number / 10, devices=share)
        self.open("timeline")
        self.assertEqual(self.texts(".who"), [*(f"s{number}" for number in range(8)), "course"])
        self.click("Next")
        self.browser.refresh()
        self.expect("21–25 of 25 hosts")
        self.click("Previous")
        self.click("112 more on this host")
        self.expect("1–100 of 121 bars")
        self.click("Next")
        self.assertEqual(self.texts(".who"), [*(f"s{n}" for n in range(100, 120)), "course"])
        self.open("timeline", name="s99")
        self.assertEqual(self.texts(".marked .who"), ["s99"])

    def test_a_day_on_which_the_clocks_change_is_as_long_as_it_is(self):
        self.addCleanup(self.set_zone, "")
        self.set_zone("Europe/Berlin")
        clock = FalseClock(self.scratch_folder())
        clock.jump(round((datetime(2041, 3, 30, tzinfo=UTC).timestamp() - time.time()) / HOUR) + 12)
        self.serve(env=clock.env)
        self.register(["a"])
        self.api.post("/v1/hosts/a/cordon", {"from": "2041-04-01T22:00:00Z"})
        self.open("timeline")
        self.expect("Times are in Europe/Berlin, whose clocks change within this span")
        self.expect("from 2041-04-02 00:00 (")
        labels, lefts = zip(*self.browser.execute_script(TICKS)[:4], strict=True)
        self.assertEqual([label.split()[0] for label in labels], ["Sat", "Sun", "Mon", "Tue"])
        widths = [right - left for left, right in pairwise(lefts)]
        self.assertEqual([round(24 * width / widths[0]) for width in widths], [24, 23, 24])
        self.assertAlmostEqual(self.find(".lane .bar").rect["x"], lefts[3], delta=1)

    def set_zone(self, name):
        self.browser.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": name})


class Kept(TimeCase):
    def test_the_fleet_and_a_host_say_which_free_cards_are_kept(self):
        self.register(["a", "b", "c"], cards=2)
        self.open()
        self.assertEqual(self.texts(".conditions"), [])
        lease = hold(self.api, "sweep", "a", hours=3, devices=[{"ids": ["gpu0"]}])
        hold(self.api, "secret", "a", 2, hours=1, queue=True, project="other")
        book(self.api, "later", "b", 1, 96, 99, devices=[{"ids": ["gpu1"]}], project="ml")
        book(self.api, "course", "b", 1, 48, 50, devices=[{"ids": ["gpu1"]}], project="ml")
        self.refresh()
        self.expect("1 request waits for room. 2 free GPUs are kept")
        self.assertIn(" 5 free,", self.daemon.berth("fleet").stdout)
        self.assertEqual(self.texts(".totals b")[3], "5")
        cards = self.browser.find_elements("css selector", ".tile .kept")
        self.assertEqual(
            [card.get_attribute("title").split(", ", 2)[2] for card in cards],
            [
                "100% in use, kept for a waiter",
                "free, kept for a waiter",
                "free, kept for a booking",
            ],
        )
        unleased = self.api.send("PUT", "/v1/allocations/x", {"devices": [{}], "instances": 4})
        self.assertEqual(unleased.status, 409)
        self.click("2 free GPUs are kept")
        wait_until(lambda: self.lanes() == ["a", "b"], "their hosts")

        start = local(lease["lease_ends_at"])
        self.open("host", name="a")
        row = self.rows("Devices")[1]
        self.assertEqual((row[4], row[7]), ("free, but kept", f"kept for secret from {start}"))
        api = self.sign_in("fleet", project="ml")
        self.open("host", name="a")
        self.expect(f"kept for a waiter of someone else from {start}")
        self.assertNotIn("secret", api.send("GET", "/ui/data/host?name=a").text)
        self.open("host", name="b")
        self.expect("kept for the booking course from")


class Names(TimeCase):
    def test_a_project_sees_that_cards_are_taken_but_not_by_whom(self):
        self.register(["a", "b"], cards=4)
        hold(self.api, "secret-1", "a", 2, hours=2, project="secret")
        hold(self.api, "mine", "a", 1, hours=5, project="ml")
        hold(self.api, "secret-2", "a", 4, hours=2, project="secret", queue=True, priority=1)
        hold(self.api, "next", "a", 4, hours=2, project="ml", queue=True)
        hold(self.api, "secret-3", "b", 4, hours=1)
        self.api.post("/v1/hosts/b/cordon", {"from": after(48), "reason": "secret"})
        book(self.api, "secret-4", "a", 1, 24, 30, project="secret")
        book(self.api, "secret-5", "a", 1, 24, 30)
        api = self.sign_in("queue", project="ml")
        self.expect("1 waiter")
        self.assertEqual([row[:2] for row in self.rows("Queue")], [["2", "next\nproject ml"]])
        self.assertNotIn("secret", self.browser.page_source)
        self.open("timeline")
        others = ["Someone else"]
        self.assertEqual(self.texts(".who"), ["mine", *others, "next", *others * 4, "Maintenance"])
        self.assertRegex(self.bar_texts()[1], "^Someone else · 2 of 4 cards leased until")
        self.assertIsNone(self.bars()[1][1])
        for route in ("queue", "timeline"):
            self.assertNotIn("secret", api.send("GET", f"/ui/data/{route}").text)
            self.assert_problem(api.send("GET", f"/ui/data/{route}?project=x"), 403, "forbidden")
        for name in ("secret-1", "secret-4"):
            self.assertEqual(api.get(f"/ui/data/timeline?name={name}")["matched"], 0)

    def test_hostile_ones_stay_text(self):
        self.register([HOSTILE], cards=4, model=HOSTILE)
        name = HOSTILE + "x" * 150
        hold(self.api, name, HOSTILE, 4, hours=1, project=HOSTILE)
        hold(self.api, HOSTILE, HOSTILE, 4, hours=1, project=HOSTILE, queue=True)
        book(self.api, HOSTILE, HOSTILE, 1, 24, 30, project=HOSTILE)
        self.api.post(
            f"/v1/hosts/{quote(HOSTILE, safe='')}/cordon", {"from": after(48), "reason": HOSTILE}
        )
        self.open("queue", project=HOSTILE)
        self.assertEqual(self.texts(".stacking .name"), [HOSTILE] * 3)
        self.assert_fits_a_phone()
        self.click("timeline")
        wait_until(lambda: self.lanes() == [HOSTILE], "its host")
        self.assertEqual(self.texts(".who")[:2], [name, HOSTILE])
        self.open("timeline", host=HOSTILE, project=HOSTILE)
        self.assertEqual(self.texts(".who"), [name, HOSTILE, HOSTILE, "Maintenance"])
        self.assertEqual(self.rows("Bookings")[0][0], HOSTILE)
        self.assert_fits_a_phone()
        self.assertEqual(self.texts("main img"), [])
        self.find(".lane li a").click()
        wait_until(lambda: self.texts("h1 bdi") == [name], "its allocation")


class Route(harness.DaemonCase):
    def timeline(self, **query):
        return self.api.get(f"/ui/data/timeline?{urlencode(query)}")

    def test_a_card_is_free_when_it_can_be_booked(self):
        draw = random.Random(20)
        self.api.put("/v1/hosts/h", gpu_host(8))
        for number in range(3):
            hold(self.api, f"a{number}", "h", draw.randint(1, 2), hours=draw.randint(1, 60))
        for number in range(5):
            start = 25 * number + draw.randint(1, 9)
            book(
                self.api, f"b{number}", "h", draw.randint(1, 2), start, start + draw.randint(1, 15)
            )
        window = {"from": after(140), "until": after(150), "devices": ["gpu7"]}
        self.api.post("/v1/hosts/h/cordon", window)
        steps = self.timeline()["hosts"][0]["free"]
        self.assertGreater(len(steps), 10)
        for step in steps[1:]:
            start = datetime.fromisoformat(step["from"]) + timedelta(minutes=1)
            span = {"from": start.isoformat(), "until": (start + timedelta(minutes=1)).isoformat()}
            for cards, status in ((step["cards"] + 1, 409), (step["cards"], 201)):
                request = {"request": {"devices": [{"count": cards}]}}
                reply = self.api.send("PUT", "/v1/bookings/try", span | request)
                self.assertEqual(reply.status, status, step)
            self.api.delete("/v1/bookings/try")

    def test_a_card_comes_free_with_its_relatives_and_at_the_end_of_maintenance(self):
        host = gpu_host(4)
        for device in host["devices"][:2]:
            device["iommu_group"] = 7
        self.api.put("/v1/hosts/h", host)
        hold(self.api, "vm", "h", hours=1, devices=[{"ids": ["gpu0"]}])
        self.api.post("/v1/hosts/h/cordon", {"devices": ["gpu3"], "until": after(2)})
        self.assertEqual([step["cards"] for step in self.timeline()["hosts"][0]["free"]], [1, 3, 4])
        self.api.post("/v1/hosts/h/cordon", {"until": after(3)})
        self.assertEqual([step["cards"] for step in self.timeline()["hosts"][0]["free"]], [0, 4])

    def test_instances_on_one_host_are_one_bar(self):
        self.api.put("/v1/hosts/h", gpu_host(8))
        hold(self.api, "batch", "h", 2, instances=3)
        (bar,) = self.timeline()["hosts"][0]["bars"]
        self.assertEqual(bar, {"kind": "open", "name": "batch", "cards": 6})

    def test_an_answer_is_bounded(self):
        self.api.put("/v1/hosts/h", gpu_host(1))
        for number in range(60):
            book(self.api, f"b{number:02}", "h", 1, 2 * number + 1, 2 * number + 2)
        timeline = self.timeline(skip_bookings=30)
        (host,) = timeline["hosts"]
        self.assertEqual((len(host["bars"]), host["bar_count"]), (8, 60))
        self.assertEqual((len(host["free"]), list(host["free"][-1])), (101, ["from"]))
        names = [booking["name"] for booking in timeline["bookings"]["items"]]
        self.assertEqual(names, [f"b{number}" for number in range(30, 50)])
        for query in ("days=0", "days=367", "skip=-1", "kept=some"):
            reply = self.api.send("GET", f"/ui/data/timeline?{query}")
            self.assert_problem(reply, 400, "invalid", query.split("=")[0])


if __name__ == "__main__":
    unittest.main()
