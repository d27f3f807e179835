"""Versions that MLflow's client registers, and that MLflow's server reports."""

import json
import shutil

import httpx
import pytest

from tests.support.cases import CASES, case
from tests.support.mlflow import Model
from tests.support.samples import sign_of, table
from tests.support.service import eventually

HUB_FOLDER = CASES / "hub" / "bert_sentences"
REGISTER_A_FOLDER = """
with mlflow.start_run() as run:
    mlflow.log_artifacts(folder, "export")
mlflow.MlflowClient().create_model_version(name, f"runs:/{run.info.run_id}/export", run.info.run_id)
"""


def test_a_good_version_is_promoted_and_a_worse_one_is_not(gated, mlflow, good, worse, hooked):
    model = gated("modèle 模型 & co?=#%20+")
    first = model.judged(model.register(good))
    assert (first["verdict"], model.aliases()) == ("pass", {"champion": 1})
    assert (float(first["error"]), first["mec_bits"], float(first["g"])) == (40 / 2000, "3", pytest.approx(1960 / 3))
    assert "no baseline yet" in first["summary"]
    assert hooked.finished(first["evaluation"])["name"] == f"{model.name} v1"

    second = model.judged(model.register(worse))
    assert (second["verdict"], float(second["error"]), model.aliases()) == ("fail", 400 / 2000, {"champion": 1})
    assert "max_error_increase" in second["summary"]
    assert "version 1, is right on 98%" in second["summary"]
    assert hooked.finished(second["evaluation"])["report"]["baseline"]["only_model_wrong"] == 360

    assert model.judged(model.register(mlflow.log(sign_of(0, opset=16))))["verdict"] == "pass"
    assert model.aliases() == {"champion": 3}
    # The writes of tags and aliases came back as events, and started nothing.
    assert hooked.logged("Request", path="/v1/hooks/mlflow", status=204)
    assert len(hooked.logged("Delivery accepted", model=model.name)) == 3


@pytest.mark.parametrize("layout", [{}, {"all_tensors_to_one_file": False}], ids=["one file", "a file per tensor"])
def test_external_weights_come_along_for_the_version_and_the_baseline(gated, mlflow, layout):
    model = gated()
    for version in (1, 2):
        uri = mlflow.log(sign_of(0, opset=13 + version), size_threshold=0, **layout)
        assert (mlflow.stored(uri) / "model.onnx").read_bytes().count(b"location") == 2
        tags = model.judged(model.register(uri))
        assert (tags["verdict"], float(tags["error"]), model.aliases()) == ("pass", 0.02, {"champion": version})


def test_a_source_may_be_a_run_s_file_or_folder(gated, mlflow, good):
    model = gated(options={"max_error": 0.3})
    with_weights = mlflow.stored(mlflow.log(sign_of(0), size_threshold=0))
    code = """
with mlflow.start_run() as run:
    mlflow.log_artifact(plain + "/model.onnx")
    mlflow.log_artifacts(with_weights, "export")
in_run = f"runs:/{run.info.run_id}"
for source in (run.info.artifact_uri + "/model.onnx", in_run + "/export/model.onnx", in_run + "/export"):
    mlflow.MlflowClient().create_model_version(name, source, run.info.run_id)
"""
    mlflow.python(code, name=model.name, plain=str(mlflow.stored(good)), with_weights=str(with_weights))
    assert [model.judged(version).get("error") for version in (1, 2, 3)] == ["0.02"] * 3
    assert model.aliases() == {"champion": 3}


def test_a_hugging_face_model_comes_with_its_companion_files(gated, mlflow, hooked):
    model = gated(holdout=hooked.store((HUB_FOLDER / "holdout.csv").read_bytes()), options={"max_mec": 10**9})
    companions = [str(path) for path in HUB_FOLDER.glob("*.json")]
    model.register(mlflow.log((HUB_FOLDER / "model.onnx").read_bytes(), extra_files=companions))
    model.judged(1)
    mlflow.python(REGISTER_A_FOLDER, name=model.name, folder=str(HUB_FOLDER))
    report = hooked.finished(model.judged(2)["evaluation"])["report"]
    expected = json.loads((HUB_FOLDER / "case.json").read_text())["expected"]["correct"]
    assert (report["holdout"]["correct"], report["baseline"]["correct"]) == (expected, expected)


def test_an_embedder_comes_with_its_pooling_file(gated, mlflow, hooked, tmp_path):
    pairs, expected = case(CASES / "ranking" / "embedder_similarity")
    folder = shutil.copytree(pairs["holdout"].parent, tmp_path / "embedder")
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling" / "config.json").write_text('{"pooling_mode": "mean"}')
    holdout = hooked.store(pairs["holdout"].read_bytes())
    model = gated(holdout=holdout, options={"text": pairs["text"], "require": ["spearman>=0.1"]})
    mlflow.python(REGISTER_A_FOLDER, name=model.name, folder=str(folder))
    report = hooked.finished(model.judged(1)["evaluation"])["report"]
    assert report["metrics"]["spearman"]["value"] == pytest.approx(expected["metrics"]["spearman"], rel=1e-3)


def test_conditions_gate_a_version_and_show_in_its_tags(gated, good, worse):
    model = gated(options={"require": ["recall[1]>=0.5", "accuracy>=baseline-0.08"]})
    verdicts = []
    for uri in (good, worse):
        tags = model.judged(model.register(uri))
        verdicts.append([(check["name"], check["verdict"]) for check in json.loads(tags["checks"])])
    assert verdicts == [[("recall[1]>=0.5", "pass")], [("accuracy>=baseline-0.08", "fail"), ("recall[1]>=0.5", "pass")]]
    assert (float(tags["metrics.accuracy"]), model.aliases()) == (0.8, {"champion": 1})


@pytest.mark.parametrize("deleted", [False, True], ids=["its evaluation is kept", "its evaluation is deleted"])
def test_the_champion_keeps_the_options_that_it_was_judged_with(gated, hooked, mlflow, policy, deleted):
    uri = mlflow.log(sign_of(0, opset=14 + deleted))
    model = gated()
    first = model.judged(model.register(uri))
    if deleted:
        hooked.http.delete(f"/v1/evaluations/{first['evaluation']}")
    # With its columns swapped the champion would miss as many rows as the challenger, which would then pass.
    swapped = {"features": ["b", "a"]}
    model.set_policy(options=policy["options"] | swapped | {"baseline_options": swapped})
    second = model.judged(model.register(uri))
    assert (second["verdict"], second["error"], model.aliases()) == ("fail", "0.2", {"champion": 1})
    assert "version 1, is right on 98%" in second["summary"]


@pytest.mark.parametrize(("then", "now"), [([], ["note"]), (["old"], ["note"])], ids=["added", "replaced"])
def test_the_champion_follows_the_policy_to_a_holdout_with_other_columns(gated, hooked, policy, good, worse, then, now):
    def ignoring(columns):
        cells = dict.fromkeys(columns, lambda row: row % 7)
        holdout = table(2000, range(0, 2000, 50), range(0, 2000, 5), **cells)
        return {
            "holdout": hooked.store(holdout),
            "options": policy["options"] | ({"ignore": columns} if columns else {}),
        }

    model = gated(**ignoring(then))
    assert model.judged(model.register(good))["verdict"] == "pass"
    model.set_policy(**ignoring(now))
    second = model.judged(model.register(worse))
    assert (second["verdict"], model.aliases()) == ("fail", {"champion": 1})
    assert "version 1, is right on 98%" in second["summary"]


def test_a_first_version_with_nothing_but_the_comparison_is_not_promoted(gated, good):
    model = gated(options={"max_error_increase": 0.08})
    tags = model.judged(model.register(good))
    assert (tags["verdict"], tags["error"], model.aliases()) == ("inconclusive", "0.02", {})
    assert "no baseline yet" in tags["summary"]


def test_an_inconclusive_version_is_not_promoted(gated, good):
    model = gated(options={"max_error": 0.022})
    assert (model.judged(model.register(good))["verdict"], model.aliases()) == ("inconclusive", {})


def test_a_model_without_a_policy_is_left_alone(mlflow, hooked, good, webhook):
    model = Model(mlflow)
    model.register(good)
    eventually(lambda: hooked.logged("Version left alone", model=model.name))
    assert (model.tags(1), model.aliases()) == ({}, {})


def test_the_test_event_succeeds_and_is_dropped(mlflow, hooked, webhook):
    before = len(hooked.logged("Delivery dropped"))
    event = {"entity": "MODEL_VERSION", "action": "CREATED"}
    assert mlflow.call("POST", f"webhooks/{webhook}/test", event=event)["result"]["response_status"] == 202
    eventually(lambda: len(hooked.logged("Delivery dropped")) > before)


def test_an_older_version_that_finishes_late_leaves_the_alias_with_the_newer(gated, mlflow, policy, front, good):
    model = gated(holdout="not yet")
    for _ in range(8):  # as text, 9 would sort after 10
        mlflow.call("POST", "model-versions/create", name=model.name, source=good, model_id=good.partition("/")[2])
    assert {model.judged(version)["verdict"] for version in range(1, 9)} == {"error"}
    model.set_policy(**policy)
    with front.holding("get-artifact", name=model.name, version=9) as held:
        model.register(good)
        eventually(lambda: held)
        assert model.tags(9) == {"verdict": "pending"}
        assert model.judged(model.register(good))["verdict"] == "pass"
    late = model.judged(9)
    assert (late["verdict"], model.aliases()) == ("pass", {"champion": 10})
    assert "stays with version 10" in late["summary"]


def test_a_version_is_judged_again_if_its_baseline_moved_meanwhile(gated, front, good, worse):
    model = gated()
    with front.holding("get-artifact", name=model.name, version=2) as second:
        with front.holding("get-artifact", name=model.name, version=1):
            model.register(good)
            model.register(worse)
            eventually(lambda: second)  # it has found no baseline, and would pass
        assert model.judged(1)["verdict"] == "pass"
    assert (model.judged(2)["verdict"], model.aliases()) == ("fail", {"champion": 1})


def test_a_version_is_judged_again_if_its_policy_changed_meanwhile(gated, front, worse):
    model = gated()
    with front.holding("get-artifact", name=model.name) as held:
        model.register(worse)
        eventually(lambda: held)
        model.set_policy(options={"max_error": 0.1})
    assert (model.judged(1)["verdict"], model.aliases()) == ("fail", {})


def test_a_pass_does_not_go_to_the_namesake_of_a_deleted_version(gated, hooked, front, good, worse):
    model = gated(options={"max_error": 0.1})
    with front.holding("get-artifact", name=model.name, path="model.onnx") as held:
        model.register(good)
        eventually(lambda: held)
        model.delete()
        model = gated(model.name, options={"max_error": 0.1})
        model.register(worse)
    eventually(lambda: len(hooked.logged("Version judged", model=model.name)) == 2)
    assert (model.judged(1)["verdict"], model.aliases()) == ("fail", {})


def test_a_copy_loses_the_verdict_of_its_original(gated, mlflow, hooked, good):
    original, broken = gated(), gated(options="{}")
    assert original.judged(original.register(good))["verdict"] == "pass"
    mlflow.python(
        "mlflow.MlflowClient().copy_model_version(uri, name)", uri=f"models:/{original.name}/1", name=broken.name
    )
    eventually(lambda: hooked.logged("Version judged", model=broken.name))
    tags = broken.tags(1)
    assert (tags.keys(), tags["verdict"]) == ({"verdict", "summary"}, "error")


def test_an_account_that_may_not_delete_tags_empties_them(gated, mlflow, hooked, front, good):
    original, broken = gated(), gated(options="{}")
    original.judged(original.register(good))
    with front.intercepting("delete-tag", lambda _: httpx.Response(403, text="Permission denied")):
        code = "mlflow.MlflowClient().copy_model_version(uri, name)"
        mlflow.python(code, uri=f"models:/{original.name}/1", name=broken.name)
        eventually(lambda: hooked.logged("Version judged", model=broken.name))
    tags = broken.tags(1)
    assert ({key for key in tags if tags[key]}, tags["verdict"], tags["error"]) == ({"verdict", "summary"}, "error", "")
