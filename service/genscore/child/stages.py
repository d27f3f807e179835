"""The passes of an evaluation: each runs one model over one dataset."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from genscore.child import mec
from genscore.child.baseline import baseline_options
from genscore.child.datasets import open_dataset
from genscore.child.explanation import column_order, findings, missing_values
from genscore.child.graph.loading import load_model
from genscore.child.runtime.model import Model, open_model
from genscore.child.runtime.streams import Workers
from genscore.child.scorer import Scored, Scorer
from genscore.child.tallies.scoring import Tally
from genscore.contract.measurement import BaselineCount, Scoring
from genscore.errors import GenscoreError
from genscore.files import LocalFile, model_digest
from genscore_schemas.evaluation import Progress
from genscore_schemas.finding import Finding
from genscore_schemas.options import Options

Fold = Callable[[Scored], None]


@dataclass
class Stages:
    workers: Workers
    progress: Callable[[Progress], None]
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    """With `notes`: what the passes after the holdout's have to tell."""

    def count(self, stage: str, scorer: Scorer, folds: Sequence[Fold] = ()) -> Tally:
        tally = Tally(scorer)
        for scored in scorer:
            for fold in (tally.add, *folds):
                fold(scored)
            self.progress(Progress(stage=stage, rows=tally.rows, share=scored.share))
        return tally

    def score(
        self,
        role: Literal["train", "validation"],
        file: LocalFile,
        model: Model,
        holdout: Scorer,
        folds: Sequence[Fold] = (),
    ) -> Scoring:
        options = holdout.options.model_copy(update={"top_k": None})
        with _blamed_on(role), open_dataset(file, options, role) as dataset:
            scorer = Scorer(model, dataset, options, self.workers, like=holdout)
            scoring = self.count(role, scorer, folds).scoring()
        self.notes += [f"In {role}: {note}" for note in dataset.notes]
        self._remark(role, [*dataset.findings, *missing_values(scorer), *column_order(scorer)])
        return scoring

    def compare(self, files: Sequence[LocalFile], holdout: LocalFile, options: Options, model: Tally) -> BaselineCount:
        """Score the baseline on the holdout, and pair its rows with the model's."""
        with _blamed_on("baseline"):
            loaded = load_model(files)
            baseline = open_model(loaded)
            with self._baseline_scorer(baseline, holdout, model.scorer) as scorer:
                tally = self.count("baseline", scorer)
        if options.threshold is not None:
            self.notes.append(f"In baseline: The prediction is {scorer.meaning.decoder.rule}.")
        self._remark("baseline", [*baseline.findings, *findings(scorer)])
        return BaselineCount(
            digest=model_digest(files),
            mec_bits=mec.count(loaded, options.tree_rule).mec_bits,
            scoring=tally.scoring(),
            only_model_wrong=np.count_nonzero(tally.correct & ~model.correct),
            only_baseline_wrong=np.count_nonzero(model.correct & ~tally.correct),
        )

    @contextmanager
    def _baseline_scorer(self, baseline: Model, holdout: LocalFile, model: Scorer) -> Iterator[Scorer]:
        """A threshold for probabilities would handicap a baseline that gives logits, and the other way round."""
        with ExitStack() as stack:

            def scorer(options: Options) -> Scorer:
                dataset = stack.enter_context(open_dataset(holdout, options, "holdout"))
                return Scorer(baseline, dataset, options, self.workers)

            options, cut = baseline_options(baseline, model), None
            if options.threshold is not None:
                with suppress(GenscoreError):  # a fault that is not the threshold's shows again without it
                    cut = scorer(options)
            if cut and cut.gives_probabilities == model.gives_probabilities:
                yield cut
            else:
                yield scorer(options.model_copy(update={"threshold": None}))

    def _remark(self, role: str, found: Sequence[Finding]) -> None:
        self.findings += [each.model_copy(update={"message": f"In {role}: {each.message}"}) for each in found]


@contextmanager
def _blamed_on(role: str) -> Iterator[None]:
    try:
        yield
    except GenscoreError as error:
        problem = error.problem
        raise GenscoreError(problem.code, f"In {role}: {problem.detail}", problem.hint) from None
