"""Stands in for Kubernetes' scheduler, kubelet and DNS, by running each pod as a local process.

Usage: kubelet.py API_URL BINARY FOLDER, with the API server's token in KUBE_TOKEN and its
certificate in KUBE_CA. It needs 192.0.2.0/24 on the loopback device, and an /etc/hosts of its own.

A pod's arguments, variables, Secrets and probes are used as they stand, except that the image is
BINARY, mounts are folders under FOLDER, and 0.0.0.0 is the pod's own address.
"""

import base64
import json
import os
import re
import signal
import ssl
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

Json = dict[str, Any]

API, BINARY, FOLDER = sys.argv[1], sys.argv[2], Path(sys.argv[3])
NAMESPACE = "railway"
CORE = f"/api/v1/namespaces/{NAMESPACE}"
MACHINE = "stand-in"
API_TLS = ssl.create_default_context(cafile=os.environ["KUBE_CA"])
# As a kubelet's probes do, this checks no certificate.
PROBE_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
PROBE_TLS.check_hostname = False
PROBE_TLS.verify_mode = ssl.CERT_NONE


def call(method: str, path: str, body: Json | None = None) -> Json:
    kind = "merge-patch+json" if method == "PATCH" else "json"
    headers = {
        "Authorization": f"Bearer {os.environ['KUBE_TOKEN']}",
        "Content-Type": f"application/{kind}",
    }
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(API + path, data, headers, method=method)
    with urllib.request.urlopen(request, timeout=30, context=API_TLS) as response:
        answer: Json = json.load(response)
    return answer


class Pod:
    def __init__(self, pod: Json, address: str, secrets: Json) -> None:
        self.name, self.spec, self.address = pod["metadata"]["name"], pod["spec"], address
        self.path = f"{CORE}/pods/{self.name}"
        (self.container,) = self.spec["containers"]
        self.state: tuple[str, bool] | None = None
        self.stopping = False

        binding = {"metadata": {"name": self.name}, "target": {"name": MACHINE}}
        call("POST", f"{self.path}/binding", binding)
        self.write_secrets(secrets)
        env: dict[str, str] = {}
        for variable in self.container.get("env", []):
            field = variable.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath")
            value = pod["metadata"][field.removeprefix("metadata.")] if field else variable["value"]
            env[variable["name"]] = self.localise(value, env)
        args = [self.localise(arg, env) for arg in self.container["args"]]
        with (FOLDER / f"{self.name}.log").open("a") as log:
            self.process = subprocess.Popen([BINARY, *args], env=env, stdout=log, stderr=log)

    def folder(self, volume_name: str) -> Path:
        (volume,) = (it for it in self.spec["volumes"] if it["name"] == volume_name)
        name = f"{self.name}-{volume_name}"
        if claim := volume.get("persistentVolumeClaim"):
            # A claim that was deleted and made again is empty.
            path = f"{CORE}/persistentvolumeclaims/{claim['claimName']}"
            name = call("GET", path)["metadata"]["uid"]
        (FOLDER / name).mkdir(exist_ok=True)
        return FOLDER / name

    def localise(self, text: str, env: dict[str, str]) -> str:
        text = re.sub(r"\$\((\w+)\)", lambda match: env[match[1]], text)
        for mount in self.container["volumeMounts"]:
            if mount["mountPath"] in text:
                text = text.replace(mount["mountPath"], str(self.folder(mount["name"])))
        return text.replace("0.0.0.0", self.address)

    def write_secrets(self, secrets: Json) -> None:
        for volume in self.spec["volumes"]:
            if source := volume.get("secret"):
                folder = self.folder(volume["name"])
                for item in source["items"]:
                    draft = folder / ".draft"
                    draft.write_bytes(base64.b64decode(secrets[source["secretName"]][item["key"]]))
                    draft.replace(folder / item["path"])

    def passes(self, probe: str) -> bool:
        if probe not in self.container:
            return True
        get = self.container[probe]["httpGet"]
        (port,) = (it for it in self.container["ports"] if it["name"] == get["port"])
        url = f"{get['scheme'].lower()}://{self.address}:{port['containerPort']}{get['path']}"
        try:
            with urllib.request.urlopen(url, timeout=2, context=PROBE_TLS):
                return True
        except OSError:
            return False

    def report(self) -> None:
        phase = {None: "Running", 0: "Succeeded"}.get(self.process.poll(), "Failed")
        if phase != "Running" and self.spec["restartPolicy"] == "Always" and not self.stopping:
            sys.exit(f"{self.name} ended by itself")
        probes = ("startupProbe", "livenessProbe", "readinessProbe")
        ready = phase == "Running" and all(map(self.passes, probes))
        if self.state == (phase, ready):
            return
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        status = {
            "phase": phase,
            "podIP": self.address,
            "podIPs": [{"ip": self.address}],
            "conditions": [{"type": "Ready", "status": str(ready), "lastTransitionTime": now}],
        }
        call("PATCH", f"{self.path}/status", {"status": status})
        self.state = (phase, ready)
        print(self.name, phase, "ready" if ready else "unready", flush=True)

    def stop(self) -> None:
        if not self.stopping:
            self.stopping = True
            self.process.terminate()
        if self.state and self.state[0] != "Running":
            call("DELETE", self.path, {"gracePeriodSeconds": 0})


def publish_names() -> None:
    """Names each address that Kubernetes has put behind a Service."""
    lines = ["127.0.0.1 localhost"]
    slices = call("GET", f"/apis/discovery.k8s.io/v1/namespaces/{NAMESPACE}/endpointslices")
    for endpoints in slices["items"]:
        service = endpoints["metadata"]["labels"]["kubernetes.io/service-name"]
        host = f"{service}.{NAMESPACE}.svc.cluster.local"
        for endpoint in endpoints["endpoints"] or []:
            if endpoint["conditions"]["ready"]:
                lines.append(f"{endpoint['addresses'][0]} {host}")
                if "hostname" in endpoint:
                    lines.append(f"{endpoint['addresses'][0]} {endpoint['hostname']}.{host}")
    # Written over in place, so that a reader never finds it empty.
    with Path("/etc/hosts").open("r+") as hosts:
        hosts.write("\n".join(sorted(lines)) + "\n")
        hosts.truncate()


def step(pods: dict[str, Pod]) -> None:
    listed = call("GET", f"{CORE}/pods")["items"]
    secrets = call("GET", f"{CORE}/secrets?fieldSelector=type%3DOpaque")["items"]
    files = {secret["metadata"]["name"]: secret["data"] for secret in secrets}
    for description in listed:
        uid = description["metadata"]["uid"]
        going = "deletionTimestamp" in description["metadata"]
        if uid not in pods:
            if going:
                continue
            pods[uid] = Pod(description, f"192.0.2.{len(pods) + 1}", files)
        pods[uid].write_secrets(files)
        pods[uid].report()
        if going:
            pods[uid].stop()
    publish_names()


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    FOLDER.mkdir()
    call("POST", "/api/v1/nodes", {"metadata": {"name": MACHINE}})
    pods: dict[str, Pod] = {}
    try:
        while True:
            try:
                step(pods)
            except urllib.error.HTTPError as error:
                # Something that was listed has gone since.
                if error.code not in (404, 409):
                    raise
            time.sleep(0.3)
    finally:
        for pod in pods.values():
            pod.process.kill()
            pod.process.wait()


if __name__ == "__main__":
    main()
