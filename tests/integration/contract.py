"""A client that holds every exchange to schema/openapi.yaml."""

import re
from urllib.parse import parse_qs, urlsplit

import jsonschema
import yaml
from harness import ROOT, Case, Client

METHODS = ("get", "put", "post", "delete")


def closed(node):
    """Clients ignore unknown fields, but a field that the file omits is a fault of the file."""
    if isinstance(node, list):
        return [closed(item) for item in node]
    if not isinstance(node, dict):
        return node
    copy = {key: closed(value) for key, value in node.items()}
    kinds = copy.get("type")
    if "properties" in copy and isinstance(kinds, str | list) and "object" in kinds:
        copy.setdefault("additionalProperties", False)
    return copy


SPEC = closed(yaml.safe_load((ROOT / "schema" / "openapi.yaml").read_text()))
OPERATIONS = {
    (method.upper(), path): item[method]
    for path, item in SPEC["paths"].items()
    for method in METHODS
    if method in item
}


def resolved(node):
    if "$ref" not in node:
        return node
    target = SPEC
    for key in node["$ref"].split("/")[1:]:
        target = target[key]
    return target


def query_names(route):
    parameters = map(resolved, OPERATIONS[route].get("parameters", []))
    return {parameter["name"] for parameter in parameters if parameter["in"] == "query"}


def validate(value, schema):
    jsonschema.Draft202012Validator(schema | {"components": SPEC["components"]}).validate(value)


def route_of(method, path):
    for route in OPERATIONS:
        if route[0] == method and re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", route[1]), path):
            return route
    raise AssertionError(f"openapi.yaml lacks {method} {path}")


def check_reply(route, reply):
    responses = OPERATIONS[route]["responses"]
    if reply.status < 400 and str(reply.status) not in responses:
        raise AssertionError(f"openapi.yaml lacks {reply.status} for {route}")
    response = resolved(responses.get(str(reply.status)) or responses["default"])
    for name, header in response.get("headers", {}).items():
        validate(reply.headers[name], header["schema"])
    if "content" not in response:
        validate(reply.text, {"const": ""})
        return
    kind = reply.headers.get_content_type()
    validate(kind, {"enum": list(response["content"])})
    if kind.endswith("json"):
        validate(reply.json, response["content"][kind]["schema"])


class ContractClient(Client):
    """Checks each reply, and each request that succeeded. `answered` has their routes, statuses
    and query parameters."""

    def __init__(self, port, token=None):
        super().__init__(port, token)
        self.answered = []

    def send(self, method, path, body=None, headers=None):
        reply = super().send(method, path, body, headers)
        target = urlsplit(path)
        route = route_of(method, target.path)
        check_reply(route, reply)
        if reply.status < 400:
            names = set(parse_qs(target.query, keep_blank_values=True))
            validate(sorted(names), {"items": {"enum": list(query_names(route))}})
            if body is not None and not isinstance(body, bytes):
                content = resolved(OPERATIONS[route]["requestBody"])["content"]
                validate(body, content["application/json"]["schema"])
            self.answered.append((route, reply.status, names))
        return reply


class ContractCase(Case):
    """Gives each test a daemon of its own and a checking connection to it, `self.api`."""

    def setUp(self):
        self.daemon = self.start_daemon()
        self.api = self.connect()

    def connect(self, token=None):
        client = ContractClient(self.daemon.port, token)
        self.addCleanup(client.close)
        return client
