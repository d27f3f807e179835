"""The client that Python users hold."""

import builtins
import json
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self, TypedDict, Unpack

import httpx
import pyarrow as pa
from pyarrow import parquet

from genscore.errors import GenscoreError, UnavailableError, prefixed
from genscore.files import model_digest
from genscore.local import outputs
from genscore.local.machine import stage_in_words
from genscore.local.outputs import Location
from genscore.local.request import Request, gathered, given, keyword_options
from genscore.local.saving import Data, Model
from genscore_client import policies, uploads
from genscore_client.connection import Connection, Show, path_segment
from genscore_schemas.attestation import Attestation
from genscore_schemas.evaluation import Evaluation, EvaluationPage, Status
from genscore_schemas.gate import Verdict
from genscore_schemas.options import Options
from genscore_schemas.policy import Policy, PolicyPage
from genscore_schemas.stored_file import FilePage

_PAGE_SIZE = 50
_FIRST_POLL_SECONDS = 0.03
_LONGEST_POLL_SECONDS = 1


class Filters(TypedDict, total=False):
    name: str
    q: str
    tag: str
    verdict: Verdict
    status: Status
    model: str
    holdout: str
    policy: str
    brief: bool


class Client:
    """A genscore service. Every refusal and failure raises `GenscoreError`.

    `token` and `project` default to GENSCORE_TOKEN and GENSCORE_PROJECT. Only an operator's token needs a project.
    `on_progress` is called with what is being done, and the share of it that is done if that is known.
    """

    def __init__(
        self, url: str, token: str | None = None, *, project: str | None = None, on_progress: Show | None = None
    ) -> None:
        self.connection = Connection(
            url,
            os.environ.get("GENSCORE_TOKEN") if token is None else token,
            os.environ.get("GENSCORE_PROJECT") if project is None else project,
            on_progress or (lambda activity, share: None),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.http.close()

    def evaluate(
        self,
        model: Model,
        holdout: Data,
        *,
        train: Data | None = None,
        validation: Data | None = None,
        baseline: Model | None = None,
        images: Location | None = None,
        predictions: Location | None = None,
        **options: object,
    ) -> Evaluation:
        """Score a model, and wait for the report. It takes what `genscore.evaluate` takes, and a digest for any file.

        A gate that does not pass raises nothing: read the evaluation's `verdict`.
        """
        sources = given(
            model=model, holdout=holdout, train=train, validation=validation, baseline=baseline, images=images
        )
        path = outputs.predictions_path(predictions)
        with gathered(sources, keyword_options(options, sources)) as request:
            outputs.prepare([path], inputs=request.paths)
            return evaluate_request(self, request, path)

    def submit(
        self,
        model: Model,
        holdout: Data,
        *,
        train: Data | None = None,
        validation: Data | None = None,
        baseline: Model | None = None,
        images: Location | None = None,
        **options: object,
    ) -> Evaluation:
        """Like `evaluate`, but return as soon as the service has accepted the evaluation."""
        sources = given(
            model=model, holdout=holdout, train=train, validation=validation, baseline=baseline, images=images
        )
        with gathered(sources, keyword_options(options, sources)) as request:
            return _submit(self.connection, request)

    def wait(self, evaluation: Evaluation | str, timeout: float | None = None) -> Evaluation:
        """The evaluation once it has succeeded. After `timeout` seconds, raise `TimeoutError` and let it run on."""
        started, pause = time.monotonic(), _FIRST_POLL_SECONDS
        current = self.get(evaluation)
        while current.status in ("queued", "running"):
            if timeout is not None and time.monotonic() - started >= timeout:
                raise TimeoutError(f"The evaluation {current.id} is still {current.status} after {timeout:g} seconds.")
            if current.progress:
                self.connection.show(stage_in_words(current.progress), current.progress.share)
            else:
                self.connection.show(f"{current.status.capitalize()} on the service", None)
            time.sleep(pause)
            pause = min(pause * 1.3, _LONGEST_POLL_SECONDS)
            current = self.get(current)
        if current.problem:
            raise GenscoreError.from_problem(current.problem)
        return current

    def get(self, evaluation: Evaluation | str) -> Evaluation:
        """The evaluation as it stands now, whatever its status."""
        return self.connection.get(_route(evaluation), Evaluation)

    def list(self, *, limit: int | None = None, **filters: Unpack[Filters]) -> Iterator[Evaluation]:
        """The evaluations that fit the filters, newest first: all of them, or at most `limit`."""
        return islice(self._pages(filters), limit)

    def delete(self, evaluation: Evaluation | str) -> None:
        """Stop the evaluation if it runs, and remove it."""
        self.connection.delete(_route(evaluation))

    def predictions(self, evaluation: Evaluation | str, path: Location | None = None) -> pa.Table | None:
        """Each row's prediction, as a pyarrow table; or with `path`, written to that .csv or .parquet file."""
        target = outputs.predictions_path(path)
        finished = self.wait(evaluation)
        if target:
            _download_predictions(self.connection, finished, target)
            return None
        with TemporaryDirectory(prefix="genscore-") as folder:
            target = Path(folder, "predictions.parquet")
            _download_predictions(self.connection, finished, target)
            return parquet.read_table(target)

    def store_policy(
        self,
        policy: str,
        holdout: Data,
        *,
        train: Data | None = None,
        validation: Data | None = None,
        baseline: Model | None = None,
        images: Location | None = None,
        **options: object,
    ) -> Policy:
        """Store a policy, or its next version. Beside an evaluation's options, it takes `promote` and `mlflow_model`.

        `baseline` becomes the champion. Without it, the policy keeps the one that it has.
        """
        sources = given(holdout=holdout, train=train, validation=validation, baseline=baseline, images=images)
        return policies.store(self.connection, policy, sources, options)

    def policy(self, policy: str, version: int | None = None) -> Policy:
        """The policy as it stands, or an earlier version of it."""
        return self.connection.get(policies.route(policy), Policy, None if version is None else {"version": version})

    def policies(self) -> builtins.list[Policy]:
        """The project's policies, by name."""
        return self.connection.get("/v1/policies", PolicyPage).items

    def delete_policy(self, policy: str) -> None:
        """Its evaluations and attestations stay."""
        self.connection.delete(policies.route(policy))

    def gate(
        self,
        policy: str,
        model: Model,
        *,
        train: Data | None = None,
        predictions: Location | None = None,
        **options: object,
    ) -> Evaluation:
        """Judge a model by a policy, and wait for the report. The options say only how the model is fed and read.

        A gate that does not pass raises nothing: read the evaluation's `verdict`.
        """
        sources = given(model=model, train=train)
        path = outputs.predictions_path(predictions)
        with gathered(sources, policies.pipeline_options(sources, options)) as request:
            outputs.prepare([path], inputs=request.paths)
            return gate_request(self, policy, request, path)

    def promote(self, policy: str, evaluation: Evaluation | str) -> Policy:
        """Make the model of an evaluation that passed the policy, or was waived, its champion."""
        response = _post(self.connection, f"{policies.route(policy)}/champion", evaluation=_id(evaluation))
        return self.connection.read(response, Policy)

    def waive(self, evaluation: Evaluation | str, reason: str) -> Evaluation:
        """Give an inconclusive gate under a policy an attestation. Its verdict stays."""
        return self.connection.read(_post(self.connection, f"{_route(evaluation)}/waiver", reason=reason), Evaluation)

    def revoke(self, evaluation: Evaluation | str, reason: str) -> Evaluation | None:
        """Withdraw its model's attestations under its policy, for good. None if the evaluation has been deleted."""
        response = _post(self.connection, f"{_route(evaluation)}/revocation", reason=reason)
        if response.status_code == httpx.codes.NO_CONTENT:
            return None
        return self.connection.read(response, Evaluation)

    def attestation(self, evaluation: Evaluation | str) -> Attestation:
        """The signed verdict of a pass under a policy, or of a waiver. This call does not verify it."""
        return self.connection.get(f"{_route(evaluation)}/attestation", Attestation)

    def attestation_of_model(self, policy: str, model: Model) -> Attestation:
        """The newest signed verdict of a model, or of a digest, under a policy. This call does not verify it."""
        with gathered({"model": model}, Options()) as request:
            return policies.attestation_of(self.connection, policy, request.files["model"])

    def signing_key(self) -> str:
        """The public key that verifies the service's attestations, as PEM."""
        response = self.connection.ask(partial(self.connection.http.get, "/v1/signing-key"))
        if not response.text.startswith("-----BEGIN PUBLIC KEY-----"):
            raise self.connection.refusal(response)
        return response.text

    def _pages(self, filters: Filters) -> Iterator[Evaluation]:
        query = {**filters, "limit": _PAGE_SIZE}
        while True:
            page = self.connection.get("/v1/evaluations", EvaluationPage, query)
            yield from page.items
            if page.next is None:
                return
            query["cursor"] = page.next


def evaluate_request(client: Client, request: Request, predictions: Path | None) -> Evaluation:
    """`Client.evaluate` once the files are found. The command line starts here."""
    evaluation = client.wait(_submit(client.connection, request))
    gate = evaluation.report and evaluation.report.gate
    made = {_without_spaces(check.name) for check in gate.checks} if gate else set()
    if evaluation.report is None or not made.issuperset(map(_without_spaces, request.options.check_names)):
        raise client.connection.unexpected("did not make every check that was asked for")
    if predictions:
        _download_predictions(client.connection, evaluation, predictions)
    return evaluation


def gate_request(client: Client, policy: str, request: Request, predictions: Path | None) -> Evaluation:
    """`Client.gate` once the files are found."""
    if predictions:  # a submitter should learn this before the model has used the holdout
        with prefixed("The predictions hold the holdout's rows, and cannot be fetched. "):
            client.connection.get("/v1/files", FilePage, {"limit": 1})
    ask = partial(policies.ask_gate, client.connection, policy, request, idempotency_key=str(uuid.uuid4()))
    try:
        evaluation = ask()
    except UnavailableError:
        # A proxy may cut off every request until the evaluation has ended, which can outlast the retries.
        _wait_for_model(client, policy, request)
        evaluation = ask()
    if predictions:
        _download_predictions(client.connection, evaluation, predictions)
    return evaluation


def _wait_for_model(client: Client, policy: str, request: Request) -> None:
    """The gate gives an evaluation's id only with its verdict, so this waits for all of the model's."""
    found = request.files["model"]
    digest = found if isinstance(found, str) else model_digest(found)
    for evaluation in client.list(policy=policy, model=digest, brief=True):
        if evaluation.finished_at is None:
            with suppress(GenscoreError):  # if it is this request's, the gate will say why it failed
                client.wait(evaluation)


def _post(connection: Connection, route: str, **body: str) -> httpx.Response:
    """For a request that changes nothing when it is repeated."""
    headers = {"Content-Type": "application/json"}
    return connection.ask(partial(connection.http.post, route, content=json.dumps(body), headers=headers))


def _submit(connection: Connection, request: Request) -> Evaluation:
    headers = {"Prefer": "respond-async", "Idempotency-Key": str(uuid.uuid4())}
    fields = {"options": request.options.model_dump_json(exclude_unset=True)}
    response = uploads.send(connection, "POST", "/v1/evaluations", request.files, fields, headers)
    return connection.read(response, Evaluation)


def _download_predictions(connection: Connection, evaluation: Evaluation, path: Path) -> None:
    connection.show("Fetching the predictions", None)
    file = "predictions.csv?full=true" if outputs.is_csv(path) else "predictions.parquet"
    connection.download(f"{_route(evaluation)}/{file}", path)


def _route(evaluation: Evaluation | str) -> str:
    return f"/v1/evaluations/{path_segment(_id(evaluation))}"


def _id(evaluation: Evaluation | str) -> str:
    return evaluation if isinstance(evaluation, str) else evaluation.id


def _without_spaces(text: str) -> str:
    return "".join(text.split())
