"""Leases and windows through the API and the verbs, and `berth vm expire`."""

import json
import shlex
from datetime import datetime

import test_proxmox
import test_vm
from false_clock import FalseClock
from harness import DaemonCase, gpu_host, wait_until
from hypervisors import devices_in
from test_vm import ANYWHERE, ON_A, domain, once, refuse


class TimedCase(DaemonCase):
    def setUp(self):
        super().setUp()
        self.clock = FalseClock(self.scratch_folder())
        self.daemon.env = self.clock.env
        self.daemon.restart()

    def overdue(self):
        return [each["id"] for each in self.api.get("/v1/allocations?overdue=true")["allocations"]]

    def run_out(self, *ids):
        self.clock.jump(2)
        wait_until(lambda: self.overdue() == list(ids), "the leases to end")

    def renew(self, name, seconds, api=None):
        path = f"/v1/allocations/{name}/renew"
        return (api or self.api).send("POST", path, {"lease_seconds": seconds})


class Leases(TimedCase):
    def setUp(self):
        super().setUp()
        self.api.put("/v1/hosts/a", gpu_host(cards=3, labels={"rack": "r1"}))
        self.berth("place short --gpus 1 --lease 1h --project p")
        self.berth("place endless --gpus 1")

    def berth(self, line, **options):
        return self.daemon.berth(*shlex.split(line), **options)

    def test_an_overdue_one_is_listed_counted_and_logged_once(self):
        short = self.api.get("/v1/allocations/short")
        start, end = (datetime.fromisoformat(short[k]) for k in ("created_at", "lease_ends_at"))
        self.assertEqual(((end - start).total_seconds(), short["overdue"]), (3600, False))
        self.assertIsNone(self.api.get("/v1/allocations/endless")["lease_ends_at"])
        self.assertRegex(self.berth("allocations").stdout, r"short .* leased until \d{4}-")
        self.run_out("short")
        self.daemon.restart(kill=True)
        listed = self.berth("allocations --overdue").stdout
        self.assertRegex(listed, r"^ID.*\nshort .* overdue since \d{4}-.*\n$")
        self.assertIn("berth_allocations_overdue 1\n", self.api.send("GET", "/metrics").text)
        events = self.api.get("/v1/events?allocation=short")["events"]
        self.assertEqual([event["action"] for event in events], ["place", "overdue"])
        self.assertIn("leased until", self.berth("renew short --lease 1h30m").stdout)
        self.assertEqual(self.overdue(), [])

    def test_a_refusal_has_the_longest_lease(self):
        self.api.put("/v1/quotas/p", {"max_lease_seconds": 7200})
        reply = self.renew("short", 7201)
        self.assert_problem(reply, 409, "no_fit", "7,200 s")
        self.assertEqual(reply.json["longest_lease_seconds"], 7200)
        self.assertIn("longest lease", self.berth("renew short --lease 3h", expect=3).stderr)

    def book_all(self, hours):
        self.berth("release endless")
        times = {"from": self.clock.after(hours), "until": self.clock.after(hours + 1)}
        self.api.put("/v1/bookings/course", times | {"request": {"devices": [{"count": 3}]}})

    def test_a_renewal_delays_no_earmark(self):
        self.berth("release endless")
        self.berth("place big --gpus 3 --queue")
        reply = self.renew("short", 7200)
        self.assert_problem(reply, 409, "no_fit", "big")
        self.assertAlmostEqual(reply.json["longest_lease_seconds"], 3600, delta=100)
        sooner = self.renew("short", 60).json["lease_ends_at"]
        self.assertEqual(self.api.get("/v1/allocations/big")["queue"]["start_estimate"], sooner)
        self.run_out("short")
        self.assert_problem(self.renew("short", 7200), 409, "no_fit", "big")

    def test_a_renewal_delays_no_booking(self):
        self.book_all(hours=3)
        self.assert_problem(self.renew("short", 4 * 3600), 409, "no_fit", "course")
        self.assertEqual(self.renew("short", 2 * 3600).status, 200)

    def test_a_lease_ends_with_its_booking_and_an_amendment_keeps_that(self):
        self.book_all(hours=1.5)
        self.berth("release short")
        self.clock.jump(2)
        self.api.put("/v1/allocations/pupil", {"devices": [{}], "booking": "course"})
        amended = self.api.post("/v1/allocations/pupil/amend", {"devices": [{"count": 2}]})
        self.assertEqual(amended["request"]["booking"], "course")
        self.assertEqual(amended["lease_ends_at"], self.api.get("/v1/bookings/course")["until"])
        self.assert_problem(self.renew("pupil", 3600), 409, "no_fit", "course ends")

    def test_a_window_names_the_bookings_in_its_way(self):
        self.book_all(hours=3)
        told = self.berth("cordon a --from +2h --for 2h").stdout
        self.assertIn("Booked for that time: course.", told)

    def test_bad_renewals(self):
        for seconds in 0, -1, 1.5, "1h", None, 10**9:
            self.assert_problem(self.renew("short", seconds), 400, "invalid", "lease_seconds")
        for flags in "", "--lease 0", "--lease soon", "--lease 999d":
            self.assertIn("--lease", self.berth(f"renew short {flags}", expect=2).stderr)
        self.api.token = self.api.put("/v1/tokens/admin", {"role": "admin"})["secret"]
        other = self.api.put("/v1/tokens/q", {"role": "scheduler", "project": "q"})["secret"]
        self.assert_problem(self.renew("short", 60, self.daemon.client(other)), 404, "not_found")

    def test_amend_points_to_leases(self):
        advice = "berth renew endless --lease 2h"
        self.assertIn(advice, self.berth("amend endless --ttl 2h", expect=1).stderr)
        self.assertIn(advice, self.berth("amend endless --ttl 2h --gpus 2").stderr)
        self.api.post("/v1/allocations/short/amend", {"devices": [{}], "ttl_seconds": 5})
        for flags in "--lease 2h", "--unset lease":
            self.assertIn("berth renew", self.berth(f"amend short {flags}", expect=2).stderr)

    def test_a_window_tells_who_is_in_its_way_and_is_shown(self):
        told = self.berth("cordon a --from +2h --for 2h --reason firmware").stdout
        self.assertRegex(told, r"^Will cordon a from .* until .*\.\nIn its way.*: endless\.\n$")
        for line in "hosts", "show a":
            self.assertRegex(self.berth(line).stdout, r"maintenance from .* until .* \(firmware\)")
        self.assertEqual(self.api.get("/v1/hosts/a")["state"], "ready")
        self.api.put("/v1/hosts/a", self.api.get("/v1/hosts/a"))
        for state in "cordoned", "ready":
            self.clock.jump(2)
            wait_until(lambda state=state: self.api.get("/v1/hosts/a")["state"] == state, state)
        self.assertNotIn("window", self.api.get("/v1/hosts/a"))

    def test_windows_of_cards_and_by_label(self):
        card = self.api.get("/v1/allocations/short")["placements"][0]["devices"][0]["id"]
        soon = {"from": self.clock.after(0.5), "until": self.clock.after(3)}
        answer = self.api.post("/v1/hosts/a/cordon", soon | {"devices": [card]})
        self.assertEqual(answer["in_the_way"]["allocations"], ["short"])
        self.assertIn("maintenance from", self.berth("devices").stdout)
        self.berth(f"uncordon a {card}")
        self.berth("cordon a")
        answer = self.api.post("/v1/cordon", soon | {"labels": {"rack": "r1"}})
        self.assertEqual(
            answer["in_the_way"],
            {"allocations": ["endless", "short"], "bookings": [], "cordoned": ["a"]},
        )
        self.berth("uncordon --label rack=r1 --window")
        host = self.api.get("/v1/hosts/a")
        self.assertEqual((host["state"], '"window"' in json.dumps(host)), ("cordoned", False))

    def test_bad_windows_change_nothing(self):
        before = self.api.get("/v1/hosts/a")
        for body in (
            {"until": "1970-01-01T00:00:00Z"},
            {"until": self.clock.after(-1)},
            {"from": self.clock.after(2), "until": self.clock.after(1)},
            {"until": "tomorrow"},
        ):
            self.assert_problem(self.api.send("POST", "/v1/hosts/a/cordon", body), 400, "invalid")
        self.assertIn("--from", self.berth("cordon a --from someday", expect=2).stderr)
        self.assertEqual(self.api.get("/v1/hosts/a"), before)


class Expiring(TimedCase, test_vm.VmCase):
    def make(self, name="vm1", host="a", lease="1h"):
        file = self.write(domain(name))
        self.vm("create", file, "--gpus", 1, "--lease", lease, "--host", host, "--start", *ANYWHERE)
        return self.site.machines[host].domains[name]

    def expire(self, *flags, reach=ANYWHERE, **options):
        vms = json.loads(self.vm("expire", "--json", *reach, *flags, **options).stdout)["vms"]
        self.assert_safe()
        return {each["id"]: each["outcome"] for each in vms}

    def assert_safe(self):
        for (host, name), each in self.domains().items():
            booked = self.booked(name, host) if name in self.bookings() else []
            self.assertLessEqual(set(each.devices), set(booked))

    def test_the_vm_stays_without_its_cards(self):
        late, other = self.make(), self.make("vm2", lease="9h")
        self.assertIn("No VM is overdue", self.vm("expire", *ANYWHERE).stdout)
        self.run_out("vm1")
        self.assertEqual(self.expire("--dry-run"), {"vm1": "due"})
        self.assertEqual(self.expire("--grace", "1d"), {})
        self.assertTrue(late.live)
        self.assertRegex(self.vm("expire", *ON_A).stdout, r"\nvm1 +a +released +it was shut down")
        self.assertEqual((late.live, devices_in(late.stored), bool(other.live)), (None, [], True))
        self.assertEqual((list(self.bookings()), self.a.undefine_flags), (["vm2"], []))

    def test_a_deaf_guest_is_powered_off(self):
        self.make().is_deaf = True
        self.run_out("vm1")
        self.assertEqual(self.expire("--wait", "1ms"), {"vm1": "released"})
        self.assertIsNone(self.a.domains["vm1"].live)

    def test_one_uri_is_for_its_own_host_and_a_failure_stops_no_other(self):
        self.make(), self.make("vm2", "b"), self.make("vm3", "b")
        self.run_out("vm1", "vm2", "vm3")
        self.assertEqual(self.expire("--dry-run", reach=ON_A), {"vm1": "due"})
        outcomes = self.expire(on_step=once("DefineXML a", refuse), expect=1)
        self.assertEqual(outcomes, {"vm1": "failed", "vm2": "released", "vm3": "released"})
        self.assertEqual(self.expire(), {"vm1": "released"})

    def test_a_run_that_was_cut_off_is_finished_by_the_next(self):
        self.make()
        self.run_out("vm1")
        self.expire(on_step=once("DefineXML", test_vm.cut, is_done=True), expect=1)
        self.assertEqual(self.expire(), {"vm1": "released"})

    def test_a_renewal_at_any_step_leaves_it_running_with_its_cards(self):
        self.make()
        for step in "GET /v1/allocations/vm1", "OpenAuth", "Shutdown", "DefineXML", "DELETE":
            self.run_out("vm1")
            steps = []
            renew = once(step, lambda: self.renew("vm1", 60))

            def hook(name, done, steps=steps, renew=renew):
                steps.append(name.split()[0])
                renew(name, done)

            self.assertEqual(self.expire(on_step=hook), {"vm1": "spared"}, step)
            self.assert_settled("a")
            self.assertEqual("Shutdown" in steps, step in ("Shutdown", "DefineXML", "DELETE"))

    def test_a_deaf_guest_that_is_renewed_is_not_powered_off(self):
        self.make().is_deaf = True
        self.run_out("vm1")
        hook = once("Shutdown", lambda: self.renew("vm1", 60))
        self.assertEqual(self.expire("--wait", "1ms", on_step=hook), {"vm1": "spared"})
        self.assert_settled("a")

    def test_one_that_is_started_again_keeps_its_booking(self):
        late = self.make()
        self.run_out("vm1")
        hook = once("DefineXML", lambda: setattr(late, "live", late.stored))
        self.assertEqual(self.expire(on_step=hook, expect=1), {"vm1": "failed"})
        self.assertEqual(self.expire(), {"vm1": "released"})

    def test_only_what_is_known_to_be_a_vm_is_released(self):
        lease = {"lease_seconds": 60, "devices": [{}]}
        for name, owner in ("gone", "libvirt"), ("job", None), ("pod", "kubernetes"):
            self.api.put(f"/v1/allocations/{name}", lease | {"owner": owner})
        self.run_out("gone", "job", "pod")
        self.assertEqual(self.expire(), {"gone": "released", "job": "left", "pod": "left"})

    def test_a_host_that_was_not_reached_is_not_said_to_have_no_vm(self):
        self.api.put("/v1/allocations/job", {"lease_seconds": 60, "devices": [{}]})
        self.run_out("job")
        self.assertIn("its host could not be asked", self.vm("expire").stdout)


class ExpiringOnProxmox(TimedCase, test_proxmox.ProxmoxCase):
    def test_the_vm_stays_with_its_disks(self):
        self.make(101, "--scsi0=local:vm-101-disk-0")
        self.berth("vm create 101 --gpus 2 --lease 1h --start --connect proxmox+ssh://pve1")
        self.run_out("vm-101")
        self.assertRegex(self.berth("vm expire").stdout, r"vm-101 +pve1 +released")
        self.assertEqual((self.lines(101), self.allocation(101)), ({}, {}))
        self.assertIn("stopped", self.qm("status 101"))
        self.assertIn("scsi0", self.pve.load(101)[""])
