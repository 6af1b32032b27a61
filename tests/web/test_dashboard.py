"""The page and the report in headless Chromium, with names and values that look like HTML."""

import json
import socket
from contextlib import ExitStack
from urllib.error import HTTPError
from urllib.request import Request

import numpy as np
import psutil
import pytest
from playwright.sync_api import expect

from browsing import dashboard, fetch, metrics_of, opened
from kafka_clients import send
from stored import Epoch, store, store_snapshot
from stormtree import ForestRegressor, PHTClassifier, SprintClassifier
from stormtree.kafka.clients import create_topics
from stormtree.redis.lifecycle import import_learner
from stormtree.web.server import Dashboard
from support import mixed_table

COLUMN = "<img src=x onerror=\"document.title='broken'\">"
VALUE = "</summary></svg><script>document.title='broken'</script>"
CLASS = '<i id="tiles">a\\b&amp;</i>'
X, y = mixed_table(12_000, drift_at=8_000)
X = X.replace({"colour": {"red": VALUE, "green": VALUE + "!"}}).rename(columns={"amount": COLUMN})
y = np.where(y == "yes", CLASS, "no")


def assert_text_stayed_text(page):
    assert page.locator("img, i, main script").count() == 0
    assert "broken" not in page.title()
    assert all(text in page.text_content("#tree") for text in (COLUMN, VALUE, CLASS))
    assert CLASS in page.text_content("#classes")


def test_the_page_follows_a_model_from_no_rows_on(cluster):
    tree = PHTClassifier().fit(X, y)
    model = store(cluster, tree, learned=False, positive=CLASS)
    create_topics(cluster.environment, model.topics.values(), partitions=1)
    rejection = {"topic": "t", "partition": 0, "offset": 7, "line": 1, "reason": COLUMN}
    send(cluster, model.topics["rejected"], [b"[not ours", rejection])
    send(cluster, model.topics["train"], [b"{}"] * 3)
    with dashboard() as address, opened(f"{address}?model={model.name}") as page:
        warnings = page.locator("#warnings")
        for words in ("Training is down", "Serving is down", "has learned no rows yet"):
            expect(warnings).to_contain_text(words)
        expect(page.locator("#tiles div", has_text="Kafka lag").locator("dd")).to_have_text("3")
        expect(page.locator("#rejected")).to_contain_text(COLUMN)

        import_learner(model, tree._model, VALUE, overwrite=False)
        epoch = Epoch(model)
        epoch.take("classify", X[-200:].assign(target=y[-200:]).to_dict("records"))
        epoch.commit()
        expect(page.locator("#classes")).to_contain_text("PR-AUC", timeout=30_000)
        expect(page.locator("#tree h2")).to_have_text("Tree of version 1")
        expect(warnings).not_to_contain_text("no rows")
        expect(page.locator("#events")).to_contain_text(VALUE)
        expect(page.locator("#settings")).to_contain_text(CLASS)
        assert_text_stayed_text(page)

        page.click("#node- > summary")
        import_learner(model, tree._model, "a file", overwrite=True)
        expect(page.locator("#tree h2")).to_have_text("Tree of version 2", timeout=30_000)
        expect(page.locator("#node- > :last-child")).to_be_hidden()
        page.click("#node- > summary")
        expect(page.locator("#node- > :last-child")).to_be_visible()

        figures, own = metrics_of(address), f'model="{model.name}"'
        assert figures[f"stormtree_rows_learned_total{{{own}}}"] == 12_000
        assert figures[f'stormtree_topology_up{{{own},role="training"}}'] == 0
        assert figures[f'stormtree_kafka_lag_messages{{{own},topic="{model.name}.train"}}'] == 3
        assert figures[f"stormtree_classify_class_recall{{{own},class={json.dumps(CLASS)}}}"] > 0.8


def test_every_learner_has_a_page(cluster):
    amounts = X[COLUMN].fillna(0) * 100
    for estimator in (SprintClassifier().fit(X, y), ForestRegressor().fit(X, amounts)):
        model = store_snapshot(cluster, estimator)
        with Dashboard(cluster.environment, model.name, 0) as server:
            code, page = server.page({})
            assert (code, "<summary>&lt;img" in page or "<summary>colour" in page) == (200, True)
            assert f'stormtree_leaves{{model="{model.name}"}}' in server.metrics()
    assert "MAE over time" in page
    assert "The first of" in page


def test_it_only_reads_and_only_on_loopback(cluster):
    model = store(cluster, PHTClassifier().fit(X, y))

    def contents():
        return {key: model.client.dump(key) for key in model.client.keys(model.key("*"))}

    before = contents()
    with dashboard(model.name) as address:
        assert "Tree of version 1" in fetch(address).read().decode()
        for request, code in [
            (Request(address, headers={"Host": "elsewhere.example"}), 403),
            (Request(address, data=b""), 501),
            (Request(f"{address}page.js"), 404),
            (Request(f"{address}?model=other"), 404),
        ]:
            with pytest.raises(HTTPError, match=str(code)):
                fetch(request)
        (server,) = (p for p in psutil.Process().children() if "dashboard" in p.cmdline())
        assert {c.laddr.ip for c in server.net_connections() if c.status == "LISTEN"} == {
            "127.0.0.1"
        }
    assert contents() == before


def test_the_page_says_when_redis_or_the_dashboard_is_gone(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{closed.getsockname()[1]}"
        servers = {"environment": "gone", "kafka": host, "redis": f"redis://:secret@{host}"}
        options = {f"stormtree.{name}": value for name, value in servers.items()}
        config = {"envs": {"gone": {"nimbus": host, "options": options}}}
        (tmp_path / "config.json").write_text(json.dumps(config))
        server = ExitStack()
        with server, opened(server.enter_context(dashboard("--env", "gone", cwd=tmp_path))) as page:
            expect(page.locator("#warnings")).to_contain_text(f"Redis at {host} does not answer")
            assert "secret" not in page.content()
            server.close()
            expect(page.locator("#warnings")).to_contain_text("out of date", timeout=30_000)
