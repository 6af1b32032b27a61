from dataclasses import replace

import pytest

from schema_registry import SchemaRegistry
from stormtree.base.environment import load_environment
from stormtree.data.registered.decoder import FramedDecoder
from stormtree.kafka.registry import Registry


@pytest.fixture(scope="module")
def registry():
    with SchemaRegistry() as server:
        yield server


@pytest.fixture
def decoder(registry):
    return FramedDecoder(Registry(replace(load_environment(), registry=registry.url)).schema)
