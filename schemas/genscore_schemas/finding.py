"""Something that the reader of a report should know before trusting it."""

from typing import Literal

from genscore_schemas.base import Schema

WARNING_CODES = (
    "baseline_is_model",
    "baseline_not_above_chance",
    "baseline_shares_options",
    "batch_dependent",
    "capacity_estimated",
    "category_codes",
    "class_never_predicted",
    "classes_look_permuted",
    "column_order_differs",
    "duplicate_rows",
    "empty_feature",
    "errors_in_runs",
    "holdout_reused",
    "independent_scores",
    "layout_doubtful",
    "low_confidence",
    "memorized_training_set",
    "missing_classes",
    "missing_values_not_routed",
    "nan_input_hidden",
    "no_better_than_mean",
    "non_finite_output",
    "not_above_chance",
    "outputs_disagree",
    "p_value_ignores_groups",
    "pixels_not_prepared",
    "rows_without_answers",
    "single_class",
    "threshold_doubtful",
    "train_overlap",
    "train_worse_than_holdout",
    "training_mode",
    "unknown_categories",
    "unknown_labels",
    "validation_better_than_holdout",
    "wide_tolerance",
)
"""Every code that a warning can have, and so all that the option `accept` takes."""


class Finding(Schema):
    """A remark on the model or the data."""

    code: str
    """A stable name for programs to act on."""
    severity: Literal["info", "warning"]
    """A warning means that a number in the report may mislead."""
    message: str
