"""Published embedders, rerankers and taggers against sentence-transformers and seqeval. They need a download."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from huggingface_hub import hf_hub_download, snapshot_download
from scipy import stats
from seqeval import metrics as seqeval
from sklearn.metrics import ndcg_score

import genscore
from tests.child.feeding.test_published_models import PHRASES, export, sentences

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
RANDOM = np.random.default_rng(0)


def candidates():
    """Each phrase is a query, with seven passages. The longest is far past any model's limit."""
    passages = [f"{text} ({number})" for number, text in enumerate(sentences(7 * len(PHRASES)))]
    table = pd.DataFrame({"question": np.repeat(PHRASES, 7), "passage": passages})
    holds = [question in passage for question, passage in zip(table.question, table.passage, strict=True)]
    return table.assign(label=2 * np.array(holds) + (table.index % 7 == 0))


def check_ranking(folder, scores, tmp_path):
    table, predictions = candidates(), tmp_path / "predictions.parquet"
    report = genscore.evaluate(folder, table, query="question", text=["question", "passage"], predictions=predictions)
    assert pd.read_parquet(predictions).score.tolist() == pytest.approx(scores.tolist(), abs=1e-4)
    expected = ndcg_score(table.label.to_numpy().reshape(-1, 7), scores.reshape(-1, 7), k=10)
    assert report.metrics["ndcg@10"].value == pytest.approx(expected)


@pytest.fixture(scope="module")
def minilm(tmp_path_factory):
    """The repository's own JSON files, with a published export of its weights."""
    folder = tmp_path_factory.mktemp("minilm")
    shutil.copytree(snapshot_download(MINILM, allow_patterns="*.json"), folder, dirs_exist_ok=True)
    shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), folder)
    return Path(folder), pytest.importorskip("sentence_transformers").SentenceTransformer(MINILM)


def cosines(model, first, second):
    return model.similarity_pairwise(model.encode(list(first)), model.encode(list(second))).numpy()


def test_minilm_on_pairs(minilm):
    (folder, model), table = minilm, candidates()
    expected = stats.spearmanr(cosines(model, table.question, table.passage), table.label).statistic
    report = genscore.evaluate(folder, table, text=["question", "passage"])
    assert report.metrics["spearman"].value == pytest.approx(expected)
    assert any("truncated to 256" in note for note in report.interpretation.notes)


def test_minilm_as_a_ranker(minilm, tmp_path):
    (folder, model), table = minilm, candidates()
    check_ranking(folder, cosines(model, table.question, table.passage), tmp_path)


def test_the_ms_marco_cross_encoder(tmp_path):
    name, table = "cross-encoder/ms-marco-MiniLM-L6-v2", candidates()
    model = pytest.importorskip("sentence_transformers").CrossEncoder(name)
    example = dict(model.tokenizer(PHRASES[:2], PHRASES[2:4], padding=True, return_tensors="pt"))
    export(name, "SequenceClassification", model.tokenizer, example, tmp_path / "export")
    check_ranking(tmp_path / "export", model.predict(list(zip(table.question, table.passage, strict=True))), tmp_path)


def test_berts_entities_in_conll_text(tmp_path):
    """The labels are the model's own tags with a tenth of them changed. The last sentence is cut off."""
    name, folder = "dslim/bert-base-NER", tmp_path / "export"
    tokenizer = pytest.importorskip("transformers").AutoTokenizer.from_pretrained(name)
    example = dict(tokenizer(PHRASES[:2], padding=True, return_tensors="pt"))
    predict, names = export(name, "TokenClassification", tokenizer, example, folder)
    true, predicted, lines = [], [], []
    for words in map(str.split, sentences(60)):
        encoded = tokenizer(words, is_split_into_words=True, truncation=True, max_length=512, return_tensors="pt")
        best, spans = predict(encoded).argmax(axis=1), map(encoded.word_to_tokens, range(len(words)))
        predicted.append([names[best[span.start]] if span else "O" for span in spans])
        true.append([names[RANDOM.integers(len(names))] if RANDOM.random() < 0.1 else tag for tag in predicted[-1]])
        lines += [*map("{} {}".format, words, true[-1]), ""]
    (tmp_path / "test.conll").write_text("\n".join(lines), encoding="utf-8")
    found = genscore.evaluate(folder, tmp_path / "test.conll", require="entity_f1[PER]>=0.1").metrics
    expected = seqeval.classification_report(true, predicted, output_dict=True)
    pooled = [expected["micro avg"][each] for each in ("precision", "recall", "f1-score")]
    assert [found[f"entity_{each}"].value for each in ("precision", "recall", "f1")] == pytest.approx(pooled)
    assert found["entity_f1[PER]"].value == pytest.approx(expected["PER"]["f1-score"])
