"""Tell the user what was decided for them, once a scorer has seen every row."""

from collections.abc import Sequence

from genscore.child.scorer import Scorer
from genscore.child.tasks.decoding import Cut
from genscore.errors import listed, quoted
from genscore_schemas.finding import Finding
from genscore_schemas.interpretation import Interpretation

_MOST_LOOSE_MATCHES_SHOWN = 8


def interpretation(scorer: Scorer, more_notes: Sequence[str]) -> Interpretation:
    dataset, decoder, used = scorer.dataset, scorer.meaning.decoder, set(scorer.columns)
    notes = [*dataset.notes, *scorer.meaning.notes, scorer.batching.note]
    if scorer.classes and (loose := list(scorer.classes.loose_matches.items())[:_MOST_LOOSE_MATCHES_SHOWN]):
        notes.append(f"Labels were matched loosely: {', '.join(f'{quoted(a)} as {quoted(b)}' for a, b in loose)}.")
    return Interpretation(
        format=dataset.format,
        label=dataset.label.name,
        inputs=[feed.described() for feed in scorer.feeds],
        unused_columns=[*dataset.unused, *(column.name for column in dataset.features if column.name not in used)],
        output=scorer.reading.output.name,
        prediction=decoder.rule,
        threshold=decoder.threshold if isinstance(decoder, Cut) else None,
        classes=list(scorer.meaning.classes) or None,
        batch_size=scorer.batching.runner.batch_size,
        notes=[*filter(None, notes), *more_notes],
    )


def findings(scorer: Scorer) -> list[Finding]:
    """What running the model showed."""
    found = list(scorer.meaning.findings)
    if scorer.batch_dependent:
        message = (
            "A row's result depends on the rows that share its batch, as under dynamic quantisation, or on chance. "
            f"These counts are for batches of {scorer.batching.runner.batch_size:,} in the file's order. "
            "Set batch_size to the one used in production."
        )
        found.append(Finding(code="batch_dependent", severity="warning", message=message))
    return found + missing_values(scorer)


def missing_values(scorer: Scorer) -> list[Finding]:
    found = []
    if scorer.hidden_nan_rows:
        message = (
            f"The model answered {scorer.hidden_nan_rows:,} row(s) that hold a NaN, though it has no step for missing "
            "values. Pooling, quantisation or a comparison dropped it, so those answers may be arbitrary. "
            "Fill in the missing values as in training."
        )
        found.append(Finding(code="nan_input_hidden", severity="warning", message=message))
    if empty := scorer.empty_columns.names:
        message = f"No row has a value for {listed(empty)}, so the model saw only NaN there. Check the export."
        found.append(Finding(code="empty_feature", severity="warning", message=message))
    return found


def column_order(scorer: Scorer) -> list[Finding]:
    """For a file read in the holdout's order: a single input cannot tell which of the two orders it was trained on."""
    used = set(scorer.columns)
    own_order = [column.name for column in scorer.dataset.features if column.name in used]
    if len(scorer.feeds) > 1 or own_order == scorer.columns:
        return []
    message = (
        "The columns are in another order than the holdout's, and both files were read in the holdout's. "
        "List them in features, in the order that the model was trained on."
    )
    return [Finding(code="column_order_differs", severity="warning", message=message)]
