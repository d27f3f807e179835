"""Run a detector on pictures that may differ in size, and map its boxes back onto their files."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.detection.decoding import Boxes, decode
from genscore.child.feeding.pixels import Placed
from genscore.child.feeding.preparing import Arrays
from genscore.child.feeding.scaling import scaled
from genscore.child.runtime.runner import Inferred, Results, Runner
from genscore.child.runtime.session import Session
from genscore.contract.feeds import Feed
from genscore.errors import GenscoreError, blamed

SIDE_INPUTS = {"pixel_mask": "all ones", "orig_target_sizes": "the input's width and height"}
"""transformers' mask of the pixels that are no padding, and the size that RT-DETR's own export scales its boxes to."""


class DetectorRunner(Runner):
    """Its results are `corners`, `scores` and `classes`, with zeros past a picture's last box, and `has_nan`."""

    def infer(self, tensors: Arrays) -> Inferred:
        (pictures,) = tensors
        found = [each for batch in self._alike(pictures) for each in self._detect(batch)]
        most = max(1, *(len(boxes.scores) for boxes, _ in found))
        results: Results = {
            "corners": np.zeros((len(found), most, 4), np.float32),
            "scores": np.zeros((len(found), most), np.float32),
            "classes": np.zeros((len(found), most), np.int32),
        }
        for row, (boxes, _) in enumerate(found):
            for name, values in boxes._asdict().items():
                results[name][row, : len(values)] = values
        results["has_nan"] = np.array([[has_nan] for _, has_nan in found])
        return Inferred(results, np.array(list(map(self._hash, pictures)), np.uint64), Counter())

    def _alike(self, pictures: NDArray[np.object_]) -> Iterator[list[Placed]]:
        """Only pictures of one size share a batch, since padding would change their boxes."""
        size = self.batching.batch_size
        for _, run in groupby(pictures, lambda picture: picture.values.shape):
            alike = list(run)
            yield from (alike[start : start + size] for start in range(0, len(alike), size))

    def _detect(self, batch: list[Placed]) -> Iterator[tuple[Boxes, bool]]:
        head, feeds = self.feeding.head, self.feeding.feeds
        assert head
        results = call(self.session, feeds, head.outputs, [picture.values for picture in batch])
        rows = feeds[0].fixed_rows or len(batch)
        if head.layout == "boxes" and rows == 1:
            results = [result[None] for result in results]
        if any(result.shape[:1] != (rows,) for result in results):
            detail = f"For {rows} pictures in one call, the model does not give the boxes of each."
            raise GenscoreError("model_unsupported", detail, f"Leave {blamed('batch_size')} out, or export it for one.")
        for row, picture in enumerate(batch):
            outputs = [result[row] for result in results]
            boxes = decode(head, outputs, picture.values.shape, self.feeding.options.nms_iou)
            has_nan = any(np.isnan(each).any() for each in outputs) or not np.isfinite(boxes.corners).all()
            yield boxes._replace(corners=picture.in_the_file(boxes.corners)), has_nan

    def _hash(self, picture: Placed) -> int:
        """Of what the model is fed, from the pixels before they are scaled, which take a quarter of the bytes."""
        feed = self.feeding.feeds[0]
        scaling = feed.scaling and (feed.scaling.divide_by, feed.scaling.mean, feed.scaling.std)
        digest = hashlib.sha256(repr((picture.values.shape, scaling)).encode())
        digest.update(np.ascontiguousarray(picture.values).data)
        return int.from_bytes(digest.digest()[:8])


def call(session: Session, feeds: Sequence[Feed], outputs: Sequence[str], pictures: Arrays) -> list[NDArray[Any]]:
    """On pictures of one size, as `[height, width, channels]`. The last one fills up a fixed batch."""
    feed, *side_feeds = feeds
    height, width, _ = pictures[0].shape
    filled = [*pictures, *[pictures[-1]] * ((feed.fixed_rows or 0) - len(pictures))]
    batch = np.stack([picture.transpose(feed.fit.axes or (0, 1, 2)) for picture in filled])
    if feed.scaling:
        batch = scaled(batch.astype(np.promote_types(feed.dtype, np.float32), order="C"), feed.scaling)
    batch = np.ascontiguousarray(batch, feed.dtype)
    inputs = {feed.input: batch[0] if feed.batch_axis is None else batch}
    for side in side_feeds:
        if side.input == "pixel_mask":
            inputs[side.input] = np.ones((len(batch), *(side.fit.shape or (height, width))), side.dtype)
        else:
            inputs[side.input] = np.array([[width, height]] * len(batch), side.dtype)
    return session.run(outputs, inputs)
