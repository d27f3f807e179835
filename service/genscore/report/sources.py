"""What a row's `source` counts, which depends on the holdout's format."""

from genscore_schemas.interpretation import Source

_BY_FORMAT: dict[str, Source] = {
    "csv": "line",
    "tsv": "line",
    "jsonl": "line",
    "conll": "line",
    "xlsx": "sheet_row",
    "npz": "index",
}


def numbering_of(format: str, is_the_place: bool) -> Source:
    """For rows that are no pictures. `is_the_place` says whether each one's source is its place, counted from 1."""
    if is_the_place and format.endswith(".zip"):  # the rows of several parts are counted through
        return "row"
    return _BY_FORMAT.get(format.partition(".")[0], "row")
