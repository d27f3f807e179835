"""What a supervisor and Prometheus ask. None of these needs a token."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import get_args

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric

from genscore.errors import GenscoreError
from genscore.jobs.service import Service
from genscore.storage.turns import longest_wait
from genscore_api import problems
from genscore_api.running import TheService
from genscore_schemas.evaluation import Status

router = APIRouter(tags=["Operations"], default_response_class=PlainTextResponse)


@router.get("/healthz")
async def liveness() -> str:
    """200 while the process answers."""
    return "ok"


@router.get("/readyz", responses=problems.documented(503))
def readiness(service: TheService) -> str:
    """200 while the database and the file store both take a write."""
    service.check()
    return "ok"


@router.get("/metrics")
def metrics(service: TheService) -> Response:
    """This process's requests and disk, and the whole service's jobs and slots, for Prometheus."""
    return Response(generate_latest() + generate_latest(_Gauges(service)), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@dataclass
class _Gauges:
    """Jobs and slots are read from the database, so that workers need no port of their own."""

    service: Service

    def collect(self) -> Iterator[Metric]:
        with suppress(OSError):
            free = shutil.disk_usage(self.service.settings.data_dir).free
            yield GaugeMetricFamily("genscore_disk_free_bytes", "Free space in this process's data folder.", free)
        with suppress(GenscoreError):  # the request metrics matter most during an outage
            counts, slots = self.service.store.jobs.counts(), self.service.peers.alive().values()
            jobs = GaugeMetricFamily("genscore_jobs", "Jobs on record.", labels=["status"])
            for status in get_args(Status):
                jobs.add_metric([status], counts.get(status, 0))
            yield jobs
            yield GaugeMetricFamily("genscore_slots", "Jobs that the live processes can run at once.", sum(slots))
            wait = longest_wait(self.service.store.database)
            yield GaugeMetricFamily("genscore_oldest_waiting_job_seconds", "The age of the oldest queued job.", wait)
