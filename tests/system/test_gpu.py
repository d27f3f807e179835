"""These need an NVIDIA GPU: `make test-gpu`."""

import pytest

from genscore import sandbox
from tests.support.corpus import case
from tests.support.service import Service, correct

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def gpu_service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("gpu"), device="cuda") as running:
        yield running


def test_the_guards_hold_with_cuda_started(gpu_service):
    (ready,) = gpu_service.logged("Sandbox ready", device="cuda")
    assert ready["guards"] == sandbox.active_guards("cpu")


@pytest.mark.parametrize("name", ["resnet_bn_kept", "cnn_png_folders", "transformer_text"])
@pytest.mark.parametrize("device", ["cuda", "cpu"])
def test_a_gpu_worker_gives_the_source_frameworks_count_on_either_device(gpu_service, name, device):
    exported = case(name)
    evaluation = gpu_service.evaluation(**exported.fields, device=device)
    assert correct(evaluation) == exported.expected["correct"]
    assert evaluation["report"]["runtime"]["device"] == device
