"""The alerts and the dashboard, on a real Prometheus."""

import json
import re
from urllib.parse import urlencode

from deploy import ALERTS, DASHBOARD, Case, place_order
from harness import BINARY, ROOT, Process, Proxy, http_get, wait_until
from harness.ledger import OrdersService
from harness.redis import Redis

GRAFANA_VARIABLES = {"$job": "orders", "$route": ".*", "$__rate_interval": "5m", "$__range": "1h"}


class Rules(Case):
    def test_the_rules_are_valid_and_fire_when_they_should(self):
        self.output_of("promtool", "check", "rules", ALERTS)
        self.output_of("promtool", "test", "rules", ROOT / "tests/deploy/alerts_test.yaml")


class Queries(Case):
    def setUp(self):
        super().setUp()
        self.redis = Redis(self.sandbox, "redis")
        options = {**OrdersService(self.sandbox).proxy_options(), "store": self.redis.url}
        self.proxy = Proxy(self.sandbox, "proxy", BINARY, options)
        self.observer = Proxy(self.sandbox, "observer", BINARY, {**options, "mode": "observe"})
        targets = [f"127.0.0.1:{proxy.admin_port}" for proxy in (self.proxy, self.observer)]
        settings = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(ALERTS)],
            "scrape_configs": [{"job_name": "orders", "static_configs": [{"targets": targets}]}],
        }
        config = self.sandbox.folder / "prometheus.yaml"
        config.write_text(json.dumps(settings))
        port = self.sandbox.reserve_port()
        flags = [f"--config.file={config}", f"--storage.tsdb.path={self.sandbox.folder}/series"]
        command = ["prometheus", *flags, f"--web.listen-address=127.0.0.1:{port}"]
        self.prometheus = Process(self.sandbox, "prometheus", command, "Server is ready", port)
        self.orders = 0

    def ask(self, target, **parameters):
        return json.loads(http_get(self.prometheus.port, f"/api/v1/{target}?{urlencode(parameters)}"))["data"]

    def has_values(self, query):
        """Sends a first request, a repeat and a conflict before it asks."""
        self.orders += 1
        for proxy in (self.proxy, self.observer):
            for amount in (1, 1, 2):
                place_order(proxy.port, f"{proxy.name}-{self.orders}", amount)
        return any(series["value"][1] != "NaN" for series in self.ask("query", query=query)["result"])

    def expect_values(self, query):
        wait_until(query, lambda: self.has_values(query), every=0.2)

    def test_each_panel_has_data(self):
        for panel in json.loads(DASHBOARD.read_text())["panels"]:
            for target in panel["targets"]:
                self.expect_values(re.sub(r"\$\w+", lambda name: GRAFANA_VARIABLES[name[0]], target["expr"]))

    def test_each_alert_reads_live_series(self):
        [group] = self.ask("rules")["groups"]
        for rule in group["rules"]:
            self.ask("query", query=rule["query"])
            selectors = re.findall(r"idemproxy_\w+(?:{[^}]*})?", rule["query"])
            self.assertTrue(selectors)
            for selector in selectors:
                self.expect_values(selector)

    def test_real_faults_raise_their_alerts(self):
        def raised():
            return {alert["labels"]["alertname"] for alert in self.ask("alerts")["alerts"]}

        self.expect_values('ALERTS{alertname="IdemproxyManyConflicts"}')
        self.expect_values('ALERTS{alertname="IdemproxyManyRepeats"}')
        self.assertEqual(raised() - {"IdemproxyStoreSlow"}, {"IdemproxyManyConflicts", "IdemproxyManyRepeats"})
        self.redis.call("CONFIG", "SET", "maxmemory", 1)
        self.expect_values('ALERTS{alertname="IdemproxyStoreRefusing"}')
        self.redis.kill()
        self.expect_values('ALERTS{alertname="IdemproxyStoreDown"}')
        self.observer.kill()
        wait_until("IdemproxyDown", lambda: "IdemproxyDown" in raised())
