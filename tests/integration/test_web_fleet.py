"""The page and the admin tool on a fleet in trouble: both tell the truth, and the same one."""

import re
import unittest
from datetime import UTC, datetime

import chromium
import troubled_fleet
from harness import ROOT, gpu_host, host_with_conditions, run, wait_until
from page_case import PageCase

FIGURES = ["TOTAL", "IN USE", "FREE", "UNAVAILABLE", "ROOM", "STRANDED"]
TILES = """return Object.fromEntries([...document.querySelectorAll('.tile')].map((tile) => [
    tile.querySelector('strong').textContent, {
        badges: [...tile.querySelectorAll('.badge')].map((badge) => badge.textContent),
        cards: [...tile.querySelectorAll('.card')].map((card) => card.title.split(', ')),
        marks: [...tile.querySelectorAll('.card')].map((card) => card.textContent).join(''),
    }]))"""
BARS = """return [...document.querySelectorAll('.stack')].map((bar) =>
    [...bar.children].map((part) => parseFloat(part.style.getPropertyValue('--part'))))"""
CUT = """return [...document.querySelectorAll('main *')].filter((element) =>
    getComputedStyle(element).overflowX === 'hidden' && element.textContent &&
    element.scrollWidth > element.clientWidth).map((element) => element.textContent)"""
TIME = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"


def printed_table(text, first_heading):
    """Its rows, by heading. Cells are at least two spaces apart, and the last may be absent."""
    block = re.search(rf"^{first_heading} .*?(?=\n\n|\n?\Z)", text, re.M | re.S)[0]
    headings, *rows = [re.split(" {2,}", line.strip()) for line in block.splitlines()]
    return [dict.fromkeys(headings, "") | dict(zip(headings, row, strict=False)) for row in rows]


class FleetCase(PageCase):
    def printed(self, *arguments):
        return self.daemon.berth(*arguments).stdout

    def table(self, name):
        headings = [text.upper() for text in self.texts(f'[aria-label="{name}"] th')]
        return [dict(zip(headings, row, strict=True)) for row in self.rows(name)]

    def totals(self):
        return dict(zip(self.texts(".totals dt"), self.texts(".totals b"), strict=True))

    def facts(self):
        return dict(zip(self.texts(".facts dt"), self.texts(".facts dd"), strict=True))

    def tiles(self):
        return self.browser.execute_script(TILES)

    def go_stale(self, name, **fields):
        self.api.put(f"/v1/hosts/{name}", gpu_host(4, heartbeat_ttl_seconds=1, **fields))
        wait_until(lambda: "silent_since" in host_with_conditions(self.api, name), "its silence")


class TroubledFleet(FleetCase):
    def setUp(self):
        super().setUp()
        troubled_fleet.build(self.api)

    def test_the_figures_are_those_of_berth_fleet(self):
        self.open()
        text = self.printed("fleet")
        shown, printed = (
            [[row["MODEL"]] + [float(row[column]) for column in FIGURES] for row in rows]
            for rows in (self.table("Capacity by model"), printed_table(text, "MODEL"))
        )
        self.assertEqual(shown, printed)
        self.assertEqual(
            shown,
            [
                ["NVIDIA A100", 15, 9, 2, 10, 2, 0.6],
                ["NVIDIA H100", 2, 1, 0, 0, 0, 0],
                ["NVIDIA L4", 2, 1, 0, 0, 1, 0],
                ["NVIDIA L40S", 4, 1, 1, 3, 1, 0],
                ["Tesla T4", 1, 0, 1, 0, 1, 0],
                ["Tesla T4", 1, 0.3, 0, 0, 0.7, 0],
            ],
        )
        line = (
            "{GPUs}: {In use} in use, {Free} free, 13 unavailable, {Room} room, {Stranded} stranded"
        )
        self.assertIn(line.format_map(self.totals()), text)
        self.expect("13 unavailable")
        self.assertIn("5 ready, 2 cordoned, 1 stale", text)
        self.expect("5 ready (1 due for maintenance), 2 cordoned (1 also stale), 1 stale")
        self.assertIn(self.texts(".terms")[0].lower().strip(), " ".join(text.lower().split()))

        bars = self.browser.execute_script(BARS)
        self.assertEqual([round(sum(parts), 6) for parts in bars], [100] * len(shown))
        self.assertEqual(bars[1], [50, 0, 0, 50])
        metrics = self.api.send("GET", "/metrics").text
        self.assertRegex(metrics, r'berth_capacity_held_cards\{model="NVIDIA A100".*\} 9\n')

    def test_the_map_agrees_with_berth_hosts(self):
        self.open()
        tiles = self.tiles()
        printed = {row["HOST"]: row for row in printed_table(self.printed("hosts"), "HOST")}
        self.assertEqual(tiles.keys(), printed.keys())
        for name, row in printed.items():
            cards = tiles[name]["cards"]
            free = sum("free" in card for card in cards)
            self.assertEqual((len(cards), free), (int(row["GPUS"]), int(row["FREE"])), name)
            said = re.findall("cordoned|stale|maintenance", f"{row['STATE']} {row['NOTE']}")
            self.assertEqual({badge.split()[-1] for badge in tiles[name]["badges"]}, set(said))
        self.assertEqual(tiles["gone"]["badges"], ["cordoned", "stale"])
        self.assertRegex(self.printed("hosts", "--state", "stale"), r"\ngone .*\nsilent ")
        self.assertRegex(printed["gone"]["NOTE"], f"^to be scrapped; stale since {TIME}$")
        marks = {name: tile["marks"] for name, tile in tiles.items() if tile["marks"]}
        self.assertEqual(marks, {"faulty": "!!", "gone": "??", "shared": "HHU", "silent": "????"})
        self.assertEqual(
            tiles["promised"]["cards"][1][2:4], ["not allocated", "kept for 1 waiting allocation"]
        )
        self.assertIn("used by a guest with no allocation", tiles["faulty"]["cards"][2])
        self.click("5 ready (1 due for maintenance), 2 cordoned (1 also stale), 1 stale")
        self.expect("5 matching hosts")
        self.assertEqual(self.hosts(), ["closed", "faulty", "gone", "mixed", "silent"])

    def test_each_hosts_view_agrees_with_berth_devices_and_berth_show(self):
        printed = printed_table(self.printed("devices"), "HOST")
        free = printed_table(self.printed("devices", "--free"), "HOST")
        for name in troubled_fleet.hosts():
            self.open("host", name=name)
            rows = [row for row in printed if row["HOST"] == name]
            for shown, row in zip(self.table("Devices"), rows, strict=True):
                with self.subTest(host=name, device=row["DEVICE"]):
                    self.assertEqual(shown["DEVICE"], row["DEVICE"])
                    held, whole = row["MEMORY"].split("/")
                    self.assertEqual(shown["MEMORY"], whole)
                    self.assertLessEqual(float(held), float(whole.split()[0]))
                    holders = re.sub(r" \(.*\)| must leave|\nkept for .*", "", shown["HELD BY"])
                    holders = holders.replace("waits for it", "(waiting)").replace("\n", ", ")
                    self.assertEqual(holders or "-", row["HELD BY"])
                    self.assertEqual(
                        shown["IN USE"] == "free",
                        any((f["HOST"], f["DEVICE"]) == (name, row["DEVICE"]) for f in free),
                    )
                    self.assertEqual(shown["HEALTH"] == "not known", "stale" in row["NOTE"])
            text = " ".join(self.printed("show", name).replace("`", "").split())
            for condition in self.texts(".conditions li"):
                self.assertIn(re.match(f".*?{TIME}", condition)[0], text)
            for advice in self.texts(".conditions li div"):
                self.assertIn(advice.replace(f"uncordon {name}", "uncordon HOST"), text)
            self.assertEqual(
                len(self.texts(".conditions li")), len(re.findall(f"{TIME}: It", text))
            )
        self.assertIn("host is cordoned and stale", self.printed("devices", "--host", "gone"))

    def test_faults_are_told_in_words_and_guests_named_only_to_those_who_may_know(self):
        self.api.post("/v1/hosts/faulty/cordon", {"devices": ["gpu0"]})
        self.open("host", name="faulty")
        health = [row["HEALTH"] for row in self.table("Devices")]
        self.assertRegex(health[0], "(?s)^unhealthy Xid 79\n.*cordoned.*berth uncordon faulty gpu0")
        self.assertRegex(health[2], "^used by a guest with no allocation\\s+Guest: stowaway\n")
        self.assertNotIn("_", "".join(health))

        tenant = self.sign_in("fleet", project="web")
        self.open("host", name="faulty")
        self.expect("used by a guest with no allocation")
        self.open("host", name="promised")
        self.expect("1 not shown\n1 waiting, not shown")
        self.open("allocation", name="finished")
        self.expect("Not found")
        for name in troubled_fleet.hosts():
            self.assertNotRegex(
                tenant.send("GET", f"/ui/data/host?name={name}").text,
                "stowaway|new fans|scrapped|firmware|loose cable|vision|speech",
            )

    def test_on_a_phone_no_figure_is_off_screen(self):
        for view in ("fleet", "allocations", "host", "events"):
            self.open(view, name="promised")
            self.assert_fits_a_phone()

    def test_a_waiting_allocation_holds_nothing(self):
        self.open("host", name="promised")
        self.assertEqual([row["IN USE"] for row in self.table("Devices")], ["whole", "waited for"])
        self.assertEqual(
            [(row["STATE"], row["CARDS"]) for row in self.table("Allocations")],
            [
                ("active must leave", "1× NVIDIA H100"),
                ("waiting for room", "none yet; waits for 2× NVIDIA H100"),
            ],
        )
        self.open("allocation", name="urgent")
        self.expect("It holds nothing yet")
        self.api.delete("/v1/allocations/batch")
        self.open("allocation", name="batch")
        self.assertIn("to make room for urgent", self.facts()["Told to leave"])


class Figures(FleetCase):
    def test_what_is_held_on_a_closed_host_is_in_use(self):
        self.register(["a"], cards=4)
        self.place("vm", "a", devices=[{"count": 3}])
        self.api.post("/v1/hosts/a/cordon")
        self.open()
        self.assertEqual([self.totals()[term] for term in ("In use", "Free")], ["3", "0"])
        self.api.post("/v1/hosts/a/uncordon")
        self.go_stale("a")
        self.refresh()
        self.assertEqual([self.totals()[term] for term in ("In use", "Free")], ["3", "0"])

    def test_nothing_is_rounded_to_more_room_than_there_is(self):
        host = gpu_host(1, 82900, "hami")
        host["devices"][0]["memory_reserved_mib"] = 1000
        self.api.put("/v1/hosts/a", host)
        self.place("vm", "a", devices=[{"sharing": "hami", "memory_mib": 1}], cpu_milli=95960)
        reading = {"id": "gpu0", "telemetry": {"utilization_percent": 12.5}}
        self.api.post("/v1/hosts/a/heartbeat", {"devices": [reading]})
        self.open()
        (printed,) = printed_table(self.printed("fleet"), "MODEL")
        for row in (printed, *self.table("Capacity by model")):
            self.assertEqual([row["IN USE"], row["ROOM"], row["LOAD"]], ["0.1", "0.9", "12%"])
        self.assertEqual(self.texts(".gauges")[0], "CPU99%Mem0%")
        self.open("host", name="a")
        self.assertEqual(self.facts()["CPU cores"], "95.96 of 96")
        (card,) = self.table("Devices")
        self.assertEqual((card["MEMORY"], card["IN USE"]), ("79.9 GiB", "1 MiB\n79.9 GiB left"))


class Conditions(FleetCase):
    def test_none_hides_another(self):
        self.register(["a"])
        self.api.post("/v1/hosts/a/cordon")
        backup = self.scratch_folder() / "backup.db"
        self.daemon.berth("backup", backup)
        restored = backup.with_name("restored.db")
        run("berthd", "--db", restored, "--restore", backup)
        self.serve(db=restored)
        before = datetime.now(UTC).replace(microsecond=0)
        self.go_stale("a", platform_state="not_ready", discovering=True)
        silent_since = datetime.fromisoformat(host_with_conditions(self.api, "a")["silent_since"])
        self.assertTrue(before <= silent_since <= datetime.now(UTC), silent_since)

        every = ["cordoned", "unreconciled", "stale", "not ready on its platform", "discovering"]
        self.open()
        self.assertEqual(self.tiles()["a"]["badges"], every)
        self.open("host", name="a")
        self.assertEqual(self.texts(".conditions strong"), [one.capitalize() for one in every])
        for verb in (["hosts"], ["devices"], ["show", "a"]):
            self.assertRegex(self.printed(*verb), "(?is)" + ".*".join(every))
        self.api.post("/v1/hosts/a/heartbeat")
        self.assertNotIn("stale", self.printed("hosts"))

    def test_a_cordon_is_dated_by_its_start(self):
        self.register(["a"])
        for verb, body in [
            ("cordon", {}),
            ("uncordon", {}),
            ("cordon", {"devices": ["gpu0"]}),
            ("cordon", {"reason": "this one"}),
            ("uncordon", {"devices": ["gpu0"]}),
            ("cordon", {"reason": "reworded"}),
        ]:
            self.api.post(f"/v1/hosts/a/{verb}", body)
        (start,) = (e for e in self.api.get("/v1/events")["events"] if e["reason"] == "this one")
        self.open("host", name="a")
        self.assertEqual(self.find(".conditions time").get_attribute("datetime"), start["time"])


class DeadEnds(FleetCase):
    def test_what_has_ended_says_when_by_whom_and_why(self):
        self.register(["a"])
        self.place("vm", "a")
        self.place("unsure", "a", ttl_seconds=1)
        self.open("allocation", name="vm")
        self.api.delete("/v1/allocations/vm?reason=done")
        self.refresh()
        self.expect("it was released")
        last = self.api.get("/v1/events?allocation=vm")["events"][-1]
        self.assertEqual(self.find(".facts time").get_attribute("datetime"), last["time"])
        self.assertEqual([self.facts()["By"], self.facts()["Why"]], [last["actor"], "done"])
        self.assertEqual([row[1] for row in self.rows("Events")], ["released", "placed"])

        wait_until(lambda: not self.api.get("/v1/allocations")["allocations"], "the lapse")
        self.open("allocation", name="unsure")
        self.expect("nobody confirmed it in time")
        self.api.delete("/v1/hosts/a?reason=sold")
        self.open("host", name="a")
        self.expect("This host was removed")
        self.assertEqual(self.facts()["Why"], "sold")
        self.open("allocation", name="never")
        self.expect("Not found")

    def test_the_page_of_allocations_outlasts_back_and_a_reload(self):
        self.register(["a"])
        guests = [{"id": f"vm,{n:03}", "host": "a", "cpu_milli": 1} for n in range(201)]
        self.api.post("/v1/adoptions", {"allocations": guests})
        self.open("allocations")
        self.click("Next")
        self.click("Next")
        self.click("vm,200")
        self.expect("Allocation vm,200")
        self.browser.back()
        self.expect("Page 3")
        self.browser.refresh()
        self.expect("Page 3")
        self.click("Previous")
        self.assertEqual(self.rows("Allocations")[0][0], "vm,100")

    def test_no_long_name_is_cut(self):
        name = "rack-17." * 12
        self.register([name], model=name)
        self.place(name, name, project=name)
        for width in (1280, 390):
            chromium.set_screen(self.browser, width, 900)
            for view in ("fleet", "host", "allocation", "allocations", "events"):
                self.open(view, name=name)
                self.assertEqual(self.browser.execute_script(CUT), [], view)

    def test_every_documented_action_has_words(self):
        manual = (ROOT / "docs" / "allocations.md").read_text()
        table = re.search(r"\| actions \|.*?\n\n", manual, re.S)[0]
        script = self.api.send("GET", "/ui/events.js").text
        worded = re.findall(r'^  (\w+): "', script, re.M)
        self.assertCountEqual(worded, re.findall(r"`(\w+)`", table))


if __name__ == "__main__":
    unittest.main()
