"""Lists, histories and rankings read a brief, and not the report."""

import sqlite3
from contextlib import closing

from tests.support.samples import logistic, table
from tests.support.service import Service, digest_of

HOLDOUT = table(200, range(20), range(10, 50))
PATHS = (
    "/v1/evaluations?brief=true",
    "/history?name=credit",
    f"/v1/holdouts/{digest_of(HOLDOUT)}/ranking",
    f"/v1/holdouts/{digest_of(HOLDOUT)}/ranking?metric=roc_auc",
)


def test_a_brief_is_made_again_from_its_report_and_then_stands_without_it(tmp_path):
    with Service(tmp_path) as service:

        def answers():
            return [service.http.get(path).raise_for_status().text for path in PATHS]

        def change(statement):
            with closing(sqlite3.connect(service.data / "genscore.sqlite")) as database, database:
                assert database.execute(statement).rowcount == 2

        for column in (0, 1):
            service.evaluation(model=logistic(column), holdout=HOLDOUT, name="credit")
        headlines = [each["headline"] for each in service.http.get(PATHS[0]).json()["items"]]
        assert [(each["metric"], each["value"]) for each in headlines] == [("error", 40 / 200), ("error", 20 / 200)]

        expected = answers()
        change("UPDATE jobs SET brief = NULL")
        assert answers() == expected
        change("DELETE FROM results")
        assert answers() == expected
