"""Score several models on this machine, and rank them."""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from genscore import evaluation
from genscore.contract.history import History
from genscore.errors import prefixed, quoted
from genscore.files import EvaluationFiles
from genscore.sandbox import Control
from genscore.studies.ranking import contender, rank_holdout
from genscore_schemas.options import Options
from genscore_schemas.studies import HoldoutRanking, RankingQuery


def ranking(
    models: Mapping[str, EvaluationFiles], options: Options, control: Control, metric: str | None = None
) -> HoldoutRanking:
    """Nothing is stored, so each model's name stands in the place of an evaluation's id."""
    contenders = []
    with TemporaryDirectory(prefix="genscore-") as folder:
        predictions = {name: Path(folder, str(number)) for number, name in enumerate(models)}
        for name, files in models.items():
            with prefixed(f"With the model {quoted(name)}: "):
                report = evaluation.evaluate(files, options, predictions[name], control, History(uses=len(models)))
            contenders.append(contender(name, report, options.model_copy(update={"name": name}), options.confidence))
        query = RankingQuery(confidence=options.confidence, metric=metric)
        return rank_holdout(contenders[0].holdout, contenders, query, lambda name: nullcontext(predictions[name]))
