"""A PostgreSQL primary with a synchronous hot standby."""

import itertools
import unittest
from concurrent.futures import ThreadPoolExecutor

from harness import Case, gpu_host, wait_until
from postgres import Postgres, needs_postgres
from workload import Workload


@needs_postgres
class Replica(Case):
    def setUp(self):
        self.primary = Postgres()
        self.addCleanup(self.primary.close)
        self.replica = Postgres(primary=self.primary)
        self.addCleanup(self.replica.close)
        self.both = self.replica.url(port=f"{self.replica.port},127.0.0.1:{self.primary.port}")

    def test_a_hot_standby_is_passed_over_though_it_would_grant_the_lock(self):
        self.start_daemon(db=self.both).api.put("/v1/hosts/h", gpu_host())
        self.assertEqual(self.primary.sql("SELECT name FROM hosts"), [["h"]])
        astray = self.start_daemon(db=self.replica.url() + "?target_session_attrs=any", ready=False)
        wait_until(lambda: "session is read-only" in astray.log, "the refusal")
        self.assertFalse(astray.answers("/readyz"))

    def test_its_promotion_loses_nothing(self):
        self.primary.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
        self.primary.sql("SELECT pg_reload_conf()")
        state = "SELECT sync_state FROM pg_stat_replication"
        wait_until(lambda: self.primary.sql(state) == [["sync"]], "synchronous replication")
        daemon = self.start_daemon(db=self.both)
        with Workload([daemon.port], seed=1) as workload:
            workload.advance(100)
            self.primary.crash()
            self.replica.sql("SELECT pg_promote()")
            workload.advance(100)

    def test_a_commit_whose_wait_for_the_replica_is_cancelled_is_not_acknowledged(self):
        daemon = self.start_daemon(db=self.both)
        self.primary.sql("ALTER SYSTEM SET synchronous_standby_names = 'absent'")
        self.primary.sql("SELECT pg_reload_conf()")
        cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
        # The setting takes a moment to arrive, so the first changes may still pass.
        replies = (daemon.api.send("PUT", f"/v1/hosts/h{n}", gpu_host()) for n in itertools.count())
        with ThreadPoolExecutor() as pool:
            refusal = pool.submit(next, (reply for reply in replies if reply.status != 201))
            wait_until(lambda: self.primary.sql(cancel), "a commit that waits")
            self.assert_problem(refusal.result(), 503, "unavailable", "no replica confirmed")


if __name__ == "__main__":
    unittest.main()
