"""`berth rule` and `berth chain`, and how rules show in the other verbs."""

import json
import unittest

from harness import DaemonCase, gpu_host, run

APART = "card.holders.all(h, h.project == request.project)"
SITE = {
    "rules": [
        {"name": "apart", "card": APART, "message": "ist für andere", "chains": ["default"]},
        {
            "name": "north",
            "prefer": "host.zone ==\n  'north'",
            "when": "request.priority < 0",
            "chains": ["batch", "night"],
            "weight": -0.1,
        },
    ],
    "resources": [{"name": "watts", "limit": 900, "per": "zone"}],
}


def rows(text):
    return [" ".join(line.split()) for line in text.splitlines()]


class RuleCase(DaemonCase):
    def setUp(self):
        super().setUp()
        self.berth = self.daemon.berth
        self.file = self.scratch_folder() / "rules.json"
        self.api.put("/v1/hosts/a", gpu_host(1, sharing="hami", zone="north"))
        self.api.put("/v1/hosts/b", gpu_host(2, sharing="hami", labels={"tier": "2"}))

    def rule(self, *arguments, **options):
        return self.berth("rule", *arguments, **options)

    def share(self, name, *flags, **options):
        return self.berth("place", name, "--share-memory", "1GiB", *flags, **options)


class OneRule(RuleCase):
    def test_it_is_set_shown_replaced_whole_and_removed(self):
        flags = ("--prefer", "host.zone ==\n'n'", "--when", "true", "--weight", "-2.5")
        done = self.rule("set", "r", *flags, "--chain", "x,y", "--message", "why")
        self.assertEqual(done.stdout, "Added the rule r.\n")
        shown = ["Rule r", "Kind prefer", "Expression host.zone ==", "'n'", "When true"]
        shown += ["Message why", "Chains x, y", "Weight -2.5"]
        self.assertEqual(rows(self.rule("get", "r").stdout), shown)
        self.assertEqual(rows(self.rule("list", "r").stdout), shown)
        self.assertEqual(rows(self.rule().stdout)[1], "r prefer x, y -2.5 true host.zone == 'n'")

        # Brackets in --host are no range of hosts here.
        expression = "host.cpu_milli in [1-4] || ['a'][0] == 'a'"
        done = self.rule("set", "r", "--host", expression, "--chains", "z")
        self.assertEqual(done.stdout, "Replaced the rule r.\n")
        stored = {"name": "r", "host": expression, "chains": ["z"]}
        self.assertEqual(json.loads(self.rule("get", "r", "--json").stdout), stored)
        self.assertEqual(json.loads(self.rule("list", "--json").stdout), {"rules": [stored]})

        self.rule("remove", "r", "--reason", "done with it")
        self.assertEqual(self.rule().stderr, "No rules.\n")
        self.assertIn("(done with it)", self.berth("events").stdout)
        for action in ("get", "remove"):
            self.assertIn("no rule r", self.rule(action, "r", expect=1).stderr)

    def test_wrong_usage_says_what_is_expected(self):
        for arguments, message in (
            (("set",), "expected NAME"),
            (("apply",), "expected FILE"),
            (("set", "r", "--message", "m"), "exactly one of --request"),
            (("set", "r", "--host", "true", "--card", "true"), "exactly one of --request"),
            (("set", "r", "--host", "true", "--weight", "2"), "weight: is for"),
            (("set", "r", "--prefer", "1", "--weight", "-1001"), "weight: must be"),
            (("set", "r", "--host", "true", "--chain", "a", "--chains", "b"), "exclude each other"),
            (("set", "r", "--host", "true" + " " * 5000 + "&& true"), "the limit is 4096"),
            (("remove", "r", "--dry-run"), "--dry-run: is for"),
            (("list", "--host", "true"), "only berth rule set"),
        ):
            self.assertIn(message, self.rule(*arguments, expect=2).stderr)
        self.assertEqual(self.api.get("/v1/rules")["rules"], [])

    def test_a_caret_points_at_the_fault(self):
        long = "true && " * 20
        for flags, shown, columns in (
            (("--card", "card.modle == ''"), "card.modle == ''", 5),
            (("--host", "true", "--when", "host.zone == ''"), "host.zone == ''", 0),
            (("--host", "'日本' == host.zon"), "'日本' == host.zon", 15),
            (("--host", "true &&\r\n\thost.zon == ''\r\n"), " host.zon == '' ", 6),
            (("--host", "'\x1b' == zone"), "'\\x1b' == zone", 10),
            (("--host", "1 <"), "1 <", 3),
            (("--host", f"{long}nope && {long}1"), f"...{long[-60:]}nope && {long[:32]}...", 63),
        ):
            with self.subTest(flags):
                lines = self.rule("set", "r", *flags, expect=1).stderr.splitlines()
                self.assertEqual(lines[1:], [f"  {shown}", " " * (2 + columns) + "^"])
        done = self.rule("set", "r", "--card", "card.modle == ''", "--json", expect=1)
        self.assertIn("column 6", json.loads(done.stdout)["detail"])
        self.assertTrue(
            run("berth", "rule", "eval", "1 + )", expect=1).stderr.endswith("      ^\n")
        )

    def test_a_dry_run_names_what_closes_and_who_breaks_it(self):
        self.share("old", "--host", "a")
        flags = ("--host", "host.labels.tier == '2'", "--message", "is slow", "--dry-run")
        text = self.rule("set", "tier", *flags).stdout
        for part in ("close 1 of 2 hosts", "fails on 1 host,", "1 of 1 holder", "a dry run"):
            self.assertIn(part, text)
        self.assertRegex(text, r"\ntier +old +a +is slow")
        effect = json.loads(self.rule("set", "tier", *flags, "--json").stdout)["effect"]
        self.assertEqual(effect["breach_count"], 1)
        text = self.rule("set", "liked", "--prefer", "host.labels.tier == '2'", "--dry-run").stdout
        self.assertIn("fails on 1 host,", text)
        self.assertNotIn("close", text)
        self.share("red", "--host", "b", "--project", "red")
        text = self.rule("set", "apart", "--card", APART, "--dry-run").stdout
        self.assertIn("To some requests it would close 1 of 2 hosts and 2 of 3 cards.", text)
        self.assertIn("To all of them it would close 0 of 2 hosts and 0 of 3 cards.", text)
        self.assertEqual(self.api.get("/v1/rules")["rules"], [])


class OtherVerbs(RuleCase):
    def test_refusals_and_the_check_name_the_rule_and_keep_its_message_as_text(self):
        self.share("red", "--host", "a", "--project", "red")
        self.share("blue", "--host", "a", "--project", "blue")
        self.rule("set", "no_mix", "--card", APART, "--message", "100%s \u202etaken")
        flags = ("--share-memory", "1GiB", "--host", "a", "--project", "green")
        check = self.berth("check").stdout
        for text in (
            self.berth("place", "green", *flags, expect=3).stderr,
            self.berth("explain", *flags, expect=3).stdout,
            self.berth("events").stdout,
            check,
        ):
            self.assertRegex(text, r"no_mix.*100%s \\xe2\\x80\\xaetaken")
        self.assertRegex(check, r"no_mix +blue +a .*\nno_mix +red +a ")

    def test_a_request_carries_its_chain_and_params(self):
        self.rule("set", "pin", "--host", "host.name == request.params.on", "--chain", "pinned")
        for host in "ab":
            self.share(f"on-{host}", "--chain", "pinned", "--param", f"on={host},x=1")
            shown = rows(self.berth("show", f"on-{host}").stdout)
            self.assertLessEqual({"--chain pinned", f"--param on={host},x=1"}, set(shown))
            self.assertEqual(shown[-1].split()[0], host)
        self.assertRegex(self.berth("allocations").stdout, r"CHAIN .*\non-a +active +pinned ")
        done = self.berth("amend", "on-a", "--param", "on=b", expect=3)
        self.assertIn("a: rule pin: host.name == request.params.on", done.stderr)
        self.berth("amend", "on-a", "--unset", "chain,param")
        self.assertNotIn("chain", self.api.get("/v1/allocations/on-a")["request"])
        self.assertIn(
            "no rule belongs to pined", self.share("x", "--chain", "pined", expect=1).stderr
        )

    def test_a_chain_lists_built_in_and_site_rules(self):
        self.api.put("/v1/rules", SITE)
        default, night = rows(self.berth("chain").stdout), rows(self.berth("chain", "night").stdout)
        self.assertIn("zone host built in the host is in the zone asked for", default)
        self.assertEqual(default[-3:], ["apart card site", "", "Other chains: batch, night"])
        self.assertEqual(night, [*default[:-2], "north prefer site"])
        self.assertEqual(
            json.loads(self.berth("chain", "--json").stdout), self.api.get("/v1/chains")
        )
        self.assertIn("day", self.berth("chain", "day", expect=1).stderr)


class Files(RuleCase):
    def setUp(self):
        super().setUp()
        self.api.put("/v1/rules", SITE)

    def test_an_export_round_trips_and_does_not_depend_on_order_or_use(self):
        done = self.rule("export", self.file)
        self.assertIn("2 rules and 1 resource", done.stdout)
        self.assertEqual(json.loads(self.file.read_text()), SITE)
        self.assertIn("already has", self.rule("apply", self.file).stdout)
        self.share("vm", "--use", "watts=100")
        self.assertEqual(self.rule("export").stdout, self.file.read_text())
        other = self.start_daemon()
        reversed_site = SITE | {"rules": SITE["rules"][::-1]}
        other.berth("rule", "apply", "-", stdin=json.dumps(reversed_site))
        self.assertEqual(other.berth("rule", "export", "-").stdout, self.file.read_text())

    def test_apply_says_what_differs(self):
        rules = [
            {"name": "apart", "card": "true"},
            {"name": "small", "request": "request.gpus < 2"},
        ]
        self.file.write_text(json.dumps({"rules": rules, "resources": []}))
        things = ["the rule small.", "the rule apart.", "the rule north.", "the resource watts."]
        tried = self.rule("apply", self.file, "--dry-run").stdout.splitlines()
        verbs = ["Would add", "Would change", "Would remove", "Would remove"]
        self.assertEqual(tried[:4], [" ".join(pair) for pair in zip(verbs, things, strict=True)])
        self.assertIn("small is a valid request rule.", tried)
        self.assertEqual(self.api.get("/v1/rules"), SITE)
        done = self.rule("apply", self.file).stdout.splitlines()
        verbs = ["Added", "Changed", "Removed", "Removed"]
        self.assertEqual(done, [" ".join(pair) for pair in zip(verbs, things, strict=True)])

    def test_a_damaged_or_wrong_file_changes_nothing(self):
        whole = self.rule("export").stdout
        faulty = {"rules": [{"name": "fine", "host": "true"}, {"name": "typo", "host": "host.zon"}]}
        for text, message in (
            ("", "rules.json: "),
            ("{}", "rules: is required"),
            ('{"rules": null}', "rules: is required"),
            ('{"resources": []}', "rules: is required"),
            ('{"rules": [], "resource": []}', "resource: is not a known field"),
            ("rules:\n  - name: a\n", "looks like YAML"),
            (self.berth("hosts", "--json").stdout, "looks like Berth's JSON of hosts"),
            (json.dumps(faulty), "rule typo: host: column 6"),
            (json.dumps(faulty), "\n  host.zon\n       ^\n"),
            *((whole[:size], "rules.json: ") for size in range(1, len(whole) - 1, 37)),
        ):
            self.file.write_text(text)
            self.assertIn(message, self.rule("apply", self.file, expect=1).stderr)
        self.assertEqual(self.api.get("/v1/rules"), SITE)

    def test_a_file_from_windows_is_the_same(self):
        self.file.write_text(self.rule("export").stdout, encoding="utf-16", newline="\r\n")
        self.assertIn("already has", self.rule("apply", self.file).stdout)

    def test_an_export_that_fails_says_so_and_keeps_the_file(self):
        self.assertIn("cannot write", self.rule("export", self.file / "no", expect=1).stderr)
        self.file.write_text("earlier")
        self.daemon.stop()
        self.rule("export", self.file, expect=1)
        self.assertEqual(self.file.read_text(), "earlier")


if __name__ == "__main__":
    unittest.main()
