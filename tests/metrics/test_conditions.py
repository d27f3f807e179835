import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from genscore.errors import GenscoreError
from genscore.gate.conditions import parse_conditions, task_asked_for
from genscore.options import parse_options
from genscore.tasks import METRICS


def refusal(*conditions, has_baseline=True, **options):
    with pytest.raises(GenscoreError) as refused:
        parse_options({"require": list(conditions), **options}, ["baseline"] if has_baseline else [])
    return refused.value.problem


@pytest.mark.parametrize(
    ("text", "key", "factor", "limit", "in_each_slice"),
    [
        ("roc_auc>=0.9", "roc_auc", 0, 0.9, False),
        (" roc_auc >= .9 ", "roc_auc", 0, 0.9, False),
        ("recall[fraud]>=0.6", "recall[fraud]", 0, 0.6, False),
        ("f1[>50K]>=0.6", "f1[>50K]", 0, 0.6, False),
        ("precision[age [18, 30] years] >= 0.6", "precision[age [18, 30] years]", 0, 0.6, False),
        ("recall[-1]>=baseline-1e-2 in each slice", "recall[-1]", 1, -0.01, True),
        ("rmse<=baseline*1.02", "rmse", 1.02, 0, False),
        ("mae <= baseline * 0.9 + 2", "mae", 0.9, 2, False),
        ("log_loss<=baseline", "log_loss", 1, 0, False),
        ("mae<=20 in each slice", "mae", 0, 20, True),
        ("r2>=-0.5", "r2", 0, -0.5, False),
    ],
)
def test_forms(text, key, factor, limit, in_each_slice):
    (condition,) = parse_conditions([text, text])
    assert (condition.name, condition.key) == (text.strip(), key)
    assert (condition.factor, condition.limit, condition.in_each_slice) == (factor, limit, in_each_slice)


@pytest.mark.parametrize(
    ("text", "cause", "shown"),
    [
        ("roc_auc", "no limit", "'require=roc_auc>=0.9'"),
        ("recall[fraud]", "no limit", "shell"),
        ("0.9", "metric", "roc_auc>=0.9"),
        ("rocauc>=0.5", "metric", "Did you mean 'roc_auc'?"),
        ("RMSE<=5", "metric", "Did you mean 'rmse'?"),
        ("error<=0.1", "metric", "max_error"),
        ("roc_auc<=0.99", "wrong way", "roc_auc>=0.9"),
        ("mae>=baseline", "wrong way", "mae<=0.1"),
        ("roc_auc>=90", "below 1", "fraction"),
        ("roc_auc>=0", "either end", "roc_auc>=0.9"),
        ("disagreement<=0", "either end", "disagreement<="),
        ("wape<=15", "below 2", "fraction"),
        ("mae<=-1", "above 0", "mae<="),
        ("mae<=1e999", "range", "mae<="),
        ("r2>=1", "below 1", "r2>="),
        ("recall>=baseline-5", "above -1", "fraction"),
        ("rmse<=baseline*102", "factor", "baseline*1.02"),
        ("recall>=baseline*0.02", "factor", "baseline*1.02"),
        ("disagreement<=baseline", "twice", "disagreement<=0.1"),
        ("roc_auc[1]>=0.9", "class", "recall[fraud]"),
        *(
            (text, "cannot be read", "'roc_auc>=baseline-0.01'")
            for text in (
                "roc_auc>=",
                "roc_auc>0.9",
                "roc_auc=0.9",
                "roc_auc=>0.9",
                "roc_auc>=nan",
                "roc_auc>=90%",
                "roc_auc>=0,9",
                "roc_auc>=0.1,recall>=0.999",
                "roc_auc>=0.1\nrecall>=0.999",
                "roc_auc>=0.9*baseline",
                "roc_auc>=0.9 in each class",
                "roc_auc[]>=0.9",
            )
        ),
    ],
)
def test_a_mistake_is_refused_with_a_right_condition(text, cause, shown):
    problem = refusal(text)
    assert (problem.code, problem.status) == ("invalid_request", 422)
    assert cause in problem.detail
    assert shown in problem.hint


@pytest.mark.parametrize(
    ("conditions", "options", "named"),
    [
        (["roc_auc>=baseline"], {"has_baseline": False}, "baseline_column"),
        (["disagreement<=0.1"], {"has_baseline": False}, "baseline_column"),
        (["roc_auc>=0.9 in each slice"], {}, "slice_by"),
        (["top_k_accuracy>=0.9"], {}, "top_k"),
        (["roc_auc>=0.9", "mae<=1"], {}, "classifier"),
        (["accuracy>=0.9"], {"tolerance": 1}, "min_accuracy"),
        (["mae<=1"], {"task": "classification"}, "regressor"),
    ],
)
def test_a_condition_without_what_it_needs_is_refused(conditions, options, named):
    problem = refusal(*conditions, **options)
    assert problem.code == "invalid_request"
    assert named in problem.hint


def test_only_a_check_that_counts_rows_needs_a_tolerance():
    parse_options({"require": "mae<=1", "max_mec": 9, "max_overlap": 0}, ["train"])
    assert refusal("mae<=1", min_g=1).code == "tolerance_required"
    assert refusal("disagreement<=0.1", task="regression").code == "tolerance_required"
    assert [task_asked_for([text]) for text in ("wape<=0.2", "disagreement<=0.1", "f1>=0.5")] == [
        "regression",
        None,
        None,
    ]


@pytest.mark.parametrize("name", METRICS)
def test_the_conditions_that_a_refusal_shows_are_accepted(name):
    shown = refusal(f"{name}>").hint.split("'")[1::2]
    assert {condition.metric for condition in parse_conditions(shown)} == {METRICS[name]}


@given(st.lists(st.sampled_from([*METRICS, *"[]<>=*+-. e,01", ">=", "<=", "0.5", "baseline", " in each slice"])))
def test_any_text_is_a_condition_or_a_refusal(pieces):
    try:
        (condition,) = parse_conditions(["".join(pieces)])
    except GenscoreError:
        return
    assert (">=" if condition.measure.higher_is_better else "<=") in condition.name


def test_parsing_loads_no_heavy_library():
    script = "import sys, genscore.gate.conditions; print({'pyarrow', 'scipy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
