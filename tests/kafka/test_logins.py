"""The logins of managed Kafka, as far as they need no broker. tests/attaching has the rest."""

import json
import os
import sys
from datetime import UTC, datetime

import pytest
from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from kafka.net.sasl import get_sasl_mechanism

from secured import TokenServer
from stormtree.base.credentials import Login
from stormtree.base.errors import StormtreeError
from stormtree.kafka import logins
from stormtree.storm.outages import is_outage


def arguments(**parts):
    options = {f"stormtree.kafka.{name}": value for name, value in parts.items()}
    return logins.arguments(Login.from_options(options, "kafka"))


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        (
            {"mechanism": "OAUTHBEARER", "user": "u"},
            "needs stormtree.kafka.password and .token_url",
        ),
        ({"token_url": "https://me:sesame@host"}, "holds a login"),
        ({"user": "u", "password": "env:HOME", "scope": "s"}, "SCRAM-SHA-512 takes no"),
        ({"mechanism": "AWS_MSK_IAM", "security": "SASL_PLAINTEXT"}, "SASL_SSL"),
        ({"mechanism": "GSSAPI"}, "install gssapi"),
    ],
)
def test_a_login_that_cannot_work_is_explained(parts, cause, monkeypatch):
    monkeypatch.setitem(sys.modules, "gssapi", None)
    with pytest.raises(StormtreeError, match=cause):
        arguments(**parts)


def test_a_token_outlasts_its_server_until_it_expires(monkeypatch):
    now = 0
    monkeypatch.setenv("SECRET", "a b&c")
    monkeypatch.setattr(logins.time, "monotonic", lambda: now)
    with TokenServer("client:a+b%26c") as server:
        parts = {"user": "client", "password": "env:SECRET", "token_url": server.url}
        provider = arguments(**parts, extensions="a=1, b=2")["sasl_oauth_token_provider"]
        token, server.failure = provider.token(), (503, {})
        assert (len(server.requests), provider.extensions()) == (1, {"a": "1", "b": "2"})
        now = 599
        assert provider.token() == token
        now = 600
        with pytest.raises(StormtreeError, match="gives no token: HTTP 503") as caught:
            provider.token()
    assert is_outage(caught.value)


def test_an_msk_login_is_signed_as_aws_signs(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)
    with pytest.raises(StormtreeError, match="set AWS_DEFAULT_REGION"):
        arguments(mechanism="AWS_MSK_IAM")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-north-1")
    with pytest.raises(StormtreeError, match="give no credentials"):
        arguments(mechanism="AWS_MSK_IAM")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "MADEUP")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up")
    found = arguments(mechanism="AWS_MSK_IAM")
    mechanism = get_sasl_mechanism(found["sasl_mechanism"])(host="broker.example", **found)
    sent = json.loads(mechanism.auth_bytes())

    moment = datetime.strptime(sent["x-amz-date"], "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC)
    monkeypatch.setattr("botocore.auth.get_current_datetime", lambda: moment)
    request = AWSRequest("GET", "https://broker.example/?Action=kafka-cluster%3AConnect")
    signer = SigV4QueryAuth(Credentials("MADEUP", "made-up"), "kafka-cluster", "eu-north-1", 900)
    signer.add_auth(request)
    assert request.url.endswith(f"X-Amz-Signature={sent['x-amz-signature']}")
