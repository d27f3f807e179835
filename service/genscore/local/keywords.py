"""The options as keyword arguments, for type checkers and editors. A test holds them to `Options`."""

from collections.abc import Collection
from typing import TypedDict

from genscore_schemas.options import Method, Task, TreeRule


class Keywords(TypedDict, total=False):
    label: str
    features: Collection[str]
    ignore: Collection[str]
    classes: Collection[str | float]
    task: Task
    tolerance: float
    output: str
    threshold: float
    top_k: int
    divide_by: float
    mean: float | Collection[float]
    std: float | Collection[float]
    resize: int
    crop: int
    confidence: float
    tree_rule: TreeRule
    slice_by: Collection[str]
    group: str
    batch_size: int
    name: str
    tags: Collection[str]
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
