"""Honest models and their holdouts are taken under a policy too, and raise no alarm there."""

import pytest

from genscore import evaluation, sandbox
from tests.support import cases, corpus
from tests.support.scoring import request_of

TOPICS = "answers", "folders", "hub", "metrics", "ranking", "entities", "fidelity"
FORMS = {name: corpus.case(name).fields for name in corpus.NAMES} | {
    folder.name: cases.case(folder)[0] for folder in cases.folders_of(*TOPICS)
}
FORMS["reduce_labels"]["ignore_label"] = 0  # or the policy would score the class that this model drops
for each in ("embedder_similarity", "sentence_embedding"):
    FORMS[each]["task"] = "similarity"


@pytest.mark.parametrize("name", FORMS)
def test_the_holdout_is_read_and_no_row_moves(name):
    with request_of(**FORMS[name]) as (files, options, predictions):
        survey = evaluation.survey(files.holdout, files.images, options, sandbox.Control())
        measured = evaluation.start(files, options, predictions, sandbox.Control(), None, policy=options).outcome
    assert survey.rows == measured.holdout.rows or options.query  # it counts candidates
    has_moved = any(finding.code == "batch_dependent" for finding in measured.findings["holdout"])
    assert has_moved == (name == "mlp_int8_dynamic")
