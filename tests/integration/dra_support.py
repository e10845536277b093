"""Objects of Dynamic Resource Allocation, and a relay that can cut berthd off at any write."""

import http.client
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

API = "/apis/resource.k8s.io/v1"
SLICES, CLASSES = f"{API}/resourceslices", f"{API}/deviceclasses"
CLAIMS = f"{API}/namespaces/default/resourceclaims"
TEMPLATES = f"{API}/namespaces/default/resourceclaimtemplates"
GPU, NIC = "gpu.nvidia.com", "nic.example.com"
ROOT = "resource.kubernetes.io/pcieRoot"


def node(name, **more):
    room = {"cpu": "96", "memory": "768Gi", "pods": "110"} | more
    return {
        "metadata": {"name": name, "labels": {"name": name}},
        "status": {"capacity": room, "allocatable": room},
    }


def gpu(number, model="NVIDIA A100-SXM4-40GB", memory="40Gi", version="8.0.0", root=0):
    attributes = {
        "type": {"string": "gpu"},
        "productName": {"string": model},
        "index": {"int": number},
        "odd": {"bool": number % 2 == 1},
        "cudaComputeCapability": {"version": version},
        ROOT: {"string": f"pci0000:0{root}"},
    }
    capacity = {"memory": {"value": memory}}
    return {"name": f"gpu-{number}", "attributes": attributes, "capacity": capacity}


def nic(number, root):
    return {"name": f"nic-{number}", "attributes": {ROOT: {"string": f"pci0000:0{root}"}}}


def resource_slice(node_name, devices, driver=GPU, part="", generation=1, count=1):
    pool = {"name": node_name, "generation": generation, "resourceSliceCount": count}
    spec = {"driver": driver, "pool": pool, "nodeName": node_name, "devices": devices}
    return {"metadata": {"name": f"{node_name}-{driver}{part}"}, "spec": spec}


def selectors(*expressions):
    return [{"cel": {"expression": expression}} for expression in expressions]


def config(word, **more):
    return {"opaque": {"driver": GPU, "parameters": {"word": word, "also": [1, 2.5]}}} | more


def device_class(driver, **more):
    spec = {"selectors": selectors(f"device.driver == '{driver}'")} | more
    return {"metadata": {"name": driver}, "spec": spec}


def option(*expressions, count=1, driver=GPU, **more):
    """A count of 0 is all."""
    amount = {"count": count} if count else {"allocationMode": "All"}
    return {"deviceClassName": driver, "selectors": selectors(*expressions)} | amount | more


def devices(*requests, **more):
    """Each request is an option, or a list of them for firstAvailable."""

    def named(number, wanted):
        if isinstance(wanted, dict):
            return {"name": f"r{number}", "exactly": wanted}
        options = [{"name": f"o{place}"} | item for place, item in enumerate(wanted)]
        return {"name": f"r{number}", "firstAvailable": options}

    return {"devices": {"requests": [named(*item) for item in enumerate(requests)]} | more}


def claim_pod(name, *claims, templates=(), **spec):
    named = [{"name": claim, "resourceClaimName": claim} for claim in claims]
    named += [{"name": item, "resourceClaimTemplateName": item} for item in templates]
    base = {"schedulerName": "berth", "containers": [{"name": "main", "image": "none"}]}
    return {"metadata": {"name": name}, "spec": base | {"resourceClaims": named} | spec}


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        relay = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.command == "GET" or not relay.intercept:
            return self.answer(self.forward(body))
        response = relay.intercept(self.path, lambda: self.forward(body))
        return self.send_error(response) if isinstance(response, int) else self.answer(response)

    do_GET = do_PUT = do_POST = do_PATCH = do_DELETE = serve

    def forward(self, body):
        relay = self.server
        connection = http.client.HTTPSConnection("127.0.0.1", relay.port, context=relay.trust)
        headers = dict(self.headers) | {"Connection": "close", "Accept-Encoding": "identity"}
        connection.request(self.command, self.path, body, headers)
        return connection.getresponse()

    def answer(self, response):
        with response:
            self.send_response(response.status)
            self.end_headers()
            while part := response.read1():
                self.wfile.write(part)

    def log_message(self, *arguments):
        pass


class Relay(ThreadingHTTPServer):
    """Passes calls on to the test's API server. `intercept`, if set, gets the path of each write
    and a function that makes it, and returns that function's response or an HTTP status."""

    def __init__(self, cluster):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.port = cluster.port
        self.trust = ssl.create_default_context(cafile=cluster.authority)
        self.intercept = None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """berthd hangs up whenever it is killed."""

    def close(self):
        self.shutdown()
        self.server_close()
