"""Who becomes the champion, and how it is fed."""

import json

import pytest

from tests.support.samples import table
from tests.support.scoring import csv
from tests.support.service import digest_of, refusal
from tests.support.team import BAD, GOOD, POLICY, twin

BEATS_THE_CHAMPION = ["accuracy>=0.6", "accuracy>=baseline-0.01"]
ROWS = range(2000)
SWAPPED = ["b", "a"]
"""So fed, `GOOD` and `BAD` change places."""


def baselines_right_rows(evaluation):
    return evaluation["report"]["baseline"]["correct"]


def test_by_default_only_an_admin_promotes_and_only_a_pass_of_this_policy(team):
    team.store()
    passed, failed = team.judged(GOOD), team.judged(BAD, 412)
    elsewhere = team.service.post("/v1/gate", team.writer, model=BAD, holdout=table(99), max_error=0.9).json()
    team.store(address="/v1/policies/lax", require="accuracy>=0.1")
    lax = team.service.post("/v1/policies/lax/gate", team.ci, model=BAD).json()
    for evaluation in (failed, elsewhere, lax):
        refusal(team.promote(evaluation), "conflict", 409)
    assert team.champion() is None

    promoted = team.promote(passed).json()
    assert (promoted["version"], promoted["champion"]["evaluation"]) == (1, passed["id"])
    assert baselines_right_rows(team.judged(BAD, 412)) == 1900


def test_a_model_whose_files_are_gone_cannot_be_promoted(team):
    team.store()
    passed = team.judged(GOOD)
    team.delete(f"/v1/files/{digest_of(GOOD)}")
    assert "deleted" in refusal(team.promote(passed), "conflict", 409)


def test_a_champion_that_came_with_the_policy_never_takes_a_pipelines_options(team):
    team.store(require=BEATS_THE_CHAMPION, baseline=GOOD)
    assert baselines_right_rows(team.judged(twin(BAD, 1), features=SWAPPED)) == 1900


def test_it_stays_fed_as_it_was_until_baseline_options_say_otherwise(team):
    team.store(require=BEATS_THE_CHAMPION, baseline=BAD, features=SWAPPED)
    team.store(require=BEATS_THE_CHAMPION, features=["a", "b"])
    assert baselines_right_rows(team.judged(GOOD)) == 1900
    team.store(require=BEATS_THE_CHAMPION, baseline_options=json.dumps({"features": ["a", "b"]}))
    assert baselines_right_rows(team.judged(GOOD)) == 1333


def test_a_promoted_champion_keeps_its_own_columns_on_a_new_holdout(team):
    wide = {"a_wrong": range(0, 2000, 20), "b_wrong": range(0, 2000, 3), "year": lambda _: "2026"}
    team.store(holdout=table(2000, **wide), promote="on_pass")
    team.judged(GOOD, ignore="year")
    team.store(holdout=table(2000, **wide, start=5000, month=lambda _: "1"), require=BEATS_THE_CHAMPION)
    assert baselines_right_rows(team.judged(twin(BAD, 1), features=SWAPPED)) == 1900


def test_the_champion_sent_again_gets_its_pass_only_for_the_same_options_and_version(team):
    team.store(require=BEATS_THE_CHAMPION, baseline=BAD, promote="on_pass")
    first = team.judged(GOOD, name="run 1")
    assert team.judged(GOOD, name="run 2")["id"] == first["id"]
    assert baselines_right_rows(team.judged(GOOD, 412, features=SWAPPED)) == 1900
    team.store(require=[*BEATS_THE_CHAMPION, "accuracy>=0.99"], promote="on_pass")
    team.judged(GOOD, 412)
    assert team.champion() == digest_of(GOOD)


def test_a_column_of_predictions_takes_the_champions_place(team):
    holdout = table(2000, a_wrong=range(0, 2000, 20), old=lambda row: str(row % 2 if row % 7 else 1 - row % 2))
    team.store(baseline=BAD)
    assert team.store(holdout=holdout, baseline_column="old", require="accuracy>=baseline")["champion"] is None
    passed = team.judged(GOOD)
    assert passed["report"]["baseline_column"]["correct"] == 2000 - len(range(0, 2000, 7))
    assert "baseline_column" in refusal(team.promote(passed), "conflict", 409)
    assert team.get(POLICY).json()["champion"] is None


def with_columns(*names, start=0):
    """`a` is wrong on 100 of 2,000 rows and `b` on 667, in whatever order the file has them."""
    signs = {"a": [-1 if row % 20 == 0 else 1 for row in ROWS], "b": [-1 if row % 3 == 0 else 1 for row in ROWS]}
    sizes = [(start + row + 1) * (1 if row % 2 else -1) for row in ROWS]
    columns = {name: [size * sign for size, sign in zip(sizes, signs[name], strict=True)] for name in signs}
    columns |= {"label": [row % 2 for row in ROWS], "key": ROWS}
    return csv(**{name: columns[name.removesuffix("2")] for name in names})


@pytest.mark.parametrize("again", [{}, {"baseline": GOOD}], ids=["kept", "sent again"])
def test_a_new_holdouts_column_order_does_not_handicap_the_champion(team, again):
    team.store(require=BEATS_THE_CHAMPION, holdout=with_columns("a", "b", "label"), baseline=GOOD)
    team.store(require=BEATS_THE_CHAMPION, holdout=with_columns("b", "a", "label", start=5000), **again)
    assert baselines_right_rows(team.judged(BAD, 412, features=["a", "b"])) == 1900


def test_nor_do_the_baseline_options_of_the_champion_before_it(team):
    rules = {"require": BEATS_THE_CHAMPION, "promote": "on_pass", "baseline_options": json.dumps({"features": SWAPPED})}
    team.store(**rules, holdout=with_columns("a", "b", "label"), baseline=GOOD)
    team.judged(twin(GOOD, 1))
    team.store(**rules, holdout=with_columns("a", "b", "label", start=5000))
    assert baselines_right_rows(team.judged(BAD, 412)) == 1900


def test_a_column_may_change_its_role_or_its_name_under_a_champion(team):
    holdout = with_columns("a", "b", "label", "key")
    team.store(holdout=holdout, id="key", promote="on_pass")
    team.judged(GOOD)
    team.store(holdout=holdout, ignore="key")
    assert baselines_right_rows(team.judged(BAD, 412)) == 1900

    assert "champion" in refusal(team.put(holdout=holdout, label="b", ignore="key"), "invalid_request")

    renamed = with_columns("a2", "b2", "label")
    assert "champion" in refusal(team.put(holdout=renamed), "input_mismatch")
    team.store(holdout=renamed, baseline_options=json.dumps({"features": ["a2", "b2"]}))
    assert baselines_right_rows(team.judged(BAD, 412)) == 1900
