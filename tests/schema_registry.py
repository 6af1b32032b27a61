"""A small Schema Registry that follows Confluent's published API, for tests and benchmarks.

with SchemaRegistry() as registry:
    serialize = registry.avro_serializer(schema, "payments")  # confluent-kafka's own
    message = serialize({"amount": 1.5})
"""

import base64
import json
import re
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.serialization import SerializationContext


class JsonServer:
    """Serves `answer` on the loopback address. `certificate` is a PEM file with its key."""

    def __init__(self, login=None, certificate=None):
        self.login, self.certificate, self.requests = login, certificate, []
        self.failure = None  # If set, the status and the body of every answer
        self._port, self._server = 0, None

    def answer(self, method, path, query, body):
        raise NotImplementedError

    @property
    def url(self):
        return f"http{'s' * bool(self.certificate)}://127.0.0.1:{self._port}"

    def start(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", self._port), _Handler)
        self._server.owner, self._port = self, self._server.server_address[1]
        if self.certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def stop(self, *_):
        self._server.shutdown()
        self._server.server_close()

    __enter__, __exit__ = start, stop


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        owner, url = self.server.owner, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        owner.requests.append((self.command, self.path, self.headers.get("Authorization")))
        expected = owner.login and f"Basic {base64.b64encode(owner.login.encode()).decode()}"
        if owner.failure:
            status, answer = owner.failure
        elif expected and self.headers.get("Authorization") != expected:
            status, answer = 401, {"error_code": 401, "error": "invalid_client"}
        else:
            status, answer = owner.answer(self.command, url.path, parse_qs(url.query), body)
        text = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class SchemaRegistry(JsonServer):
    """It checks no compatibility, and gives a schema back in the form that it came in."""

    def __init__(self, login=None, certificate=None):
        super().__init__(login, certificate)
        self.schemas, self.subjects = [], {}

    def register(self, subject, schema, kind="AVRO", references=()):
        """Returns the header of that schema's messages. A reference is a subject and a name too."""
        text = schema if isinstance(schema, str) else json.dumps(schema)
        references = [{"name": name, "subject": name, "version": 1} for name in references]
        entry = _entry({"schema": text, "schemaType": kind, "references": references})
        return self._add(subject, entry).to_bytes(5)

    def client(self):
        options = {"basic.auth.user.info": self.login, "ssl.ca.location": self.certificate}
        return SchemaRegistryClient({"url": self.url} | {k: v for k, v in options.items() if v})

    def avro_serializer(self, schema, topic, field="value"):
        from confluent_kafka.schema_registry.avro import AvroSerializer

        schema = schema if isinstance(schema, Schema) else json.dumps(schema)
        return _bound(AvroSerializer(self.client(), schema), topic, field)

    def protobuf_serializer(self, message_class, topic):
        from confluent_kafka.schema_registry.protobuf import ProtobufSerializer

        return _bound(ProtobufSerializer(message_class, self.client()), topic)

    def json_serializer(self, schema, topic):
        from confluent_kafka.schema_registry.json_schema import JSONSerializer

        return _bound(JSONSerializer(json.dumps(schema), self.client()), topic)

    def avro_deserializer(self, topic):
        from confluent_kafka.schema_registry.avro import AvroDeserializer

        return _bound(AvroDeserializer(self.client()), topic)

    def answer(self, method, path, query, body):
        if found := re.fullmatch(r"/schemas/ids/(\d+)", path):
            if 0 < int(found[1]) <= len(self.schemas):
                return 200, self.schemas[int(found[1]) - 1]
            return _missing(40403, "Schema")
        if not (found := re.fullmatch(r"/subjects/([^/]+)(/versions)?(?:/(\d+|latest))?", path)):
            return _missing(404, "Page")
        subject, version = unquote(found[1]), found[3]
        if method == "POST" and found[2]:
            return 200, {"id": self._add(subject, _entry(json.loads(body)))}
        if not (ids := self.subjects.get(subject)):
            return _missing(40401, "Subject")
        if method == "POST":
            schemas = [self.schemas[number - 1] for number in ids]
            if (entry := _entry(json.loads(body))) not in schemas:
                return _missing(40403, "Schema")
            version = schemas.index(entry) + 1
        if not 0 < (version := len(ids) if version == "latest" else int(version)) <= len(ids):
            return _missing(40402, "Version")
        number = ids[version - 1]
        return 200, {"subject": subject, "version": version, "id": number} | self.schemas[
            number - 1
        ]

    def _add(self, subject, entry):
        if entry not in self.schemas:
            self.schemas.append(entry)
        if (number := self.schemas.index(entry) + 1) not in self.subjects.setdefault(subject, []):
            self.subjects[subject].append(number)
        return number


def _entry(posted):
    """Like the real registry, this leaves out the usual type and an empty list of references."""
    parts = ("schema", "schemaType", "references")
    return {part: posted[part] for part in parts if posted.get(part) not in (None, "AVRO", [])}


def _missing(code, what):
    return 404, {"error_code": code, "message": f"{what} not found"}


def _bound(serializer, topic, field="value"):
    return lambda value: serializer(value, SerializationContext(topic, field))
