import re

from tests.support.reading import read_file


def test_every_file_that_the_manual_writes_is_read(tmp_path, monkeypatch, pytestconfig):
    page = (pytestconfig.rootpath / "docs" / "datasets.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    results = [read_file(path) for path in tmp_path.glob("holdout.*")]
    formats = re.findall(r"^\| `([a-z.]+)` \|", page.partition("## Columns")[0], re.MULTILINE)
    assert {result.dataset.format for result in results} == set(formats) - {"conll"}  # which holds no such table
    for result in results:
        assert result.labels == ["cat", "dog"]
        assert result.dataset.format == "images" or result.values.tolist() == [[5.1, 3.5], [6.2, 2.9]]
