"""Holds real requests and replies against /openapi.json."""

import json
import re
from urllib.parse import urlsplit

import pytest

from harness import Service

jsonschema = pytest.importorskip("jsonschema", reason="the package jsonschema is not installed")

# HTTP's own, which no operation lists.
USUAL_HEADERS = {"Date", "Connection", "Content-Length", "Content-Type", "Transfer-Encoding"}
USUAL_HEADERS |= {"X-Content-Type-Options"}


def nodes(tree):
    """Every object within it."""
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    for branch in tree if isinstance(tree, list) else ():
        yield from nodes(branch)


def closed(document):
    """As published, a reply may grow. In this copy, what the document omits is an error."""
    document = json.loads(json.dumps(document))
    for schema in nodes(document):
        if schema.get("type") == "object" and "properties" in schema:
            schema.setdefault("additionalProperties", False)
        if "x-extensible-enum" in schema:
            schema["enum"] = schema["x-extensible-enum"] + [None] * ("null" in schema["type"])
    return document


class Contract:
    def __init__(self, document):
        self.document = closed(document)
        self.operations = {
            (method.upper(), path): operation
            for path, methods in self.document["paths"].items()
            for method, operation in methods.items()
        }

    def resolve(self, node):
        if "$ref" not in node:
            return node
        _, _, section, name = node["$ref"].split("/")
        return self.document["components"][section][name]

    def parameters(self, operation, place):
        found = map(self.resolve, operation.get("parameters", []))
        return {parameter["name"]: parameter for parameter in found if parameter["in"] == place}

    def operation(self, method, url):
        for (its_method, path), operation in self.operations.items():
            pattern = re.sub(r"\{\w+\}", "[^/]+", path)
            if its_method == method and re.fullmatch(pattern, urlsplit(url).path):
                return operation
        raise AssertionError(f"{method} {url} is not in the document")

    def validate(self, value, schema):
        if isinstance(schema, str):
            schema = {"$ref": f"#/components/schemas/{schema}"}
        whole = {**schema, "components": self.document["components"]}
        errors = jsonschema.Draft202012Validator(whole).iter_errors(value)
        if error := jsonschema.exceptions.best_match(errors):
            causes = [cause.message[-200:] for cause in error.context]
            raise AssertionError(f"at {error.json_path}: {error.message[-400:]} {causes}")

    def check_headers(self, reply, described):
        assert set(reply.headers) - USUAL_HEADERS <= set(described), reply.headers
        for name, header in described.items():
            header, text = self.resolve(header), reply.headers[name]
            assert text or not header.get("required"), f"{name} is missing"
            if text:
                is_number = header["schema"].get("type") == "integer"
                self.validate(int(text) if is_number else text, header["schema"])

    def check(self, method, url, body, reply):
        operation = self.operation(method, url)
        assert str(reply.status) in operation["responses"], (method, url, reply)
        response = self.resolve(operation["responses"][str(reply.status)])
        self.check_headers(reply, response.get("headers", {}))
        media_type = reply.headers["Content-Type"] and reply.headers.get_content_type()
        assert media_type in response.get("content", [None]), (method, url, reply)
        if media_type == "application/json":
            self.validate(reply.json, response["content"][media_type]["schema"])
        if reply.status < 300 and isinstance(body, dict | list):
            self.validate(body, operation["requestBody"]["content"]["application/json"]["schema"])


class Checked(Service):
    """The same service, where every reply, and every JSON body that it accepts, is checked."""

    def __init__(self, service):
        self.service = service
        self.contract = Contract(service.get("/openapi.json"))

    def __getattr__(self, name):
        return getattr(self.service, name)

    def request(self, method, path, body=None, headers=None):
        reply = self.service.request(method, path, body, headers)
        self.contract.check(method, path, body, reply)
        return reply
