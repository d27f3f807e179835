import pytest

from genscore.child.datasets import limits
from tests.support.reading import Reader


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    return Reader(tmp_path_factory.mktemp("datasets"))


@pytest.fixture
def tiny_blocks(monkeypatch):
    """So that a small file crosses many block boundaries."""
    monkeypatch.setattr(limits, "BLOCK_BYTES", 64)
