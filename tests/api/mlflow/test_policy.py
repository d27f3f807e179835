import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from genscore.errors import GenscoreError
from genscore.files import File
from genscore.policies.champions import OwnOptions
from genscore_api.mlflow import outcomes
from genscore_api.mlflow.artifacts import within_folder
from genscore_api.mlflow.named import Situation
from genscore_api.mlflow.policy import is_outdated, policy_tags, read_policy
from genscore_api.mlflow.registry import Listing, Version

VERSION = Version(model="m", number=10)
SOUND = {
    "genscore.holdout": "sha256:" + "0" * 64,
    "genscore.options": '{"max_error": 0.1, "max_error_increase": 0.01}',
    "genscore.baseline": "champion",
    "genscore.promote_to": "champion",
}


def listing(changes=None, created=1, **aliases):
    tags = {key: value for key, value in (SOUND | (changes or {})).items() if value is not None}
    return Listing(created=created, tags={}, model_tags=tags, aliases=aliases)


def gate_of(policy):
    """The options with which the version is judged."""
    holdout = File(name="holdout.csv", digest=policy.files["holdout"], bytes=1)
    champion = policy.baseline and OwnOptions.among({}, holdout.digest)
    return policy.rules({"holdout": holdout}).options_for({}, ["model"], champion)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"genscore.holdout": None}, "genscore.holdout is missing"),
        ({"genscore.holdout": "holdout.csv"}, "not a digest"),
        ({"genscore.options": None}, "genscore.options is missing"),
        ({"genscore.options": "{'max_error': 0.1}"}, "cannot be read as JSON"),
        ({"genscore.options": "[" * 5000}, "cannot be read as JSON"),
        ({"genscore.options": '{"confidence": 0.9}'}, "nothing to check"),
        ({"genscore.options": '{"max_error": null}'}, "max_error is empty"),
        ({"genscore.options": '{"max_error": NaN}'}, "max_error is 'nan'"),
        ({"genscore.options": '{"max_error": 0.1, "max_error": 0.9}'}, "2 times"),
        ({"genscore.options": '{"max_error": 0.1, "max_gap": 0.1}'}, "needs the train file"),
        ({"genscore.options": '{"max_error": 0.1, "max_overlap": 0}'}, "needs the train file"),
        ({"genscore.options": '{"max_error": 0.1, "max_error_increase": 7}'}, "max_error_increase is '7'"),
        ({"genscore.options": '{"max_error": 0.1, "promote": "on_pass"}'}, "no option 'promote'"),
        ({"genscore.baseline": None}, "needs a baseline"),
        ({"genscore.options": '{"max_error": 0.1, "labels_from": "baseline"}'}, "copies of copies would drift"),
        ({"genscore.baseline": None, "genscore.options": '{"require": "f1>=baseline"}'}, "f1>=baseline needs a base"),
        ({"genscore.options": '{"require": ["roc_auc<=0.9"]}'}, "points the wrong way"),
        ({"genscore.options": '{"max_error": 0.1, "baseline_column": "old"}'}, "stands in for the baseline"),
        ({"genscore.images": "photos.zip"}, "genscore.images is 'photos.zip', not a digest"),
        ({"genscore.baseline": "champoin"}, "Did you mean 'champion'"),
        ({"genscore.baseline": "Champion"}, "Did you mean 'champion'"),
        *(({"genscore.baseline": name}, "cannot be an alias") for name in ("", "@champion", "latest", "v3", "a b")),
        ({"genscore.promote_to": "LATEST"}, "cannot be an alias"),
        *(
            ({key: "x"}, "Did you mean 'genscore.promote_to'")
            for key in ("genscore.promote-to", "Genscore.promote_to", "genscore_promote_to", "gensocre.promote_to")
        ),
    ],
)
def test_a_mistake_is_refused(changes, words):
    with pytest.raises(GenscoreError) as refused:
        read_policy(VERSION, listing(changes))
    assert words in str(refused.value)


def test_other_people_s_tags_are_no_policy():
    assert policy_tags(listing(dict.fromkeys(SOUND) | {"score.baseline": "1", "owner": "genscore"})) == {}


@pytest.mark.parametrize(
    ("aliases", "baseline", "checks"),
    [
        ({"champion": 9}, 9, {"max_error", "max_error_increase"}),
        ({"challenger": 9}, None, {"max_error"}),
        ({"champion": 10}, None, {"max_error"}),
    ],
)
def test_only_another_version_is_a_baseline(aliases, baseline, checks):
    policy = read_policy(VERSION, listing(**aliases))
    assert (policy.baseline and policy.baseline.number, gate_of(policy).gate_limits.keys()) == (baseline, checks)


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ({"require": [" f1>=baseline", "f1>=0.5"], "strict": True}, {"require": ["f1>=0.5"], "strict": True}),
        ({"require": ["disagreement<=0.1"], "strict": True, "baseline_options": {"threshold": 0.3}}, {}),
        ({"require": ["rmse<=baseline*1.02"]}, {"task": "regression"}),
    ],
)
def test_without_a_baseline_only_the_comparisons_are_dropped(options, left):
    policy = read_policy(VERSION, listing({"genscore.options": json.dumps(options)}))
    assert gate_of(policy).model_dump(exclude_defaults=True) == {"name": "m v10", **left}


def test_a_column_may_be_the_baseline():
    options = '{"require": ["disagreement<=0.1"], "baseline_column": "old"}'
    policy = read_policy(VERSION, listing({"genscore.options": options, "genscore.baseline": None}))
    assert gate_of(policy).check_names == ["disagreement<=0.1"]


@pytest.mark.parametrize(
    ("now", "outdated"),
    [
        (listing({"owner": "someone"}, champion=8, other=9), False),
        (listing(champion=9), True),
        (listing(), True),
        (listing(champion=10), False),
        (listing(champion=11), False),
        (listing(created=2, champion=8), True),
        (listing({"genscore.promote_to": "other"}, champion=8), True),
    ],
)
def test_a_verdict_is_outdated_by_what_it_rests_on(now, outdated):
    assert is_outdated(VERSION, listing(champion=8), now) is outdated


def test_what_a_waiting_delivery_of_release_2_recorded_is_under_no_named_policy():
    looked_up = '{"created":1,"tags":{},"model_tags":{"genscore.baseline":"champion"},"aliases":{"champion":2}}'
    submitted = (
        '{"error":null,"g":null,"mec_bits":null,"metrics":{},"checks":null,"evaluation":"e","summary":null,'
        '"verdict":"pending"}'
    )
    situation = Situation.model_validate_json(looked_up)
    assert (situation.policy, situation.aliases) == (None, {"champion": 2})
    tags = outcomes.Outcome.model_validate_json(submitted).tags()
    assert tags == {"genscore.evaluation": "e", "genscore.verdict": "pending"}


@given(st.lists(st.sampled_from(["..", ".", "/", "\\", "a", "\0"]), max_size=8).map("".join))
def test_no_path_leaves_the_folder(location):
    try:
        path = within_folder(location)
    except GenscoreError:
        assert set(location) != {"a"}
    else:
        assert not {"", ".", ".."} & set(path.split("/"))
        assert not {"\\", "\0"} & set(path)


def test_a_long_reason_fits_in_a_tag():
    summary = outcomes.failure(GenscoreError("invalid_request", "No \0 good. " * 10**5, "Mend it.")).summary
    assert summary.startswith("No good.")
    assert len(summary) <= 5000
