"""The admin tool speaks to people: no codes, no API field names, and no size that misleads."""

import re

from harness import ROOT
from test_cli import FleetCase, rows

UUID = "GPU-11111111-1111-1111-1111-111111111111"
CODE = r"\b[a-z]+_[a-z_]+\b"


def card(name, **fields):
    return {"id": name, "model": "A10", "memory_mib": 23028, **fields}


class Troubles(FleetCase):
    def setUp(self):
        super().setUp()
        cards = [
            card("sick", healthy=False, health_reason="Xid 79"),
            card("squatted", guests=["win11"]),
            card("first", iommu_group=4),
            card("second", iommu_group=4),
            card("whole"),
            card("part", parent="whole"),
            card(UUID),
        ]
        self.api.put("/v1/hosts/odd", {"devices": [*cards, card("gone"), card("remade")]})
        self.api.put("/v1/hosts/twin", {"devices": [card(UUID)]})
        for name in ("first", "part", "gone", "remade"):
            self.berth(f"place on-{name} --host odd --device {name}")
        self.api.put("/v1/hosts/odd", {"devices": [*cards, card("remade", sharing="hami")]})

    def test_each_bar_is_said_in_words_with_what_to_do(self):
        said = {
            "sick": "unhealthy: Xid 79",
            "squatted": "busy but not allocated; used by a guest with no allocation",
            "second": "its IOMMU group is in use",
            "whole": "in use whole or in parts",
            "remade": "reconfigured while in use",
            "gone": "missing",
            UUID: "listed by another host too",
        }
        listed = self.berth("devices --blocked")
        self.assertEqual({row[1]: row[-1] for row in rows(listed.stdout)[1:]}, said)
        advice = '"used by a guest with no allocation": Book the guest with `berth adopt`'
        self.assertIn(advice, listed.stderr)
        self.assertEqual(len(listed.stderr.strip().splitlines()), len(said))
        self.assertIn(advice, self.out("show odd"))
        self.assertEqual(self.berth("devices --host gpu-1").stderr, "")
        self.assertRegex(self.out("hosts"), r"twin .* 1 device out of service")
        self.assertIn("degraded: a card is missing or unhealthy", self.out("show on-gone"))

    def test_scripts_still_get_the_codes(self):
        listed = self.json("devices --blocked")["devices"]
        self.assertLessEqual(
            {"unknown_holder", "iommu_group", "parent"}, {d["blocked"] for d in listed}
        )
        self.berth("quota set p --cards 4")
        self.assertEqual(self.json("events --limit 1")["events"][0]["action"], "set_quota")

    def test_no_listing_has_a_code(self):
        self.berth("quota set p --cards 4,A100=2 --cpus 1.5 --memory 10000MiB --max-lease 2d")
        self.berth("resource set watts --limit 9")
        self.berth("book course --gpus 1 --from +1h --for 1h")
        self.assertIn(
            "all cards 4, A100 cards 2, cpus 1.5, memory 10,000 MiB, max-lease 2d",
            self.out("events"),
        )
        verbs = "hosts devices allocations events quota resource bookings usage count"
        for command in [*verbs.split(), "show odd", "show on-first", "bookings course"]:
            with self.subTest(command):
                done = self.berth(command)
                self.assertNotRegex(done.stdout + done.stderr, CODE)

    def test_each_built_in_rule_says_what_it_is_for(self):
        self.assertEqual({len(row) for row in rows(self.out("chain"))}, {4})

    def test_the_manual_and_the_page_have_the_words_of_each_built_in_rule(self):
        chain = [(row[0], row[3]) for row in rows(self.out("chain"))[1:]]
        self.assertEqual(list(self.api.get("/ui/data/built-in").items()), chain)
        manual = (ROOT / "docs" / "placement.md").read_text()
        self.assertEqual([name for name, _ in chain if f"`{name}`" not in manual], [])

    def test_a_refusal_says_in_words_what_failed(self):
        def why_not(command):
            told = self.berth(command, expect=3).stderr.split("\n\n")[1]
            return rows(told)[-1][0]

        self.berth("cordon gpu-1")
        self.berth("rule set not_today --when request.priority==7 --request false")
        for command, failure in [
            ("place x --gpus 1 --host gpu-1", "host is closed"),
            ("place x --gpus 1 --min-memory 1TiB --host gpu-2", "too few cards with room"),
            ("place x --device second", "cards are inseparable"),
            ("place x --gpus 1 --instances 99", "not all instances fit"),
            ("place x --gpus 99 --queue", "cannot wait"),
            ("amend on-first --cpus 9999", "does not fit in place"),
            ("place x --gpus 1 --priority 7", "rule not_today"),
        ]:
            with self.subTest(command):
                self.assertEqual(why_not(command), failure)
        self.assert_fails(1, "built-in", "rule set queue --request false")

    def test_a_replacement_says_what_is_wrong_with_the_new_card(self):
        self.assertIn("IOMMU group", self.berth("replace odd gone second", expect=None).stderr)
        cards = [card("old"), card("new", iommu_group=1), card("mate", iommu_group=1, guests=["x"])]
        self.api.put("/v1/hosts/h", {"devices": cards})
        self.assert_fails(1, "new shares an IOMMU group with mate, which", "replace h old new")

    def test_a_cordon_hides_no_state_from_the_filter(self):
        self.api.put("/v1/hosts/new", {"devices": [], "discovering": True})
        self.berth("cordon new")
        for state in ("cordoned", "discovering"):
            self.assertEqual([r[0] for r in rows(self.out(f"hosts --state {state}"))[1:]], ["new"])


class Flags(FleetCase):
    def test_a_request_is_shown_as_the_flags_that_made_it(self):
        flags = (
            "--exclude-device gpu3 --exclude-model T4,V100 --strict-memory --policy spread "
            "--host gpu-1,gpu-2 --label rack=r1 --avoid-label a=b,c=d --group g --group-rule apart "
            "--group-over host --param k=v --project p --movable --ttl 5m --lease 1h30m"
        )
        self.berth(f"place vm --gpus 1 {flags}")
        self.assertEqual(" ".join(re.findall(r"(?m)^ +(--.*)", self.out("show vm"))), flags)

    def test_a_term_of_one_kind_of_device_says_which(self):
        self.berth("place vm --gpus 1 --and --type nic --exclude-device x")
        self.assertIn("--exclude-device x (entry 1)", self.out("show vm"))

    def test_an_error_names_the_flag_that_was_typed(self):
        self.berth("place vm --gpus 1 --model A100")
        self.berth("place waiter --gpus 4 --model A100 --instances 2 --queue")
        guest = self.scratch_folder() / "guest.xml"
        guest.write_text("<domain><name>g</name><memory>1024</memory><vcpu>1</vcpu></domain>")
        book = "book b --gpus 1 --from +1h --for 1h"
        for command, message in [
            ("place x --system foo", '--system: "foo" is not one of'),
            ("place x --gpus 300 --and --gpus 300", "one instance can have at most 512 devices"),
            ("place x --gpus 1 --use nope=1", "--use: "),
            ("place x --gpus 1 --chain nope", "--chain: "),
            ("place x --gpus 1 --exclude-label a\1=b", "--exclude-label: has a control character"),
            ("place x --gpus 1 --group a\1", "--group: has a control character"),
            ("place x\1 --gpus 1", "an argument: has a control character"),
            (f"adopt {guest} --host gpu-1 --project a\1", "--project: has a control character"),
            ("amend vm --instances 2", "--instances: vm has 1"),
            ("amend waiter --gpus 1", "only its priority, movable and --ttl can"),
            ("move vm --from nope", "--from: vm has no instance on nope"),
            ("move vm --to a\1", "--to: has a control character"),
            ("settings gpu-1 --cpu-overcommit 0", "--cpu-overcommit: must be from"),
            ("cordon gpu-1 --until 2001-01-01", "--until: has passed"),
            ("book b --gpus 1 --from 2001-01-01 --for 1h", "--for: 2001"),
            (f"{book} --ttl 4m", "--ttl: is for the requests"),
            (f"{book} --queue", "--queue: is for the requests"),
            (
                "quota set p --default-lease 2d --max-lease 1d",
                "--default-lease: is longer than --max-lease",
            ),
            ("token create t --role admin --project p", "--project: is only for"),
            ("token create t --role admin --expires-in 1d", "--expires-in: the first token"),
        ]:
            with self.subTest(command):
                self.assertIn(message, self.berth(command, expect=None).stderr)

    def test_a_file_and_a_name_keep_their_words(self):
        request = '{"devices": [{"memory_mib": 5}]}'
        self.assert_fails(1, "devices[0].memory_mib: is", "place x --request -", stdin=request)
        self.berth("place ttl_seconds --gpus 1")
        self.assert_fails(1, "ttl_seconds is active", "abort ttl_seconds")
        self.assert_fails(1, "--instances: ttl_seconds has", "amend ttl_seconds --instances 2")


class Sizes(FleetCase):
    def test_a_request_never_looks_smaller_than_it_is(self):
        self.berth("place vm --min-memory 40961MiB --memory 1.5GiB")
        self.assertIn("of at least 40,961 MiB, 1.5 GiB of memory", self.out("show vm"))
        self.assertIn("8,000 MiB", self.out("place share --share-memory 8000MiB"))

    def test_what_a_card_shows_as_left_can_be_had(self):
        cards = [card("g", sharing="hami", memory_reserved_mib=4000)]
        self.api.put("/v1/hosts/h", {"devices": cards})
        self.berth("place first --host h --share-memory 1126MiB")
        self.assertIn("1.1/18.5 GiB", self.out("devices --host h"))
        self.berth("place rest --host h --share-memory 17.4GiB")

    def test_a_tiny_card_and_a_full_one(self):
        self.api.put("/v1/hosts/h", {"devices": [card("tiny", memory_mib=64), card("g")]})
        self.berth("place vm --host h --device g")
        self.assertRegex(self.out("devices --host h"), r"0/64 MiB.*\n.*22\.4/22\.4 GiB")

    def test_a_quota_shows_what_is_used_exactly(self):
        self.berth("quota set p --memory 10GiB")
        self.berth("place vm --project p --memory 10239MiB")
        self.assertIn(["p", "memory", "10,239 MiB", "10 GiB"], rows(self.out("quota")))
