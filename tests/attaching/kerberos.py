"""A Kerberos login to a real broker. docs/deploying.md says what this needs, and how to run it."""

import subprocess
from contextlib import closing

import pytest

from secured import Secured, free_ports
from stormtree.base.environment import environment_of
from stormtree.base.errors import StormtreeError
from stormtree.cluster.install import AGENT, KAFKA, TOOLS, install
from stormtree.kafka import clients

REALM = "EXAMPLE.TEST"
CONFIG = """
[libdefaults]
default_realm = {realm}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
qualify_shortname = ""
rdns = false
[kdcdefaults]
kdc_listen = 127.0.0.1:{port}
kdc_tcp_listen = 127.0.0.1:{port}
[realms]
{realm} = {{
    kdc = 127.0.0.1:{port}
    database_name = {folder}/principals
    key_stash_file = {folder}/stash
}}
"""


@pytest.fixture
def realm(tmp_path, monkeypatch):
    config = tmp_path / "krb5.conf"
    config.write_text(CONFIG.format(realm=REALM, port=free_ports(1)[0], folder=tmp_path))
    for name in ("KRB5_CONFIG", "KRB5_KDC_PROFILE"):
        monkeypatch.setenv(name, str(config))
    monkeypatch.setenv("KRB5CCNAME", str(tmp_path / "tickets"))
    monkeypatch.setenv("KRB5_CLIENT_KTNAME", str(tmp_path / "absent.keytab"))
    monkeypatch.setenv("JDK_JAVA_OPTIONS", f"-Djava.security.krb5.conf={config}")
    subprocess.run(["kdb5_util", "create", "-s", "-P", "made-up"], check=True)
    for name, principal in ("broker", "broker/127.0.0.1"), ("admin", "admin"):
        for query in ("addprinc -randkey", f"ktadd -k {tmp_path / name}.keytab"):
            subprocess.run(["kadmin.local", "-q", f"{query} {principal}"], check=True)
    with subprocess.Popen(["krb5kdc", "-n"]) as server:
        yield tmp_path
        server.kill()


def test_a_keytab_logs_in(realm, monkeypatch):
    install([TOOLS, AGENT, KAFKA], print)
    team = Secured(realm, "unused")
    team.more_settings = {
        "sasl.enabled.mechanisms": "PLAIN,GSSAPI",
        "sasl.kerberos.service.name": "broker",
        "listener.name.secure.gssapi.sasl.jaas.config": (
            "com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true "
            f'isInitiator=false keyTab="{realm}/broker.keytab" '
            f'principal="broker/127.0.0.1@{REALM}";'
        ),
    }
    settings = team.settings(**{"kafka.mechanism": "GSSAPI", "kafka.service": "broker"})
    del settings["options"]["stormtree.kafka.user"], settings["options"]["stormtree.kafka.password"]
    environment = environment_of(settings, "the test")
    with pytest.raises(StormtreeError, match="no ticket"):
        clients.admin(environment)
    monkeypatch.setenv("KRB5_CLIENT_KTNAME", str(realm / "admin.keytab"))
    with team.running():
        assert clients.create_topics(environment, ["guarded"], 2) == []
        with closing(clients.consumer(environment)) as consumer:
            assert len(clients.partitions_of(consumer, "guarded")) == 2
