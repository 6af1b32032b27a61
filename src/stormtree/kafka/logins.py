"""The logins to Kafka that need more than a password: OAuth, AWS's IAM and Kerberos.

kafka-python reports any failure in them as a timeout, so each is tried here first.
"""

import math
import socket
import threading
import time
from contextlib import suppress
from functools import cache
from typing import Any
from urllib.parse import quote_plus

import orjson
from kafka.net.sasl.oauth import AbstractTokenProvider

from stormtree.base.credentials import AWS, KERBEROS, OAUTH, Login
from stormtree.base.errors import StormtreeError, Unavailable

_TIMEOUT_SECONDS = 4
_ASKED_FOR = ("scope", "audience")
_USUAL_LIFE_SECONDS = 60  # for a token whose server states none


def arguments(login: Login) -> dict[str, Any]:
    """Arguments for kafka-python's clients."""
    found = login.for_kafka()
    if (mechanism := found.get("sasl_mechanism")) == OAUTH:
        provider = found["sasl_oauth_token_provider"] = _provider(login)
        provider.token()
    elif mechanism == AWS:
        _check_aws()
    elif mechanism == KERBEROS:
        _check_kerberos()
    return found


class ClientCredentials(AbstractTokenProvider):
    """Gets tokens by OAuth's client credentials grant, and renews them at half their life."""

    def __init__(self, login: Login) -> None:
        self._login, self._parts, self._lock = login, dict(login.parts), threading.Lock()
        self._token, self._renewal, self._expiry = "", -math.inf, -math.inf
        pairs = [
            pair.split("=", 1) for pair in self._parts.get("extensions", "").split(",") if pair
        ]
        if any(len(pair) < 2 for pair in pairs):
            raise StormtreeError("stormtree.kafka.extensions takes NAME=VALUE, comma-separated")
        self._extensions = {name.strip(): value.strip() for name, value in pairs}

    def extensions(self) -> dict[str, str]:
        return self._extensions

    def token(self) -> str:
        with self._lock:
            if (now := time.monotonic()) >= self._renewal:
                try:
                    self._token, life = self._request()
                    self._renewal, self._expiry = now + life / 2, now + life
                except StormtreeError:
                    if time.monotonic() >= self._expiry:
                        raise
            return self._token

    def _request(self) -> tuple[str, float]:
        import urllib3

        parts, context = self._parts, self._login.for_https()
        context.load_default_certs()  # The brokers' own authority seldom signs for this server too.
        secret = f"{quote_plus(parts['user'])}:{quote_plus(self._login.password())}"
        wanted = {name: value for name, value in parts.items() if name in _ASKED_FOR}
        try:
            with urllib3.PoolManager(
                ssl_context=context, retries=False, timeout=_TIMEOUT_SECONDS
            ) as pool:
                response = pool.request_encode_body(
                    "POST",
                    parts["token_url"],
                    {"grant_type": "client_credentials", **wanted},
                    urllib3.make_headers(basic_auth=secret),
                    encode_multipart=False,
                )
        except urllib3.exceptions.HTTPError as error:
            problem = f"does not answer ({error})"
        else:
            problem = f"gives no token: HTTP {response.status}"
            with suppress(ValueError, KeyError, TypeError, AttributeError):
                answer = orjson.loads(response.data)
                if response.status == 200:
                    life = float(answer.get("expires_in") or _USUAL_LIFE_SECONDS)
                    return answer["access_token"], life
                problem += f", {answer['error']!s:.60}. Check stormtree.kafka.user and .password"
        raise Unavailable(f"The token server at {parts['token_url']} {problem}")


_provider = cache(ClientCredentials)


def _check_aws() -> None:
    from botocore.exceptions import BotoCoreError, ClientError
    from botocore.session import Session

    place = f"{AWS}, on {socket.gethostname()}"
    try:
        session = Session()
        if not session.get_config_variable("region"):
            raise StormtreeError(f"{place}: no region; set AWS_DEFAULT_REGION")
        if (credentials := session.get_credentials()) is None:
            raise Unavailable(f"{place}: AWS's variables, profiles and roles give no credentials")
        credentials.get_frozen_credentials()
    except (BotoCoreError, ClientError) as error:
        raise Unavailable(f"{place}: {error}") from error


def _check_kerberos() -> None:
    place = f"{KERBEROS}, on {socket.gethostname()}"
    try:
        import gssapi
    except ImportError:
        raise StormtreeError(f"{place}: install gssapi, as stormtree[kerberos] does") from None
    try:
        if not gssapi.Credentials(usage="initiate").lifetime:
            raise Unavailable(f"{place}: the ticket has expired")
    except gssapi.exceptions.GSSError as error:
        advice = "Run kinit, or set KRB5_CLIENT_KTNAME to a keytab"
        raise Unavailable(f"{place}: no ticket ({error}). {advice}") from error
