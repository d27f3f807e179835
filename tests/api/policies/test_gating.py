"""What a pipeline may say, and what its pass leaves behind."""

import pytest

from genscore.files import ROLES
from genscore_schemas.options import OPTIONS
from tests.support.corpus import case
from tests.support.samples import logistic, table
from tests.support.service import correct, digest_of, refusal
from tests.support.team import BAD, GOOD, HOLDOUT, POLICY, statement_of

THE_PIPELINES = {
    *("model", "train", "name", "tags", "device", "features", "ignore", "classes", "output", "threshold", "text"),
    *("max_length", "divide_by", "mean", "std", "resize", "crop", "size", "interpolation", "channels", "layout"),
    *("pooling", "detector", "nms_iou"),
}


def test_every_other_part_and_option_is_refused_by_name(team):
    team.store()
    for name in {*ROLES, *OPTIONS, "promote", "mlflow_model"} - THE_PIPELINES:
        for fields in ({name: "1"}, {"options": f'{{"{name}": 1}}'}):
            response = team.gate(BAD, **fields)
            assert "policy" in refusal(response, "invalid_request")
            assert response.json()["fields"] == [name]


def test_what_the_policy_has_set_is_no_longer_the_pipelines(team):
    team.store(features=["a", "b"], train=table(50, start=9000), name="fraud", tags="prod")
    assert team.gate(BAD, features=["b", "a"]).json()["fields"] == ["features"]
    assert team.gate(GOOD, train=table(50, start=5000)).json()["fields"] == ["train"]
    passed = team.judged(GOOD, name="run 7", tags="nightly")
    assert (passed["name"], passed["tags"]) == ("run 7", ["prod", "nightly"])
    assert "tags" in refusal(team.gate(GOOD, tags=list(range(50))), "invalid_request")


def test_a_policy_can_demand_the_training_set(team):
    team.store(max_overlap=0.01, baseline=BAD)
    assert "train" in refusal(team.gate(GOOD), "invalid_request")
    team.judged(GOOD, 412, train=HOLDOUT)
    team.judged(GOOD, 200, train=table(500, a_wrong=range(0, 500, 20), start=9000))


def test_the_statement_names_all_that_the_pass_rests_on(team):
    train, model = table(500, a_wrong=range(0, 500, 20), start=9000), logistic(0)
    policy = team.store(baseline=BAD, confidence=0.99)
    passed = team.judged(model, train=train, threshold=0.4, name="not signed")
    statement = statement_of(team.http.get(f"/v1/evaluations/{passed['id']}/attestation", headers=team.ci))

    def resource(name, digest):
        return {"name": name, "digest": {"sha256": digest.removeprefix("sha256:")}}

    assert statement["subject"] == [resource("upload", digest_of(model))]
    predicate = statement["predicate"]
    said = predicate["configuration"][0].pop("annotations")
    files = {"train": train, "holdout": HOLDOUT, "baseline": BAD}
    configuration = [resource("policy", policy["digest"]), *(resource(role, digest_of(files[role])) for role in files)]
    assert predicate == {"result": "PASSED", "configuration": configuration, "passedTests": ["accuracy>=0.9"]}
    assert said.pop("time")[:16] >= passed["created_at"][:16]
    assert said == {
        "project": team.project,
        "name": "fraud",
        "version": 1,
        "evaluation": passed["id"],
        "confidence": 0.99,
        "options": {"threshold": 0.4},
    }
    (entry,) = team.audit(evaluation=passed["id"])
    assert [entry[role] for role in files] == [*map(digest_of, files.values())]
    assert (entry["policy"], entry["token"], passed["token"]) == ("fraud", "the submitter", "the submitter")


def test_a_model_of_several_files_is_found_by_its_digest_or_its_graphs_and_by_no_other_file(team):
    exported = case("mlp_dynamo").fields
    files = exported.pop("model")
    team.store(**exported, require=[], max_mec=10**9)
    passed = team.judged(files)
    digests = {path.suffix: digest_of(path.read_bytes()) for path in files}

    def look_up(model):
        return team.get(f"{POLICY}/attestation", model=model)

    by_digest = look_up(passed["report"]["model"]["digest"])
    assert {"sha256:" + each["digest"]["sha256"] for each in statement_of(by_digest)["subject"]} == {*digests.values()}
    assert look_up(digests.pop(".onnx").removeprefix("sha256:")).content == by_digest.content
    assert [look_up(weights).status_code for weights in digests.values()] == [404]


def test_a_retry_gets_the_same_evaluation_until_the_policy_changes(team):
    team.store(promote="on_pass")
    key = {"Idempotency-Key": "build 7"}
    first, retry = (team.gate(GOOD, key).json() for _ in range(2))
    assert (retry["id"], correct(retry)) == (first["id"], 1900)
    assert "idempotency-key" in refusal(team.gate(BAD, key), "invalid_request")
    team.store(require="accuracy>=0.99")
    refusal(team.gate(GOOD, key), "gate_failed", 412)


@pytest.mark.parametrize("role", ["model", "train"])
def test_only_a_writer_may_name_stored_files(team, role):
    """As a model's weights, the holdout would give it the labels."""
    team.store(baseline=GOOD)
    fields = {"model": GOOD, role: digest_of(GOOD if role == "model" else HOLDOUT)}
    assert "send the file itself" in refusal(team.gate(**fields), "forbidden", 403)
    assert team.service.post(f"{POLICY}/gate", team.writer, **fields).status_code in (200, 412)
