"""A refusal leads to its field, in the form's words. No browser is needed to read them."""

import pytest

from genscore.errors import GenscoreError
from genscore_api.web.fields import form_fields
from genscore_api.web.refusals import MistakeError, refusal_of, typed_options
from genscore_schemas.options import Options
from tests.support.scoring import csv, passing_on, score

NOT_THE_FORMS_WORDS = ("curl", "CI variable", "Repeat ", "unable to parse", "should be", "after validation")


def refused(roles=(), **typed):
    with pytest.raises(MistakeError) as raised:
        typed_options(typed, ["model", "holdout", *roles])
    return raised.value.refusal


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("max_error", "15", "max_error takes a number that is above 0 and below 1, not '15'."),
        ("top_k", "2.5", "top_k takes a whole number that is at least 1 and at most 1,000,000, not '2.5'."),
        ("std", "0.2, 0", "std takes 1 or more numbers that are above 0, not '0'."),
        ("size", "224", "size takes 2 whole numbers that are at least 1 and at most 8,192, not '224'."),
        ("classes", "cat", "classes takes 2 or more items, not 'cat'."),
        ("name", "x" * 201, "name takes text of at most 200 characters"),
        ("require", "roc_auc", "roc_auc"),
        ("baseline_options", "{", "cannot be read as JSON"),
        ("baseline_options", '{"crop": 0}', "crop takes a whole number that is at least 1"),
    ],
)
def test_a_mistake_in_one_field_is_shown_beside_it(name, text, words):
    refusal = refused(["baseline"], label="y", **{name: text})
    assert words in refusal.detail
    assert (refusal.fields, refusal.beside_its_field) == ([name], True)


def test_two_conditions_on_one_line_are_told_apart_in_the_forms_way():
    assert refused(require="accuracy>=0.8, macro_f1>=0.8").hint.endswith("write one on each line.")


@pytest.mark.parametrize("name", Options.model_fields)
@pytest.mark.parametrize("text", ["-7.5", "x" * 300, "[[1]]", ","])
def test_no_field_is_refused_in_the_words_of_the_api_or_of_pydantic(name, text):
    try:
        options = typed_options({name: text}, ["model", "holdout", "train", "baseline"])
    except MistakeError as error:
        refusal = error.refusal
    else:
        assert name in options.model_fields_set
        return
    assert name in refusal.fields
    assert [words for words in NOT_THE_FORMS_WORDS if words in refusal.detail + refusal.hint] == []


@pytest.mark.parametrize(
    ("typed", "fields"),
    [
        ({"max_error": "0.1", "min_accuracy": "0.9", "name": "a"}, ["max_error", "min_accuracy"]),
        ({"max_gap": "0.1", "label": "y"}, ["max_gap", "train"]),
        ({"max_slice_error": "0.1"}, ["max_slice_error", "slice_by"]),
    ],
)
def test_fields_that_do_not_fit_together_are_all_marked(typed, fields):
    assert refused(**typed).fields == fields


@pytest.mark.parametrize(
    ("holdout", "options", "fields"),
    [
        (csv(a=[1], b=[2], c=[3], label=[0]), {}, ["ignore", "features"]),
        (csv(a=[1], b=[2], kind=[0]), {}, ["label"]),
        (csv(a=[1], b=[2], label=[0]), {"crop": 2, "resize": 2}, ["resize", "crop"]),
        (b"a,b,label\n", {}, ["holdout"]),
        (csv(a=[1, 3], b=[2, 1], label=[0, 1]), {"train": b"a,b,label\n"}, ["train"]),
    ],
)
def test_a_refusal_of_the_files_leads_to_the_fields_at_fault(holdout, options, fields):
    with pytest.raises(GenscoreError) as raised:
        score(passing_on(2), holdout, **options)
    assert refusal_of(raised.value.problem).fields == fields


@pytest.mark.parametrize("items", [["a", "b"], ["a, b"], [" a"], ["[1]"], ["[kg]", "b"], ["a\nb"], ["", "b"], ["1"]])
def test_a_list_is_read_back_as_it_was_filled_in(items):
    fields = form_fields({"features": items}).groups["Columns"]
    (text,) = (field.text for field in fields if field.name == "features")
    assert typed_options({"features": text}, []).features == items
