"""A drain, a move or a plan that fails names who is pinned and why, and its command frees it."""

import os
import re
import subprocess

from harness import BIN, DaemonCase, gpu_host
from test_cli import FleetCase, rows

# What pins a workload to `here`, how that is said, and what berth amend needs to free it.
PINS = [
    ("--host here", "allows only the host here", "--unset host"),
    ("--exclude-host there", "excludes the host there", "--unset exclude-host"),
    ("--zone east", "needs the zone east", "--unset zone"),
    ("--label rack=r1", "needs the label rack=r1", "--unset label"),
    ("--exclude-label rack=r2", "excludes the label rack=r2", "--unset exclude-label"),
    (
        "--host here --device {card}",
        "asks for its cards by id and allows only the host here",
        "--unset device,host",
    ),
]


class Pins(DaemonCase):
    berth, out = FleetCase.berth, FleetCase.out

    def setUp(self):
        super().setUp()
        self.add_host("here", "east", "r1", 2)
        self.add_host("there", "west", "r2", 1)

    def add_host(self, name, zone, rack, count):
        devices = [{"id": f"g{n}", "model": "A100"} for n in range(count)]
        devices.append({"id": "n0", "type": "nic"})
        host = gpu_host() | {"zone": zone, "labels": {"rack": rack}, "devices": devices}
        self.api.put(f"/v1/hosts/{name}", host)

    def obstacles(self):
        listed = rows(self.out("drain here", expect=3))
        return {row[1]: row[2] for row in listed if row[0] == "stuck"}

    def error(self, command):
        return self.berth(command, expect=3).stderr.splitlines()[0]

    def follow(self, advice):
        """Runs each command that the advice gives, as it would be pasted into a shell."""
        path = f"{BIN}:{os.environ['PATH']}"
        environment = {"PATH": path, "BERTH_SERVER": self.daemon.url}
        commands = re.findall("`(.*?)`", advice)
        self.assertTrue(commands)
        for command in commands:
            subprocess.run(["sh", "-c", command], env=environment, check=True, capture_output=True)

    def test_each_pin_is_named_and_its_command_frees_it(self):
        for flags, why, cure in PINS:
            with self.subTest(flags):
                self.berth(f"place vm --gpus 1 --movable {flags.format(card='g0')}")
                said = f"{why}; to free it, run `berth amend vm {cure}`"
                self.assertEqual(self.obstacles(), {"vm": f"it is pinned here, since it {said}"})
                self.assertEqual(
                    self.error("move vm"), f"berth: vm cannot move: it is pinned, since it {said}"
                )
                self.assertEqual(
                    self.error("plan --gpus 2").partition("make room")[2],
                    f". vm would have to move, but it {said}",
                )
                self.follow(said)
                self.assertIn("after 1 move", self.out("drain here"))
                self.assertIn("after 1 move", self.out("plan --gpus 2"))
                self.berth("move vm")
                self.berth("release vm")

    def test_only_a_term_that_binds_is_blamed(self):
        self.add_host("full", "east", "r1", 1)
        self.berth("place filler --gpus 1 --host full")
        self.berth("place vm --gpus 1 --movable --prefer-host here --zone east --exclude-label a=b")
        said = (
            "another host has room, but it needs the zone east; to free it, run "
            "`berth amend vm --unset zone`"
        )
        self.assertEqual(self.obstacles(), {"vm": said})
        self.assertEqual(self.error("move vm"), f"berth: vm cannot move: {said}")
        self.assertEqual(self.error("move vm --to there"), f"berth: vm cannot move: {said}")
        self.berth("place last --gpus 1 --host there")
        self.assertRegex(self.obstacles()["vm"], "^no other host has room; nearest is full")
        self.assertEqual(self.error("move vm"), "berth: nothing fits")
        self.assertRegex(self.error("plan --gpus 2"), "would not make room$")

    def test_a_group_holds_a_member_beside_one_that_stays(self):
        together = "--gpus 1 --prefer-host here --group db --group-rule together"
        self.berth(f"place a {together}")
        self.berth(f"place b {together} --movable")
        obstacles = self.obstacles()
        self.assertIn("is not movable; to free it, run `berth amend a --movable`", obstacles["a"])
        self.assertIn("is kept with its group db; to free it, run", obstacles["b"])
        self.follow(obstacles["b"])
        self.assertEqual(list(self.obstacles()), ["a"])

    def test_a_plan_names_a_holder_on_a_host_where_nothing_is_movable(self):
        self.berth("place vm --gpus 1 --prefer-host here")
        self.assertEqual(
            self.error("plan --gpus 2").partition("make room")[2],
            ". vm would have to move, but it is not movable; to free it, run "
            "`berth amend vm --movable`",
        )

    def test_a_plan_names_each_holder_in_its_way(self):
        self.add_host("third", "west", "r2", 1)
        self.berth("place a --gpus 1 --prefer-host here")
        self.berth("place b --gpus 1 --zone east --movable")
        self.berth("place bystander --cpus 1 --host here")
        advice = self.error("plan --gpus 2")
        self.assertEqual(
            advice.partition("make room")[2],
            ". a would have to move, but it is not movable; to free it, run `berth amend a "
            "--movable`. So would b, but it needs the zone east; to free it, run `berth amend b "
            "--unset zone`",
        )
        self.follow(advice)
        self.assertIn("after 2 moves", self.out("plan --gpus 2"))

    def test_any_id_and_several_kinds_of_card_make_a_command_that_works(self):
        for name in ("Ann's VM; echo $HOME", "-f"):
            with self.subTest(name):
                self.berth("place --device g0 --host here --and --type nic --device n0 --", name)
                self.follow(self.obstacles()[name])
                self.assertIn("after 1 move", self.out("drain here"))
                self.berth("release --", name)

    def test_the_command_works_on_a_cordoned_host_whose_card_is_gone(self):
        self.berth("place vm --host here --device g1")
        self.add_host("here", "east", "r1", 1)
        self.berth("drain here --apply", expect=3)
        self.follow(self.obstacles()["vm"])
        self.assertIn("after 1 move", self.out("drain here"))

    def test_a_holder_between_states_is_told_its_next_step(self):
        self.berth("place vm --gpus 1 --prefer-host here --movable --ttl 5m")
        self.assertRegex(self.obstacles()["vm"], "^it is reserved.*`berth confirm vm`$")
        self.berth("confirm vm")
        self.berth("move vm")
        self.assertRegex(self.obstacles()["vm"], "^it is already moving.*`berth confirm vm`$")
