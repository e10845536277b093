"""Checks, backups, large imports and reconciliations go on beside other requests."""

import http.client
import json
import socket
import sqlite3
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from false_clock import FalseClock
from harness import Case, Client, gpu_host, wait_until
from postgres import Postgres, needs_postgres

HOSTS = 300  # more than a small body holds
ONE_CARD = {"devices": [{}]}
QUESTIONS = ["/v1/rules/r?effect=true", "/ui/data/card-hours?days=366"]
READING = {"id": "gpu0", "telemetry": {"utilization_percent": 42}}


def fleet(count=HOSTS, **fields):
    hosts = [gpu_host(4, name=f"h{number:04}", **fields) for number in range(count)]
    return {"hosts": hosts}


class LongWork:
    """A subclass has `new_database`, `sql`, and ways to slow or refuse the writing of an event."""

    def setUp(self):
        self.daemon = self.start_daemon(db=self.new_database())
        self.api = self.daemon.api
        self.pool = ThreadPoolExecutor(48)
        self.addCleanup(self.pool.shutdown)

    def later(self, method, path, body=None):
        def send():
            with closing(Client(self.daemon.port, self.api.token)) as client:
                return client.send(method, path, body)

        return self.pool.submit(send)

    def hand_in(self, token, method, path, body=None):
        """Returns the connection. A small request has been read by then."""
        line = http.client.HTTPConnection("127.0.0.1", self.daemon.port)
        self.addCleanup(line.close)
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        line.request(method, path, body and json.dumps(body), headers)
        for _ in range(3):  # a pass to accept it, and one to read it
            self.api.get("/healthz")
        return line

    def begin_slow_import(self, body=None):
        """Returns while its transaction is open."""
        self.slow_down(f"h{HOSTS - 1:04}")
        reply = self.later("POST", "/v1/hosts", body or fleet())
        wait_until(self.is_writing, "the import's transaction")
        return reply

    def host_count(self):
        return self.api.get("/v1/fleet")["hosts"]

    def assert_sound(self):
        self.assertEqual(self.api.get("/v1/check"), {"ok": True, "problems": []})

    def long_census(self):
        """Of three allocations it lists two, among many workloads that have none."""
        self.api.put("/v1/hosts/h", gpu_host(4))
        for name in ("vm-0", "vm-20000", "vm-20000-gone"):
            self.api.put(f"/v1/allocations/{name}", ONE_CARD | {"owner": "o"})
        census = {"owner": "o", "workloads": [f"vm-{n * 7919 % 30000}" for n in range(30000)]}
        mark = self.api.post("/v1/reconcile", {"owner": "o", "workloads": []})["mark"]
        return census | {"mark": mark, "release": True}

    def test_a_long_list_of_workloads_is_reconciled_like_a_short_one(self):
        census = self.long_census()
        reply = self.api.post("/v1/reconcile", census)
        self.assertEqual(reply["released"], ["vm-20000-gone"])
        self.assertEqual(reply["unknown"], sorted(set(census["workloads"]) - {"vm-0", "vm-20000"}))
        self.assertEqual(self.api.send("GET", "/v1/allocations/vm-20000-gone").code, "not_found")
        census["workloads"].append(5)
        self.assert_problem(self.api.send("POST", "/v1/reconcile", census), 400, "invalid")
        self.assert_sound()

    def test_a_long_reconciliation_that_the_database_refuses_releases_nothing(self):
        census = self.long_census()
        self.refuse("h")
        self.assert_problem(self.api.send("POST", "/v1/reconcile", census), 503, "unavailable")
        self.assertEqual(self.api.get("/v1/allocations/vm-20000-gone")["state"], "active")
        self.assert_sound()

    def keep_writing(self):
        """Returns the ids of the acknowledged allocations that stay, a list that grows."""
        kept, stop = [], threading.Event()

        def write():
            with closing(Client(self.daemon.port)) as api:
                while not stop.is_set():
                    number = len(kept)
                    api.put(f"/v1/allocations/brief-{number}", ONE_CARD)
                    api.put(f"/v1/allocations/kept-{number}", {"cpu_milli": 1})
                    kept.append(f"kept-{number}")
                    api.post(f"/v1/hosts/h{number % HOSTS:04}/cordon")
                    api.post(f"/v1/hosts/h{number % HOSTS:04}/uncordon")
                    if number:
                        api.delete(f"/v1/allocations/brief-{number - 1}")

        writer = self.pool.submit(write)
        self.addCleanup(writer.result)
        self.addCleanup(stop.set)
        wait_until(lambda: kept or writer.done(), "the first write")
        return kept

    def test_a_check_amid_writes_finds_what_differs_and_nothing_else(self):
        self.api.post("/v1/hosts", fleet(1000))
        self.api.put("/v1/quotas/lost", {"cards": {"A100": 1}})
        self.keep_writing()
        for _ in range(3):
            self.assert_sound()
        self.sql("UPDATE hosts SET cpu_milli = 1 WHERE name = 'h0900'")
        self.sql("UPDATE quotas SET project = 'stray'")
        problems = [
            "quota lost is in memory but not in the database",
            "quota stray is in the database but not in memory",
            "host h0900 differs between memory and the database",
        ]
        for _ in range(3):
            self.assertEqual(self.api.get("/v1/check"), {"ok": False, "problems": problems})

    def test_a_backup_amid_writes_is_one_state_with_all_that_was_acknowledged(self):
        self.api.post("/v1/hosts", fleet(1000))
        kept = self.keep_writing()
        for _ in range(3):
            acknowledged = set(kept)
            path = self.scratch_folder() / "backup.db"
            path.write_bytes(self.api.send("GET", "/v1/backup").body)
            with closing(sqlite3.connect(path)) as copy:
                held = {name for (name,) in copy.execute("SELECT id FROM allocations")}
                logged = copy.execute(
                    "SELECT allocation FROM events WHERE allocation IS NOT NULL "
                    "GROUP BY 1 HAVING count(*) = 1"
                )
                self.assertEqual({name for (name,) in logged}, held)
                self.assertEqual(copy.execute("PRAGMA foreign_key_check").fetchall(), [])
                self.assertEqual(copy.execute("PRAGMA integrity_check").fetchall(), [("ok",)])
            self.assertLessEqual(acknowledged, held)

    def test_long_work_amid_large_batches_loses_nothing_that_was_acknowledged(self):
        self.api.post("/v1/hosts", fleet())
        kept, stop = [], threading.Event()

        def write(client):
            with closing(Client(self.daemon.port)) as api:
                while not stop.is_set():
                    name = f"kept-{client}-{len(kept)}"
                    api.put(f"/v1/allocations/brief-{client}", ONE_CARD | {"ttl_seconds": 600})
                    api.put(f"/v1/allocations/{name}", {"cpu_milli": 1})
                    kept.append(name)
                    api.post(f"/v1/hosts/h{client:04}/heartbeat", {"devices": [READING]})
                    api.delete(f"/v1/allocations/brief-{client}")

        writers = [self.pool.submit(write, client) for client in range(32)]
        self.addCleanup(stop.set)
        for number in range(3):
            self.api.post("/v1/hosts", fleet(cpu_milli=90000 + number))
            backup = self.later("GET", "/v1/backup")
            self.api.get("/v1/events?newest=true")
            self.assert_sound()
            self.assertEqual(backup.result().status, 200)
        stop.set()
        for writer in writers:
            writer.result()
        self.daemon.restart(kill=True)
        self.assertEqual(self.api.get("/v1/fleet")["allocations"], len(kept))
        self.assertEqual(self.api.get("/v1/hosts/h0000")["cpu_milli"], 90002)
        self.assert_sound()

    def test_during_an_import_reads_show_what_was_before_and_changes_wait(self):
        self.api.put("/v1/hosts/h0000", gpu_host(4, cpu_milli=1000, heartbeat_ttl_seconds=600))
        self.api.put("/v1/allocations/old", ONE_CARD)
        imported = self.begin_slow_import(fleet(heartbeat_ttl_seconds=1))
        placed = self.later("PUT", "/v1/allocations/new", {"cpu_milli": 2000} | ONE_CARD)
        sick = {"devices": [{"id": "gpu3", "healthy": False}]}
        reported = self.later("POST", "/v1/hosts/h0000/heartbeat", sick)
        self.api.post("/v1/hosts/h0000/heartbeat", {"devices": [READING]})
        self.assertEqual(self.host_count(), 1)
        host = self.api.get("/v1/hosts/h0000")
        self.assertEqual((host["cpu_milli"], host["devices"][3]["healthy"]), (1000, True))
        self.assertEqual(len(self.api.get("/v1/events")["events"]), 2)
        self.api.get("/v1/usage")
        self.assertFalse(imported.done() or placed.done() or reported.done())

        self.assertEqual(imported.result().json, {"created": HOSTS - 1, "updated": 1})
        self.assertEqual((placed.result().status, reported.result().status), (201, 204))
        host = self.api.get("/v1/hosts/h0000")
        self.assertEqual((host["cpu_milli"], host["devices"][3]["healthy"]), (96000, False))
        self.assertEqual(host["devices"][0]["telemetry"]["utilization_percent"], 42)
        self.assertIn("\nberth_loads_total 1\n", self.api.send("GET", "/metrics").text)
        self.assert_sound()

    def test_an_import_that_the_database_refuses_leaves_no_trace(self):
        self.api.put("/v1/hosts/h0000", gpu_host(4, cpu_milli=1000))
        self.refuse(f"h{HOSTS - 1:04}")
        self.assert_problem(self.api.send("POST", "/v1/hosts", fleet()), 503, "unavailable")
        self.assertEqual(self.host_count(), 1)
        self.assertEqual(self.api.get("/v1/hosts/h0000")["cpu_milli"], 1000)
        self.api.put("/v1/allocations/a", ONE_CARD)
        self.assert_sound()

    def test_a_faulty_import_names_its_fault_and_a_repeated_one_writes_nothing(self):
        body = fleet()
        body["hosts"][-1]["cpu_milli"] = "many"
        self.assert_problem(self.api.send("POST", "/v1/hosts", body), 400, "invalid", "cpu_milli")
        self.assertEqual(self.api.post("/v1/hosts", fleet()), {"created": HOSTS, "updated": 0})
        self.assertEqual(self.api.post("/v1/hosts", fleet()), {"created": 0, "updated": HOSTS})
        self.assertEqual(len(self.api.get("/v1/events")["events"]), HOSTS)

    def test_an_import_is_all_or_nothing_across_kill(self):
        self.begin_slow_import()
        self.daemon.restart(kill=True)
        self.assertIn(self.host_count(), (0, HOSTS))
        self.assert_sound()

    def test_stopping_answers_an_import_and_all_that_wait_behind_it(self):
        imported = self.begin_slow_import()
        requests = ("GET", "/v1/check"), ("GET", "/v1/backup"), ("DELETE", "/v1/hosts/x")
        requests += tuple(("GET", path) for path in QUESTIONS)
        waiting = [self.hand_in(None, *request) for request in requests]
        self.daemon.restart()
        self.assertEqual([line.getresponse().status for line in waiting], [503] * 5)
        self.assertIn((imported.result().status, self.host_count()), self.outcomes_of_stopping)

    def test_work_that_waits_while_its_token_is_revoked_is_refused(self):
        self.api.token = self.api.put("/v1/tokens/kept", {"role": "admin"})["secret"]
        gone = self.api.put("/v1/tokens/gone", {"role": "admin"})["secret"]
        imported = self.begin_slow_import()
        waiting = [
            self.hand_in(self.api.token, "DELETE", "/v1/tokens/gone"),
            self.hand_in(gone, "POST", "/v1/hosts", fleet(HOSTS + 1)),
            self.hand_in(gone, "GET", "/v1/backup"),
            self.hand_in(gone, "GET", "/v1/check"),
        ]
        self.assertEqual([line.getresponse().status for line in waiting], [204, 401, 401, 401])
        self.assertEqual((imported.result().status, self.host_count()), (200, HOSTS))

    def test_an_expiry_refuses_the_work_that_waits_and_not_the_import_being_written(self):
        clock = FalseClock(self.scratch_folder())
        self.daemon.env = clock.env
        self.daemon.restart()
        kept = self.api.token = self.api.put("/v1/tokens/kept", {"role": "admin"})["secret"]
        terms = {"role": "admin", "expires_at": clock.after(1)}
        brief = self.api.token = self.api.put("/v1/tokens/brief", terms)["secret"]
        imported = self.begin_slow_import()
        self.api.token = kept
        waiting = [
            self.hand_in(brief, "PUT", "/v1/quotas/p", {"cpu_milli": 1}),
            self.hand_in(brief, "POST", "/v1/hosts", fleet(HOSTS + 1)),
            self.hand_in(brief, "GET", "/v1/backup"),
            self.hand_in(brief, "GET", "/v1/check"),
        ]
        clock.jump(2)
        self.assertEqual([line.getresponse().status for line in waiting], [401] * 4)
        self.assertEqual((imported.result().status, self.host_count()), (200, HOSTS))

    def test_too_many_are_refused_and_the_rest_are_answered(self):
        imported = self.begin_slow_import()
        checks = [self.later("GET", "/v1/check") for _ in range(36)]
        self.assertEqual(imported.result().status, 200)
        self.assertEqual(sorted(check.result().status for check in checks), [200] * 31 + [503] * 5)

    def test_questions_give_way_to_other_work_and_do_not_use_up_its_places(self):
        token = self.api.token = self.api.put("/v1/tokens/root", {"role": "admin"})["secret"]
        self.api.put("/v1/rules/r", {"host": "true"})
        imported = self.begin_slow_import()
        paths = QUESTIONS * 16
        asked = [self.hand_in(token, "GET", path) for path in paths]
        self.assertEqual(self.api.send("GET", paths[0]).status, 503)
        later = self.hand_in(token, "POST", "/v1/hosts", fleet(HOSTS + 1))
        self.assertEqual((imported.result().status, later.getresponse().status), (200, 200))
        first, *others = [line.getresponse() for line in asked]
        self.assertEqual(json.load(first)["effect"]["hosts"]["tried"], HOSTS + 1)
        self.assertEqual({reply.status for reply in others}, {200})

    def ask_for_a_long_year(self):
        """In which 300 projects have each used an hour on each of 360 days."""
        first = int(time.time()) // 86400 - 360
        self.sql(
            "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 107999) "
            f"INSERT INTO usage SELECT {first} + i / 300, 'p' || (i % 300), 'A', 3600 FROM n"
        )
        return self.hand_in(None, "GET", QUESTIONS[1])

    def test_a_question_that_is_overtaken_or_loses_its_subject_is_still_answered(self):
        self.api.put("/v1/rules/r", {"host": "true"})
        asked = self.ask_for_a_long_year()
        lost = self.hand_in(None, "GET", QUESTIONS[0])
        self.api.delete("/v1/rules/r")
        self.refuse("h0000")
        self.assert_problem(self.api.send("POST", "/v1/hosts", fleet()), 503, "unavailable")
        self.assert_sound()
        year = json.load(asked.getresponse())
        self.assertEqual((year["user_count"], round(sum(year["days"]))), (300, 108000))
        self.assertIn(lost.getresponse().status, (404, 200))

    def test_stopping_answers_a_question_that_has_given_way(self):
        asked = self.ask_for_a_long_year()
        self.begin_slow_import()
        self.daemon.stop()
        self.assertIn(asked.getresponse().status, (503, 200))

    def test_one_token_cannot_fill_the_queue_for_another(self):
        first = self.api.token = self.api.put("/v1/tokens/first", {"role": "admin"})["secret"]
        second = self.api.put("/v1/tokens/second", {"role": "admin"})["secret"]
        self.begin_slow_import()
        waiting = [self.hand_in(token, "GET", "/v1/check") for token in [first] * 31 + [second]]
        self.assertEqual([line.getresponse().status for line in waiting], [200] * 32)

    def test_the_work_of_a_client_that_has_gone_is_finished(self):
        body = json.dumps(fleet())
        head = "HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
        for request in (
            f"POST /v1/hosts {head}Content-Length: {len(body)}\r\n\r\n{body}",
            *(f"GET {path} {head}\r\n" for path in QUESTIONS),
            f"GET /v1/backup {head}\r\n",
            f"GET /v1/check {head}\r\n",
        ):
            with socket.create_connection(("127.0.0.1", self.daemon.port)) as line:
                line.sendall(request.encode())
        wait_until(lambda: self.host_count() == HOSTS, "the import")
        self.assert_sound()


class OnSqlite(LongWork, Case):
    outcomes_of_stopping = ((503, 0), (200, HOSTS))

    def new_database(self):
        return self.scratch_folder() / "berth.db"

    def sql(self, text):
        with closing(sqlite3.connect(self.daemon.db, timeout=60)) as database:
            database.executescript(text)

    def on_event(self, host, action):
        when = f"AFTER INSERT ON events WHEN NEW.host = '{host}'"
        self.sql(f"CREATE TRIGGER meddle {when} BEGIN SELECT {action}; END")

    def slow_down(self, host):
        count = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 6000000)"
        self.on_event(host, f"({count} SELECT max(i) FROM n)")

    def refuse(self, host):
        self.on_event(host, "RAISE(ABORT, 'refused')")

    def is_writing(self):
        with closing(sqlite3.connect(self.daemon.db, timeout=0)) as database:
            with suppress(sqlite3.OperationalError):
                database.execute("BEGIN IMMEDIATE")
            return not database.in_transaction


@needs_postgres
class OnPostgres(LongWork, Case):
    outcomes_of_stopping = ((503, 0), (503, HOSTS), (200, HOSTS))

    @classmethod
    def setUpClass(cls):
        cls.server = Postgres()
        cls.addClassCleanup(cls.server.close)

    def new_database(self):
        self.name = self.server.new_database()
        return self.server.url(self.name)

    def sql(self, text):
        return self.server.sql(text, self.name)

    def on_event(self, host, action):
        self.sql(
            "CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS "
            f"$$ BEGIN {action}; RETURN NULL; END $$;"
            "CREATE TRIGGER meddle AFTER INSERT ON events FOR EACH ROW "
            f"WHEN (NEW.host = '{host}' AND NEW.action IN ('register', 'release')) "
            "EXECUTE FUNCTION meddle()"
        )

    def slow_down(self, host):
        """For longer than a lease, and than PostgreSQL lets a leader be silent."""
        self.on_event(host, "PERFORM pg_sleep(2.5)")

    def refuse(self, host):
        self.on_event(host, "RAISE 'refused'")

    def sessions(self, selection, condition):
        own = f"datname = '{self.name}' AND application_name = 'berthd'"
        return self.sql(f"SELECT {selection} FROM pg_stat_activity WHERE {own} AND {condition}")

    def is_writing(self):
        return self.sessions("pid", "wait_event = 'PgSleep'")

    def assert_losing_a_session_fails_the_import(self, condition):
        asked = self.ask_for_a_long_year()
        imported = self.begin_slow_import()
        self.assertTrue(self.sessions("pg_terminate_backend(pid)", condition))
        self.assertIn(asked.getresponse().status, (503, 200))
        self.assert_problem(imported.result(), 503, "unavailable")
        wait_until(lambda: self.daemon.answers("/readyz"), "the lead")
        wait_until(lambda: not self.is_writing(), "the import's session to end")
        self.assertEqual(self.host_count(), 0)
        self.assert_sound()

    def test_an_import_does_not_outlast_the_lead(self):
        self.assert_losing_a_session_fails_the_import("wait_event IS DISTINCT FROM 'PgSleep'")

    def test_an_import_whose_session_is_lost_has_the_books_loaded_again(self):
        self.assert_losing_a_session_fails_the_import("wait_event = 'PgSleep'")
        self.assertIn("\nberth_loads_total 2\n", self.api.send("GET", "/metrics").text)

    def test_without_a_second_session_the_work_is_done_on_the_first(self):
        self.server.sql(f"ALTER DATABASE {self.name} ALLOW_CONNECTIONS false")
        self.assertEqual(self.api.post("/v1/hosts", fleet())["created"], HOSTS)
        self.assertTrue(self.api.send("GET", "/v1/backup").body.startswith(b"SQLite"))
        self.assert_sound()
        self.assertIn("has no connection of its own", self.daemon.log)


if __name__ == "__main__":
    unittest.main()
