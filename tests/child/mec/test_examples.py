import re
from pathlib import Path

import pytest

from genscore.child import mec
from genscore.child.graph.spellings import SPELLINGS
from genscore.child.mec.rules import RULES
from tests.support import corpus, samples
from tests.support.graphs import capacity_of, load


@pytest.mark.parametrize(
    ("widths", "bits"),
    [
        ([2, 1], [3]),
        ([2, 2, 1], [6, 3]),
        ([2, 2, 2, 1], [6, 4, 3]),
        ([20, 7, 1], [147, 8]),
        ([2352, 512, 10], [1_204_736, 522]),
        ([2352, 512, 512, 512, 10], [1_204_736, 1024, 1024, 522]),
    ],
)
def test_published_networks(tmp_path, widths, bits):
    capacity = capacity_of(samples.mlp(widths), tmp_path)
    assert [layer.bits for layer in capacity.layers] == bits
    assert (capacity.mec_bits, capacity.basis, capacity.findings) == (sum(bits), "published", [])


def test_published_shortcut_network(tmp_path):
    assert [layer.bits for layer in capacity_of(samples.shortcut(), tmp_path).layers] == [3, 4]


@pytest.mark.parametrize("name", corpus.NAMES)
def test_corpus(name):
    case = corpus.case(name)
    model = load(*case.model)
    before = model.proto.SerializeToString()
    capacity = mec.count(model, "leaves")
    assert capacity.mec_bits == (case.expected["mec_bits"] or case.expected["parameters"])
    assert (capacity.basis == "estimated") == (case.expected["mec_bits"] is None)
    assert model.proto.SerializeToString() == before


def test_perfect_trees_by_depth():
    (layer,) = mec.count(load(*corpus.case("catboost_multiclass").model), "depth").layers
    assert (layer.bits, layer.depth, layer.leaves) == (50 * 4, 50 * 4, 50 * 2**4)


def test_the_manual_lists_exactly_the_operators_that_have_a_rule():
    page = (Path(__file__).parents[3] / "docs" / "operators.md").read_text(encoding="utf-8")
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", page, re.MULTILINE))
    assert set(re.findall(r"`(.*?)`", first_cells)) == {op.replace("com.microsoft.", "ms.") for op in RULES | SPELLINGS}
