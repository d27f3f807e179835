"""Read preprocessor_config.json as transformers' image processors of the ViT, ConvNext, CLIP and DETR styles do."""

import re
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field, PositiveFloat

from genscore.child.graph.companions import PREPROCESSOR_CONFIG, Companions, Settings, broken
from genscore.contract.feeds import Pixels
from genscore.errors import GenscoreError, blamed, quoted
from genscore_schemas.options import Interpolation

_Side = Annotated[int, Field(ge=1, le=2**14)]
_Size = _Side | tuple[_Side, _Side] | dict[str, _Side | None]

_INTERPOLATIONS: dict[int, Interpolation] = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}
_WARPED_FROM = 384
"""ConvNext stretches an image to this size or more, and crops it to any smaller one."""

_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
_CLIP = {"image_mean": [0.48145466, 0.4578275, 0.40821073], "image_std": [0.26862954, 0.26130258, 0.27577711]}
_SHORTER_SIDE_AND_CROP = {"default_to_square": False, "do_center_crop": True}
_FOR_BOXES = {"is_for_boxes": True, "default_to_square": False, **_IMAGENET}
_DETR = {"size": {"shortest_edge": 800, "longest_edge": 1333}, "max_size": 1333, **_FOR_BOXES}
# What each kind of processor does where its file is silent, beside the defaults of `Processor`.
_KINDS: dict[str, dict[str, Any]] = {
    "vit": {},
    "deit": {"size": 256, "resample": 3, "do_center_crop": True},
    "beit": {"resample": 3},
    "siglip": {"resample": 3},
    "segformer": {"size": 512, **_IMAGENET},
    "convnext": {"size": 384, "resample": 3, "default_to_square": False, "crop_pct": 0.875},
    "clip": {"resample": 3, **_SHORTER_SIDE_AND_CROP, **_CLIP},
    "bit": {"resample": 3, **_SHORTER_SIDE_AND_CROP, **_CLIP},
    "mobilenetv1": {"size": 256, **_SHORTER_SIDE_AND_CROP},
    "mobilenetv2": {"size": 256, **_SHORTER_SIDE_AND_CROP},
    **dict.fromkeys(["detr", "conditionaldetr", "deformabledetr"], _DETR),
    "yolos": {"side_multiple": 16, **_DETR},
    "rtdetr": {"size": {"height": 640, "width": 640}, "do_normalize": False, **_FOR_BOXES},
}
# Old files do not name their processor, and transformers goes by the model's type.
_KIND_OF_MODEL = {
    **dict.fromkeys(["swin", "swinv2", "vit_mae", "vit_msn"], "vit"),
    **dict.fromkeys(["resnet", "regnet", "convnextv2", "cvt"], "convnext"),
    **dict.fromkeys(["rt_detr_v2", "d_fine"], "rtdetr"),
    "table-transformer": "detr",
}
_CHANGE_NO_PIXEL = {
    *("image_processor_type", "feature_extractor_type", "processor_class", "transformers_version", "auto_map"),
    *("do_convert_rgb", "data_format", "input_data_format", "return_tensors", "device", "disable_grouping"),
    *("image_seq_length", "backend", "do_reduce_labels", "reduce_labels"),
}
# A detector's processor pads only to the largest picture of a batch, and those in a batch here have one size.
_CHANGE_NO_PIXEL_OF_A_DETECTOR = {
    *("do_pad", "pad_and_return_pixel_mask", "size_divisor"),
    *("format", "do_convert_annotations", "return_segmentation_masks"),
}


class Processor(Settings):
    do_resize: bool = True
    size: _Size = 224
    default_to_square: bool = True
    resample: int = 2
    crop_pct: Annotated[float, Field(ge=0.01)] | None = None
    do_center_crop: bool = False
    crop_size: _Size = 224
    do_rescale: bool = True
    rescale_factor: PositiveFloat = 1 / 255
    do_normalize: bool = True
    image_mean: float | Annotated[list[float], Field(min_length=1)] = 0.5
    image_std: PositiveFloat | Annotated[list[PositiveFloat], Field(min_length=1)] = 0.5

    @property
    def divide_by(self) -> float:
        return round(1 / self.rescale_factor, 9) if self.do_rescale else 1

    @property
    def mean(self) -> list[float] | None:
        return _as_list(self.image_mean) if self.do_normalize else None

    @property
    def std(self) -> list[float] | None:
        return _as_list(self.image_std) if self.do_normalize else None

    @property
    def idle_settings(self) -> set[str]:
        return _CHANGE_NO_PIXEL

    def pixels(self, channels: int) -> Pixels:
        """transformers turns an image upright as it loads it, and rounds a centre crop's margins down."""
        crop = _height_and_width("crop_size", self.crop_size) if self.do_center_crop else None
        pixels = Pixels(channels, crop=crop, crop_rounds_down=True, upright=True)
        if not self.do_resize:
            return pixels
        if self.resample not in _INTERPOLATIONS:
            raise _lacking(f"resample to {self.resample}")
        pixels = replace(pixels, interpolation=_INTERPOLATIONS[self.resample])
        edge = self._shortest_edge()
        if edge is None and self.crop_pct is None:
            return replace(pixels, size=_height_and_width("size", self.size))
        if edge is None:
            raise _lacking("crop_pct beside a size that is no shortest_edge")
        if self.crop_pct is None:
            return replace(pixels, shortest_edge=edge)
        if crop not in (None, (edge, edge)):
            raise _lacking("both crop_pct and do_center_crop")
        if edge >= _WARPED_FROM:
            return replace(pixels, size=(edge, edge))
        return replace(pixels, shortest_edge=int(edge / self.crop_pct), crop=(edge, edge))

    def _shortest_edge(self) -> int | None:
        if isinstance(self.size, dict):
            return self.size["shortest_edge"] if _given(self.size) == {"shortest_edge"} else None
        return self.size if isinstance(self.size, int) and not self.default_to_square else None


class DetectorProcessor(Processor):
    max_size: _Side | None = None
    """The longest edge, in files whose `size` is one number."""
    side_multiple: _Side = 1

    @property
    def idle_settings(self) -> set[str]:
        return _CHANGE_NO_PIXEL | _CHANGE_NO_PIXEL_OF_A_DETECTOR

    def pixels(self, channels: int) -> Pixels:
        size = self.size
        if isinstance(size, int):
            size = {"shortest_edge": size, "longest_edge": self.max_size}
        if not isinstance(size, dict) or _given(size) != {"shortest_edge", "longest_edge"}:
            return super().pixels(channels)
        pixels = Processor.pixels(self.model_copy(update={"size": size["shortest_edge"]}), channels)
        return replace(pixels, longest_edge=size["longest_edge"], side_multiple=self.side_multiple)


def read_processor(companions: Companions) -> Processor | None:
    if PREPROCESSOR_CONFIG not in companions:
        return None
    given = companions.read(PREPROCESSOR_CONFIG, Settings).model_extra or {}
    defaults = _defaults(given, companions.config.model_type).copy()
    kind = DetectorProcessor if defaults.pop("is_for_boxes", False) else Processor
    processor = companions.read(PREPROCESSOR_CONFIG, kind, defaults)
    for name, value in (processor.model_extra or {}).items():
        if value not in (False, {}, []) and name not in processor.idle_settings and not name.startswith("_"):
            raise _lacking(quoted(name))
    return processor


def _defaults(given: dict[str, Any], model_type: str) -> dict[str, Any]:
    named = given.get("image_processor_type") or given.get("feature_extractor_type")
    if named is None:
        kind = _KIND_OF_MODEL.get(model_type, model_type.replace("_", "")) or "vit"
    else:
        kind = re.sub("(ImageProcessor(Fast|Pil)?|FeatureExtractor)$", "", str(named)).lower()
    if kind not in _KINDS:
        raise _lacking(f"image_processor_type to {quoted(named or model_type)}")
    if "crop_pct" in given and kind != "convnext":
        raise _lacking("crop_pct for a processor other than ConvNext's")
    return _KINDS[kind]


def _height_and_width(name: str, size: _Size) -> tuple[int, int]:
    if not isinstance(size, dict):
        return (size, size) if isinstance(size, int) else size
    if others := sorted(_given(size) - {"height", "width"}, key=lambda key: key == "shortest_edge"):
        raise _lacking(f"{quoted(others[0])} in its {name}")
    height, width = size.get("height"), size.get("width")
    if not height or not width:
        raise broken(PREPROCESSOR_CONFIG, f"has a {name} without a height and a width")
    return height, width


def _given(size: dict[str, int | None]) -> set[str]:
    return {key for key, side in size.items() if side}


def _as_list(values: float | list[float]) -> list[float]:
    return values if isinstance(values, list) else [values]


def _lacking(setting: str) -> GenscoreError:
    return GenscoreError(
        "model_unsupported",
        f"The model's {PREPROCESSOR_CONFIG} sets {setting}, which genscore does not implement.",
        f"Leave that file out, or move it from beside the graph, and set {blamed('size')}, {blamed('resize')}, "
        f"{blamed('crop')}, {blamed('divide_by')}, {blamed('mean')} and {blamed('std')}. "
        "Or send the prepared arrays as npz.",
    )
