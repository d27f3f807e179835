"""The vocabularies of a graph that takes raw text, each with the steps that make its words."""

from dataclasses import dataclass

from onnx import GraphProto, NodeProto

from genscore.child.graph.traversal import attribute_of

_KEEP_THE_TEXT = {"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"}


@dataclass(frozen=True)
class Vocabulary:
    words: list[str]
    tokenizer: NodeProto
    letter_case: str
    """LOWER or UPPER if the text is changed to that, and otherwise NONE."""
    stop_words: set[str]
    """Those that are dropped from the tokens. Before the tokenizer, only a whole text can be a stop word."""


def vocabularies(graph: GraphProto) -> list[Vocabulary]:
    counters = [node for node in graph.node if node.op_type == "TfIdfVectorizer"]
    makers = {name: node for node in graph.node for name in node.output} if counters else {}
    return list(filter(None, (_vocabulary(counter, makers) for counter in counters)))


def _vocabulary(counter: NodeProto, makers: dict[str, NodeProto]) -> Vocabulary | None:
    """None if any other step lies between a tokenizer and the counter, since that could make any word."""
    tokenizer, cases, stop_words = None, [], set[str]()
    node = counter
    while (maker := makers.get(node.input[0])) is not None:
        node = maker
        if node.op_type == "StringNormalizer":
            cases.append(attribute_of(node, "case_change_action").s.decode(errors="replace"))
            stop_words.update([] if tokenizer else _texts(node, "stopwords"))
        elif node.op_type == "Tokenizer" and tokenizer is None:
            tokenizer = node
        elif node.op_type not in _KEEP_THE_TEXT:
            break
    if tokenizer is None:
        return None
    last_case = next((case for case in cases if case in ("LOWER", "UPPER")), "NONE")
    return Vocabulary(_texts(counter, "pool_strings"), tokenizer, last_case, stop_words)


def _texts(node: NodeProto, name: str) -> list[str]:
    """Each once, and none that is empty."""
    return [text.decode(errors="replace") for text in dict.fromkeys(attribute_of(node, name).strings) if text]
