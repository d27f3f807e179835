"""`genscore verify`, and cosign beside it, on what a real service has signed."""

import json
import shutil
import subprocess
import sys
from base64 import b64decode, b64encode
from pathlib import Path

import numpy as np
import onnx
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from genscore.policies.signing import public_pem
from tests.support import samples
from tests.support.programs import program
from tests.support.service import OPERATOR, digest_of

KEY_AND_POLICY = ("--key", "genscore.pub", "--policy", "fraud")
BERT = Path(__file__).parents[2] / "cases" / "hub" / "bert_sentences"


@pytest.fixture
def attest(admin, ci):
    """Takes a model through the policy, saves verdict.json and genscore.pub, and gives the evaluation's id."""

    def through(model="model.onnx", *flags, holdout="holdout.csv", limit=0.3, waiver=None):
        assert admin("policy", "store", "fraud", holdout, "--max-error", limit).status == 0
        gated = ci("evaluate", "--policy", "fraud", model, *flags)
        assert gated.status == bool(waiver), gated
        if waiver:
            assert admin("policy", "waive", gated.evaluation, "--reason", waiver).status == 0
        Path("verdict.json").write_text(ci("policy", "attestation", "fraud", model).out)
        Path("genscore.pub").write_text(ci("policy", "key").out)
        return gated.evaluation

    return through


@pytest.fixture
def offline(genscore):
    return lambda model, *flags: genscore("verify", model, "--attestation", "verdict.json", *KEY_AND_POLICY, *flags)


@pytest.fixture
def online(ci):
    return lambda model, *flags: ci("verify", model, *KEY_AND_POLICY, *flags)


@pytest.fixture(params=["offline", "online"])
def verify(request):
    return request.getfixturevalue(request.param)


def reason(run):
    assert (run.status, run.out, run.err.startswith("Not verified. ")) == (1, "", True), run
    return run.err


def cosign_accepts(model):
    flags = ["--key", "genscore.pub", "--bundle", "verdict.json", "--insecure-ignore-tlog"]
    flags += ["--type", "https://in-toto.io/attestation/test-result/v0.1"]
    command = [program("cosign"), "verify-blob-attestation", *flags, model]
    return subprocess.run(command, capture_output=True).returncode == 0


def save_with_weight_files(folder, scale=1):
    """Says what `sign_of(0)` says, from two weight files of one size. The graph is the same at any `scale`."""
    weights = {"first": np.diag(np.float32([scale, 0])), "second": np.float32([[-1, 1], [0, 0]])}
    nodes = [onnx.helper.make_node("MatMul", ["x", "first"], ["h"])]
    nodes += [onnx.helper.make_node("MatMul", ["h", "second"], ["y"])]
    Path(folder).mkdir()
    proto, graph = onnx.load_from_string(samples.model(nodes, 2, weights)), Path(folder, "model.onnx")
    onnx.save(proto, graph, save_as_external_data=True, all_tensors_to_one_file=False, size_threshold=0)
    return graph


def test_a_pass_says_what_passed_and_how_production_must_feed_it(attest, verify, ci, project):
    evaluation = attest("model.onnx", "--features", "a", "--features", "b")
    digest = json.loads(ci("policy", "show", "fraud", "--json").out)["digest"]
    renamed = shutil.copy("model.onnx", "production.onnx")
    run = verify(renamed, "--project", project, "--policy-digest", digest, "--max-age-days", 1)
    assert (run.status, run.err) == (0, "")
    assert all(words in run.out for words in (evaluation, digest, "max_error", '{"features": ["a", "b"]}'))


def test_anything_else_is_not_verified(attest, verify):
    attest()
    Path("other.onnx").write_bytes(samples.sign_of(1))
    assert digest_of(samples.sign_of(1)) in reason(verify("other.onnx"))
    assert "cannot be read" in reason(verify("absent.onnx"))
    assert "version 1" in reason(verify("model.onnx", "--policy-digest", "0" * 64))
    assert "days old" in reason(verify("model.onnx", "--max-age-days", 0))
    assert "project" in reason(verify("model.onnx", "--project", "ads"))


def test_one_of_the_keys_must_have_signed_it_and_each_must_be_a_key(attest, verify):
    attest()
    Path("genscore.pub").rename("old.pub")
    Path("genscore.pub").write_bytes(public_pem(ec.generate_private_key(ec.SECP256R1())))
    assert "signature does not match" in reason(verify("model.onnx"))
    assert verify("model.onnx", "--key", "old.pub").status == 0
    Path("rsa.pub").write_bytes(public_pem(rsa.generate_private_key(65537, 2048)))
    for key, words in {"rsa.pub": "not an ECDSA", "holdout.csv": "not an ECDSA", "absent": "cannot be read"}.items():
        assert words in reason(verify("model.onnx", "--key", "old.pub", "--key", key))


def test_a_file_that_is_no_attestation(attest, offline):
    attest()
    whole = Path("verdict.json").read_bytes()
    for content in (whole[:-40], b"{}", b"[]", b"null", b"\xff\x1b[2J", b"[" * 10**5, whole.replace(b"in-toto", b"x")):
        Path("verdict.json").write_bytes(content)
        assert "damaged, or no Sigstore bundle" in reason(offline("model.onnx"))
    Path("verdict.json").write_bytes(b"")
    assert "is empty" in reason(offline("model.onnx"))
    Path("verdict.json").unlink()
    assert "cannot be read" in reason(offline("model.onnx"))


def test_only_the_service_knows_of_a_revocation(attest, admin, offline, online):
    admin("policy", "revoke", attest(), "--reason", "A leak.")
    assert "A leak." in reason(online("model.onnx"))
    assert offline("model.onnx").status == 0


def test_a_waiver_counts_only_if_it_is_allowed_and_its_reason_stays_text(attest, verify):
    attest(limit=0.21, waiver="The old\x1b[2J one\nis \u202eworse.")
    assert "--allow-waived" in reason(verify("model.onnx"))
    run = verify("model.onnx", "--allow-waived")
    assert (run.status, "was waived" in run.out) == (0, True)
    assert "by 'admin': 'The old\\x1b[2J one\\nis \\u202eworse.'" in run.out


def test_every_weight_file_must_be_in_its_place(attest, verify):
    graph = save_with_weight_files("export")
    attest(graph)
    assert [verify(graph).status, verify("export").status] == [0, 0]
    assert verify(graph.rename("export/renamed.onnx")).status == 0
    for old, new in [("first", "spare"), ("second", "first")]:
        Path("export", old).rename(Path("export", new))
    assert "'second', which is not beside it" in reason(verify("export"))
    Path("export/spare").rename("export/second")
    assert "'first' is not the file that was judged" in reason(verify("export"))


def test_models_that_share_a_graph_are_told_apart(attest, admin, online):
    older, newer, unknown = (save_with_weight_files(f"export-{scale}", scale) for scale in (1, 2, 3))
    assert older.read_bytes() == newer.read_bytes()
    attest(older)
    newest = attest(newer)
    assert [online(model).status for model in (older, newer, unknown)] == [0, 0, 1]
    admin("policy", "revoke", newest, "--reason", "A leak.")
    assert [online(model).status for model in (older, newer, unknown)] == [0, 1, 1]


def test_a_form_may_hold_the_files_in_any_order(attest, online, guarded, project):
    attest()
    graph = save_with_weight_files("export")
    parts = [Path("export/second"), Path("export/first"), graph]
    guarded.post("/v1/policies/fraud/gate", OPERATOR | {"Genscore-Project": project}, model=parts).raise_for_status()
    assert online(graph.rename("export/renamed.onnx")).status == 0


def test_a_folder_has_its_companions_no_more_and_no_fewer(attest, verify):
    folder = Path(shutil.copytree(BERT, "bert"))
    attest(folder, holdout=BERT / "holdout.csv")
    assert verify(folder).status == 0
    (folder / "preprocessor_config.json").write_text("{}")
    assert "has the file 'preprocessor_config.json'" in reason(verify(folder))
    for name in ("preprocessor_config.json", "tokenizer_config.json"):
        (folder / name).unlink()
    assert "lacks 'tokenizer_config.json'" in reason(verify(folder))


def test_a_graph_that_was_judged_alone_may_not_gain_a_companion(attest, verify):
    attest()
    Path("config.json").write_text('{"port": 8080}')
    assert verify("model.onnx").status == 0, "that one is another program's"
    Path("config.json").write_text('{"id2label": {"0": "1", "1": "0"}}')
    assert "has the file 'config.json'" in reason(verify("model.onnx"))


def test_a_graph_keeps_its_own_verdict_when_it_passes_again_with_a_companion(attest, online):
    attest()
    Path("exports/new").mkdir(parents=True)
    shutil.copy("model.onnx", "exports/new")
    Path("exports/new/config.json").write_text("{}")
    attest("exports/new")
    assert [online("model.onnx").status, online("exports/new").status] == [0, 0]


def test_a_single_file_needs_no_sandbox_even_if_it_might_name_weights(attest, verify, monkeypatch):
    proto = onnx.load("model.onnx")
    proto.doc_string = "location"
    onnx.save(proto, "model.onnx")
    attest()
    monkeypatch.delattr("genscore.sandbox.run")
    assert verify("model.onnx").status == 0


def test_verifying_offline_loads_nothing_heavy(attest):
    attest()
    arguments = ["verify", "model.onnx", "--attestation", "verdict.json", *KEY_AND_POLICY]
    command = [sys.executable, "-X", "importtime", "-m", "genscore_api", *arguments]
    imported = set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())
    assert "cryptography" in imported
    assert not {"numpy", "pyarrow", "onnx", "httpx", "jinja2", "rich", "sqlalchemy"} & imported


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "either --attestation or --server"),
        (["--attestation", "verdict.json", "--server", "http://127.0.0.1:1"], "either --attestation or --server"),
        (["--attestation", "verdict.json", "--policy-digest", "sha256:abc"], "no digest"),
        (["--attestation", "verdict.json", "--project", ""], "--project is empty"),
        (["--attestation", "verdict.json", "--policy", "ads"], "--policy is given 2 times"),
    ],
)
def test_a_wrong_flag(genscore, flags, words):
    run = genscore("verify", "model.onnx", *KEY_AND_POLICY, *flags)
    assert (run.status, words in run.err) == (2, True)


def test_cosign_agrees_on_a_pass_and_on_a_forgery(attest, offline):
    attest()
    Path("other.onnx").write_bytes(samples.sign_of(1))
    assert [cosign_accepts("model.onnx"), cosign_accepts("other.onnx")] == [True, False]
    bundle = json.loads(Path("verdict.json").read_text())
    judged, other = (digest_of(samples.sign_of(column)).removeprefix("sha256:").encode() for column in (0, 1))
    forged = b64decode(bundle["dsseEnvelope"]["payload"]).replace(judged, other)
    bundle["dsseEnvelope"]["payload"] = b64encode(forged).decode()
    Path("verdict.json").write_text(json.dumps(bundle))
    assert not cosign_accepts("other.onnx")
    assert "signature does not match" in reason(offline("other.onnx"))


def test_cosign_takes_a_waiver_for_a_pass(attest):
    attest(limit=0.21, waiver="The old one is worse.")
    assert cosign_accepts("model.onnx")


def test_cosign_checks_a_model_one_file_at_a_time(attest):
    graph = save_with_weight_files("export")
    attest(graph)
    assert [cosign_accepts(file) for file in Path("export").iterdir()] == [True] * 3
    Path("export/first").write_bytes(bytes(16))
    assert [cosign_accepts(graph), cosign_accepts("export/first")] == [True, False]
