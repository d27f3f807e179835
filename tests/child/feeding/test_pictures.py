"""Image processors, colour order and layouts. The cases in cases/hub carry transformers' own answers."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from PIL import Image

from genscore.child.feeding.processor import read_processor
from genscore.child.graph.companions import Companions
from genscore.contract.feeds import Pixels
from genscore.errors import GenscoreError
from tests.support.formats import TABLE_WRITERS, picture
from tests.support.scoring import codes, csv, graph, node, npz, passing_on, refused, score

HUB = Path(__file__).parents[2] / "cases" / "hub"
RANDOM = np.random.default_rng(0)


def linear(*shape, **metadata):
    """A model over rows of this shape, and the same function in numpy."""
    weights = np.random.default_rng(1).normal(size=(np.prod(shape), 5)).astype("f4")
    weights -= weights.mean(axis=0)
    nodes = [node("Flatten", ["x"], ["flat"]), node("MatMul", ["flat", "w"], ["y"])]
    model = onnx.load_from_string(graph(nodes, {"x": ("f4", ["N", *shape])}, {"y": ("f4", ["N", 5])}, {"w": weights}))
    onnx.helper.set_model_props(model, metadata)
    return model.SerializeToString(), lambda rows: (rows.reshape(len(rows), -1) @ weights).argmax(axis=1)


def brightness(pixel_range):
    nodes = [node("Flatten", ["x"], ["flat"]), node("ReduceMean", ["flat"], ["y"], axes=[1])]
    model = onnx.load_from_string(graph(nodes, {"x": ("f4", ["N", 3, 2, 2])}, {"y": ("f4", ["N", 1])}))
    onnx.helper.set_model_props(model, {"Image.NominalPixelRange": pixel_range})
    return model.SerializeToString()


def class_folders(images, labels):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for number, (image, label) in enumerate(zip(images, labels, strict=True)):
            with archive.open(f"{label}/{number}.png", "w") as member:
                Image.fromarray(image).save(member, "PNG")
    return content.getvalue()


def processor(model_type="", **settings):
    texts = {"preprocessor_config.json": json.dumps(settings), "config.json": json.dumps({"model_type": model_type})}
    return read_processor(Companions(texts))


def with_processor(folder, model, **settings):
    (folder / "model.onnx").write_bytes(model)
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return sorted(folder.iterdir())


@pytest.mark.parametrize("folder", sorted(HUB.iterdir()), ids=lambda folder: folder.name)
def test_an_export_gets_the_answers_of_transformers(folder):
    case = json.loads((folder / "case.json").read_text(encoding="utf-8"))
    report = score([folder / name for name in case["model"]], folder / case["holdout"], **case["options"])
    assert (report.holdout.rows, report.holdout.correct) == (case["expected"]["rows"], case["expected"]["correct"])
    assert {finding.code for finding in report.findings if finding.severity == "warning"} <= {"duplicate_rows"}


@pytest.mark.parametrize(
    ("settings", "geometry"),
    [
        ({"size": 224}, {"size": (224, 224)}),
        ({"model_type": "resnet", "size": 224}, {"shortest_edge": 256, "crop": (224, 224), "interpolation": "bicubic"}),
        ({"image_processor_type": "ConvNextImageProcessorFast"}, {"size": (384, 384), "interpolation": "bicubic"}),
        (
            {"feature_extractor_type": "DeiTFeatureExtractor", "size": 256, "crop_size": 224},
            {"size": (256, 256), "crop": (224, 224), "interpolation": "bicubic"},
        ),
        (
            {"feature_extractor_type": "CLIPFeatureExtractor", "size": 336, "crop_size": 336, "do_convert_rgb": True},
            {"shortest_edge": 336, "crop": (336, 336), "interpolation": "bicubic"},
        ),
        ({"do_resize": False, "do_pad": False, "pad_size": None}, {}),
    ],
    ids=["ViT", "ResNet", "ConvNext at 384", "DeiT", "CLIP", "switched off"],
)
def test_a_processor_fills_in_what_its_file_leaves_out(settings, geometry):
    assert processor(**settings).pixels(3) == Pixels(3, crop_rounds_down=True, upright=True, **geometry)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"do_pad": True}, "do_pad"),
        ({"do_flip_channel_order": True}, "do_flip_channel_order"),
        ({"size": {"shortest_edge": 800, "longest_edge": 1333}}, "longest_edge"),
        ({"resample": 5}, "resample"),
        ({"crop_pct": 0.9}, "crop_pct"),
        ({"image_processor_type": "LevitImageProcessor"}, "LevitImageProcessor"),
        ({"image_std": [1, 0, 1]}, "image_std"),
        ({"size": {"height": 8}}, "size"),
    ],
)
def test_a_setting_that_cannot_be_followed_is_refused_by_name(settings, named):
    with pytest.raises(GenscoreError, match=f"preprocessor_config.json .*{named}"):
        processor(**settings).pixels(3)


def test_an_option_wins_over_the_processor_and_the_rest_still_holds(tmp_path):
    model, predict = linear(3, 4, 6)
    images, mean = RANDOM.integers(0, 256, (60, 9, 9, 3), dtype="u1"), [0.1, 0.5, 0.9]
    stretched = np.stack([Image.fromarray(image).resize((6, 4), Image.Resampling.LANCZOS) for image in images])
    holdout = class_folders(images, predict((stretched / 255 - mean).transpose(0, 3, 1, 2)))
    files = with_processor(tmp_path, model, size=99, resample=1, image_mean=mean, image_std=[1, 5, 25])
    report = score(files, holdout, size=[4, 6], std=1)
    assert report.holdout.correct == 60
    assert any("except where the request sets size, std" in note for note in report.interpretation.notes)


def test_paths_without_their_pictures_ask_for_images():
    assert "as images" in refused("input_mismatch", linear(3, 4, 6)[0], csv(path=["a.png"], label=[1]))


def test_raw_arrays_beside_a_processor_earn_a_warning(tmp_path):
    model, predict = linear(3, 4, 6)
    raw, files = RANDOM.integers(0, 256, (30, 3, 4, 6)), with_processor(tmp_path, model, size=4)
    reports = [score(files, npz(x=x, y=predict(x))) for x in (raw, raw / 127.5 - 1)]
    assert ["pixels_not_prepared" in codes(report) for report in reports] == [True, False]


@pytest.mark.parametrize(
    ("declared", "options", "step"),
    [("Bgr8", {}, -1), ("Bgr8", {"channels": "rgb"}, 1), ("Rgb8", {"channels": "bgr"}, -1)],
)
def test_the_order_of_colours(declared, options, step):
    model, predict = linear(4, 6, 3, **{"Image.BitmapPixelFormat": declared})
    images = RANDOM.integers(0, 256, (60, 4, 6, 3), dtype="u1")
    holdout = class_folders(images, predict(images[..., ::step]))
    assert score(model, holdout, divide_by=1, **options).holdout.correct == 60


@pytest.mark.parametrize(("shape", "axes"), [((4, 6, 3), (0, 1, 2, 3)), ((3, 4, 6), (0, 3, 1, 2))])
def test_rgb_arrays_for_a_model_that_declares_bgr_are_refused_until_channels_is_set(shape, axes):
    model, predict = linear(*shape, **{"Image.BitmapPixelFormat": "Bgr8"})
    images = RANDOM.integers(0, 256, (60, 4, 6, 3), dtype="u1")
    labels = predict(images[..., ::-1].transpose(axes))
    rgb, bgr = npz(x=images, y=labels), npz(x=images[..., ::-1], y=labels)
    assert "channels=bgr" in refused("input_mismatch", model, rgb)
    assert score(model, rgb, channels="bgr").holdout.correct == score(model, bgr).holdout.correct == 60
    assert score(model, rgb, channels="rgb").holdout.correct == (predict(images.transpose(axes)) == labels).sum()


@pytest.mark.parametrize(
    ("declared", "low", "high"), [("NominalRange_0_255", 0, 255), ("Normalized_0_1", 0, 1), ("Normalized_1_1", -1, 1)]
)
def test_pictures_are_scaled_to_the_declared_range_unless_the_request_scales_them(declared, low, high):
    images = np.uint8([0, 255]).repeat(12).reshape(2, 2, 2, 3)
    for labels, options in [([low, high], {}), ([0, 51], {"divide_by": 5})]:
        report = score(brightness(declared), class_folders(images, labels), tolerance=0.01, **options)
        assert report.holdout.correct == 2


def test_the_declared_range_does_not_scale_pictures_of_16_bits():
    holdout = class_folders(np.full((2, 2, 2), 4000, "u2"), [0, 1])
    assert "divide_by" in refused("invalid_request", brightness("Normalized_0_1"), holdout, tolerance=0.01)


def test_raw_arrays_for_a_model_that_declares_another_range_are_refused():
    model, raw = brightness("Normalized_0_1"), RANDOM.integers(0, 256, (20, 3, 2, 2))
    labels = raw.mean(axis=(1, 2, 3)) / 255
    assert "divide_by=255" in refused("input_mismatch", model, npz(x=raw, y=labels), tolerance=0.01)
    assert score(model, npz(x=raw / 255, y=labels), tolerance=0.01).holdout.correct == 20


ANIMALS = ["sea_lion", "fox", "ant", "lion", "eel"]


def animals(key, value, folders=ANIMALS):
    model, predict = linear(4, 6, 3, **{key: value})
    images = np.random.default_rng(2).integers(0, 256, (60, 4, 6, 3), dtype="u1")
    return model, class_folders(images, np.take(folders, predict(images)))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("labels", "Sea Lion\nfox\nant\nlion\neel"),
        ("labels", " ".join(ANIMALS)),
        ("labels", str(np.array(ANIMALS))),
        ("classes", json.dumps(json.dumps(ANIMALS))),
        ("com.example.outputs", json.dumps(ANIMALS)),
    ],
)
def test_the_metadata_orders_the_class_folders(key, value):
    assert score(*animals(key, value), divide_by=1).holdout.correct == 60


def test_folders_that_the_metadata_orders_in_an_unknown_form_need_classes():
    files = animals("categories", json.dumps([{"name": name} for name in ANIMALS]))
    assert "'categories'" in refused("class_mismatch", *files, divide_by=1)
    assert score(*files, divide_by=1, classes=ANIMALS).holdout.correct == 60


def test_a_description_does_not_order_the_class_folders():
    files = animals("description", f"Tells {' from '.join(ANIMALS)}", sorted(ANIMALS))
    assert score(*files, divide_by=1).holdout.correct == 60


@pytest.mark.parametrize(
    ("shape", "axes", "own", "other"),
    [
        ((3, 4, 6), (0, 2, 3, 1), "channels_first", "channels_last"),
        ((4, 6, 3), (0, 3, 1, 2), "channels_last", "channels_first"),
    ],
)
def test_flat_rows_in_the_other_layout_earn_a_warning_and_are_mended_by_layout(shape, axes, own, other):
    model, predict = linear(*shape)
    x = RANDOM.normal(size=(100, *shape))
    as_taken, swapped = (npz(x=rows.reshape(100, -1), y=predict(x)) for rows in (x, x.transpose(axes)))
    assert any(other in each.message for each in score(model, swapped).findings if each.code == "layout_doubtful")
    assert score(model, swapped, layout=other).holdout.correct == 100
    for silent in (score(model, as_taken), score(model, swapped, layout=own)):
        assert "layout_doubtful" not in codes(silent)


@pytest.mark.parametrize(("layout", "axes"), [("channels_last", (0, 1, 2, 3)), ("channels_first", (0, 3, 1, 2))])
def test_layout_says_how_colour_pictures_are_flattened(layout, axes):
    model, predict = linear(72)
    images = RANDOM.integers(0, 256, (40, 4, 6, 3), dtype="u1")
    labels = predict(images.transpose(axes))
    for holdout in (class_folders(images, labels), npz(x=images, y=labels)):
        assert score(model, holdout, divide_by=1, layout=layout).holdout.correct == 40


def test_options_for_image_files_are_refused_without_any():
    message = refused("invalid_request", passing_on(2), csv(a=[1], b=[2], label=[1]), resize=8, crop=8)
    assert "holds no image files, to which resize and crop could apply" in message


def test_a_second_input_of_images_is_scaled_and_cut_like_the_first():
    image, mask = RANDOM.integers(0, 256, (2, 8, 8), np.uint8)
    total = np.asarray(Image.fromarray(mask).resize((16, 16), Image.Resampling.BILINEAR))[4:12, 4:12].sum()
    holdout = TABLE_WRITERS["parquet"](pd.DataFrame({"image": [picture(image)], "mask": [picture(mask)], "y": total}))
    nodes = [
        node("Flatten", ["mask"], ["flat"]),
        node("ReduceSum", ["flat", "one"], ["sum"]),
        node("Flatten", ["image"], ["other"]),
        node("MatMul", ["other", "zeros"], ["nothing"]),
        node("Add", ["sum", "nothing"], ["y"]),
    ]
    inputs = dict.fromkeys(["image", "mask"], ("f4", ["N", 8, 8, 1]))
    model = graph(nodes, inputs, {"y": ("f4", ["N", 1])}, {"one": [1], "zeros": np.zeros((64, 1), "f4")})
    assert score(model, holdout, image="image", resize=16, crop=8, divide_by=1, tolerance=0).holdout.correct == 1
