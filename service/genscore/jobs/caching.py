"""Fill the caches from a job. Nothing that goes wrong here is the job's concern."""

import logging
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from genscore import evaluation, sandbox
from genscore.contract.caches import CacheFolders, plan_key, rows_name
from genscore.contract.plan import Plan, Shard
from genscore.contract.requests import ParseRequest, Started
from genscore.errors import GenscoreError
from genscore.files import EvaluationFiles
from genscore.jobs.work import Work
from genscore.settings import MB
from genscore_schemas.options import Options

log = logging.getLogger(__name__)

_SMALLEST_PARSED_BYTES = MB
_MOST_SECONDS_TO_PARSE = 30
"""It holds a slot meanwhile. The rows that are left stay in the file."""
_QUICK_TO_SKIP_IN = "parquet"


class JobCaches:
    def __init__(self, work: Work, files: EvaluationFiles, options: Options) -> None:
        self._work, self._files, self._options = work, files, options
        self._caches, project = work.store.caches, work.job.project
        self._control = replace(work.control, on_progress=None)
        self._parsed = self._baseline = None
        if files.holdout.bytes >= _SMALLEST_PARSED_BYTES and not files.images:
            self._parsed = self._caches.of(project, [files.holdout])
        # A GPU's last digits depend on the card, its driver and its libraries, which no key here names.
        if files.baseline and options.device == "cpu":
            self._baseline = self._caches.of(project, [files.holdout], files.baseline, work.files.get("images", []))
        self.folders = CacheFolders(
            parsed=self._parsed and self._parsed.folder, baseline=self._baseline and self._baseline.folder
        )

    def fill_for_the_next_job(self, started: Started) -> None:
        """After a short evaluation. Its own child has run the model, so others do the work again."""
        baseline = started.unkept_baseline if self._baseline else None
        if started.unparsed or baseline:
            with _if_possible():
                if self._is_likely_to_recur():
                    self._parse(started.unparsed)
                    if baseline:
                        self._score_baseline(baseline)

    def fill_for_shards(self, started: Started) -> None:
        """Or each shard would read a text file from its start."""
        with _if_possible():
            is_text = any(not plan.format.startswith(_QUICK_TO_SKIP_IN) for plan in started.unparsed)
            if is_text or (started.unparsed and self._is_likely_to_recur()):
                self._parse(started.unparsed)

    def keep_shard(self, plan: Plan, shard: Shard, rows: Path) -> None:
        """`rows` must come from a shard's child, which opens no model but its stage's."""
        if shard.stage == "baseline" and self._baseline:
            with _if_possible(), self._scratch_file() as copy:
                name = rows_name(plan_key(self._baseline.folder, plan), shard.start, shard.stop, rows)
                self._caches.keep(self._baseline, name, shutil.copyfile(rows, copy))

    def _is_likely_to_recur(self) -> bool:
        return self._work.store.files_of(self._work.job.project).is_likely_to_recur(self._files.holdout.digest)

    def _parse(self, plans: Sequence[Plan]) -> None:
        if self._parsed is None:
            return
        for plan in plans[:2]:  # the model's and the baseline's
            with self._scratch_file() as path:
                request = ParseRequest(
                    files=self._files,
                    plan=plan,
                    folder=self._parsed.folder,
                    output=path,
                    most_bytes=int(0.9 * self._caches.room()),  # the rest is for its index
                    most_seconds=_MOST_SECONDS_TO_PARSE,
                )
                self._caches.keep(self._parsed, evaluation.parse(request, self._control), path)

    def _score_baseline(self, plan: Plan) -> None:
        whole = Shard(stage="baseline", start=0, stop=None, rows=0)
        with self._scratch_file() as path:
            evaluation.score_shard(self._files, self._options, plan, whole, path, self._control, caches=self.folders)
            self.keep_shard(plan, whole, path)

    @contextmanager
    def _scratch_file(self) -> Iterator[Path]:
        path = self._work.output.with_name(uuid.uuid4().hex)
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)


@contextmanager
def _if_possible() -> Iterator[None]:
    try:
        yield
    except (GenscoreError, OSError, sandbox.Cancelled) as error:
        log.info("Cache not filled", extra={"reason": type(error).__name__})
