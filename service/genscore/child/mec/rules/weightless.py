"""Operators whose constants are settings or vocabularies, and count nothing."""

from dataclasses import replace

from genscore.child.mec.step import REAL_VALUES, Signal, Stage, Step

REARRANGEMENTS = ["Identity", "Cast", "Dropout", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"]
ENCODERS = [
    *("OneHot", "OneHotEncoder", "LabelEncoder", "CategoryMapper", "DictVectorizer", "TfIdfVectorizer"),
    "com.microsoft.Tokenizer",
]
CHOICES = ["ArgMax", "ArgMin", "TopK"]
WITH_SETTINGS = ["Imputer", "Resize", "Upsample", "ImageScaler"]


def rearrangement(step: Step) -> Signal | None:
    """The values stay what they were, so a bias may still follow."""
    first = step.inputs[0]
    return replace(step.passed_on(), layer=first.layer, scale=first.scale) if isinstance(first, Signal) else None


def encoder(step: Step) -> Signal:
    """An encoded input is still an input: each column that it makes is a real value."""
    signal = step.passed_on()
    return replace(REAL_VALUES, stage=signal.stage) if signal.reals else signal


def choice(step: Step) -> Signal:
    signal = step.passed_on()
    return signal if signal.stage is Stage.INPUT else replace(signal, stage=Stage.CHOICE)


def with_settings(step: Step) -> Signal | None:
    return step.passed_on() if isinstance(step.inputs[0], Signal) else None
