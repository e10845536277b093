"""The web page in a real browser."""

import unittest

import certificates
import chromium
from page_case import HOSTILE, PageCase

if chromium.IS_INSTALLED:
    from selenium.webdriver import Keys


class Views(PageCase):
    def test_empty_and_unknown_things_say_so(self):
        for view, query, text in [
            ("", {}, "No hosts yet"),
            ("constructor", {}, "No hosts yet"),
            ("allocations", {}, "No allocations yet"),
            ("events", {}, "No events"),
            ("host", {"name": "gone"}, "Not found"),
            ("allocation", {"name": ".."}, "A browser cannot ask for"),
        ]:
            self.open(view, **query)
            self.expect(text)

    def test_fill_mode_health_and_load_reach_the_map_and_the_host(self):
        self.register(["a"], sharing="hami")
        self.register(["b"], cards=4, model="T4")
        self.place(
            "small", "a", devices=[{"sharing": "hami", "memory_mib": 20480, "ids": ["gpu0"]}]
        )
        self.place("greedy", "b", cpu_milli=60000)
        busy = {"id": "gpu0", "telemetry": {"utilization_percent": 70}}
        sick = {"id": "gpu1", "healthy": False, "health_reason": "Xid 79"}
        self.api.post("/v1/hosts/a/heartbeat", {"devices": [busy, sick]})

        self.open()
        self.assertEqual(
            [row[:9] for row in self.rows("Capacity by model")],
            [
                ["NVIDIA A100", "by memory (hami)", "2", "0.3", "0", "1", "0.7", "0", "70%"],
                ["T4", "exclusive", "4", "1", "3", "0", "3", "1.5", "–"],
            ],
        )
        self.assertEqual(self.texts(".totals b"), ["2", "6", "1.3", "3", "3.7", "1.5", "70%"])
        self.assertEqual(self.texts(".tile .card"), ["H", "!", "", "", "", ""])
        spoken = self.find(".tile").accessible_name
        self.assertIn("NVIDIA A100, by memory (hami), 25% in use, load 70%", spoken)
        self.assertIn("not allocated, unhealthy", spoken)

        self.find(".tile").click()
        self.expect("Xid 79")
        self.assertEqual([row[-1] for row in self.rows("Devices")], ["small (20 GiB)", ""])
        self.click("small")
        self.expect("Allocation small")
        self.assertEqual(self.rows("Placements"), [["0", "a", "1× NVIDIA A100 (20 GiB)\ngpu0"]])
        self.expect("Asks for\n1× GPU")
        self.assert_fits_a_phone()

    def test_allocations_are_paged_and_filtered_and_events_come_newest_first(self):
        self.register(["a"])
        guests = [{"id": f"vm-{n:03}", "host": "a", "cpu_milli": 1} for n in range(101)]
        self.api.post("/v1/adoptions", {"allocations": guests})
        self.place("wide", "a", project="ml", ttl_seconds=600)
        self.open("allocations")
        self.assertEqual(len(self.rows("Allocations")), 100)
        self.click("Next")
        self.assertEqual([row[0] for row in self.rows("Allocations")], ["vm-100", "wide"])
        self.fill(project="ml")
        self.expect("1 allocation")
        self.assertEqual(self.rows("Allocations")[0][:3], ["wide", "reserved", "ml"])
        self.open("events")
        self.assertEqual([row[2] for row in self.rows("Events")[:2]], ["wide", "vm-100"])

    def test_a_waiter_shows_its_turn(self):
        self.register(["a"])
        everything = {"cpu_milli": 96000, "lease_seconds": 3600, "queue": True}
        for name in ("first", "second"):
            self.api.put(f"/v1/allocations/{name}", everything)
        self.open("allocations", state="queued")
        self.assertEqual([row[:2] for row in self.rows("Allocations")], [["second", "queued"]])
        self.open("allocation", name="second")
        self.expect("Should start")
        self.expect("once the lease of first ends")
        self.open("allocation", name="first")
        self.expect("Lease ends")

    def test_a_request_never_looks_smaller_than_it_is(self):
        self.register(["a"], sharing="hami")
        share = {"sharing": "hami", "memory_mib": 8193, "min_memory_mib": 81560}
        self.place("odd", "a", devices=[share], memory_mib=1536)
        self.open("allocation", name="odd")
        self.expect("1× GPU of at least 81,560 MiB (hami: 8,193 MiB), 1.5 GiB of memory")
        self.assertIn("(8,193 MiB)", self.rows("Placements")[0][2])

    def test_events_are_found_behind_those_of_others(self):
        self.register(["a"])
        self.place("early", "a", project="ml")
        for _ in range(4):
            self.api.put("/v1/allocations/churn", {"instances": 1000, "project": "p" * 255})
            self.api.delete("/v1/allocations/churn")
        self.place("late", "a", project="ml")
        self.open("events", host="a", project="ml")
        self.assertEqual([row[2] for row in self.rows("Events")], ["late", "early"])

    def test_a_hostile_name_is_text_everywhere_and_breaks_no_layout(self):
        name = HOSTILE + "W" * 150
        self.register([name], model=name, zone=name, labels={name: name})
        self.place("vm", name, project=name, owner=name)
        self.api.post("/v1/adoptions", {"allocations": [{"id": name, "host": name}]})
        self.open()
        self.assertEqual(self.hosts(), [name])
        self.find(".tile").click()
        self.expect("Devices")
        self.assertEqual(self.texts("h1 bdi"), [name])

        chromium.set_screen(self.browser, 320, 640)
        for view, query in [
            ("fleet", {"search": HOSTILE[:4]}),
            ("host", {"name": name}),
            ("allocation", {"name": name}),
            ("allocations", {"project": name}),
            ("allocations", {"host": name + "?"}),
            ("events", {"host": name}),
            ("fit", {"count": 1}),
            ("fit", {"count": 3}),
        ]:
            with self.subTest(view=view, query=list(query)):
                self.open(view, **query)
                self.assertIn(HOSTILE, self.texts("main")[0])
                self.assertEqual(self.texts("main img, main script"), [])
                self.assertIsNone(self.browser.execute_script("return window.hacked"))
                page = self.find("html")
                self.assertEqual(*map(page.get_property, ["scrollWidth", "clientWidth"]))

    def test_the_browser_itself_refuses_to_parse_a_string_as_markup(self):
        self.open()
        attempt = "try { document.body.innerHTML = '<b>' } catch (error) { return error.name }"
        self.assertEqual(self.browser.execute_script(attempt), "TypeError")
        self.browser.get_log("browser")

    def test_a_large_fleet_is_drawn_a_page_at_a_time(self):
        self.register([f"h{n:03}" for n in range(250)])
        self.open()
        self.assertEqual(len(self.hosts()), 120)
        self.click("Next")
        self.click("Next")
        self.expect("241–250 of 250 hosts")
        self.assertEqual(self.focus(), "Next")
        self.browser.refresh()
        self.expect("241–250 of 250 hosts")
        self.fill(search="H24")
        self.expect("10 matching hosts")
        self.fill(show="Needing attention")
        self.expect("No host matches")

    def test_the_keyboard_reaches_a_host_and_keeps_its_place_through_a_refresh(self):
        self.register([f"h{n}" for n in range(10)] + ["spare"])
        self.open()
        self.press("/", "h")
        self.expect("10 matching hosts")
        self.press(Keys.TAB, Keys.TAB)
        self.assertEqual(self.focus(), "h0")
        self.press(Keys.RIGHT, Keys.DOWN)
        self.assertEqual(self.focus(), "h6")
        self.api.post("/v1/hosts/h6/cordon", {"reason": "new fans"})
        self.refresh()
        self.assertEqual((self.focus(), self.texts(".tile .badge")), ("h6", ["cordoned"]))
        self.press(Keys.ENTER)
        self.expect("new fans")
        self.browser.back()
        self.expect("10 matching hosts")

    def place_on_screen(self):
        return self.browser.execute_script("return scrollY"), self.focus()

    def test_back_and_a_reload_return_to_the_page_the_scroll_position_and_the_focus(self):
        self.register([f"h{n:03}" for n in range(250)])
        self.open()
        self.click("Next")
        tile = self.find("[href$=h230]")
        self.browser.execute_script("arguments[0].focus()", tile)
        place = self.place_on_screen()
        self.assertGreater(place[0], 900)
        self.press(Keys.ENTER)
        self.expect("Devices")
        self.assertEqual(self.place_on_screen()[0], 0)
        for step in self.browser.back, self.browser.refresh:
            step()
            self.expect("121–240 of 250 hosts")
            self.assertEqual(self.place_on_screen(), place)
        self.click("Fleet")
        self.expect("1–120 of 250 hosts")
        self.assertEqual(self.place_on_screen()[0], 0)

    def test_one_warning_of_an_outage_stays_on_screen_however_far_the_page_is_scrolled(self):
        self.register([f"h{n:03}" for n in range(120)])
        self.open()
        self.browser.execute_script("scrollTo(0, document.body.scrollHeight)")
        self.daemon.stop()
        self.refresh()
        self.assertEqual(len(self.texts(".problem")), 1)
        self.assertGreater(self.place_on_screen()[0], 900)
        on_top = "return document.elementFromPoint(300, 15).innerText"
        self.assertIn("The server does not answer", self.browser.execute_script(on_top))
        self.daemon.start()
        self.click("Try again")
        self.assertEqual(self.texts(".problem"), [])

    def test_when_the_server_is_gone_the_page_dates_what_it_shows_and_recovers(self):
        self.register(["a"])
        self.open()
        self.daemon.stop()
        self.refresh()
        self.expect("The server does not answer. What is shown is from 2")
        self.assertEqual(self.hosts(), ["a"])
        self.click("Events")
        self.expect("The server does not answer.\nTry again")
        self.daemon.start()
        self.refresh()
        self.assertEqual((self.texts(".problem"), self.rows("Events")[0][3]), ([], "a"))


@certificates.needs_openssl
class OverTls(PageCase):
    can_be_proxied = False

    def test_the_page_reads_and_asks_over_the_servers_own_tls(self):
        authority = certificates.Authority(self.scratch_folder(), "site")
        self.serve(config=authority.server_config(), tls=authority.client_context())
        self.register(["a"])
        self.open("fit", count=1)
        self.expect("It fits")
        self.assertTrue(self.browser.current_url.startswith("https:"))


class Tokens(PageCase):
    def setUp(self):
        super().setUp()
        self.register(["a"])
        self.api.token = self.token("root", role="admin")

    def token(self, name, **rights):
        return self.api.put(f"/v1/tokens/{name}", rights)["secret"]

    def sign_in(self, secret):
        self.expect("Sign in")
        self.fill(token=secret + Keys.ENTER)

    def test_signing_in_and_out(self):
        self.open("host", name="a")
        self.assertEqual(self.browser.switch_to.active_element.accessible_name, "Token")
        self.sign_in("wrong")
        self.expect("does not know this token")
        self.sign_in(self.token("node", role="agent", host="a"))
        self.expect("may not read the fleet")
        self.sign_in("“quoted”")
        self.expect("does not know this token")

        secret = self.token("eve", role="viewer")
        self.sign_in(f" {secret} ")
        self.expect("Devices")
        self.assertNotIn(secret, self.browser.current_url + self.browser.page_source)
        self.browser.refresh()
        self.expect("Devices")
        self.click("Sign out")
        self.sign_in(secret)
        self.expect("Devices")
        self.api.delete("/v1/tokens/eve")
        self.refresh()
        self.expect("Your token was revoked")

    def test_a_project_sees_only_its_holders_and_gets_a_verdict_for_a_batch(self):
        self.place("theirs", "a", project="b")
        self.open("host", name="a")
        self.sign_in(self.token("team", role="scheduler", project="a"))
        self.expect("1 not shown")
        self.assertNotIn("theirs", self.browser.page_source)
        self.open("fit", instances=2)
        self.expect("Not now")


if __name__ == "__main__":
    unittest.main()
