"""Find the feeding options that are set but that nothing acts on, which would leave their author misled."""

from collections.abc import Sequence

from genscore.child.datasets import Dataset
from genscore.child.feeding.columns import row_shape
from genscore.child.feeding.shapes import has_two_layouts, layout_of
from genscore.contract.feeds import Feed, Feeding
from genscore.errors import GenscoreError, blamed

_NO_NUMBERS = "the model takes text or token ids, which are not scaled"
_NO_PICTURES = "the model is fed no image files that it could change"
_REASONS = {
    "text": "the model is not fed that as text",
    "max_length": "it cuts lists of token ids, and the model takes none",
    **dict.fromkeys(["divide_by", "mean", "std"], _NO_NUMBERS),
    **dict.fromkeys(["resize", "crop", "size"], _NO_PICTURES),
    "interpolation": "no picture is resized",
    "nms_iou": "the model's layout needs no NMS",
    "channels": "the model is fed no pixels in colour",
    "layout": "it is for a flat row that meets a colour image, as the data or as the model's input, and there is none",
}


def idle_options(feeding: Feeding, dataset: Dataset) -> list[str]:
    given = feeding.options.given(_REASONS)
    if not given:
        return []
    feeds, tokens = feeding.feeds, feeding.tokens
    pixels = [feed.pixels for feed in feeds if feed.pixels]
    as_text = {column for feed in feeds if _takes_text(feed, feeding) for column in feed.columns}
    takes_numbers = any(feed.dtype != "object" and not feed.token_role for feed in feeds)
    is_scaled = any(feed.scaling for feed in feeds)
    is_colour_array = len(feeds) == 1 and not pixels and layout_of(feeds[0].fit.shape) is not None
    applies = {
        "text": all(column.name in as_text for column in dataset.texts),
        "max_length": tokens is not None and tokens.form != "array",
        "divide_by": is_scaled or takes_numbers,  # dividing by 1 needs no step
        "mean": is_scaled,
        "std": is_scaled,
        "resize": any(each.shortest_edge for each in pixels),
        "crop": any(each.crop for each in pixels),
        "size": any(each.size or each.letterbox for each in pixels),
        "interpolation": any(each.size or each.shortest_edge or each.letterbox for each in pixels),
        "nms_iou": feeding.head is not None and feeding.head.needs_nms,
        "channels": any(each.channels >= 3 for each in pixels) or is_colour_array,
        "layout": "layout" in given and any(_has_two_layouts(feed, dataset) for feed in feeds),
    }
    return [name for name in given if not applies[name]]


def refuse_idle_options(fed: Sequence[tuple[Feeding, Dataset]]) -> None:
    """For one model. An option may be meant for just one of its datasets."""
    first, *others = (idle_options(feeding, dataset) for feeding, dataset in fed)
    if idle := [name for name in first if all(name in each for each in others)]:
        detail = " ".join(f"{blamed(name)} does not apply: {_REASONS[name]}." for name in idle)
        raise GenscoreError("invalid_request", detail, f"Leave {' and '.join(idle)} out.")


def _takes_text(feed: Feed, feeding: Feeding) -> bool:
    is_tokenized = feed.token_role == "ids" and feeding.tokens is not None and feeding.tokens.are_made_here
    return is_tokenized or feed.dtype == "object"


def _has_two_layouts(feed: Feed, dataset: Dataset) -> bool:
    if feed.pixels:
        return feed.pixels.channels > 1 and len(feed.fit.shape) == 1
    by_name = {column.name: column for column in dataset.columns}
    return has_two_layouts(row_shape(tuple(by_name[name] for name in feed.columns)), feed.fit.shape)
