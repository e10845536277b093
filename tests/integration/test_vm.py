"""`berth vm` on made-up libvirt hosts, and on libvirt's own library."""

import json
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import BIN, ROOT, DaemonCase
from hypervisors import MARK, CutError, Machine, RefusedError, Site, build_library, devices_in

TEMPLATE = "qemu+ssh://{host}/system"
ON_A, ON_B = (("--connect", TEMPLATE.format(host=host)) for host in "ab")
ANYWHERE = ("--connect", TEMPLATE)
CARDS = {"a": ["0000:01:00.0", "0000:02:00.0"], "b": ["0000:81:00.0", "0000:82:00.0"]}
CHANGES = ("PUT", "POST", "DELETE", "DefineXML", "Create", "Shutdown", "Destroy", "UndefineFlags")
CHANGES += ("SetMetadata", "SetAutostart", "AttachDeviceFlags", "DetachDeviceFlags")
UNDEFINE_NVRAM, UNDEFINE_KEEP_NVRAM = 4, 8

needs_libvirt = unittest.skipUnless(
    b"libvirt.so.0" in (BIN / "berth").read_bytes(), "berth was built without libvirt"
)


def domain(name="vm1", devices="<devices>\n  </devices>", extra=""):
    return f"""<?xml version="1.0"?>
<!-- as "written" &amp; kept </devices> -->
<domain type='test'><name>{name}</name>{extra}
  <memory unit='GiB'>2</memory><vcpu>4</vcpu><os><type>hvm</type></os>
  {devices}
</domain>
"""


def with_device(address):
    bus, function = address[5:7], address[-1]
    source = f"<source><address bus='0x{bus}' function='{function}'/></source>"
    return domain(devices=f"<devices><hostdev type='pci'>{source}</hostdev></devices>")


def functions_of(card):
    """The first card of each host has an audio function."""
    return [card, card[:-1] + "1"] if card[6] == "1" else [card]


def once(step, action, is_done=False):
    """A hook that acts the first time that a step begins so."""
    waiting = [action]

    def hook(name, done):
        if waiting and done == is_done and name.startswith(step):
            waiting.pop()()

    return hook


def refuse():
    raise RefusedError("the host says no")


def cut():
    raise CutError


@needs_libvirt
class VmCase(DaemonCase):
    library: Path

    @classmethod
    def setUpClass(cls):
        cls.library = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        build_library(cls.library)

    def setUp(self):
        super().setUp()
        self.site = Site(self.daemon, self.library)
        self.addCleanup(self.site.close)
        self.vm = self.site.vm
        self.a, self.b = (self.add_host(name, CARDS[name]) for name in "ab")
        self.file = self.write(domain())

    def add_host(self, name, cards):
        devices = [
            {"id": f"gpu{number}", "model": "A100", "pci_address": card}
            | {"companions": functions_of(card)[1:]}
            for number, card in enumerate(cards)
        ]
        host = {"cpu_milli": 64000, "memory_mib": 65536, "devices": devices}
        self.api.put(f"/v1/hosts/{name}", host)
        return self.site.machines.setdefault(name, Machine(name))

    def write(self, text, name="vm.xml"):
        (self.daemon.folder / name).write_text(text)
        return self.daemon.folder / name

    def create(self, *flags, **options):
        return self.vm("create", self.file, "--gpus", 1, *flags, **options)

    def bookings(self):
        return {each["id"]: each for each in self.api.get("/v1/allocations")["allocations"]}

    def domains(self):
        machines = self.site.machines.items()
        return {(host, each.name): each for host, at in machines for each in at.domains.values()}

    def booked(self, name, host):
        booking = self.bookings()[name]
        places = booking["placements"] + booking.get("destination", [])
        (place,) = (place for place in places if place["host"] == host)
        return sorted(f for card in place["devices"] for f in functions_of(card["pci_address"]))

    def assert_safe(self):
        """Every domain has its booking, with all its cards, and none runs twice."""
        for (host, name), each in self.domains().items():
            self.assertLessEqual(set(each.devices), set(self.booked(name, host)))
        running = [name for (_, name), each in self.domains().items() if each.live]
        self.assertEqual(len(running), len(set(running)))

    def assert_settled(self, host, running=True, cards=1):
        """There is one domain and one booking, and they agree."""
        self.assertEqual((list(self.domains()), list(self.bookings())), ([(host, "vm1")], ["vm1"]))
        booking, each = self.bookings()["vm1"], self.domains()[host, "vm1"]
        self.assertEqual((booking["state"], bool(each.live)), ("active", running))
        self.assertEqual(len(booking["placements"][0]["devices"]), cards)
        for text in filter(None, (each.stored, each.live)):
            self.assertEqual(devices_in(text), self.booked("vm1", host))
        self.assertNotIn("hosts", booking["request"])
        self.assertNotIn(MARK, each.stored)

    def assert_nothing(self):
        self.assertEqual((self.domains(), self.bookings()), ({}, {}))

    def reset(self):
        for name in self.bookings():
            self.api.delete(f"/v1/allocations/{name}")
        for machine in self.site.machines.values():
            machine.domains.clear()

    def at_each_change(self, command, action, prepare=lambda: None):
        """Runs the command afresh, with the action before and then after each change it makes.

        Between two changes it only reads, so no other moment leaves a different state."""
        moments = []

        def note(name, done):
            if name.startswith(CHANGES):
                moments.append((name, done))

        prepare()
        self.vm(*command, on_step=note)
        self.assertGreaterEqual(len(moments), 6)
        for target, moment in enumerate(list(moments)):
            self.reset()
            prepare()
            moments.clear()

            def hook(name, done, target=target):
                note(name, done)
                if name.startswith(CHANGES) and len(moments) == target + 1:
                    action()

            done = self.vm(*command, on_step=hook, expect=None)
            self.assertEqual(moments[target], moment)
            yield moment, done

    def kill(self):
        self.site.process.kill()
        raise CutError

    def interrupt(self):
        self.site.process.send_signal(signal.SIGINT)


class Queueing(VmCase):
    WAIT = "GET /v1/allocations/vm1?wait"

    def setUp(self):
        super().setUp()
        for host in "ab":
            self.api.put(f"/v1/allocations/on-{host}", {"devices": [{"count": 2}], "hosts": [host]})

    def make_room(self):
        for host in "ba":
            self.api.delete(f"/v1/allocations/on-{host}")

    def waiters(self):
        return [waiter["id"] for waiter in self.api.get("/v1/queue")["waiters"]]

    def test_it_is_made_where_its_turn_comes(self):
        flags = ("--queue", "--lease", "2h", "--start")
        done = self.create(*ANYWHERE, *flags, on_step=once(self.WAIT, self.make_room))
        self.assertIn("vm1 is number 1 in the queue", done.stderr)
        self.assert_settled("b")
        self.assertIsNotNone(self.bookings()["vm1"]["lease_ends_at"])
        self.assertIn("as it was", self.create(*ANYWHERE, *flags).stdout)

    def test_giving_up_leaves_the_queue(self):
        done = self.create(*ON_A, "--queue", "--wait", "100ms", expect=3)
        self.assertIn("has not had its turn within 0.1 s; it has left the queue", done.stderr)
        done = self.create(*ON_A, "--queue", on_step=once(self.WAIT, self.interrupt), expect=1)
        self.assertIn("interrupted; it has left the queue", done.stderr)
        self.assertEqual((self.waiters(), self.domains()), ([], {}))

    def test_a_command_that_was_killed_is_finished_by_repeating_it(self):
        kill = once(self.WAIT, lambda: self.site.process.kill())
        self.create(*ON_A, "--queue", on_step=kill, expect=-signal.SIGKILL)
        self.assertEqual(self.waiters(), ["vm1"])
        self.assertIn("vm1 is queued", self.vm("delete", "vm1", *ON_A, expect=1).stderr)
        self.create(*ON_A, "--queue", "--start", on_step=once(self.WAIT, self.make_room))
        self.assert_settled("a")


class Creating(VmCase):
    def test_books_defines_and_starts_and_keeps_the_rest_of_the_file(self):
        done = self.create(*ON_B, "--start", "--device", "gpu0", "--project", "vision")
        self.assertIn("vm1 is running on b.", done.stdout)
        self.assert_settled("b")
        request = self.bookings()["vm1"]["request"]
        self.assertEqual((request["cpu_milli"], request["memory_mib"]), (4000, 2048))
        self.assertEqual((request["owner"], request["project"]), ("libvirt", "vision"))
        made = self.b.domains["vm1"]
        elements = self.daemon.berth("show", "vm1", "--format", "libvirt").stdout
        kept = made.stored.replace(elements, "").replace(f"<uuid>{made.uuid}</uuid>", "")
        self.assertEqual(kept, domain())

    def test_the_manuals_first_vm(self):
        page = (ROOT / "docs/vms.md").read_text()
        self.write(page[page.index("<domain") : page.index("\nEND")].replace("vm-1", "vm1"))
        self.create(*ON_A, "--start")
        self.assert_settled("a")

    def test_a_file_may_have_no_devices_or_an_empty_list(self):
        for devices in "", "<devices/>", "<devices />", "<devices></devices>":
            with self.subTest(devices):
                self.reset()
                self.write(domain(devices=devices))
                self.create(*ON_A)
                self.assert_settled("a", running=False)
                self.assertEqual(self.a.domains["vm1"].stored.count("<devices"), 1)

    def test_a_repeat_changes_nothing_and_another_request_is_refused(self):
        first = json.loads(self.create(*ON_A, "--start", "--json").stdout)
        self.assertEqual(json.loads(self.create(*ON_A, "--start", "--json").stdout), first)
        error = self.create(*ON_A, "--model", "a100", expect=1).stderr
        self.assertRegex(error, "another request.*berth vm attach")
        self.assertNotIn("release", error)
        self.assertIn("booked on a, not b", self.create(*ON_B, expect=1).stderr)
        self.assertEqual(self.bookings()["vm1"], first)
        self.assert_settled("a")

    def test_a_kill_at_each_step_is_mended_by_repeating(self):
        for where in ON_A, ANYWHERE:
            self.reset()
            command = ("create", self.file, "--gpus", 1, *where, "--start")
            for moment, done in self.at_each_change(command, self.kill):
                with self.subTest(moment):
                    self.assertEqual(done.returncode, -signal.SIGKILL)
                    self.assert_safe()
                    self.vm(*command)
                    self.assert_settled(self.bookings()["vm1"]["placements"][0]["host"])

    def test_an_answer_that_is_lost_undoes_nothing(self):
        command = ("create", self.file, "--gpus", 1, *ON_A, "--start")
        for moment, done in self.at_each_change(command, cut):
            with self.subTest(moment):
                self.assertIn("repeat the command", done.stderr)
                self.assert_safe()
                self.vm(*command)
                self.assert_settled("a")

    def test_an_interruption_leaves_both_or_neither(self):
        command = ("create", self.file, "--gpus", 1, *ON_A, "--start")
        for (step, _), done in self.at_each_change(command, self.interrupt):
            with self.subTest(step):
                if step == "Create a":
                    self.assert_settled("a")
                else:
                    self.assertIn("interrupted", done.stderr)
                    self.assert_nothing()

    def test_a_failed_definition_or_start_leaves_neither_and_keeps_the_firmware(self):
        self.write(domain().replace("</os>", "<nvram>/srv/vars.fd</nvram></os>"))
        for step in "OpenAuth", "DefineXML", "Create":
            done = self.create(*ANYWHERE, "--start", on_step=once(step, refuse), expect=1)
            self.assertIn("the host says no; nothing is left", done.stderr)
            self.assert_nothing()
        (flags,) = self.a.undefine_flags + self.b.undefine_flags
        self.assertEqual(flags & (UNDEFINE_NVRAM | UNDEFINE_KEEP_NVRAM), UNDEFINE_KEEP_NVRAM)

    def test_a_failed_start_keeps_what_was_there_before(self):
        self.create(*ON_A)
        self.create(*ON_A, "--start", on_step=once("Create", refuse), expect=1)
        self.assert_settled("a", running=False)
        self.a.domains.clear()
        self.create(*ON_A, "--start", on_step=once("Create", refuse), expect=1)
        self.assertEqual((self.domains(), list(self.bookings())), ({}, ["vm1"]))

    def test_a_namesake_is_left_alone(self):
        theirs = [machine.define(domain()) for machine in (self.a, self.b)]
        texts = [each.stored for each in theirs]
        for where in ON_A, ANYWHERE:
            self.assertIn("another VM called vm1", self.create(*where, expect=1).stderr)
            self.assertIn("another VM", self.vm("create", self.file, *where, expect=1).stderr)
            self.assertEqual(self.bookings(), {})
        self.assertIn("has no allocation", self.vm("delete", "vm1", *ON_A, expect=1).stderr)
        self.assertEqual([each.stored for each in self.domains().values()], texts)

    def test_the_booking_of_a_killed_create_gives_no_power_over_a_namesake(self):
        for machine in self.a, self.b:
            machine.define(domain()).live = domain()
        self.create(*ANYWHERE, on_step=once("PUT", self.kill, is_done=True), expect=-9)
        self.assertIn("berth release frees it", self.create(*ANYWHERE, expect=1).stderr)
        for action in "delete", "move":
            self.assertIn("may be another", self.vm(action, "vm1", *ANYWHERE, expect=1).stderr)
        self.assertEqual([each.live for each in self.domains().values()], [domain()] * 2)

    def test_a_rival_keeps_the_booking_of_a_vm_without_a_card(self):
        command = ("create", self.file, *ANYWHERE, "--start")
        for moment, _ in self.at_each_change(command, lambda: self.vm(*command)):
            with self.subTest(moment):
                (booking,) = self.bookings().values()
                self.assert_settled(booking["placements"][0]["host"], cards=0)

    def test_a_domain_that_is_undefined_meanwhile_is_a_failure(self):
        hook = once("DefineXML", self.a.domains.clear, is_done=True)
        self.assertIn("undefined meanwhile", self.create(*ON_A, on_step=hook, expect=1).stderr)
        self.assert_nothing()

    def test_a_long_refusal_is_one_line_and_ends_with_what_is_left(self):
        def refuse_at_length():
            raise RefusedError("qemu: é\n" * 110)

        done = self.create(*ON_A, "--start", on_step=once("Create", refuse_at_length), expect=1)
        self.assertRegex(done.stderr, r"qemu: é qemu: [^\\]*its cards are free again\n\Z")

    def test_a_rival_create_at_each_step_leaves_one_of_each(self):
        command = ("create", self.file, "--gpus", 1, *ON_A, "--start")
        for moment, done in self.at_each_change(command, lambda: self.vm(*command)):
            with self.subTest(moment):
                self.assertEqual(done.returncode, 0, done.stderr)
                self.assert_settled("a")

    def test_a_rival_keeps_the_booking_that_a_failed_create_would_release(self):
        hooks = once("DefineXML", refuse), once("DELETE", lambda: self.create(*ON_A, "--start"))
        done = self.create(*ON_A, on_step=lambda *step: [hook(*step) for hook in hooks], expect=1)
        self.assertIn("stays booked", done.stderr)
        self.assert_settled("a")

    def test_a_release_meanwhile_leaves_no_domain(self):
        for step in "DefineXML", "POST":
            hook = once(step, lambda: self.api.delete("/v1/allocations/vm1"))
            done = self.create(*ON_A, "--start", on_step=hook, expect=1)
            self.assertIn("released meanwhile", done.stderr)
            self.assert_nothing()

    def test_a_failed_start_releases_a_booking_that_was_amended_meanwhile(self):
        def amend_and_refuse():
            self.daemon.berth("amend", "vm1", "--priority", 3)
            refuse()

        self.create(*ON_A, "--start", on_step=once("Create", amend_and_refuse), expect=1)
        self.assert_nothing()

    def test_what_a_vm_cannot_be_is_refused_before_booking(self):
        for flags, words in [
            (("--cpus", 2), "definition says 4"),
            (("--memory", "1GiB"), "definition says 2 GiB"),
            (("--instances", 2), "one VM"),
            (("--ttl", "5m"), "must not lapse"),
            (("--owner", "kubernetes"), "is libvirt"),
            (("--share-memory", "1GiB"), "not a hami share"),
            (("--mig-profile", "1g.5gb"), "not a mig share"),
            (("--to", "b"), "is not for create"),
        ]:
            self.assertIn(words, self.create(*ON_A, *flags, expect=2).stderr)
        self.assertIn("too few such cards", self.create(*ON_A, "--model", "T4", expect=3).stderr)
        self.assertEqual(self.api.get("/v1/events?allocation=vm1")["events"], [])
        self.create(*ON_A, "--cpus", 4, "--memory", "2GiB")

    def test_without_flags_it_has_no_card(self):
        self.assertIn("has no card", self.vm("create", self.file, *ON_A).stderr)
        self.assert_settled("a", running=False, cards=0)

    def test_a_card_in_the_file_is_booked_or_refused(self):
        self.write(with_device("0000:01:00.1"))
        self.assertIn("say which host", self.vm("create", self.file, *ANYWHERE, expect=1).stderr)
        self.assertIn("has the card gpu0 already", self.create(*ON_A, expect=1).stderr)
        self.assertIn("may be a card", self.vm("create", self.file, *ON_B, expect=1).stderr)
        self.daemon.berth("place", "other", "--device", "0000:01:00.0")
        self.assertIn("gpu0, so that very", self.vm("create", self.file, *ON_A, expect=3).stderr)
        self.reset()
        for _ in range(2):
            self.vm("create", self.file, *ON_A)
            self.assert_settled("a", running=False)
            self.assertEqual(self.booked("vm1", "a"), ["0000:01:00.0", "0000:01:00.1"])

    def test_a_card_that_cannot_be_passed_through_is_given_back(self):
        self.api.put(
            "/v1/hosts/a", {"cpu_milli": 8000, "memory_mib": 8192, "devices": [{"id": "g"}]}
        )
        self.assertIn("has no pci_address", self.create(*ON_A, expect=1).stderr)
        self.assert_nothing()


class Reaching(VmCase):
    def test_the_machines_name_tells_the_host_in_either_form(self):
        self.a.hostname = "A.example.org"
        self.create(*ON_A)
        self.assert_settled("a", running=False)
        self.reset()
        self.add_host("c.example.org", CARDS["a"]).hostname = "c"
        self.create("--connect", "qemu://c.example.org/system")
        self.assert_settled("c.example.org", running=False)

    def test_host_settles_what_the_name_does_not_but_cannot_contradict_it(self):
        self.assertIn("leads to a, not to b", self.create(*ON_A, "--host", "b", expect=1).stderr)
        self.a.hostname = "localhost"
        self.assertIn("name it with --host", self.create(*ON_A, expect=1).stderr)
        self.create(*ON_A, "--host", "a")
        self.assert_settled("a", running=False)
        self.b.hostname = "localhost"
        self.assertIn("--host", self.vm("delete", "vm1", *ON_B, expect=1).stderr)
        self.vm("delete", "vm1", *ON_A)
        self.assert_nothing()

    def test_the_setting_gives_the_uri_and_the_environment_goes_before_it(self):
        self.assertRegex(self.create(expect=1).stderr, "--connect its URI.*berth settings")
        self.assert_nothing()
        self.daemon.berth("settings", "b", "--connect", "qemu+tls://b/system")
        self.daemon.restart()
        self.assertIn("qemu+tls://b/system", self.daemon.berth("settings", "b").stdout)
        self.create("--host", "b")
        self.assert_settled("b", running=False)
        self.vm("delete", "vm1", env={"BERTH_CONNECT": "qemu+ssh://{host}/system?x={host}"})
        self.assertEqual(self.site.uris, ["qemu+tls://b/system", "qemu+ssh://b/system?x=b"])

    def test_a_registration_does_not_set_the_uri(self):
        host = self.api.get("/v1/hosts/a") | {"settings": {"connect": "qemu://b/system"}}
        self.api.put("/v1/hosts/a", host)
        self.assertNotIn("connect", self.api.get("/v1/hosts/a")["settings"])

    def test_a_hosts_name_is_never_a_part_of_the_uris_syntax(self):
        for path, name in ("x%3Fcommand%3Dtrue%23", "x?command=true#"), ("-oX", "-oX"):
            self.add_host(path, CARDS["a"])
            done = self.create(*ANYWHERE, f"--host={name}", expect=1)
            self.assertIn("cannot stand in a URI", done.stderr)
        self.assertEqual(self.site.uris, [])
        self.assert_nothing()

    def test_another_platforms_allocation_is_left_alone(self):
        self.daemon.berth("place", "vm1", "--gpus", 1, "--owner", "kubernetes")
        self.assertIn("is for kubernetes", self.vm("delete", "vm1", *ANYWHERE, expect=1).stderr)
        self.assertEqual(list(self.bookings()), ["vm1"])


class Deleting(VmCase):
    def test_a_kill_at_each_step_is_mended_by_repeating(self):
        command = ("delete", "vm1", *ON_A)
        for moment, _ in self.at_each_change(
            command, self.kill, lambda: self.create(*ON_A, "--start")
        ):
            with self.subTest(moment):
                self.assert_safe()
                self.vm(*command)
                self.assert_nothing()

    def test_a_guest_that_does_not_shut_down_is_powered_off_and_its_firmware_goes(self):
        self.write(domain().replace("<os>", "<os firmware='efi'>"))
        self.create(*ON_A, "--start")
        self.a.domains["vm1"].is_deaf = True
        self.assertIn("powered off", self.vm("delete", "vm1", *ON_A, "--wait", "10ms").stderr)
        self.assert_nothing()
        self.assertTrue(self.a.undefine_flags[0] & UNDEFINE_NVRAM)

    def test_the_wrong_host_or_a_failure_releases_nothing(self):
        self.create(*ON_A)
        self.assertIn("booked on a", self.vm("delete", "vm1", *ON_B, expect=1).stderr)
        for step in "LookupByName", "UndefineFlags":
            self.vm("delete", "vm1", *ON_A, on_step=once(step, refuse), expect=1)
        self.assert_settled("a", running=False)

    def test_a_create_that_slips_in_before_the_release_is_deleted_too(self):
        self.create(*ON_A)
        self.vm("delete", "vm1", *ON_A, on_step=once("DELETE", lambda: self.create(*ON_A)))
        self.assert_nothing()

    def test_both_ends_of_a_move_go(self):
        self.create(*ON_A, "--start")
        self.vm("move", "vm1", *ANYWHERE, on_step=once("UndefineFlags", self.kill), expect=-9)
        self.assertEqual(len(self.domains()), 2)
        self.vm("delete", "vm1", *ANYWHERE)
        self.assert_nothing()


class Moving(VmCase):
    command = ("move", "vm1", "--to", "b", *ANYWHERE)

    def start(self):
        self.create(*ON_A, "--start", "--movable")
        self.a.domains["vm1"].autostart = 1

    def test_it_keeps_its_identity_and_runs_only_if_it_ran(self):
        self.start()
        identity = self.a.domains["vm1"].uuid
        self.assertIn("running on b, and has left a", self.vm("move", "vm1", *ANYWHERE).stdout)
        self.assert_settled("b")
        self.assertEqual(self.b.domains["vm1"].uuid, identity)
        self.b.domains["vm1"].live = None
        self.vm("move", "vm1", *ANYWHERE)
        self.assert_settled("a", running=False)

    def test_a_kill_or_a_lost_answer_at_each_step_is_mended_by_repeating(self):
        for action in self.kill, cut:
            self.reset()
            for moment, done in self.at_each_change(self.command, action, self.start):
                with self.subTest(moment):
                    self.assertNotEqual(done.returncode, 0)
                    self.assert_safe()
                    self.vm(*self.command)
                    self.assert_settled("b")
                    self.assertEqual(self.b.domains["vm1"].autostart, 1)

    def test_an_interruption_leaves_it_running_at_one_end(self):
        for moment, done in self.at_each_change(self.command, self.interrupt, self.start):
            with self.subTest(moment):
                self.assert_settled("a" if done.returncode else "b")

    def test_a_failure_goes_back(self):
        self.start()
        for step in "OpenAuth b", "Shutdown a", "DefineXML b", "SetAutostart b", "Create b":
            done = self.vm(*self.command, on_step=once(step, refuse), expect=1)
            self.assertIn("the move is aborted", done.stderr)
            self.assert_settled("a")

    def test_an_abort_meanwhile_brings_it_back(self):
        for step in "Shutdown a", "DefineXML b", "Create b", "UndefineFlags a":
            self.reset()
            self.start()
            hook = once(step, lambda: self.daemon.berth("abort", "vm1"))
            self.assertIn("called off", self.vm(*self.command, on_step=hook, expect=1).stderr)
            self.assert_settled("a")

    def test_a_guest_that_does_not_shut_down_is_powered_off_only_by_force(self):
        self.start()
        self.a.domains["vm1"].is_deaf = True
        self.assertIn("--force", self.vm(*self.command, "--wait", "10ms", expect=1).stderr)
        self.assert_settled("a")
        self.vm(*self.command, "--wait", "10ms", "--force")
        self.assert_settled("b")

    def test_an_interruption_while_the_guest_shuts_down_still_owes_it_a_start(self):
        self.start()
        self.a.domains["vm1"].is_deaf = True
        done = self.vm(*self.command, on_step=once("Shutdown", self.interrupt), expect=1)
        self.assertIn("repeat the command", done.stderr)
        self.a.domains["vm1"].live = None
        self.vm(*self.command)
        self.assert_settled("b")

    def test_it_leaves_a_card_that_has_gone_missing(self):
        self.start()
        self.add_host("a", [])
        self.vm(*self.command)
        self.assert_settled("b")

    def test_what_would_be_harmed_does_not_move(self):
        self.start()
        ours = self.a.domains["vm1"]
        ours.snapshots = 1
        self.assertIn("snapshots", self.vm(*self.command, expect=1).stderr)
        ours.snapshots = 0
        theirs = self.b.define(domain())
        self.assertIn("b has another VM", self.vm(*self.command, expect=1).stderr)
        self.assertEqual(self.b.domains.pop("vm1"), theirs)
        self.a.hostname, self.site.machines["b"] = "localhost", self.a
        self.assertIn("both lead to localhost", self.vm(*self.command, expect=1).stderr)
        self.site.machines["b"] = self.b
        self.assert_settled("a")
        ours.live = with_device("0000:09:00.0")
        self.assertIn("its device 0000:09:00.0", self.vm(*self.command, expect=1).stderr)

    def test_all_carries_out_a_drain_past_a_failure(self):
        self.start()
        other = self.write(domain("vm0"), "other.xml")
        self.vm("create", other, "--gpus", 1, "--movable", *ON_A)
        self.daemon.berth(
            "place", "job", "--cpus", 1, "--host", "a,b", "--prefer-host", "a", "--movable"
        )
        self.daemon.berth("drain", "a", "--apply")
        self.assertIn("No VM", self.vm("move", "--all", "--from", "b", *ANYWHERE).stdout)
        done = self.vm("move", "--all", *ANYWHERE, on_step=once("OpenAuth b", refuse), expect=1)
        self.assertIn("1 of 2 moves failed", done.stderr)
        self.assertIn("job is moving too", done.stderr)
        self.assertEqual(list(self.domains()), [("a", "vm0"), ("b", "vm1")])
        self.vm("move", "--all", "--from", "a", *ANYWHERE)
        self.assertEqual(sorted(self.domains()), [("b", "vm0"), ("b", "vm1")])
        self.assert_safe()


class ChangingCards(VmCase):
    attach = ("attach", "vm1", "--gpus", 1, *ON_A)

    def start(self):
        self.create(*ON_A, "--start")

    def start_with_two(self):
        self.vm("create", self.file, "--gpus", 2, *ON_A, "--start")

    def test_cards_come_and_go_whether_or_not_it_runs(self):
        for flags in (), ("--start",):
            self.reset()
            self.create(*ON_A, *flags)
            self.vm(*self.attach)
            self.assert_settled("a", bool(flags), cards=2)
            self.vm(*self.attach, expect=3)
            for card in "01:00.0", "gpu0":
                self.vm("detach", "vm1", card, *ON_A)
                self.assert_settled("a", bool(flags))
                self.assertEqual(self.booked("vm1", "a"), ["0000:02:00.0"])
            self.vm("move", "vm1", *ANYWHERE)
            self.assert_settled("b", bool(flags))

    def test_a_kill_at_each_step_never_leaves_a_card_unbooked(self):
        for moment, _ in self.at_each_change(self.attach, self.kill, self.start):
            with self.subTest(moment):
                self.assert_safe()
                if len(devices_in(self.a.domains["vm1"].stored)) < 3:
                    self.vm(*self.attach)
                self.assert_settled("a", cards=2)
        self.reset()
        detach = ("detach", "vm1", "gpu0", *ON_A)
        for moment, _ in self.at_each_change(detach, self.kill, self.start_with_two):
            with self.subTest(moment):
                self.assert_safe()
                self.vm(*detach)
                self.assert_settled("a")

    def test_a_failed_attach_is_undone(self):
        self.start()
        for step in "AttachDeviceFlags", "DefineXML":
            self.vm(*self.attach, on_step=once(step, refuse), expect=1)
            self.assert_settled("a")

    def test_a_card_that_the_guest_keeps_stays_booked(self):
        self.start_with_two()
        self.a.domains["vm1"].is_deaf = True
        done = self.vm("detach", "vm1", "gpu1", *ON_A, "--wait", "10ms", expect=1)
        self.assertIn("has not given up 0000:02:00.0", done.stderr)
        self.assertIn("0000:02:00.0", self.booked("vm1", "a"))
        self.a.domains["vm1"].live = None
        self.vm("detach", "vm1", "gpu1", *ON_A)
        self.assert_settled("a", running=False)

    def test_vgpus_come_move_and_go(self):
        profile = {"name": "A10-4Q", "type": "nvidia-593", "memory_mib": 4096, "max_instances": 2}
        for host, framework in ("a", "mdev"), ("b", "vfio"):
            functions = [f"0000:01:00.{number}" for number in (4, 5)]
            vgpu = {"profiles": [profile | {"max_per_guest": 2}], "framework": framework}
            card = {"id": "g", "pci_address": "0000:01:00.0", "sharing": "vgpu", "memory_mib": 8192}
            card["vgpu"] = vgpu | {"functions": functions}
            self.api.put(
                f"/v1/hosts/{host}", {"cpu_milli": 8000, "memory_mib": 8192, "devices": [card]}
            )

        def check(machine, key, count):
            grants = self.bookings()["vm1"]["placements"][0]["devices"]
            names = sorted(grant["vgpu"][key] for grant in grants)
            self.assertEqual((machine.domains["vm1"].devices, len(names)), (names, count))
            return names

        more = ("attach", "vm1", "--vgpu", "A10-4Q", "--share-cards", *ANYWHERE)
        self.vm("create", self.file, "--vgpu", "A10-4Q", *ON_A)
        (first,) = check(self.a, "uuid", 1)
        self.vm(*more)
        (second,) = set(check(self.a, "uuid", 2)) - {first}
        for _ in range(2):
            self.vm("detach", "vm1", first, *ON_A)
            self.assertEqual(check(self.a, "uuid", 1), [second])
        self.vm(*more)
        self.vm("move", "vm1", *ANYWHERE)
        check(self.b, "function", 2)
        self.b.domains["vm1"].live = self.b.domains["vm1"].stored
        self.assertIn("shut vm1 down first", self.vm(*more, expect=1).stderr)
        self.vm("detach", "vm1", "g", *ON_B)
        check(self.b, "function", 0)

    def test_wrong_usage(self):
        self.assertIn("berth adopt", self.vm(*self.attach, expect=1).stderr)
        self.start()
        self.assertIn("say what", self.vm("attach", "vm1", *ON_A, expect=2).stderr)
        self.assertIn("not for attach", self.vm(*self.attach, "--cpus", 8, expect=2).stderr)
        self.assertIn("not for delete", self.vm("delete", "vm1", "--gpus", 1, expect=2).stderr)
        self.assertIn("expected NAME DEVICE", self.vm("detach", "vm1", expect=2).stderr)
        self.assertIn("no device gpu9", self.vm("detach", "vm1", "gpu9", *ON_A, expect=1).stderr)
        self.assert_settled("a")


class WithLibvirt(VmCase):
    """Its test driver forgets everything when the program ends."""

    def real(self, *arguments, **options):
        flags = ("--connect", "test:///default", "--host", "a")
        return self.daemon.berth("vm", *arguments, *flags, **options)

    def test_libvirt_takes_the_domain_and_its_refusal_is_shown(self):
        done = self.real("create", self.file, "--gpus", 2, "--start")
        self.assertIn("vm1 is running on a.", done.stdout)
        self.real("delete", "vm1")
        self.write(domain(extra="<on_crash>dance</on_crash>"))
        self.assertIn("dance", self.real("create", self.file, "--gpus", 1, expect=1).stderr)
        self.assertEqual(self.bookings(), {})

    def test_a_file_is_taken_as_windows_saves_it(self):
        for encoding, declared in ("utf-8-sig", "UTF-8"), ("utf-16", "UTF-16"):
            text = domain("vm-é").replace("?>", f' encoding="{declared}"?>')
            self.file.write_text(text, encoding, newline="\r\n")
            done = self.real("create", self.file, "--gpus", 1, "--start")
            self.assertIn("vm-é is running on a.", done.stdout)

    def test_a_name_that_libvirt_would_read_otherwise_is_refused(self):
        for name in " vm1", "vm1 ", "vm1&#32;", "\n  vm1\n":
            self.write(domain(name))
            done = self.real("create", self.file, "--gpus", 1, expect=1)
            self.assertIn("vm.xml:3: name: must have no space", done.stderr)
        self.assertEqual(self.bookings(), {})

    def test_no_program_links_it_and_its_absence_names_the_package(self):
        for program in "berth", "berthd", "berth-agent":
            self.assertNotIn("libvirt", subprocess.check_output(["ldd", BIN / program], text=True))
        self.write("", "libvirt.so.0")
        env = {"LD_LIBRARY_PATH": str(self.daemon.folder)}
        self.assertIn("libvirt0", self.real("create", self.file, env=env, expect=1).stderr)
