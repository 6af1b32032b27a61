"""The registry's client: what makes a reader wait, what rejects a message, and where secrets go."""

import pytest

from schema_registry import SchemaRegistry
from secured import write_certificate
from stormtree.base.environment import environment_of
from stormtree.base.errors import StormtreeError
from stormtree.data.records import BadRecord
from stormtree.kafka import registry as module
from stormtree.kafka.registry import Registry
from stormtree.storm.outages import is_outage


def environment(url, **login):
    options = {"environment": "team", "kafka": "k", "redis": "r", "registry": url}
    options |= {f"registry.{part}": value for part, value in login.items()}
    options = {f"stormtree.{name}": value for name, value in options.items()}
    return environment_of({"nimbus": "n", "options": options}, "the test")


def outage_of(environment):
    with pytest.raises(StormtreeError) as caught:
        Registry(environment).schema(1)
    assert is_outage(caught.value)
    assert "sesame" not in str(caught.value)
    return str(caught.value)


@pytest.fixture
def server():
    with SchemaRegistry() as server:
        server.register("s", '"int"')
        yield server


def test_tls_and_a_login(tmp_path, monkeypatch):
    own, other = (write_certificate(tmp_path / name, "127.0.0.1") for name in ("own", "other"))
    monkeypatch.setenv("SECRET", "sésame:1")
    login = {"user": "me", "password": "env:SECRET", "ca": own}
    with SchemaRegistry("me:sésame:1", own) as server:
        server.register("s", '"int"')
        assert Registry(environment(server.url, **login)).schema(1).text == '"int"'
        assert "HTTP 401. Check the login" in outage_of(environment(server.url, ca=own))
        assert "verify failed" in outage_of(environment(server.url, **login | {"ca": other}))


def test_a_login_goes_only_to_its_own_registry(server):
    login = {"user": "me", "password": "env:HOME"}
    for stated, is_sent in (server.url + "/", True), ("", True), ("https://other.example", False):
        Registry(environment(stated, **login).with_registry(server.url)).schema(1)
        assert bool(server.requests[-1][2]) == is_sent


@pytest.mark.parametrize("url", ["http://me:sesame@host", "http://host?key=sesame", "sesame:8081"])
def test_a_url_with_a_secret_is_refused_and_not_shown(url):
    with pytest.raises(StormtreeError, match=r"stormtree\.registry") as caught:
        environment(url)
    assert "sesame" not in str(caught.value)


@pytest.mark.parametrize(
    "failure",
    [(404, "No such page"), (200, "Please sign in"), (429, {}), (302, {}), (500, {"message": "m"})],
)
def test_only_the_registrys_own_word_rejects_a_message(server, failure):
    server.failure = failure
    assert f"HTTP {failure[0]}" in outage_of(environment(server.url))


def test_the_next_url_stands_in_for_one_that_is_down(server):
    with SchemaRegistry() as stopped:
        pass
    assert "does not answer" in outage_of(environment(stopped.url))
    assert Registry(environment(f"{stopped.url}, {server.url}")).schema(1).format == "AVRO"


def test_an_unknown_id_is_asked_for_once_and_again_after_a_while(server, monkeypatch):
    client, now = Registry(environment(server.url)), module.time.monotonic()
    monkeypatch.setattr(module.time, "monotonic", lambda: now)
    for number in (2, 2, 0, 2**31):
        with pytest.raises(BadRecord, match=f"unknown schema id {number}"):
            client.schema(number)
    assert len(server.requests) == 1
    server.register("s", '"long"')
    now += 2
    assert client.schema(2).text == '"long"'


def test_a_schema_that_is_there_is_not_registered_again(server):
    client = Registry(environment(server.url))
    assert [client.register("a/b", "long") for _ in range(2)] == [2, 2]
    assert [path for _, path, _ in server.requests].count("/subjects/a%2Fb/versions") == 1
