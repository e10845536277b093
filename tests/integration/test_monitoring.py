"""The metrics, and the alert rules and dashboard that read them."""

import json
import re
import shutil
import subprocess
import unittest
from urllib.parse import urlencode

import harness
import yaml
from harness import gpu_host

MONITORING = harness.ROOT / "tools" / "packaging" / "monitoring"
RULES = yaml.safe_load((MONITORING / "alerts.yml").read_text())["groups"][0]["rules"]
PANELS = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]
HOSTILE = 'A"} 1 \\n<b>é\\'

needs_prometheus = unittest.skipUnless(
    shutil.which("promtool") and shutil.which("prometheus"), "prometheus is not installed"
)


def promtool(*arguments, stdin=""):
    done = subprocess.run(["promtool", *arguments], input=stdin, capture_output=True, text=True)
    if done.returncode:
        raise AssertionError(done.stdout + done.stderr)


def names_in(text):
    return set(re.findall(r"\bberth_\w+", text))


class Metrics(harness.DaemonCase):
    def setUp(self):
        super().setUp()
        self.api.put("/v1/hosts/a", gpu_host(cards=4, model="A100"))
        self.api.put("/v1/hosts/b", gpu_host(cards=1, sharing="hami", model=HOSTILE))
        self.api.put("/v1/allocations/x", {"devices": [{"count": 2}], "ttl_seconds": 600})
        self.api.send("PUT", "/v1/allocations/y", {"cpu_milli": 1000000})
        cards = [{"id": f"gpu{n}", "telemetry": {"utilization_percent": 25}} for n in range(4)]
        cards[3]["healthy"] = False
        self.api.post("/v1/hosts/a/heartbeat", {"devices": cards})

    def scrape(self):
        return self.api.send("GET", "/metrics").text

    def samples(self):
        lines = [line.rsplit(" ", 1) for line in self.scrape().splitlines() if line[0] != "#"]
        self.assertEqual(len(dict(lines)), len(lines), "a series is repeated")
        return {series: float(value) for series, value in lines}

    def test_the_figures(self):
        a100 = '{model="A100",type="gpu",sharing="exclusive"}'
        expected = {
            "berth_leader": 1,
            "berth_decision_duration_seconds_count": 2,
            'berth_decision_duration_seconds_bucket{le="+Inf"}': 2,
            "berth_commit_duration_seconds_count": 4,
            'berth_refusals_total{predicate="cpu"}': 1,
            'berth_events_total{action="place"}': 1,
            'berth_http_requests_total{method="PUT",route="/v1/hosts/{name}",code="201"}': 2,
            'berth_hosts{state="ready"}': 2,
            'berth_hosts{state="stale"}': 0,
            'berth_allocations{state="reserved"}': 1,
            'berth_devices_blocked{cause="unhealthy"}': 1,
            f"berth_devices{a100}": 4,
            f"berth_devices_idle{a100}": 1,
            f"berth_devices_unavailable{a100}": 1,
            f"berth_capacity_held_cards{a100}": 2,
            f"berth_capacity_free_cards{a100}": 1,
            f"berth_devices_utilization_ratio{a100}": 0.25,
        }
        samples = self.samples()
        self.assertEqual({series: samples.get(series) for series in expected}, expected)

    def test_allocations_are_counted_once_each_as_they_change(self):
        for name in "cd":
            self.api.put(f"/v1/hosts/{name}", gpu_host(cards=2, model="T4"))
        pair = {"instances": 2, "devices": [{"count": 2, "models": ["T4"]}]}
        self.api.put("/v1/allocations/pair", pair)
        sick = {"devices": [{"id": f"gpu{n}", "healthy": False} for n in range(2)]}
        series = ['berth_allocations{state="reserved"}', 'berth_allocations{state="active"}']
        for method, path, body, expected in (
            ("POST", "/v1/hosts/d/heartbeat", sick, [1, 1, 1]),
            ("POST", "/v1/hosts/c/heartbeat", sick, [1, 1, 1]),
            ("POST", "/v1/allocations/x/confirm", None, [0, 2, 1]),
            ("DELETE", "/v1/allocations/pair", None, [0, 1, 0]),
        ):
            self.api.ok(method, path, body)
            samples = self.samples()
            self.assertEqual(
                [samples[s] for s in (*series, "berth_allocations_degraded")], expected
            )

    def test_users_cannot_add_series_without_end(self):
        sizes = []
        for name in "cd":
            devices = [{"id": f"g{n}", "model": f"{name}{n}"} for n in range(300)]
            self.api.put(f"/v1/hosts/{name}", {"devices": devices})
            self.api.send("GET", f"/{name}")
            self.scrape()
            sizes.append(len(self.samples()))
        self.assertEqual(sizes[0], sizes[1])
        totals = [value for series, value in self.samples().items() if "_devices{" in series]
        self.assertEqual((len(totals), sum(totals)), (201, 605))

    def test_the_rules_the_dashboard_and_the_manual_name_real_metrics(self):
        served = names_in(self.scrape())
        self.assertLessEqual(names_in(" ".join(QUERIES + [r["expr"] for r in RULES])), served)
        families = set(re.findall(r"# TYPE (\w+)", self.scrape()))
        self.assertEqual(names_in((harness.ROOT / "docs/monitoring.md").read_text()), families)

    @needs_prometheus
    def test_promtool_accepts_them(self):
        promtool("check", "metrics", stdin=self.scrape())

    def start_prometheus(self, token):
        folder, port = self.scratch_folder(), harness.free_port()
        job = {"job_name": "berth", "authorization": {"credentials": token}}
        job["static_configs"] = [{"targets": [f"127.0.0.1:{self.daemon.port}"]}]
        config = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
        config["rule_files"] = [str(MONITORING / "alerts.yml")]
        (folder / "config").write_text(json.dumps(config))
        command = ["prometheus", f"--config.file={folder}/config", "--log.level=error"]
        command += [f"--storage.tsdb.path={folder}/data", f"--web.listen-address=127.0.0.1:{port}"]
        process = subprocess.Popen(command)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        client = harness.Client(port)
        self.addCleanup(client.close)
        return client

    @needs_prometheus
    def test_prometheus_scrapes_them_and_answers_every_panel(self):
        self.api.token = self.api.put("/v1/tokens/root", {"role": "admin"})["secret"]
        viewer = self.api.put("/v1/tokens/prometheus", {"role": "viewer"})["secret"]
        prometheus = self.start_prometheus(viewer)

        def query(expression):
            try:
                reply = prometheus.send("GET", "/api/v1/query?" + urlencode({"query": expression}))
            except ConnectionRefusedError:
                return []
            self.assertIn(reply.status, (200, 503), reply.text)
            return reply.json["data"]["result"] if reply.status == 200 else []

        harness.wait_until(lambda: query("count_over_time(berth_leader[1m]) > 1"), "two scrapes")
        self.assertEqual({r["metric"]["model"] for r in query("berth_devices")}, {"A100", HOSTILE})
        for expression in QUERIES:
            filled = expression.replace("$job", "berth").replace("$__rate_interval", "1m")
            self.assertTrue(query(filled), expression)


@needs_prometheus
class Alerts(harness.Case):
    def test_each_fires_for_its_own_trouble_alone(self):
        text = (harness.FIXTURES / "monitoring" / "troubles.yml").read_text()
        cases = yaml.load(text, yaml.BaseLoader)  # others take 0x70 for a number
        self.assertEqual(list(cases["troubles"]), [rule["alert"] for rule in RULES])
        tests = []
        for alert, trouble in [(None, {}), *cases["troubles"].items()]:
            series = [{"series": s, "values": v} for s, v in (cases["calm"] | trouble).items()]
            firing = [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else []
            expression = 'count by (alertname) (ALERTS{alertstate="firing"})'
            check = {"expr": expression, "eval_time": "70m", "exp_samples": firing}
            tests.append({"interval": "1m", "input_series": series, "promql_expr_test": [check]})
        plan = self.scratch_folder() / "plan.yml"
        plan.write_text(
            json.dumps({"rule_files": [str(MONITORING / "alerts.yml")], "tests": tests})
        )
        promtool("check", "rules", MONITORING / "alerts.yml")
        promtool("test", "rules", plan)


if __name__ == "__main__":
    unittest.main()
