import pytest

from stormtree.data.formats import source


@pytest.fixture
def small_blocks(monkeypatch):
    """So that a small file spans many blocks."""
    monkeypatch.setattr(source, "BLOCK_BYTES", 1_500)
