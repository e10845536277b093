"""The verbs of berth that look at the fleet and place workloads, against a real berthd."""

import json
import re
import unittest

from harness import FIXTURES, DaemonCase, gpu_host


def rows(text):
    """The lines of a table, each as its cells."""
    return [re.split(r" {2,}", line.strip()) for line in text.splitlines()]


class FleetCase(DaemonCase):
    """gpu-1 and gpu-2 have four A100s, share-1 two shared T4s, mig-1 an H100 in MIG mode, and pci-1
    three L40S and a NIC."""

    def setUp(self):
        super().setUp()
        self.berth("import", FIXTURES / "import/hosts.csv")
        self.berth("import", FIXTURES / "import/hosts.json")

    def berth(self, *arguments, **options):
        """The first argument may hold several words."""
        return self.daemon.berth(*arguments[0].split(), *arguments[1:], **options)

    def out(self, *arguments, **options):
        return self.berth(*arguments, **options).stdout

    def json(self, *arguments, **options):
        return json.loads(self.out(*arguments, "--json", **options))

    def column(self, *arguments):
        return [row[0] for row in rows(self.out(*arguments))[1:]]

    def allocation(self, name):
        return self.api.get(f"/v1/allocations/{name}")

    def held(self, name, key="placements"):
        placements = self.allocation(name)[key]
        return [(p["host"], device["id"]) for p in placements for device in p["devices"]]

    def assert_fails(self, status, message, *arguments, **options):
        self.assertIn(message, self.berth(*arguments, expect=status, **options).stderr)


class Looking(FleetCase):
    def test_hosts_are_listed_and_filtered(self):
        self.berth("place vm --gpus 1 --host gpu-1 --cpus 1.5 --memory 64GiB")
        self.berth("cordon gpu-2 --reason fans")
        self.berth("settings gpu-2 --label rack=r1")
        table = rows(self.out("hosts --model a100"))
        model = "NVIDIA A100-SXM4-80GB"
        self.assertEqual(
            table[1], ["gpu-1", "ready", "east", "4", "3", model, "1.5/64", "64/512 GiB"]
        )
        self.assertEqual((table[2][1], table[2][4], table[2][-1]), ("cordoned", "0", "fans"))
        self.assertEqual(self.column("hosts --label rack=r1"), ["gpu-1", "gpu-2", "share-1"])
        self.assertEqual(self.column("hosts --zone zürich"), ["pci-1", "share-1"])
        self.assertEqual(
            [h["name"] for h in self.json("hosts --state cordoned")["hosts"]], ["gpu-2"]
        )

    def test_columns_line_up_whatever_the_names(self):
        lines = self.out("hosts").splitlines()
        self.assertEqual(len({len(line) for line in lines}), 1)

    def test_devices_mark_where_books_and_load_disagree(self):
        self.berth("place vm --device gpu0,gpu1,gpu2 --gpus 3 --host gpu-1")
        pods = [{"namespace": "ml", "pod": "stray"}]
        readings = {"gpu0": {"utilization_percent": 0}, "gpu1": {"utilization_percent": 90}}
        readings["gpu3"] = {"utilization_percent": 70, "workloads": pods}
        devices = [{"id": name, "telemetry": reading} for name, reading in readings.items()]
        self.api.post("/v1/hosts/gpu-1/heartbeat", {"devices": devices})
        self.assertEqual(
            [row[5:] for row in rows(self.out("devices --host gpu-1"))[1:]],
            [
                ["vm", "0%", "-", "allocated but idle"],
                ["vm", "90%", "-"],
                ["vm", "-", "-"],
                ["-", "70%", "ml/stray", "busy but not allocated"],
            ],
        )
        marks = {d["id"]: d["mark"] for d in self.json("devices --idle --busy")["devices"]}
        self.assertEqual(marks, {"gpu0": "allocated_but_idle", "gpu3": "busy_but_not_allocated"})
        self.assertEqual(self.column("devices --free --model A100"), ["gpu-1"] + ["gpu-2"] * 4)
        self.assertEqual(self.column("devices --type nic"), ["pci-1"])

    def test_allocations_are_listed_and_filtered(self):
        self.berth("place a --gpus 1 --host gpu-1 --device gpu0 --project p")
        self.berth("place b --share-memory 1GiB --ttl 1h --owner o")
        self.assertEqual(rows(self.out("allocations --project p"))[1][-1], "gpu-1: gpu0")
        for flags in ("--state reserved", "--owner o", "--host share-1"):
            self.assertEqual(self.column(f"allocations {flags}"), ["b"])
        self.assertEqual(self.json("allocations --degraded"), {"allocations": []})
        self.api.post("/v1/hosts/gpu-1/heartbeat", {"devices": [{"id": "gpu0", "healthy": False}]})
        self.assertEqual(self.column("allocations --degraded"), ["a"])

    def test_every_page_is_followed(self):
        names = [f"node&{number:04}" for number in range(1100)]
        self.berth("import --format hosts-csv -", stdin="name,gpus\n" + ",0\n".join([*names, ""]))
        self.assertEqual([name for name in self.column("hosts") if "&" in name], names)
        self.assertEqual(len(self.json("events --after 0")["events"]), 1105)
        self.assertEqual(len(self.json("events --after 0 --limit 1001")["events"]), 1001)
        self.assertEqual(self.json("events --limit 1")["events"][0]["host"], names[-1])

    def test_show_finds_an_allocation_or_a_host(self):
        self.berth("place gpu-2 --gpus 2 --model a100 --min-memory 40GiB --host gpu-1 --priority 7")
        shown = rows(self.out("show gpu-2"))
        self.assertIn(["Request", "2 x a100 of at least 40 GiB"], shown)
        self.assertIn(["--priority 7"], shown)
        self.assertIn(["Labels", "rack=r2"], rows(self.out("show --host gpu-2")))
        self.assertEqual(self.json("show gpu-1"), self.api.get("/v1/hosts/gpu-1"))
        self.assertEqual(self.out("show gpu-1").count("  gpu-2"), 2)
        self.assert_fails(1, "there is no allocation or host nobody", "show nobody")

    def test_count_and_fleet_sum_up(self):
        self.berth("place vm --gpus 3 --host gpu-1")
        self.assertEqual(self.out("count --model a100"), "5 devices available on 2 hosts.\n")
        self.assertEqual(self.json("count --sharing hami --min-memory 16GiB")["total"], 0)
        self.assertIn(["gpu-1", "1"], rows(self.out("count --by-host")))
        fleet = self.out("fleet")
        self.assertRegex(fleet, r"A100-SXM4-80GB +gpu +exclusive +a100_sxm +8 +5 ")
        self.assertIn("4 x NVIDIA A100-SXM4-80GB of 80 GiB (a100_sxm)", fleet)
        self.assertEqual(self.out("--json fleet"), self.out("fleet --json"))


class Placing(FleetCase):
    def test_every_field_of_a_request_has_a_flag(self):
        self.berth(
            """place vm --cpus 500m --memory 16000MB --instances 2 --share-cards --policy spread
            --zone east --host gpu-1,gpu-2 --exclude-host x --prefer-host gpu-2 --label rack=r1
            --exclude-label a=1 --prefer-label b=2 --avoid-label c=3 --group g --group-rule together
            --group-over zone --project p --owner o --priority -3 --movable --ttl 1m30s
            --model a100 --model t4 --exclude-model h100 --min-memory 40GiB --strict-memory
            --system a100_sxm --device gpu0,gpu1 --exclude-device gpu3"""
        )
        device = {"models": ["a100", "t4"], "exclude_models": ["h100"], "min_memory_mib": 40960}
        device |= {"strict_memory": True, "system": "a100_sxm"}
        device |= {"ids": ["gpu0", "gpu1"], "exclude_ids": ["gpu3"]}
        labels = {"require": {"rack": "r1"}, "exclude": {"a": "1"}}
        labels |= {"prefer": {"b": "2"}, "avoid": {"c": "3"}}
        request = {"cpu_milli": 500, "memory_mib": 15259, "instances": 2, "share_cards": True}
        request |= {"policy": "spread", "zone": "east", "hosts": ["gpu-1", "gpu-2"]}
        request |= {"exclude_hosts": ["x"], "prefer_hosts": ["gpu-2"], "labels": labels}
        request |= {"group": {"name": "g", "rule": "together", "over": "zone"}}
        request |= {"project": "p", "owner": "o", "priority": -3, "movable": True}
        request |= {"ttl_seconds": 90, "devices": [device]}
        self.assertEqual(self.api.send("PUT", "/v1/allocations/vm", request).status, 200)

        card = {"id": "d", "type": "npu", "vendor": "acme", "path": "/dev/npu0"}
        self.api.put("/v1/hosts/npu", {"devices": [card]})
        entry = self.json("place n --type npu --vendor acme --path /dev/npu0")["request"]["devices"]
        self.assertEqual(entry, [{"type": "npu", "vendor": "acme", "path": "/dev/npu0"}])

    def test_a_mode_follows_from_its_flags(self):
        self.assertIn(
            "7.5 GiB, 25% of cores", self.out("place a --share-memory 50% --share-cores 25%")
        )
        self.assertRegex(self.out("place b --mig-profile 3g.40gb"), r"mig-1 .* 3g.40gb at \d")

    def test_and_adds_another_kind_of_device(self):
        self.berth("place vm --gpus 2 --and --type nic --count 1 --locality numa")
        self.assertCountEqual([card for _, card in self.held("vm")], ["g1", "g2", "nic0"])

    def test_unknown_memory_is_pointed_out(self):
        self.assertIn("not verified", self.out("place vm --min-memory 100GiB"))

    def test_flags_change_a_request_from_a_file(self):
        request = '\ufeff{"cpu_milli": 1000,\r\n"devices": [{"count": 3}]}'
        placed = self.json("place vm --request - --gpus 2", stdin=request)
        self.assertEqual(placed["request"], {"cpu_milli": 1000, "devices": [{"count": 2}]})
        fault = "standard input: devices[0].min_memory: is not a known field"
        self.assert_fails(1, fault, "place x --request -", stdin='{"devices": [{"min_memory": 1}]}')

    def test_a_repeat_is_safe_and_another_request_is_not_taken(self):
        first = self.out("place vm --gpus 1")
        repeat = self.berth("place vm --gpus 1")
        self.assertEqual(repeat.stdout, first)
        self.assertIn("already placed", repeat.stderr)
        self.berth("place vm --gpus 2", expect=1)

    def test_a_refusal_shows_each_predicate(self):
        flags = "big --gpus 5 --zone east"
        problem = self.json(f"place {flags}", expect=3)
        self.assertEqual(problem["code"], "no_fit")
        words = {"zone": "wrong zone", "devices": "too few such cards"}
        expected = [
            [words[r["predicate"]], str(r["hosts"]), r["example"]] for r in problem["rejections"]
        ]
        self.assertEqual(len(expected), 2)
        self.assertEqual(rows(self.berth(f"place {flags}", expect=3).stderr)[3:5], expected)
        self.assertEqual(rows(self.out("explain --gpus 5 --zone east", expect=3))[3:5], expected)

    def test_explain_ranks_and_books_nothing(self):
        ranking = rows(self.out("explain --model a100 --prefer-host gpu-2 --limit 1"))
        self.assertEqual((ranking[0], ranking[3][0]), (["2 hosts can take it."], "gpu-2"))
        self.assertEqual(self.json("allocations"), {"allocations": []})

    def test_explain_shows_only_the_scores_that_differ(self):
        *_, scores = rows(self.out("explain --model a100 --prefer-host gpu-2"))[3]
        self.assertRegex(scores, r"^preference [\d.]+$")

    def test_a_reservation_is_confirmed_and_released(self):
        self.assertIn("reserved (lapses in 5h)", self.out("place vm --gpus 1 --ttl 330m"))
        stale = self.allocation("vm")["generation"]
        self.assertIn("vm is active.", self.out("confirm vm"))
        self.berth("release vm --if-generation", stale, expect=1)
        self.assertEqual(self.out("release vm --reason", "all done"), "Released vm.\n")
        self.assert_fails(1, "no allocation vm", "release vm")
        event = self.json("events --allocation vm")["events"][-1]
        self.assertEqual((event["action"], event["reason"]), ("release", "all done"))

    def test_one_instance_is_released_and_its_card_cordoned(self):
        self.berth("place batch --instances 2 --gpus 1 --host gpu-1")
        kept, freed = self.held("batch")
        self.berth("release batch --instance 1 --cordon")
        self.assertEqual(self.held("batch"), [kept])
        self.assertEqual([d["id"] for d in self.json("devices --blocked")["devices"]], [freed[1]])

    def test_amend_changes_only_what_it_names(self):
        before = self.json("place vm --gpus 1 --model l40s --cpus 2 --movable --project p")[
            "request"
        ]
        first = self.held("vm")
        before["devices"][0]["count"] = 2
        self.assertEqual(self.json("amend vm --gpus 2")["request"], before)
        self.assertIn(first[0], self.held("vm"))
        self.berth("amend vm --gpus 4", expect=3)
        self.assertEqual(self.allocation("vm")["request"], before)

        self.berth("amend vm --type nic")
        after = self.json("amend vm --gpus 0 --unset movable --priority 5")["request"]
        self.assertEqual(
            after, {"cpu_milli": 2000, "project": "p", "priority": 5, "devices": [{"type": "nic"}]}
        )

    def test_amend_asks_which_entry_when_it_cannot_tell(self):
        self.berth("place vm --share-memory 1GiB --and --share-memory 2GiB")
        self.assert_fails(2, "--entry", "amend vm --share-memory 3GiB")
        devices = self.json("amend vm --entry 1 --share-memory 20%")["request"]["devices"]
        self.assertEqual([d.get("memory_percent") for d in devices], [None, 20])
        self.berth("place plain --cpus 1")
        self.assert_fails(2, "no GPUs to change", "amend plain --unset model")

    def test_a_move_is_aborted_or_confirmed(self):
        self.berth("place vm --model a100 --prefer-host gpu-1")
        self.assertIn("vm is moving", self.out("move vm --to gpu-2"))
        self.assertRegex(self.out("allocations"), r"gpu-1: gpu\d -> gpu-2: gpu\d")
        self.berth("abort vm")
        self.assertEqual(self.held("vm")[0][0], "gpu-1")
        self.berth("move vm --to pci-1", expect=3)
        self.berth("move vm --from gpu-1")
        self.berth("confirm vm")
        self.assertEqual(self.held("vm")[0][0], "gpu-2")

    def test_any_name_reaches_the_server_whole(self):
        for name in ("ns/pod?x=1#y", "50% ü", "%s%n", ".."):
            self.assertEqual(self.json("place --cpus 1", name)["id"], name)
            self.assertEqual(self.out("release", name), f"Released {name}.\n")

    def test_text_from_the_server_cannot_drive_the_terminal(self):
        self.api.put("/v1/hosts/odd", gpu_host(model="a\u202eb"))
        for verb in ("hosts", "devices", "fleet", "show odd", "place vm --gpus 1 --host odd"):
            self.assertIn(r"a\xe2\x80\xaeb", self.out(verb))
        self.assertNotIn("\033", self.berth("hosts --state", "\033[2J", expect=2).stderr)


class Usage(FleetCase):
    def test_wrong_usage_names_the_flag_and_changes_nothing(self):
        for words, message in [
            ("", "Usage: berth"),
            ("plaec vm", 'no verb "plaec"'),
            ("place --gpus 1", "expected ID"),
            ("place a b --gpus 1", 'unexpected argument "b"'),
            ("place vm", "asks for nothing"),
            ("place vm --gpu 1", "--gpu: unknown option"),
            ("place vm --gpus two", '--gpus: "two" is not a whole number'),
            ("place vm --gpus 1 --gpus 2", "--gpus: is given twice"),
            ("place vm --cpus 1 --cpus 2", "--cpus: is given twice"),
            ("place vm --min-memory 40", '--min-memory: "40" needs a unit'),
            ("place vm --min-memory 4194304GiB", "too large"),
            ("place vm --sharing hami", "needs --share-memory"),
            ("place vm --sharing exclusive --share-memory 1GiB", "for hami sharing only"),
            ("place vm --gpus 1 --type nic", "use --count"),
            ("place vm --gpus 1 --and", "--and: must be followed"),
            ("place vm --gpus 1 --policy tight", "is not one of pack"),
            ("place vm --gpus 1 --label rack", "is not KEY=VALUE"),
            ("place vm --gpus 1 --host ,", "--host: must not be empty"),
            ("place vm --gpus 1 --group-rule together", "need --group"),
            ("plan --gpus 1 --apply", "needs the ID"),
            ("cordon", "either HOST or --label"),
            ("settings gpu-1 --unset colour", "is not a flag that can be unset"),
            ("quota set p", "expected a limit"),
            ("usage --from 01/02/2026", "with the year first"),
            ("import hosts.xlsx", "--format: is required"),
        ]:
            with self.subTest(words):
                self.assert_fails(2, message, words)
        self.assert_fails(2, "must not be empty", "token create t --role scheduler --project", "")
        self.assertEqual({e["action"] for e in self.json("events")["events"]}, {"register"})

    def test_every_verb_has_help_with_examples_of_its_own_flags(self):
        verbs = re.findall(r"^  ([a-z-]+)  +[A-Z]", self.out("--help"), re.MULTILINE)
        self.assertGreaterEqual(len(verbs), 29)
        for verb in verbs:
            with self.subTest(verb):
                text = self.out(f"{verb} --help")
                self.assertEqual(text, self.out(f"help {verb}"))
                options, examples = text.split("\nExamples:\n")
                calls = re.findall(rf"berth {verb}\b.*", examples)
                self.assertTrue(calls)
                for flag in re.findall(r" (--[a-z-]+)", " ".join(calls)):
                    self.assertRegex(options, rf"\n  {flag}\b")


if __name__ == "__main__":
    unittest.main()
