"""Checks of docker/, monitoring/ and packaging/. CTest runs test_*.py, and scripts/check-deploy runs check_*.py."""

import http.client
import json
import os
import subprocess
import unittest
from contextlib import closing

from harness import ROOT, Sandbox

ALERTS = ROOT / "monitoring/alerts.yaml"
DASHBOARD = ROOT / "monitoring/dashboard.json"
KUBERNETES = ROOT / "docker/kubernetes"


class Case(unittest.TestCase):
    def setUp(self):
        self.sandbox = self.enterContext(Sandbox())

    def output_of(self, *command, input="", **variables):
        """The command must succeed. It sees none of the user's variables, which could name a real cluster or store."""
        variables = {"PATH": os.environ["PATH"], "HOME": str(self.sandbox.folder), **variables}
        ended = subprocess.run([*map(str, command)], input=input, env=variables, capture_output=True, text=True)
        self.assertEqual(ended.returncode, 0, ended.stdout + ended.stderr)
        return ended.stdout


def place_order(port, key, amount=1200):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as proxy:
        body = json.dumps({"order": key, "amount": amount, "currency": "USD"})
        proxy.request("POST", "/v1/orders", body, {"Idempotency-Key": key, "Content-Type": "application/json"})
        response = proxy.getresponse()
        response.read()
        return response.status
