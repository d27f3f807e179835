"""The commands of the how-tos on taggers, segmenters, rankers and embedders, on small models of the same kinds."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from genscore_api.cli import main
from tests.support.cases import CASES
from tests.support.formats import picture, zipped
from tests.support.scoring import graph, node

HOW_TO = Path(__file__).parents[3] / "docs" / "how-to"
PAGES = "".join((HOW_TO / f"{name}.md").read_text() for name in ("tagger", "segmenter", "ranker", "embedder"))
STAND_INS = {
    "entities/conll_text": {"ner": ".", "test.conll": "holdout.txt"},
    "ranking/cross_encoder": {"reranker": ".", "candidates.parquet": "holdout.parquet"},
    "ranking/lightgbm_ranker": {"ranker.onnx": "model.onnx", "features.csv": "holdout.csv"},
    "ranking/embedder_similarity": {"minilm": ".", "pairs.csv": "holdout.csv"},
    "ranking/embedder_ranking": {"minilm": ".", "candidates.parquet": "holdout.parquet"},
    "fidelity/embedder": {"int8": ".", "fp32": "baseline", "texts.csv": "holdout.csv"},
}


def write_a_segmenter():
    """Its classes are the three colours."""
    Path("segformer").mkdir()
    described = ("f4", ["N", 3, 4, 4])
    Path("segformer/model.onnx").write_bytes(
        graph([node("Identity", ["x"], ["y"])], {"x": described}, {"y": described})
    )
    Path("segformer/config.json").write_text('{"id2label": {"0": "road", "1": "person", "2": "kite"}}')
    settings = '{"image_processor_type": "SegformerImageProcessor", "size": {"height": 4, "width": 4}}'
    Path("segformer/preprocessor_config.json").write_text(settings)
    masks = np.random.default_rng(0).choice(3, (120, 4, 4), p=[0.6, 0.395, 0.005]).astype(np.uint8)
    files = {f"masks/{row}.png": picture(mask) for row, mask in enumerate(masks)}
    files |= {f"images/{row}.png": picture(255 * np.eye(3, dtype=np.uint8)[mask]) for row, mask in enumerate(masks)}
    Path("scenes.zip").write_bytes(zipped(files))


@pytest.mark.parametrize("command", re.findall(r"```sh\n(.*?)```", PAGES, re.DOTALL), ids=lambda each: each[18:45])
def test_each_command_passes_its_gate(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = shlex.split(command)
    write_a_segmenter()
    for case, files in STAND_INS.items():
        for name, source in files.items() if files.keys() <= {word.rstrip("/") for word in words} else ():
            (shutil.copy if "." in name else shutil.copytree)(CASES / case / source, name)
    monkeypatch.setattr("sys.argv", words)
    with pytest.raises(SystemExit) as ended:
        main()
    assert ended.value.code == 0
