"""A Kafka and a Redis as a team would run them: behind TLS and logins, with ACLs."""

import datetime
import ipaddress
import json
import socket
import subprocess
import time
from base64 import urlsafe_b64encode
from contextlib import ExitStack, closing, contextmanager, suppress
from urllib.parse import parse_qsl

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from kafka import TopicPartition

from schema_registry import JsonServer
from stormtree.base import folders
from stormtree.base.environment import environment_of
from stormtree.cluster import java
from stormtree.cluster.daemons import KAFKA_CLUSTER_ID
from stormtree.kafka import clients
from stormtree.kafka.sender import Sender
from support import stormtree, wait_until

PASSWORDS = {name: f"{name}-sesame" for name in ("admin", "guest", "redis", "registry")}
PAYMENT = {
    "type": "record",
    "name": "Payment",
    "fields": [
        {"name": "id", "type": "string"},
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {
            "name": "card",
            "type": {
                "type": "record",
                "name": "Card",
                "fields": [
                    {"name": "country", "type": "string"},
                    {"name": "amount", "type": "int"},
                ],
            },
        },
        {"name": "fraud", "type": ["null", "boolean"]},
    ],
}


def payment(number):
    """A nested event with an id and a time. One in 97 is fraud."""
    return {
        "id": f"payment-{number}",
        "at": f"2027-01-{1 + number % 28:02}T{number % 24:02}:15:00Z",
        "card": {"country": ["NO", "PT", "JP"][number % 3], "amount": number % 97},
        "fraud": number % 97 == 96,
    }


def avro_payment(number):
    return (row := payment(number)) | {"at": datetime.datetime.fromisoformat(row["at"])}


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in sockets]


def write_certificate(path, host):
    """A key, and a certificate for an address that signs itself."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string(f"CN={path.stem}"), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(host))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem, unlocked = serialization.Encoding.PEM, serialization.NoEncryption()
    path.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, unlocked)
        + certificate.public_bytes(pem)
    )
    return str(path)


def broker_command(folder, settings, *format_options):
    """Prepare a folder for a broker that is a controller too. Returns the command that runs it."""
    usual = {
        "process.roles": "broker,controller",
        "controller.listener.names": "CONTROLLER",
        "log.dirs": "topics",
        "auto.create.topics.enable": "false",
        "log.cleaner.enable": "false",
        "offsets.topic.num.partitions": 1,
        "offsets.topic.replication.factor": 1,
    }
    config = folder / "server.properties"
    config.write_text("".join(f"{key}={value}\n" for key, value in (usual | settings).items()))
    jvm = [java.program(), *java.server_options(512), "-cp", f"{folders.kafka()}/lib/*"]
    formatting = ["kafka.tools.StorageTool", "format", "-t", KAFKA_CLUSTER_ID, "-c", config]
    subprocess.run([*jvm, *formatting, *format_options], cwd=folder, check=True)
    return [*jvm, "kafka.Kafka", config]


class TokenServer(JsonServer):
    """OAuth's client credentials grant. Its tokens are unsigned JWTs for the user admin."""

    seconds = 600

    def answer(self, method, path, query, body):
        form, now = dict(parse_qsl(body.decode())), time.time()
        if (method, form.get("grant_type")) != ("POST", "client_credentials"):
            return 400, {"error": "unsupported_grant_type"}
        claims = {"sub": "admin", "scope": form.get("scope", "none"), "exp": now + self.seconds}
        parts = [json.dumps(part).encode() for part in ({"alg": "none"}, claims)]
        token = b".".join([*(urlsafe_b64encode(part).rstrip(b"=") for part in parts), b""])
        return 200, {"access_token": token.decode(), "expires_in": self.seconds}


class Secured:
    def __init__(self, folder, nimbus, host="127.0.0.1"):
        self.folder, self.nimbus, self.host = folder, nimbus, host
        self.more_settings = {}  # for the broker
        self.kafka_port, self.controller_port, self.redis_port = free_ports(3)
        self.certificate = write_certificate(folder / "server.pem", host)
        self.stranger = write_certificate(folder / "stranger.pem", host)
        for name, password in PASSWORDS.items():
            (folder / name).write_text(f"{password}\n")

    def settings(self, **changes):
        """An environment for config.json. A change's name is what follows `stormtree.`."""
        options = {
            "environment": "team",
            "kafka": f"{self.host}:{self.kafka_port}",
            "kafka.ca": self.certificate,
            "kafka.user": "admin",
            "kafka.password": f"file:{self.folder / 'admin'}",
            "redis": f"rediss://{self.host}:{self.redis_port}/0",
            "redis.ca": self.certificate,
            "redis.password": f"file:{self.folder / 'redis'}",
        } | changes
        return {
            "nimbus": self.nimbus,
            "use_ssh_for_nimbus": False,
            "use_virtualenv": False,
            "options": {f"stormtree.{name}": value for name, value in options.items()},
        }

    @property
    def environment(self):
        return environment_of(self.settings(), "the test")

    def send(self, topic, messages):
        """A message is a dict, or bytes to be sent as they are."""
        clients.create_topics(self.environment, [topic], 1)
        with closing(Sender(self.environment)) as sender:
            for message in messages:
                sender.send(
                    topic, json.dumps(message).encode() if type(message) is dict else message
                )
            sender.flush()

    def group_offset(self, group, topic):
        with closing(clients.admin(self.environment)) as admin:
            (offsets,) = admin.list_group_offsets(group).values()
        return (found := offsets.get(TopicPartition(topic, 0))) and found.offset

    def stormtree(self, *arguments, check=True, **changes):
        config = {"envs": {"team": self.settings(**changes)}}
        (self.folder / "config.json").write_text(json.dumps(config))
        result = stormtree(*arguments, "--env", "team", check=check, cwd=self.folder)
        assert "sesame" not in result.stdout + result.stderr
        return result

    def redis_command(self):
        return [
            folders.tools() / "bin" / "redis-server",
            *("--bind", self.host, "--port", "0", "--tls-port", str(self.redis_port)),
            *("--tls-cert-file", self.certificate, "--tls-key-file", self.certificate),
            *("--tls-auth-clients", "no", "--requirepass", PASSWORDS["redis"], "--save", ""),
        ]

    def kafka_command(self):
        modules, admin = "org.apache.kafka.common.security", PASSWORDS["admin"]
        broker = f"SECURE://{self.host}:{self.kafka_port}"
        controller = f"127.0.0.1:{self.controller_port}"
        values = {
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"{broker},CONTROLLER://{controller}",
            "advertised.listeners": broker,
            "listener.security.protocol.map": "SECURE:SASL_SSL,CONTROLLER:PLAINTEXT",
            "inter.broker.listener.name": "SECURE",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
            # It takes unsigned tokens, checks their scope and expiry, and ends a session with them.
            "listener.name.secure.oauthbearer.sasl.jaas.config": (
                f"{modules}.oauthbearer.OAuthBearerLoginModule required "
                'unsecuredLoginStringClaim_sub="admin" unsecuredValidatorRequiredScope="kafka";'
            ),
            "listener.name.secure.oauthbearer.connections.max.reauth.ms": 3_600_000,
            "sasl.mechanism.inter.broker.protocol": "PLAIN",
            "listener.name.secure.plain.sasl.jaas.config": (
                f'{modules}.plain.PlainLoginModule required username="admin" password="{admin}" '
                f'user_admin="{admin}" user_guest="{PASSWORDS["guest"]}";'
            ),
            **{
                f"listener.name.secure.scram-sha-{bits}.sasl.jaas.config": (
                    f"{modules}.scram.ScramLoginModule required;"
                )
                for bits in (256, 512)
            },
            **{f"ssl.{store}.type": "PEM" for store in ("keystore", "truststore")},
            **{f"ssl.{store}.location": self.certificate for store in ("keystore", "truststore")},
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:admin;User:ANONYMOUS",
            **self.more_settings,
        }
        users = [f"SCRAM-SHA-{bits}=[name=admin,password={admin}]" for bits in (256, 512)]
        return broker_command(self.folder, values, *(w for u in users for w in ("--add-scram", u)))

    @contextmanager
    def running(self):
        with ExitStack() as stack:
            log = stack.enter_context((self.folder / "servers.log").open("w"))
            for command in (self.redis_command(), self.kafka_command()):
                process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
                stack.callback(process.wait)
                stack.callback(process.kill)
            wait_until(self._listen)
            yield self

    def _listen(self):
        with suppress(OSError):
            for port in (self.kafka_port, self.redis_port):
                socket.create_connection((self.host, port), 1).close()
            return True
