"""CoNLL text, as each corpus writes it."""

import gzip

import pytest

from genscore.child.datasets import limits
from tests.support.cases import CASES, case
from tests.support.scoring import csv, passing_on, refused, score

FIELDS, EXPECTED = case(CASES / "entities" / "conll_text")
TEXT = FIELDS["holdout"].read_text()
SENTENCES = [
    [line.split() for line in each.splitlines()] for each in TEXT.strip().split("\n\n") if "-DOCSTART-" not in each
]


def written(line=lambda number, cells: " ".join(cells), above=""):
    return "\n".join(above + "".join(line(*each) + "\n" for each in enumerate(words)) for words in SENTENCES)


FORMS = {
    "two columns and tabs": written(lambda _, cells: f"{cells[0]}\t{cells[-1]}"),
    "aligned with spaces": written(lambda _, cells: f"{cells[0]:12} {cells[-1]}  "),
    "numbered from 0": written(lambda number, cells: f"{number}\t{cells[0]}\t{cells[-1]}"),
    "numbered from 1": written(lambda number, cells: f"{number + 1} {cells[0]} {cells[-1]}"),
    "comments": written(above="# id 7f3a\tdomain=en\n# text = a b\n"),
    "windows": "\N{BYTE ORDER MARK}" + TEXT.replace("\n", "\r\n"),
    "no last line end": TEXT.strip(),
    "blank lines of tabs": written().replace("\n\n", "\n\t\n\n"),
}


@pytest.mark.parametrize(
    "holdout", [*(each.encode() for each in FORMS.values()), gzip.compress(TEXT.encode())], ids=[*FORMS, "gz"]
)
def test_each_form_gives_seqevals_value(holdout):
    report = score(FIELDS["model"], holdout)
    assert (report.holdout.rows, report.interpretation.format[:5]) == (EXPECTED["rows"], "conll")
    assert report.metrics["entity_f1"].value == pytest.approx(EXPECTED["metrics"]["entity_f1"])


def test_no_sentence_is_cut_where_a_piece_of_the_file_ends():
    copies = 2 * limits.BLOCK_BYTES // len(TEXT) // 8 + 1
    wide = written(lambda _, cells: f"{cells[0]} {'x' * 100} {cells[-1]}") + "\n"
    report = score(FIELDS["model"], wide.encode() * copies)
    assert len(wide) * copies > limits.BLOCK_BYTES
    assert (report.holdout.rows, report.holdout.correct) == (copies * EXPECTED["rows"], copies * EXPECTED["correct"])


def test_a_line_that_lacks_a_column_is_named():
    lines = TEXT.splitlines()
    lines[1001] = "New York NN B-NP B-LOC"
    assert "5 columns at line 1002" in refused("dataset_unreadable", FIELDS["model"], "\n".join(lines).encode())


def test_a_tag_that_is_no_class_names_its_sentence():
    holdout = b"ban B-PER\naan O\n\naan O\nban B-DATE\n"
    assert "'B-DATE' in the sentence at line 4" in refused("class_mismatch", FIELDS["model"], holdout)


def test_tags_that_mark_no_entities():
    names = ["X", *(f"TAG{number}" for number in range(8))]
    renamed = dict(
        zip(["O", *(f"{m}-{kind}" for kind in ("PER", "LOC", "ORG", "MISC") for m in "BI")], names, strict=True)
    )
    report = score(
        FIELDS["model"], written(lambda _, cells: f"{cells[0]} {renamed[cells[-1]]}").encode(), classes=names
    )
    assert (report.holdout.correct, "entity_f1" in report.metrics) == (EXPECTED["correct"], False)


@pytest.mark.parametrize("options", [{}, {"header": False, "label": "3"}])
def test_a_table_with_blank_lines_stays_a_table(options):
    lines = csv(a=[1, 0] * 6, b=[0, 1] * 6, label=["cat", "dog"] * 6).replace(b",", b"\t").splitlines()[bool(options) :]
    holdout = b"".join(line + b"\n" * (1 + number % 2) for number, line in enumerate(lines))
    assert score(passing_on(2), holdout, classes=["cat", "dog"], **options).holdout.correct == 12


def test_words_without_tags_keep_their_sentences():
    holdout = written(lambda _, cells: cells[0]).encode()
    report = score(FIELDS["model"], holdout, baseline=FIELDS["model"], labels_from="baseline")
    assert (report.interpretation.format, report.holdout.rows) == ("conll", len(SENTENCES))


def test_an_unlabelled_table_with_blank_lines_stays_a_table():
    holdout = b"a,b\n" + b"1,2\n4,3\n5,6\n\n" * 4
    assert score(passing_on(2), holdout, baseline=passing_on(2), labels_from="baseline").holdout.rows == 12
