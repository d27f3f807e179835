"""Find the words in a graph's vocabulary that its own tokenizer can never produce, and how many rows hold them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from genscore.child.graph.traversal import attribute_of
from genscore.child.graph.vocabularies import Vocabulary, vocabularies
from genscore.child.runtime.model import Model
from genscore.child.runtime.session import Session
from genscore.errors import listed, quoted
from genscore.findings import FindingKind
from genscore.wording import percent
from genscore_schemas.finding import Finding

_MANY_ROWS = 0.05
"""English text has a few accented names, which change hardly any answer."""
_MOST_ROWS = 2000
_WORDS_PER_CALL = 1024
"""Each word's tokens are padded to the most that any word of the call has."""
_RUNS_OF_LETTERS = re.compile(r"\w+")
_ANY_SCRIPT = r"[\pL\pN_]{2,}"
"""scikit-learn's default pattern, as onnxruntime's regular expressions spell it."""


def lost_words(model: Model, tensors: Sequence[NDArray[Any]]) -> tuple[list[str], list[Finding]]:
    """A note if a few rows of the first block hold such a word, and a warning if many do."""
    texts = [tensor.reshape(len(tensor), -1) for tensor in tensors if tensor.dtype.kind == "O"]
    share, message = 0.0, ""
    for vocabulary in vocabularies(model.proto.graph) if texts else ():
        for words, cause in _by_cause(vocabulary, model):
            if words and (holding := _share_holding(texts, words)) > share:
                share = holding
                message = (
                    f"The graph's tokenizer can never produce {len(words):,} of the {len(vocabulary.words):,} words "
                    f"in its own vocabulary, such as {listed(words[:3])}. {percent(share)} of the first rows hold one, "
                    f"and may be answered otherwise than by the trained model. {cause}"
                )
    if share >= _MANY_ROWS:
        return [], [FindingKind.export_differs.found(message)]
    return [message] if share else [], []


def _by_cause(vocabulary: Vocabulary, model: Model) -> Iterator[tuple[list[str], str]]:
    """For each cause: its words, and the cause with its fix."""
    words, case = vocabulary.words, vocabulary.letter_case
    if case != "NONE":
        changed = str.lower if case == "LOWER" else str.upper
        cause = f"It turns all text to {case.lower()} case first. Export it without that step, or train with it."
        yield [word for word in words if changed(word) != word], cause
    yield [word for word in words if word in vocabulary.stop_words], "It drops them as stop words. Export it without."
    split = _never_tokens(vocabulary, model)
    pattern = attribute_of(vocabulary.tokenizer, "tokenexp").s.decode(errors="replace")
    if not pattern:
        yield split, "Its separators cut them up, or they are too short for it. Export it with the pattern of training."
        return
    cause = (
        f"Its pattern {quoted(pattern)} misses their letters beyond ASCII, such as accents and other scripts. "
        f'In skl2onnx, give the vectorizer the option {{"tokenexp": r"{_ANY_SCRIPT}"}}.'
    )
    yield [word for word in split if not word.isascii() and _RUNS_OF_LETTERS.fullmatch(word)], cause
    yield split, f"Its pattern {quoted(pattern)} does not match them. Export it with the pattern of training."


def _never_tokens(vocabulary: Vocabulary, model: Model) -> list[str]:
    """The words that onnxruntime does not find even where they stand alone. Its patterns are not Python's."""
    node = helper.make_node("Tokenizer", ["words"], ["tokens"], domain=vocabulary.tokenizer.domain)
    node.attribute.extend(vocabulary.tokenizer.attribute)
    given, found = (helper.make_tensor_value_info(name, TensorProto.STRING, None) for name in ("words", "tokens"))
    graph = helper.make_graph([node], "tokenizer", [given], [found])
    probe = helper.make_model(graph, ir_version=model.proto.ir_version, opset_imports=model.proto.opset_import)
    session, lost = Session(probe, model.weights_folder), list[str]()
    for start in range(0, len(vocabulary.words), _WORDS_PER_CALL):
        words = np.array(vocabulary.words[start : start + _WORDS_PER_CALL], object)
        (tokens,) = session.run(["tokens"], {"words": words})
        lost += words[~(tokens == words[:, None]).any(axis=1)].tolist()
    return lost


def _share_holding(texts: Sequence[NDArray[Any]], words: Sequence[str]) -> float:
    """Of the rows, in any letter case. A row is searched only for the words whose start it holds."""
    by_start = defaultdict(list)
    for word in map(str.lower, words):
        by_start[next(iter(_RUNS_OF_LETTERS.findall(word)), word[0])].append(word)

    def holds_one(cells: NDArray[Any]) -> bool:
        text = "\n".join(map(str, cells)).lower()
        starts = by_start.keys() & {*_RUNS_OF_LETTERS.findall(text), *text}
        return any(word in text for start in starts for word in by_start[start])

    rows = np.hstack([text[:_MOST_ROWS] for text in texts])
    return sum(map(holds_one, rows)) / len(rows)
