"""The manifests on a real API server, and a pod's shutdown acted out with processes. No kubelet runs."""

import json
from concurrent.futures import ThreadPoolExecutor

from deploy import KUBERNETES, Case, place_order
from harness import BINARY, TOKEN, Process, Proxy, http_get, wait_until
from harness.ledger import OrdersService


class Manifests(Case):
    def start_etcd(self):
        clients, peers = (f"http://127.0.0.1:{self.sandbox.reserve_port()}" for _ in range(2))
        flags = {
            "data-dir": self.sandbox.folder / "etcd",
            "listen-client-urls": clients,
            "advertise-client-urls": clients,
            "listen-peer-urls": peers,
            "initial-advertise-peer-urls": peers,
            "initial-cluster": f"default={peers}",
        }
        Process(self.sandbox, "etcd", ["etcd", *(f"--{n}={v}" for n, v in flags.items())], "ready to serve client")
        return clients

    def start_api_server(self):
        folder, port = self.sandbox.folder, self.sandbox.reserve_port()
        (folder / "tokens.csv").write_text(f"{TOKEN},admin,1,system:masters\n")
        self.output_of("openssl", "genrsa", "-out", folder / "accounts.key")
        flags = {
            "etcd-servers": self.start_etcd(),
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": port,
            "cert-dir": folder,
            "token-auth-file": folder / "tokens.csv",
            "service-account-issuer": f"https://127.0.0.1:{port}",
            "service-account-key-file": folder / "accounts.key",
            "service-account-signing-key-file": folder / "accounts.key",
        }
        command = ["kube-apiserver", *(f"--{n}={v}" for n, v in flags.items())]
        Process(self.sandbox, "api", command, "all system priority classes are created")
        access = [f"--server=https://127.0.0.1:{port}", f"--certificate-authority={folder}/apiserver.crt"]
        return ["kubectl", *access, f"--token={TOKEN}", "--warnings-as-errors", "--namespace=shop"]

    def test_an_api_server_accepts_them_under_the_restricted_standard(self):
        manifests = self.output_of("kustomize", "build", KUBERNETES)
        kubectl = self.start_api_server()
        self.output_of(*kubectl, "create", "namespace", "shop")
        self.output_of(*kubectl, "label", "namespace", "shop", "pod-security.kubernetes.io/warn=restricted")
        apply = ["apply", "--dry-run=server", "--validate=strict", "--output=json", "--filename=-"]
        items = json.loads(self.output_of(*kubectl, *apply, input=manifests))["items"]

        by_kind = {item["kind"]: item for item in items}
        pod = by_kind["Deployment"]["spec"]["template"]["spec"]
        [sidecar], [app] = pod["initContainers"], pod["containers"]
        self.assertEqual(sidecar["restartPolicy"], "Always")
        self.assertIn("kill -TERM", sidecar["lifecycle"]["preStop"]["exec"]["command"][-1])
        self.assertLess(app["lifecycle"]["preStop"]["sleep"]["seconds"], pod["terminationGracePeriodSeconds"])
        mounted = [volume["configMap"]["name"] for volume in pod["volumes"] if "configMap" in volume]
        self.assertEqual(mounted, [by_kind["ConfigMap"]["metadata"]["name"]])


class Shutdown(Case):
    def left_open_by(self, stop):
        """Stops a pod that has requests running, and gives the states of the open records that its successor finds."""
        app = OrdersService(self.sandbox, stall_share=1, stall_seconds=3)
        proxy = Proxy(self.sandbox, "proxy", BINARY, {"upstream": app.url, "shutdown_timeout": "60s"})
        with ThreadPoolExecutor(20) as clients:
            for i in range(20):
                clients.submit(place_order, proxy.port, f"order-{i}")
            wait_until("a charge", lambda: app.query("SELECT 1 FROM charges"))
            stop(proxy, app)
        proxy.start()
        return {record["state"] for record in json.loads(http_get(proxy.admin_port, "/v1/records"))["records"]}

    def test_the_order_of_the_hooks_strands_no_key(self):
        self.assertEqual(self.left_open_by(lambda proxy, app: (proxy.stop(), app.kill())), set())

    def test_the_order_without_the_hooks_does(self):
        self.assertEqual(self.left_open_by(lambda proxy, app: (app.kill(), proxy.stop())), {"unknown"})
