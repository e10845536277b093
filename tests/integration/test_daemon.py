"""Starting, configuring and stopping berthd, and what it does when it cannot write."""

import json
import os
import resource
import signal
import socket
import unittest

import harness
from harness import gpu_host
from postgres import Postgres, needs_postgres

SHARE = {"devices": [{"sharing": "hami", "memory_mib": 1024}]}


class Starting(harness.Case):
    def test_wrong_usage(self):
        for flags, message in [
            ([], "--db"),
            (["--db", "a", "--listen", "7420"], "HOST:PORT"),
            (["--db", "a", "--listen", "127.0.0.1:65536"], "HOST:PORT"),
            (["--db", "a", "--listen", "::1:7420"], "HOST:PORT"),
            (["--db", "a", "--restore", "b", "--copy-from", "c"], "cannot be used with"),
            (["--db", "postgresql://berth:hunter2@127.0.0.1:1/berth"], "PGPASSFILE"),
        ]:
            errors = harness.run("berthd", *flags, expect=2).stderr
            self.assertIn(message, errors)
            self.assertNotIn("hunter2", errors)

    def test_a_port_or_file_in_use(self):
        db = self.scratch_folder() / "db"
        daemon = self.start_daemon(db=db)
        flags = ["--db", f"{db}2", "--listen", f"127.0.0.1:{daemon.port}"]
        self.assertIn("cannot listen", harness.run("berthd", *flags, expect=1).stderr)
        flags = ["--db", db, "--listen", f"127.0.0.1:{harness.free_port()}"]
        self.assertIn("in use", harness.run("berthd", *flags, expect=1).stderr)

    def test_it_tells_systemd(self):
        path = str(self.scratch_folder() / "notify")
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.bind(path)
            manager.settimeout(harness.PATIENCE_SECONDS)
            self.start_daemon(env={"NOTIFY_SOCKET": path}).stop()
            messages = list(iter(lambda: manager.recv(100), b"STOPPING=1"))
        self.assertIn(b"READY=1", messages)

    def test_a_standby_answers_only_for_itself(self):
        db = f"postgresql://127.0.0.1:{harness.free_port()}/berth"
        daemon = self.start_daemon(db=db, ready=False)
        for path in ["/readyz", "/v1/hosts", "/v1/tokens"]:
            self.assert_problem(daemon.api.send("GET", path), 503, "not_leader")
        for size in (0, 500_000):
            refusal = daemon.api.send("POST", "/kube/filter", b" " * size)
            self.assert_problem(refusal, 503, "not_leader")
            self.assertEqual(refusal.headers["Connection"], "close")
        samples = [s for s in daemon.api.send("GET", "/metrics").text.splitlines() if s[0] != "#"]
        self.assertEqual(samples, ["berth_leader 0", "berth_loads_total 0"])
        self.assertEqual(daemon.log.count("standing by"), 1)

    def test_backup_and_restore(self):
        daemon, folder = self.start_daemon(), self.scratch_folder()
        daemon.api.put("/v1/hosts/h", gpu_host(sharing="hami"))
        placed = daemon.api.put("/v1/allocations/a", SHARE)
        (folder / "backup").write_bytes(daemon.api.send("GET", "/v1/backup").body)
        for flag, state in [("--restore", "unreconciled"), ("--copy-from", "ready")]:
            harness.run("berthd", "--db", folder / state, flag, folder / "backup")
            api = self.start_daemon(db=folder / state).api
            self.assertEqual(api.get("/v1/allocations/a")["placements"], placed["placements"])
            self.assertEqual(api.get("/v1/hosts/h")["state"], state)


class Configuration(harness.Case):
    def hosts_chosen(self, config):
        api = self.start_daemon(config=config).api
        for name in "ab":
            api.put(f"/v1/hosts/{name}", gpu_host(cards=1, sharing="hami"))
        placed = [api.put(f"/v1/allocations/{name}", SHARE) for name in "xy"]
        return {allocation["placements"][0]["host"] for allocation in placed}

    def test_the_default_policy_and_its_weights(self):
        self.assertEqual(len(self.hosts_chosen("[placement]\npolicy = binpack")), 1)
        self.assertEqual(len(self.hosts_chosen("[placement]\npolicy = Spread")), 2)
        turned = "[placement]\npolicy = binpack\n[weights BinPack]\nBinPack = 0\nspread = 5"
        self.assertEqual(len(self.hosts_chosen(turned)), 2)

    def test_new_hosts(self):
        lines = ["\ufeff[New_Hosts]", "cordoned = yes", "labels = tier = new, rack=r 1"]
        lines += ["projects = b , a,", "CPU-overcommit = 1,5", "memory_per_free_gpu = 8 GiB ; each"]
        api = self.start_daemon(config="\r\n".join(lines)).api
        host = api.put("/v1/hosts/h", gpu_host())
        self.assertEqual(host["state"], "cordoned")
        expected = {"labels": {"tier": "new", "rack": "r 1"}, "projects": ["a", "b"]}
        expected |= {"cpu_overcommit": 1.5, "memory_mib_per_free_gpu": 8192}
        self.assertEqual(host["settings"], host["settings"] | expected)

    def test_flags_go_before_the_file(self):
        unused = self.scratch_folder() / "unused.db"
        self.start_daemon(config=f"[server]\ndb = {unused}\nlisten = 127.0.0.1:1").stop()
        self.assertFalse(unused.exists())

    def test_a_fault_is_given_its_line(self):
        folder = self.scratch_folder()
        for section, line, message in [
            ("server", "lisen = 127.0.0.1:1", "lisen"),
            ("sever", "db = x", "sever"),
            ("server", "db =", "no value"),
            ("server", "listen = 7420", "HOST:PORT"),
            ("server", "events_kept = many", "events_kept"),
            ("server]\ndb = a\n[server", "db = b", "twice"),
            ("limits", "buffers = 256", "unit"),
            ("limits", "idle_timeout = 0", "idle_timeout"),
            ("placement", "policy = tight", "binpack"),
            ("weights", "binpack = 1", "[weights pack]"),
            ("weights pack", "binpak = 1", "binpak"),
            ("weights pack", "binpack = -1", "binpack"),
            ("new_hosts", "labels = rack", "KEY=VALUE"),
            ("new_hosts", "labels = a b=c", "KEY=VALUE"),
            ("new_hosts", "cpu_overcommit = 0", "cpu_overcommit"),
            ("server", "\x1b[2J = 1", "\\x1b[2J"),
        ]:
            with self.subTest(line=line):
                text = f"[{section}]\n{line}\n"
                (folder / "ini").write_text(text)
                flags = ["--db", folder / "db", "--config", folder / "ini", "--routes"]
                errors = harness.run("berthd", *flags, expect=1).stderr
                self.assertIn(f"ini:{len(text.splitlines())}: ", errors)
                self.assertIn(message, errors)


class Committing(harness.Case):
    def setUp(self):
        self.daemon = self.start_daemon(db=self.scratch_folder() / "db")
        self.api = self.daemon.api
        self.api.put("/v1/hosts/h", gpu_host(cards=1))

    def in_one_pass(self, *requests, then=signal.SIGCONT):
        """Sends each on a connection of its own while the daemon is frozen."""
        clients = [self.daemon.client() for _ in requests]
        for client in clients:
            client.get("/healthz")
        self.daemon.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.daemon.process.pid, os.WUNTRACED)
        for client, (method, path, body) in zip(clients, requests, strict=True):
            data = body and json.dumps(body)
            client.connection.request(method, path, data, {"Content-Type": "application/json"})
        self.daemon.process.send_signal(then)
        self.daemon.process.send_signal(signal.SIGCONT)
        return [client.connection.getresponse().status for client in clients]

    def commits(self):
        text = self.api.send("GET", "/metrics").text
        return int(text.partition("berth_commit_duration_seconds_count ")[2].split()[0])

    def test_the_changes_of_one_pass_share_a_commit(self):
        before = self.commits()
        requests = [("PUT", f"/v1/hosts/h{number}", gpu_host()) for number in range(20)]
        self.assertEqual(self.in_one_pass(*requests), [201] * 20)
        # A pass ends after 4 ms of work, so a busy machine may need several.
        self.assertIn(self.commits() - before, range(1, 10))

    def test_a_failed_commit_takes_back_every_answer_that_rested_on_it(self):
        pid = self.daemon.process.pid
        usual = resource.prlimit(pid, resource.RLIMIT_FSIZE)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (4096, usual[1]))
        rivals = [("PUT", f"/v1/allocations/{name}", {"devices": [{}]}) for name in "ab"]
        statuses = self.in_one_pass(*rivals, ("GET", "/healthz", None))
        self.assertEqual(statuses, [503, 503, 200])  # and no 409 for a card that nobody got
        self.assertEqual(self.api.get("/v1/device-counts")["total"], 1)

        resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)
        self.assertEqual(sorted(self.in_one_pass(*rivals)), [201, 409])
        self.assertEqual(self.daemon.log.count("changes are being"), 2)

    def test_a_stop_sends_the_replies_that_are_owed(self):
        request = ("PUT", "/v1/allocations/a", {"devices": [{}]})
        self.assertEqual(self.in_one_pass(request, then=signal.SIGTERM), [201])
        self.assertEqual(self.daemon.process.wait(harness.PATIENCE_SECONDS), 0)
        self.daemon.restart()
        self.api.get("/v1/allocations/a")

    def test_deadlines_pass_with_no_request_to_prompt_them(self):
        self.api.put("/v1/allocations/a", {"devices": [{}], "ttl_seconds": 1})
        self.api.put("/v1/hosts/quiet", gpu_host(heartbeat_ttl_seconds=1))
        harness.wait_until(lambda: self.api.get("/v1/hosts/quiet")["state"] == "stale", "staleness")
        self.daemon.restart(kill=True)
        self.assertEqual(self.api.get("/v1/allocations")["allocations"], [])


@needs_postgres
class Deposed(harness.Case):
    def test_it_answers_nothing_from_its_old_memory(self):
        server = Postgres()
        self.addCleanup(server.close)
        url = server.url(server.new_database())
        old, new = self.start_daemon(db=url), self.start_daemon(db=url, ready=False)
        old.api.put("/v1/hosts/h", gpu_host())
        old.process.send_signal(signal.SIGSTOP)
        harness.wait_until(lambda: new.answers("/readyz"), "the takeover")
        new.api.delete("/v1/hosts/h")

        old.api.connection.request("GET", "/v1/hosts/h")
        old.process.send_signal(signal.SIGCONT)
        self.assertEqual(json.load(old.api.connection.getresponse())["code"], "not_leader")
        new.stop()
        harness.wait_until(lambda: old.answers("/readyz"), "the lead to come back")
        self.assertEqual(old.api.get("/v1/hosts")["hosts"], [])


if __name__ == "__main__":
    unittest.main()
