"""The options as keyword arguments, for type checkers and editors. A test holds them to `Options`."""

from collections.abc import Collection, Mapping
from typing import TypedDict

from genscore_schemas.options import Channels, Device, Interpolation, Layout, Method, Task, TreeRule


class Keywords(TypedDict, total=False):
    label: str
    labels: Collection[str]
    ignore_label: str | int
    header: bool
    id: str
    features: Collection[str]
    ignore: Collection[str]
    classes: Collection[str | float]
    positive_class: str | float
    task: Task
    tolerance: float
    output: str
    threshold: float
    top_k: int
    text: Collection[str]
    max_length: int
    image: str
    divide_by: float
    mean: float | Collection[float]
    std: float | Collection[float]
    resize: int
    crop: int
    size: Collection[int]
    interpolation: Interpolation
    channels: Channels
    layout: Layout
    baseline_options: Mapping[str, object]
    baseline_column: str
    baseline_score_column: str
    confidence: float
    tree_rule: TreeRule
    slice_by: Collection[str]
    find_slices: bool
    weight: str
    group: str
    batch_size: int
    device: Device
    name: str
    tags: Collection[str]
    require: Collection[str]
    max_error: float
    min_accuracy: float
    min_g: float
    max_mec: int
    min_recall: float
    max_slice_error: float
    max_gap: float
    max_overlap: float
    max_error_increase: float
    method: Method
    planned_uses: int
    strict: bool
    accept: Collection[str]
