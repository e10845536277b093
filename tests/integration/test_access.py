"""Tokens, roles, TLS, and what a web page may do to a server without tokens."""

import re
import signal
import ssl
import time
import unittest
from datetime import UTC, datetime, timedelta

import harness
from certificates import Authority, needs_openssl
from harness import gpu_host

READERS = {"admin", "scheduler", "project", "viewer"}
SCHEDULERS = {"admin", "scheduler", "project"}
UNBOUND = {"admin", "scheduler"}
ADMIN = {"admin"}
ANYONE = READERS | {"agent", "other agent", "peer", "nobody"}

# The first pattern that matches "METHOD PATH" says who gets in. It is kept apart from the server's
# table, so that a new route or a wider rule must be written down twice.
RULES = [
    (r"GET /(healthz|readyz)", ANYONE),
    (r"GET /(ui/\{name\})?", ANYONE),
    (r"GET /ui/data/(map|host|conditions|queue|timeline|projects|card-hours)", READERS),
    (r"GET /metrics", READERS - {"project"}),
    (r"GET /v1/hosts/\{name\}", READERS | {"agent"}),
    (
        r"PUT /v1/hosts/\{name\}|POST /v1/hosts/\{name\}/heartbeat|\w+ /v1/hosts/\{name\}/books",
        {"admin", "agent"},
    ),
    (r"POST /v1/hosts|DELETE /v1/hosts/\{name\}|PUT /v1/hosts/\{name\}/settings", ADMIN),
    (r"POST /v1(/hosts/\{name\})?/(cordon|uncordon|replace)", ADMIN),
    (r"GET /v1/(hosts|device-counts|queue|fleet|events|usage)|POST /v1/candidates", READERS),
    (r"POST /v1/advice|POST /ui/data/fit|GET /ui/data/built-in", READERS),
    (r"GET /v1/usage/allocations", READERS),
    (r"GET /v1/(allocations|quotas)(/\{\w+\})?", READERS),
    (r"(PUT|DELETE) /v1/allocations/\{id\}", SCHEDULERS),
    (r"POST /v1/allocations/\{id\}/(confirm|amend|renew|move|abort)", SCHEDULERS),
    (r"GET /v1/bookings(/\{name\})?", READERS),
    (r"(PUT|DELETE) /v1/bookings/\{name\}", SCHEDULERS),
    (r"POST /v1/reconcile", SCHEDULERS),
    (r"POST /v1/(adoptions|plans/apply)", UNBOUND),
    (r"POST /v1/(plans|hosts/\{name\}/drain)", UNBOUND | {"viewer"}),
    (r"(PUT|DELETE) /v1/quotas/\{project\}", ADMIN),
    (r"GET /v1/(rules|chains)(/\{name\})?", UNBOUND | {"viewer"}),
    (r"(PUT|DELETE) /v1/rules(/\{name\})?", ADMIN),
    (r"GET /v1/resources(/\{name\}(/scopes)?)?", READERS),
    (r"(PUT|DELETE) /v1/resources/\{name\}", ADMIN),
    (r"GET /v1/(check|backup|tokens)|(PUT|DELETE) /v1/tokens/\{name\}", ADMIN),
    (r"POST /scheduler/forecast", READERS),
    (r"POST /kube/.*", ADMIN | {"peer"}),
]


def make_token(api, name, role, **scope):
    return api.put(f"/v1/tokens/{name}", {"role": role} | scope)["secret"]


def sign_in(daemon):
    daemon.api.token = make_token(daemon.api, "root", "admin")
    return daemon.api


class Roles(harness.Case):
    def test_every_route_with_every_role(self):
        peer_port = harness.free_port()
        daemon = self.start_daemon(config=f"[server]\npeer_listen = 127.0.0.1:{peer_port}")
        api = sign_in(daemon)
        callers = {
            "admin": api,
            "scheduler": daemon.client(make_token(api, "s", "scheduler")),
            "project": daemon.client(make_token(api, "p", "scheduler", project="x")),
            "agent": daemon.client(make_token(api, "a", "agent", host="x")),
            "other agent": daemon.client(make_token(api, "o", "agent", host="xy")),
            "viewer": daemon.client(make_token(api, "v", "viewer")),
            "nobody": daemon.client(),
            "peer": harness.Client(peer_port),
        }
        self.addCleanup(callers["peer"].close)
        routes = [line.split() for line in harness.run("berthd", "--routes").stdout.splitlines()]
        self.assertGreater(len(routes), 30)
        for method, path, rule in routes:
            with self.subTest(route=f"{method} {path}"):
                self.assertNotEqual(rule, "nobody", "the route has no rule")
                rules = [who for form, who in RULES if re.fullmatch(form, f"{method} {path}")]
                self.assertTrue(rules, "add the route to RULES")
                target = re.sub(r"\{\w+\}", "x", path)
                answers = {name: c.send(method, target).status for name, c in callers.items()}
                self.assertEqual({n for n, s in answers.items() if s not in (401, 403)}, rules[0])
                self.assertLessEqual({n for n, s in answers.items() if s == 401}, {"nobody"})

    def test_a_bound_scheduler_keeps_to_its_project(self):
        daemon = self.start_daemon()
        api = sign_in(daemon)
        api.put("/v1/hosts/h", gpu_host())
        api.put("/v1/allocations/theirs", {"project": "b", "devices": [{}]})
        bound = daemon.client(make_token(api, "team-a", "scheduler", project="a"))
        mine = bound.put("/v1/allocations/mine", {"devices": [{}]})
        self.assertEqual(mine["request"]["project"], "a")
        self.assert_problem(bound.send("DELETE", "/v1/allocations/theirs"), 404, "not_found")
        self.assertEqual([a["id"] for a in bound.get("/v1/allocations")["allocations"]], ["mine"])
        self.assertEqual(api.get("/v1/events?allocation=mine")["events"][0]["actor"], "team-a")


class Tokens(harness.DaemonCase):
    def test_the_first_must_be_an_admins_and_closes_the_server(self):
        first = self.api.send("PUT", "/v1/tokens/v", {"role": "viewer"})
        self.assert_problem(first, 400, "invalid", "first token")
        secret = make_token(self.api, "root", "admin")
        for header in [None, "Bearer", "Bearer wrong", f"Basic {secret}", f"Bearer {secret}0"]:
            reply = self.api.send("GET", "/v1/hosts", headers={"Authorization": header})
            self.assert_problem(reply, 401, "unauthorized")
            self.assertIn("Bearer", reply.headers["WWW-Authenticate"])
        self.api.ok("GET", "/v1/hosts", headers={"Authorization": f"bearer  {secret}"})

    def test_a_token_expires_and_that_outlasts_a_restart(self):
        sign_in(self.daemon)
        self.api.put("/v1/tokens/brief", {"role": "viewer", "expires_at": "2999-01-01T00:00:00Z"})
        env = {"BERTH_TOKEN": self.api.token}
        create = ["token", "create", "--role", "admin", "--expires-in"]
        long = self.daemon.client(self.daemon.berth(*create, "1h", "long", env=env).stdout.strip())
        short = self.daemon.client(self.daemon.berth(*create, "3s", "s", env=env).stdout.strip())
        self.daemon.restart(kill=True)
        harness.wait_until(lambda: short.send("GET", "/v1/hosts").status != 200, "the expiry")
        self.assert_problem(short.send("GET", "/v1/hosts"), 401, "unauthorized", "s expired at 20")
        expiries = {t["name"]: t.get("expires_at") for t in long.get("/v1/tokens")["tokens"]}
        self.assertEqual((expiries["brief"], expiries["root"]), ("2999-01-01T00:00:00.000Z", None))
        self.assertRegex(self.daemon.berth("token", env=env).stdout, r"EXPIRES\nbrief .* 299[89]-")

    def test_an_admin_token_that_does_not_expire_always_remains(self):
        def create(name, hours):
            expiry = (datetime.now(UTC) + timedelta(hours=hours)).isoformat()
            return self.api.send(
                "PUT", f"/v1/tokens/{name}", {"role": "admin", "expires_at": expiry}
            )

        self.assert_problem(create("first", 1), 400, "invalid", "first token must not expire")
        sign_in(self.daemon)
        self.assert_problem(create("late", -1), 400, "invalid", "expires_at: has passed")
        self.assertEqual(create("brief", 1).status, 201)
        refusal = self.api.send("DELETE", "/v1/tokens/root")
        self.assert_problem(refusal, 409, "in_use", "does not expire")
        self.api.delete("/v1/tokens/brief")

    def test_a_token_outlasts_a_crash_and_its_secret_is_kept_nowhere(self):
        secret = sign_in(self.daemon).token
        self.daemon.restart(kill=True)
        (listed,) = self.api.get("/v1/tokens")["tokens"]
        self.assertEqual(listed.keys(), {"name", "role", "created_at"})
        kept = [path.read_bytes() for path in self.daemon.folder.iterdir()]
        kept += [self.api.send("GET", path).body for path in ["/v1/events", "/v1/backup"]]
        self.assertFalse([data for data in kept if secret.removeprefix("berth_").encode() in data])

    def test_revoking_takes_effect_on_an_open_connection(self):
        viewer = self.daemon.client(make_token(sign_in(self.daemon), "v", "viewer"))
        viewer.get("/v1/hosts")
        self.api.delete("/v1/tokens/v")
        self.assert_problem(viewer.send("GET", "/v1/hosts"), 401, "unauthorized", "revoked")
        self.assert_problem(self.api.send("DELETE", "/v1/tokens/v"), 404, "not_found")

    def test_the_last_admin_stays(self):
        sign_in(self.daemon)
        self.assert_problem(self.api.send("DELETE", "/v1/tokens/root"), 409, "in_use", "last admin")
        successor = self.daemon.client(make_token(self.api, "next", "admin"))
        self.api.delete("/v1/tokens/root")
        self.assert_problem(successor.send("DELETE", "/v1/tokens/next"), 409, "in_use")

    def test_a_bad_token_is_refused_by_field(self):
        sign_in(self.daemon)
        for body, field in [
            ({}, "role"),
            ({"role": "root"}, "role"),
            ({"role": "agent"}, "host"),
            ({"role": "viewer", "host": "h"}, "host"),
            ({"role": "viewer", "project": "p"}, "project"),
            ({"role": "scheduler", "project": ""}, "project"),
            ({"role": "scheduler", "projects": "p"}, "projects"),
        ]:
            self.assert_problem(self.api.send("PUT", "/v1/tokens/t", body), 400, "invalid", field)
        again = self.api.send("PUT", "/v1/tokens/root", {"role": "viewer"})
        self.assert_problem(again, 409, "id_conflict")

    def test_a_lost_admin_token_is_replaced_offline(self):
        lost = sign_in(self.daemon).token
        self.daemon.stop()
        made = harness.run("berthd", "--db", self.daemon.db, "--new-admin-token", "root")
        self.daemon.start()
        self.assertEqual(self.daemon.client(lost).send("GET", "/v1/tokens").status, 401)
        self.assertEqual(len(self.daemon.client(made.stdout.strip()).get("/v1/tokens")), 1)


class ConfiguredToken(harness.Case):
    FIRST, SECOND = "a1" * 16, "b2" * 32

    def setUp(self):
        self.file = self.scratch_folder() / "admin.token"
        self.config = f"[server]\nadmin_token_file = {self.file}\n"

    def statuses(self, daemon, *secrets):
        return [daemon.client(secret).send("GET", "/v1/tokens").status for secret in secrets]

    def test_it_follows_its_file_and_leaves_other_tokens(self):
        self.file.write_text(f"{self.FIRST}\r\n", encoding="utf-8-sig")
        daemon = self.start_daemon(config=self.config)
        self.assertEqual(self.statuses(daemon, None, self.FIRST), [401, 200])
        other = daemon.client(self.FIRST).put("/v1/tokens/ops", {"role": "admin"})["secret"]
        events = daemon.client(other).get("/v1/events")["events"]
        daemon.restart(kill=True)
        self.assertEqual(daemon.client(self.FIRST).get("/v1/events")["events"], events)
        self.file.write_text(self.SECOND)
        daemon.restart()
        self.assertEqual(self.statuses(daemon, self.FIRST, self.SECOND, other), [401, 200, 200])

    def test_another_tokens_secret_does_not_become_an_admins(self):
        self.file.write_text(self.FIRST)
        daemon = self.start_daemon(config=self.config)
        viewer = daemon.client(self.FIRST).put("/v1/tokens/eye", {"role": "viewer"})["secret"]
        self.file.write_text(viewer)
        daemon.restart()
        self.assertEqual(self.statuses(daemon, viewer, self.FIRST), [403, 200])
        self.assertIn("its secret is that of token eye", daemon.log)

    def test_a_weak_or_missing_secret_stops_the_start(self):
        config, db = self.file.with_name("berthd.ini"), self.file.with_name("berth.db")
        config.write_text(f"{self.config}listen = 127.0.0.1:{harness.free_port()}\n")
        for text in (None, "", self.FIRST[1:], f"{self.FIRST} {self.SECOND}"):
            if text is not None:
                self.file.write_text(text)
            said = harness.run("berthd", "--db", db, "--config", config, expect=1).stderr
            self.assertIn("admin_token_file: ", said)
            self.assertIn("No such file" if text is None else "at least 32 characters", said)
            self.assertNotIn(self.FIRST[1:], said)


class WebPages(harness.Case):
    def setUp(self):
        self.daemon = self.start_daemon(config="[server]\nhost_names = berth.test, b.test")
        self.api = self.daemon.api

    def test_another_sites_page_reads_and_changes_nothing(self):
        for headers in [
            {"Origin": "https://other.test"},
            {"Origin": "null"},
            {"Origin": "http://127.0.0.1:1"},
            {"Sec-Fetch-Site": "cross-site"},
            {"Sec-Fetch-Site": "same-site"},
            {"Host": "rebound.test", "Origin": "http://rebound.test"},
            {"Host": "127.0.0.1.rebound.test"},
            {"Host": "localhost.rebound.test:7420"},
        ]:
            with self.subTest(headers=headers):
                for method, path, body in [("GET", "", None), ("PUT", "/h", gpu_host())]:
                    reply = self.api.send(method, f"/v1/hosts{path}", body, headers)
                    self.assert_problem(reply, 403, "forbidden")
        self.assertEqual(self.api.get("/v1/hosts")["hosts"], [])

    def test_the_servers_own_page_and_names_pass(self):
        for host in ["localhost:7420", "[::1]:7420", "127.0.0.1", "Berth.test:80", "b.test"]:
            headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
            self.api.ok("GET", "/v1/hosts", headers=headers)

    def test_a_change_must_be_json_or_have_no_body(self):
        for kind in ["text/plain", "application/x-www-form-urlencoded", "application/jsonp", None]:
            reply = self.api.send("PUT", "/v1/hosts/h", gpu_host(), {"Content-Type": kind})
            self.assert_problem(reply, 415, "unsupported_media_type")
        typed = {"Content-Type": "Application/JSON; charset=utf-8"}
        self.api.ok("PUT", "/v1/hosts/h", gpu_host(), typed)
        self.api.post("/v1/hosts/h/cordon")

    def test_a_token_needs_none_of_this(self):
        sign_in(self.daemon)
        headers = {"Host": "any.test", "Origin": "https://other.test", "Content-Type": "text/plain"}
        self.api.ok("PUT", "/v1/hosts/h", gpu_host(), headers)


@needs_openssl
class Tls(harness.Case):
    def setUp(self):
        self.folder = self.scratch_folder()
        self.authority = Authority(self.folder, "ca")
        self.config = self.authority.server_config()

    def start(self, more=""):
        return self.start_daemon(config=self.config + more, tls=self.authority.client_context())

    def call(self, daemon, context, method="GET", path="/healthz"):
        client = harness.Client(daemon.port, tls=context)
        self.addCleanup(client.close)
        return client.send(method, path)

    def test_it_serves_tls_and_nothing_else(self):
        daemon = self.start()
        daemon.api.put("/v1/hosts/h", gpu_host(cards=500))
        self.assertEqual(len(daemon.api.get("/v1/hosts/h")["devices"]), 500)
        self.assertTrue(daemon.api.send("GET", "/v1/backup").body.startswith(b"SQLite format 3"))
        oversized = daemon.client().send("PUT", "/v1/hosts/h", bytes(33 << 20))
        self.assert_problem(oversized, 413, "too_large")
        with self.assertRaises(OSError):
            self.call(daemon, None)

    def test_replies_are_not_held_by_nagles_algorithm(self):
        # Every one would wait 40 ms, so the quickest tells even on a busy machine.
        api, seconds = self.start().api, []
        for _ in range(60):
            start = time.monotonic()
            api.send("GET", "/healthz")
            seconds.append(time.monotonic() - start)
        self.assertLess(min(seconds[30:]), 0.035)

    def test_a_client_certificate_opens_only_the_peers_routes(self):
        daemon = self.start(f"client_ca = {self.authority.certificate}")
        sign_in(daemon)
        listed = [line.split() for line in harness.run("berthd", "--routes").stdout.splitlines()]
        route = next(route[:2] for route in listed if "peer" in route[2])
        certified = self.authority.client_context(self.authority.issue("scheduler"))
        self.assertNotIn(self.call(daemon, certified, *route).status, (401, 403))
        self.assertEqual(self.call(daemon, certified, "GET", "/v1/hosts").status, 401)
        self.assertEqual(self.call(daemon, self.authority.client_context(), *route).status, 401)
        stranger = Authority(self.folder, "other-ca").issue("stranger")
        with self.assertRaises(OSError):
            self.call(daemon, self.authority.client_context(stranger), *route)

    def test_sighup_takes_a_renewed_certificate_and_survives_a_bad_one(self):
        daemon = self.start()
        successor = Authority(self.folder, "new-ca")
        successor.server_config()
        with self.assertRaises(ssl.SSLCertVerificationError):
            self.call(daemon, successor.client_context())
        daemon.process.send_signal(signal.SIGHUP)
        harness.wait_until(lambda: "TLS files again" in daemon.log, "the reload")
        (self.folder / "server.key").write_text("half written")
        daemon.process.send_signal(signal.SIGHUP)
        harness.wait_until(lambda: "keeping the old" in daemon.log, "the failed reload")
        self.assertEqual(self.call(daemon, successor.client_context()).status, 200)

    def refusal(self, config, *flags):
        (self.folder / "ini").write_text(config)
        arguments = ["--db", self.folder / "db", "--config", self.folder / "ini", *flags]
        return harness.run("berthd", *arguments, expect=1).stderr

    def test_bad_files_are_named(self):
        other_key = self.config.replace("server.key", "ca.key")
        self.assertIn("ca.key: cannot be used as the TLS key", self.refusal(other_key))
        absent = self.config + "client_ca = absent.crt"
        self.assertIn("absent.crt: cannot be used as the TLS client CA", self.refusal(absent))
        self.assertIn("both a certificate and a key", self.refusal("[tls]\nkey = k"))

    def test_it_does_not_start_unguarded_beyond_loopback(self):
        # An address that is reserved for documentation, so no machine can listen on it.
        listen = ["--listen", "192.0.2.1:7420"]
        self.assertIn("needs TLS", self.refusal("", *listen))
        self.assertIn("needs TLS", self.refusal("", *listen, "--insecure-no-tokens"))
        self.assertIn("needs tokens", self.refusal(self.config, *listen))
        self.assertIn("needs tokens", self.refusal("", *listen, "--insecure-no-tls"))
        self.assertIn("must be on loopback", self.refusal("[server]\npeer_listen=192.0.2.1:7421"))
        waived = self.refusal("", *listen, "--insecure-no-tls", "--insecure-no-tokens")
        self.assertIn("cannot listen", waived)
        harness.run("berthd", "--db", self.folder / "db", "--new-admin-token", "root")
        self.assertIn("cannot listen", self.refusal(self.config, *listen))


if __name__ == "__main__":
    unittest.main()
