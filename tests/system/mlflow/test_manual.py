import re
from pathlib import Path

from tests.support.mlflow import SECRET

ROOT = Path(__file__).resolve().parents[3]


def test_the_guide_ends_in_a_promoted_model(mlflow, hooked):
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "mlflow.md").read_text(), re.DOTALL))
    for theirs, ours in {
        "http://localhost:5000": mlflow.url,
        "http://localhost:8000": hooked.url,
        'os.environ["GENSCORE_MLFLOW_SECRET"]': repr(SECRET),
        "examples/": f"{ROOT}/examples/",
    }.items():
        assert theirs in code
        code = code.replace(theirs, ours)
    try:
        mlflow.python(code)
        tags, aliases = mlflow.python("result = [version.tags, list(version.aliases)]")
    finally:
        mlflow.python("client.delete_webhook(hook.webhook_id)")
    assert (tags["genscore.verdict"], aliases) == ("pass", ["champion"])
    policy = hooked.http.get(f"/v1/policies/{tags['genscore.policy']}").json()
    assert (policy["champion"]["evaluation"], policy["version"]) == (tags["genscore.evaluation"], 2)
