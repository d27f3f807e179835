"""Photos with an EXIF orientation, in each layout and beside masks."""

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image

from genscore.contract.feeds import Pixels
from tests.support.formats import TABLE_WRITERS, picture, zipped

UPRIGHT = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
MASK = UPRIGHT[..., 0] % 3
AS_STORED = {
    1: lambda pixels: pixels,
    2: lambda pixels: pixels[:, ::-1],
    3: lambda pixels: pixels[::-1, ::-1],
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: np.rot90,
    8: lambda pixels: np.rot90(pixels, -1),
}


def tagged(pixels, orientation, kind="PNG"):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return picture(np.ascontiguousarray(AS_STORED[orientation](pixels)), kind, exif=exif)


def with_masks(photos, masks):
    files = {"images": photos, "masks": masks}
    return zipped({f"{folder}/{row}.png": content for folder in files for row, content in enumerate(files[folder])})


def masks_of(result):
    return np.array(result.labels, int)


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_the_layouts_of_datasets_are_turned_upright(read, kind):
    files = {f"{orientation}.png": tagged(UPRIGHT, orientation, kind) for orientation in reversed(AS_STORED)}
    records = pd.DataFrame({"image": [{"bytes": content, "path": None} for content in files.values()], "label": 0})
    listing = TABLE_WRITERS["csv"](pd.DataFrame({"file_name": list(files), "label": 0}))
    for content in (TABLE_WRITERS["parquet"](records), zipped({**files, "metadata.csv": listing})):
        np.testing.assert_array_equal(read(content).values, [UPRIGHT] * len(files))


def test_class_folders_stay_as_they_are_stored(read):
    np.testing.assert_array_equal(read(zipped({"a/0.png": tagged(UPRIGHT, 6)})).values, [np.rot90(UPRIGHT)])


@pytest.mark.parametrize("orientations", [[6, 1, 3, 8], [3, 2], [1, 5]], ids=str)
def test_photos_are_turned_to_masks_that_were_drawn_upright(read, orientations):
    rows = len(orientations)
    result = read(
        with_masks([tagged(UPRIGHT, each) for each in orientations], [picture(MASK)] * rows), several="classes"
    )
    np.testing.assert_array_equal(result.values, [UPRIGHT] * rows)
    np.testing.assert_array_equal(masks_of(result), [MASK] * rows)


@pytest.mark.parametrize("has_tag", [False, True])
def test_masks_that_were_drawn_on_the_stored_pixels_stay_on_them(read, has_tag):
    """The second pair shows how the first was drawn, which is upside down and so has the same shape either way."""
    pairs = [(3, UPRIGHT, MASK), (6, np.rot90(UPRIGHT, -1), np.rot90(MASK, -1))]
    masks = [tagged(mask, each) if has_tag else picture(AS_STORED[each](mask)) for each, _, mask in pairs]
    result = read(with_masks([tagged(photo, each) for each, photo, _ in pairs], masks), several="classes")
    np.testing.assert_array_equal(result.values, [UPRIGHT[::-1, ::-1], UPRIGHT])
    np.testing.assert_array_equal(masks_of(result), [MASK[::-1, ::-1], MASK])


@pytest.mark.parametrize(
    "mask", [picture(MASK), picture(np.rot90(MASK)), tagged(MASK, 6)], ids=["upright", "stored", "tagged"]
)
def test_a_mask_follows_a_photo_that_the_model_takes_upright(read, mask):
    result = read(
        with_masks([tagged(UPRIGHT, 6)], [mask]), several="classes", pixels=Pixels(3, size=(4, 6), upright=True)
    )
    np.testing.assert_array_equal(result.values, [UPRIGHT])
    np.testing.assert_array_equal(masks_of(result), [MASK])
