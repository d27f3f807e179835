"""Published models against transformers itself. They need torch, transformers and a download.

Each label is transformers' own prediction, so any slip in the preparation makes a row wrong. Near ties are left out.
"""

import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

import genscore
from tests.support.scoring import graph, node

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

NEAR_TIE = 1e-3
PHRASES = [
    *("a moving, clever story", "the plot goes nowhere", "not as dull as it looks", "I can't say I loved it", "NA"),
    *(
        "Zoë Saldaña is superb 😀",
        "it's 2½ hours long...",
        "TERRIBLE sound",
        "more or less watchable",
        "东京 looks fine",
    ),
    *("Angela Merkel met Obama in Reykjavík", "Siemens hired Nkosinathi Dlamini", "the Bundesliga left Wolfsburg"),
]


def sentences(count):
    """Of mixed length. The last is far past 512 tokens."""
    random = np.random.default_rng(0)
    return [" , but ".join(random.choice(PHRASES, parts)) for parts in [*random.integers(1, 6, count - 1), 120]]


def pictures(count):
    """JPEG files of many shapes, cut from the two photographs that scikit-learn ships."""
    random, photographs = np.random.default_rng(0), load_sample_images().images
    for number in range(count):
        top, left, height, width = random.integers([0, 0, 120, 120], [200, 350, 400, 500])
        picture = Image.fromarray(photographs[number % 2][top : top + height, left : left + width])
        picture.convert("L" if number % 7 == 6 else "RGB").save(content := io.BytesIO(), "JPEG")
        yield content.getvalue()


def export(name, task, preprocessor, example, folder):
    """Write the folder as Optimum does, and return the network as a function from inputs to logits."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    network = getattr(transformers, f"AutoModelFor{task}").from_pretrained(name, attn_implementation="eager").eval()
    network.config.save_pretrained(folder)
    preprocessor.save_pretrained(folder)

    class Logits(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.network = network

        def forward(self, *inputs):
            return self.network(**dict(zip(example, inputs, strict=True))).logits

    axes = {key: {0: "batch"} if key == "pixel_values" else {0: "batch", 1: "sequence"} for key in example}
    names = {"input_names": list(example), "output_names": ["logits"], "dynamic_axes": axes}
    torch.onnx.export(Logits().eval(), tuple(example.values()), folder / "model.onnx", dynamo=False, **names)
    return torch.no_grad()(lambda inputs: network(**inputs).logits[0].numpy()), network.config.id2label


def is_clear(logits):
    second, best = np.moveaxis(np.sort(logits)[..., -2:], -1, 0)
    return bool((best - second > NEAR_TIE).all())


def check(folder, holdout, rows, tried):
    pq.write_table(pa.Table.from_pylist(rows), holdout)
    report = genscore.evaluate(folder, holdout)
    print(f"{report.holdout.correct} of {report.holdout.rows} as in transformers; {tried - len(rows)} near ties")
    assert report.holdout.correct == len(rows) >= 0.9 * tried
    assert "batch_dependent" not in {finding.code for finding in report.findings}
    return report


def test_distilbert_on_sentences(tmp_path):
    name, folder = "distilbert/distilbert-base-uncased-finetuned-sst-2-english", tmp_path / "export"
    tokenizer = pytest.importorskip("transformers").AutoTokenizer.from_pretrained(name)
    encode = {"padding": True, "truncation": True, "return_token_type_ids": False, "return_tensors": "pt"}
    predict, names = export(name, "SequenceClassification", tokenizer, dict(tokenizer(PHRASES[:2], **encode)), folder)
    texts = sentences(100)
    logits = [predict(tokenizer(text, **encode)) for text in texts]
    rows = [{"text": t, "label": names[z.argmax()]} for t, z in zip(texts, logits, strict=True) if is_clear(z)]
    report = check(folder, tmp_path / "holdout.parquet", rows, len(texts))
    assert any("truncated to 512" in note for note in report.interpretation.notes)


def test_bert_on_tagged_words(tmp_path):
    name, folder = "dslim/bert-base-NER", tmp_path / "export"
    tokenizer = pytest.importorskip("transformers").AutoTokenizer.from_pretrained(name)
    example = dict(tokenizer(PHRASES[:2], padding=True, return_tensors="pt"))
    predict, names = export(name, "TokenClassification", tokenizer, example, folder)
    texts, rows = sentences(41)[:-1], []
    for words in map(str.split, texts):
        encoded = tokenizer(words, is_split_into_words=True, return_tensors="pt")
        logits = predict(encoded)[[encoded.word_to_tokens(word).start for word in range(len(words))]]
        if is_clear(logits):
            rows.append({"words": words, "label": [names[tag] for tag in logits.argmax(axis=1)]})
    assert len({tag for row in rows for tag in row["label"]}) > 4
    check(folder, tmp_path / "holdout.parquet", rows, len(texts))


@pytest.mark.parametrize(("name", "count"), [("microsoft/resnet-50", 48), ("google/vit-base-patch16-224", 24)])
def test_an_image_classifier_on_pictures(tmp_path, name, count):
    processor = pytest.importorskip("transformers").AutoImageProcessor.from_pretrained(name, backend="pil")
    files, folder = list(pictures(count)), tmp_path / "export"
    inputs = [dict(processor(Image.open(io.BytesIO(file)).convert("RGB"), return_tensors="pt")) for file in files]
    predict, _ = export(name, "ImageClassification", processor, inputs[0], folder)
    logits = map(predict, inputs)
    rows = [{"image": f, "label": int(z.argmax())} for f, z in zip(files, logits, strict=True) if is_clear(z)]
    check(folder, tmp_path / "holdout.parquet", rows, count)


@pytest.mark.parametrize(
    "kind", ["ViT", "DeiT", "Beit", "Siglip", "Segformer", "ConvNext", "CLIP", "Bit", "MobileNetV1", "MobileNetV2"]
)
@pytest.mark.parametrize("saved", [True, False], ids=["as saved", "by its defaults"])
def test_each_kind_of_processor_gives_the_pixels_of_transformers(tmp_path, kind, saved):
    """The model is a random projection of the pixels to one number."""
    processor = getattr(pytest.importorskip("transformers"), f"{kind}ImageProcessorPil")()
    files = list(pictures(7))
    pixels = np.stack([processor(Image.open(io.BytesIO(file)).convert("RGB"))["pixel_values"][0] for file in files])
    weights = np.random.default_rng(0).standard_normal((pixels[0].size, 1), "f4")
    nodes = [node("Flatten", ["x"], ["flat"]), node("MatMul", ["flat", "w"], ["y"])]
    model = graph(nodes, {"x": ("f4", ["N", *pixels.shape[1:]])}, {"y": ("f4", ["N", 1])}, {"w": weights})
    (tmp_path / "model.onnx").write_bytes(model)
    settings = processor.to_json_string() if saved else json.dumps({"image_processor_type": f"{kind}ImageProcessor"})
    (tmp_path / "preprocessor_config.json").write_text(settings)
    labels = (pixels.reshape(7, -1).astype(float) @ weights).ravel()
    pq.write_table(pa.table({"image": files, "label": labels}), holdout := tmp_path / "holdout.parquet")
    assert genscore.evaluate(tmp_path, holdout, tolerance=0.05).holdout.correct == 7
