"""The table of findings: how severe each is, and which checks of a gate it stops."""

from dataclasses import dataclass
from enum import Enum, Flag, auto
from typing import Literal

from genscore_schemas.finding import Finding


class Checks(Flag):
    """The kinds of check that a warning can bear on. A check can be of several."""

    BOUNDED = auto()
    NEED_COPIES = auto()
    """They do not pass when each repeated row counts once."""
    SHARE_RIGHT = auto()
    """On the share of rows or answers that are right."""
    PREDICTIONS = auto()
    """With a bound on what the model predicts, and not on its scores."""
    BASELINE = auto()
    BASELINE_PREDICTIONS = auto()
    DISAGREEMENT = auto()
    MIN_RECALL = auto()
    MAX_GAP = auto()
    MIN_G = auto()
    MAX_MEC = auto()


NO_CHECKS = Checks(0)
_A_GUESS_MAY_PASS = Checks.SHARE_RIGHT | Checks.MIN_G


@dataclass(frozen=True, eq=False)
class _Info:
    """Worth knowing, but no figure misleads because of it."""

    meaning: str


@dataclass(frozen=True, eq=False, kw_only=True)
class _Warning:
    stops: Checks
    """Those that it could have flattered, or whose bound it could have narrowed."""
    cause: str
    remedy: str
    """With `cause`: a clause each, for a check's message and the summary."""


class FindingKind(Enum):
    """A member's name is the finding's code."""

    # The score
    not_above_chance = _Warning(
        stops=_A_GUESS_MAY_PASS,
        cause="the model is not clearly better than always guessing the commonest label",
        remedy="check how it is fed and read, or gate on a metric that a guess cannot meet",
    )
    classes_look_permuted = _Warning(
        stops=NO_CHECKS,
        cause="the model's classes seem to stand for other labels than they were matched with",
        remedy="set classes",
    )
    # A model that is well above chance has still earned its pass, and `not_above_chance` stops any other.
    limit_met_by_chance = _Warning(
        stops=NO_CHECKS,
        cause="a model that knows nothing would meet a limit too",
        remedy="raise the limit, or gate on fewer of the first candidates",
    )
    default_tolerance = _Info("a regression's right rows are counted within a tolerance that nobody set")
    no_better_than_mean = _Warning(
        stops=NO_CHECKS,
        cause="the model is no closer than always guessing the mean",
        remedy="check its column order and scaling",
    )
    wide_tolerance = _Warning(
        stops=_A_GUESS_MAY_PASS,
        cause="the tolerance is so wide that always guessing the mean would be right on most rows",
        remedy="set a tighter tolerance",
    )
    class_never_predicted = _Warning(
        stops=_A_GUESS_MAY_PASS,
        cause="the model never predicts one of its classes",
        remedy="gate on a metric that counts each class, such as macro_f1",
    )
    no_boxes = _Warning(
        stops=_A_GUESS_MAY_PASS,
        cause="the model gives no box at all",
        remedy="check how it was quantised, and how it is fed",
    )
    non_finite_output = _Warning(
        stops=NO_CHECKS,
        cause="some outputs are NaN or infinite",
        remedy="look for missing or extreme inputs",
    )
    unknown_labels = _Warning(
        stops=NO_CHECKS,
        cause="some rows have labels that cannot be predicted",
        remedy="correct those labels, or name the classes with classes",
    )
    miscalibrated = _Info("the positive class occurs clearly more or less often than its probabilities say")
    biased = _Info("the predictions add up to clearly more or less than the labels")
    low_confidence = _Warning(
        stops=Checks.BOUNDED,
        cause="the confidence is low",
        remedy="for a 5% risk, set confidence to 0.95",
    )

    # The holdout
    duplicate_rows = _Warning(
        stops=Checks.NEED_COPIES,
        cause="some holdout rows are repeats",
        remedy="remove the copies, or tell look-alikes apart with id",
    )
    errors_in_runs = _Warning(
        stops=Checks.BOUNDED,
        cause="errors come in runs, so the rows are not independent and the intervals are too narrow",
        remedy="name the rows that belong together with group",
    )
    train_overlap = _Warning(
        stops=Checks.BOUNDED,
        cause="part of the holdout is also in the training set",
        remedy="remove those rows, tell look-alikes apart with id, or allow that share with max_overlap",
    )
    rows_without_answers = _Warning(
        stops=_A_GUESS_MAY_PASS,
        cause="some rows have no scored answer, and so count as right",
        remedy="remove them",
    )
    holdout_reused = _Warning(
        stops=Checks.BOUNDED,
        cause="this holdout has been used more often than planned",
        remedy="collect a fresh holdout",
    )
    single_class = _Warning(
        stops=_A_GUESS_MAY_PASS | Checks.MIN_RECALL,
        cause="every holdout row has the same label",
        remedy="add rows of the other classes",
    )
    missing_classes = _Warning(
        stops=Checks.MIN_RECALL,
        cause="the holdout has no rows of some of the model's classes",
        remedy="add rows of every class",
    )
    holdout_too_small_for_g = _Info("there are no more distinct rows than bits, so G cannot exceed 1")
    slices_not_searched = _Info("the search for weak slices could not run")
    index_column_dropped = _Info("a pandas or R index column was left out")

    # The other files
    memorized_training_set = _Warning(
        stops=NO_CHECKS,
        cause="the model seems to have memorized its training set",
        remedy="try a smaller model or more training data",
    )
    overfit = _Info("the model does clearly better on its training set")
    shifted = _Info("the model does clearly better on its training set, whose data differs from the holdout's")
    training_bound = _Info("the training error alone bounds the true error")
    train_worse_than_holdout = _Warning(
        stops=_A_GUESS_MAY_PASS | Checks.MAX_GAP,
        cause="the model does worse on its training set than on the holdout",
        remedy="check that the files are not swapped, and that the holdout is as hard as real data",
    )
    validation_better_than_holdout = _Warning(
        stops=NO_CHECKS,
        cause="the validation set makes the model look better than it is",
        remedy="quote the holdout's figure",
    )
    capacity_exceeds_training_set = _Info("the model could store its training labels")
    parameters_exceed_training_set = _Info("a network of this size could fit any labels")
    baseline_is_model = _Warning(
        stops=Checks.BASELINE,
        cause="the baseline is the same file as the model",
        remedy="send the model that is in production",
    )
    baseline_shares_options = _Warning(
        stops=Checks.BASELINE,
        cause="the baseline was given options of the model's, which may not be its own",
        remedy="send its own as baseline_options, even if they are the same",
    )
    baseline_did_better = _Warning(
        stops=Checks.BASELINE,
        cause="the baseline did better on these rows when it was fed otherwise",
        remedy="say in baseline_options how the baseline is to be fed",
    )
    baseline_not_above_chance = _Warning(
        stops=Checks.BASELINE,
        cause="the baseline is no better than a guess, so beating it proves little",
        remedy="check how it is fed and read, and correct that with baseline_options",
    )
    scores_differ = _Warning(
        stops=Checks.DISAGREEMENT,
        cause="the model's scores order the rows differently from the baseline's",
        remedy="check the export, or also gate on score_change, or for a detector on precision and recall",
    )
    p_value_ignores_groups = _Warning(
        stops=NO_CHECKS,
        cause="the difference from the baseline is less certain than its p-value says",
        remedy="use a check against the baseline",
    )

    # The model
    capacity_estimated = _Warning(
        stops=Checks.MAX_MEC | Checks.MIN_G,
        cause="the capacity is only an estimate, so G may be wrong",
        remedy="see in capacity.layers which part has no rule",
    )
    batch_dependent = _Warning(
        stops=NO_CHECKS,
        cause="a row's prediction depends on the other rows in its batch, or on chance",
        remedy="set batch_size to the one used in production",
    )
    training_mode = _Warning(
        stops=Checks.BOUNDED,
        cause="the model was exported in training mode",
        remedy="export it again in evaluation mode",
    )
    # Cut at 0, probabilities call every row positive, which is a perfect recall.
    threshold_doubtful = _Warning(
        stops=Checks.PREDICTIONS,
        cause="the model's score may have been cut at the wrong threshold",
        remedy="set threshold",
    )
    empty_feature = _Warning(
        stops=NO_CHECKS,
        cause="a feature column has no value in any row",
        remedy="check how the file was exported",
    )
    column_order_differs = _Warning(
        stops=NO_CHECKS,
        cause="the files disagree on the order of the columns",
        remedy="list them in features, in the order of training",
    )
    nan_input_hidden = _Warning(
        stops=NO_CHECKS,
        cause="some rows lack a feature, which the model may not have been built for",
        remedy="fill in the missing values as in training",
    )
    outputs_disagree = _Warning(
        stops=NO_CHECKS,
        cause="the output that was scored disagrees with the model's own label",
        remedy="leave output out",
    )
    independent_scores = _Warning(
        stops=NO_CHECKS,
        cause="the model's scores look like separate tags, which need task=multilabel",
        remedy="give a label for each tag",
    )
    unknown_categories = _Warning(
        stops=NO_CHECKS,
        cause="many cells match none of the model's categories",
        remedy="spell them as in training, and check the order of the columns",
    )
    missing_values_not_routed = _Warning(
        stops=NO_CHECKS,
        cause="the exported trees do not route missing values",
        remedy="fill them in, or train with an imputer",
    )
    category_codes = _Warning(
        stops=NO_CHECKS,
        cause="the trees learned a column's codes, but were given its values",
        remedy="save the column's codes in the file",
    )
    # The figures are true of the file that would be deployed, so none is flattered.
    export_differs = _Warning(
        stops=NO_CHECKS,
        cause="the exported file seems to answer otherwise than the model that it was made from",
        remedy="compare the two on a few rows, and export it again",
    )
    layout_doubtful = _Warning(
        stops=NO_CHECKS,
        cause="the pixels may be in the other layout",
        remedy="set layout",
    )
    pixels_not_prepared = _Warning(
        stops=NO_CHECKS,
        cause="the arrays look like pixels that have not been prepared",
        remedy="send the pictures, or set divide_by, mean and std",
    )
    partly_on_cpu = _Info("some operators did not run on the GPU")

    @property
    def severity(self) -> Literal["info", "warning"]:
        return "warning" if self in WARNINGS else "info"

    def found(self, message: str) -> Finding:
        return Finding(code=self.name, severity=self.severity, message=message)


WARNINGS = {kind: kind.value for kind in FindingKind if isinstance(kind.value, _Warning)}
