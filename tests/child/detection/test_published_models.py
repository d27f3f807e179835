"""A published detector against transformers and pycocotools. It needs torch, transformers, timm and a download."""

import io

import numpy as np
import pytest
from PIL import Image, ImageOps
from sklearn.datasets import load_sample_images

import genscore
from tests.support.detectors import aps_of, by_pycocotools, coco, coco_results, zipped

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

THRESHOLD = 0.1


def photographs():
    """Of several shapes, one of them wide enough to reach the longest edge."""
    temple, flower = map(Image.fromarray, load_sample_images().images)
    crops = [temple.crop((0, 230, 640, 427)), temple.crop((60, 0, 380, 427)), flower.crop((120, 40, 500, 420))]
    return [temple, flower, ImageOps.mirror(temple), *crops]


def export(network, folder):
    """As Optimum does: with `pixel_values` of any size, and no mask."""
    torch = pytest.importorskip("torch")

    class Outputs(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.network = network

        def forward(self, pixel_values):
            found = self.network(pixel_values)
            return found.logits, found.pred_boxes

    names = {"input_names": ["pixel_values"], "output_names": ["logits", "pred_boxes"]}
    axes = {"pixel_values": {0: "batch", 2: "height", 3: "width"}}
    example = (torch.rand(2, 3, 96, 128),)
    torch.onnx.export(Outputs().eval(), example, folder / "model.onnx", dynamo=False, dynamic_axes=axes, **names)


def test_detr_resnet_50(tmp_path):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    pytest.importorskip("timm")  # for its backbone
    name, folder = "facebook/detr-resnet-50", tmp_path / "export"
    processor = transformers.DetrImageProcessorPil.from_pretrained(name)
    network = transformers.AutoModelForObjectDetection.from_pretrained(name, attn_implementation="eager").eval()
    network.config.save_pretrained(folder)
    processor.save_pretrained(folder)
    export(network, folder)

    photos, boxes = photographs(), []
    for photo in photos:
        with torch.no_grad():
            outputs = network(**processor(photo, return_tensors="pt"))
        (found,) = processor.post_process_object_detection(outputs, threshold=0, target_sizes=[photo.size[::-1]])
        each = zip(found["labels"].tolist(), found["scores"].tolist(), found["boxes"].tolist(), strict=True)
        boxes.append([(label, score, x, y, right - x, bottom - y) for label, score, (x, y, right, bottom) in each])

    # The objects are the model's own boxes, moved at random, so that the least slip changes some match.
    random = np.random.default_rng(0)
    objects = [
        [
            (label, *(bbox + random.normal(0, 0.06, 4) * np.tile(bbox[2:], 2)))
            for label, score, *bbox in own
            if score > THRESHOLD
        ]
        for own in boxes
    ]
    document = coco(objects, {number: label for number, label in network.config.id2label.items() if label != "N/A"})
    files = {"instances.json": document}
    for image, photo in zip(document["images"], photos, strict=True):
        image["width"], image["height"] = photo.size
        photo.save(content := io.BytesIO(), "PNG")
        files[image["file_name"]] = content.getvalue()
    (tmp_path / "holdout.zip").write_bytes(zipped(files))

    report = genscore.evaluate(folder, tmp_path / "holdout.zip")
    aps = aps_of(by_pycocotools(document, coco_results(boxes)))
    expected = [np.nanmean(each) for each in (aps, aps[0], aps[5])]
    print(f"{len(document['annotations'])} objects; map, map50 and map75 in transformers and pycocotools: {expected}")
    assert len(document["annotations"]) > 20
    assert [report.metrics[each].value for each in ("map", "map50", "map75")] == pytest.approx(expected, abs=1e-6)
