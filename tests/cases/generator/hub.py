"""Tiny Hugging Face folders, with transformers' predictions."""

import io
import re
import zipfile

import numpy as np
import pandas as pd
import torch
import transformers
from PIL import Image
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from tests.cases.generator.writing import counted, export, write

WORDS = re.findall(
    r"\w+",
    """good bad slow quick plot acting dull moving never always film scene music loud quiet naïve café great awful
    not very quite story ending long short warm cold clever silly cast light dark""",
)


def sentences(count, seed, longest=40):
    random = np.random.default_rng(seed)
    return [
        " ".join(random.choice(WORDS, random.integers(2, longest))).capitalize() + random.choice([".", "!", ", no?"])
        for _ in range(count)
    ]


def word_pieces():
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
    tokenizer.train_from_iterator(sentences(200, 0), trainers.WordPieceTrainer(vocab_size=130, special_tokens=specials))
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        pad_token="[PAD]",
        unk_token="[UNK]",
        model_max_length=32,
        model_input_names=["input_ids", "attention_mask", "token_type_ids"],
    )


class Logits(torch.nn.Module):
    def __init__(self, model, names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs):
        return self.model(**dict(zip(self.names, inputs, strict=False))).logits


def clear_rows(logits, margin):
    """The label is the framework's own prediction, so any slip in the preparation shows. Near ties are left out."""
    top = logits.topk(2).values
    return (top[:, 0] - top[:, 1] > margin).numpy(), logits.argmax(1).numpy()


def text_case(folder, description, tokenizer, config, pairs=False):
    model = transformers.AutoModelForSequenceClassification.from_config(config, attn_implementation="eager").eval()
    table = pd.DataFrame(
        {"premise": sentences(300, 1, 20), "hypothesis": sentences(300, 2, 20)}
        if pairs
        else {"sentence": sentences(300, 1)}
    )
    tokenizer.save_pretrained(folder)
    config.save_pretrained(folder)
    batch = dict(tokenizer(*(list(table[c]) for c in table), padding=True, truncation=True, return_tensors="pt"))
    head = [module for module in model.modules() if isinstance(module, torch.nn.Linear)][-1]
    with torch.no_grad():
        head.bias -= model(**batch).logits.mean(0)
        keep, predicted = clear_rows(model(**batch).logits, 0.01)
    export(
        Logits(model, list(batch)),
        {key: value[:4] for key, value in batch.items()},
        folder,
        {0: "batch", 1: "sequence"},
    )
    options = {"text": list(table)} if pairs else {}
    table.assign(label=[config.id2label[i] for i in predicted])[keep].to_csv(folder / "holdout.csv", index=False)
    write(folder, description, "holdout.csv", counted(np.ones(keep.sum())), options)


SMALL = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 32,
    "initializer_range": 0.4,
}


def bert_sentences(folder, pairs=False):
    names = dict(enumerate(["neutral", "positive", "negative"]))
    config = transformers.BertConfig(vocab_size=130, max_position_embeddings=32, id2label=names, **SMALL)
    text_case(
        folder,
        f"BERT on raw {'pairs of ' * pairs}sentences, some over its 32 positions; names from id2label.",
        word_pieces(),
        config,
        pairs,
    )


def bert_pairs(folder):
    bert_sentences(folder, pairs=True)


def pictures(count):
    random = np.random.default_rng(3)
    sizes = random.integers(34, 60, (count, 2))
    return [
        Image.fromarray(random.integers(0, 2, (h // 3, w // 3, 3), dtype="u1") * 255).resize((w, h), Image.NEAREST)
        for h, w in sizes
    ]


def png(picture):
    picture.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def image_case(folder, description, processor, container):
    images, names = pictures(150), ["tench", "crane", "goldfish", "bee", "ant"]
    processor.save_pretrained(folder)
    transformers.PretrainedConfig(id2label=dict(enumerate(names))).save_pretrained(folder)
    x = torch.as_tensor(np.array(processor(images)["pixel_values"]))
    module = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(x[0].numel(), 5))
    export(module, {"pixel_values": x[:2]}, folder)
    with torch.no_grad():
        keep, predicted = clear_rows(module(x), 0.03 * float(module(x).std()))
    rows = [(f"img_{i}.png", png(images[i]), names[predicted[i]]) for i in np.flatnonzero(keep)]
    table, files = pd.DataFrame(rows, columns=["file", "image", "label"]), {}
    if container == "parquet":
        table.assign(image=[{"bytes": data, "path": name} for name, data, _ in rows])[["image", "label"]].to_parquet(
            folder / (holdout := "holdout.parquet")
        )
    else:
        with zipfile.ZipFile(folder / (holdout := "holdout.zip"), "w") as archive:
            for name, data, label in rows:
                archive.writestr(f"{label}/{name}" if container == "folders" else f"test/{name}", data)
            if container == "table":
                listing = table.rename(columns={"file": "file_name"})[["file_name", "label"]]
                archive.writestr("test/metadata.csv", listing.sample(frac=1, random_state=0).to_csv(index=False))
    write(folder, description, holdout, counted(np.ones(len(rows))), **files)


def vit_parquet(folder):
    image_case(
        folder,
        "ViT's processor stretches to a square. Pictures are in a Parquet column.",
        transformers.ViTImageProcessor(size={"height": 24, "width": 24}),
        "parquet",
    )


def convnext_folders(folder):
    image_case(
        folder,
        "ConvNext's processor, as ResNet-50 uses it: bicubic, crop_pct. Class folders, named by id2label.",
        transformers.ConvNextImageProcessor(size={"shortest_edge": 24}, crop_pct=0.875, resample=3),
        "folders",
    )


def vit_listed_files(folder):
    image_case(
        folder,
        "A zip whose metadata.csv lists each file and its label, in another order.",
        transformers.ViTImageProcessor(size={"height": 20, "width": 28}),
        "table",
    )


MAKERS = [bert_sentences, bert_pairs, vit_parquet, convnext_folders, vit_listed_files]
