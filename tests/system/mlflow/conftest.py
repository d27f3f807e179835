from functools import partial

import pytest

from tests.support.mlflow import SECRET, Front, Mlflow, Model
from tests.support.samples import sign_of, table
from tests.support.service import Service


@pytest.fixture(scope="session")
def mlflow(tmp_path_factory):
    with Mlflow(tmp_path_factory.mktemp("mlflow")) as running:
        yield running


@pytest.fixture(scope="session")
def front(mlflow):
    with Front(mlflow) as running:
        yield running


@pytest.fixture(scope="session")
def hooked(front, tmp_path_factory):
    """A service with a single slot, which a waiting delivery must therefore not hold."""
    settings = {"mlflow_url": front.url, "mlflow_secret": SECRET, "mlflow_token": "sesame"}
    with Service(tmp_path_factory.mktemp("hooked"), slots=1, max_upload_mb=2, **settings) as running:
        yield running


@pytest.fixture
def webhook(mlflow, hooked):
    with mlflow.delivering_to(hooked) as identifier:
        yield identifier


@pytest.fixture(scope="session")
def holdout():
    """Of its 2,000 rows, `good` misses 40, and `worse` those and 360 more."""
    return table(2000, a_wrong=range(0, 2000, 50), b_wrong=range(0, 2000, 5))


@pytest.fixture(scope="session")
def good(mlflow):
    return mlflow.log(sign_of(0))


@pytest.fixture(scope="session")
def worse(mlflow):
    return mlflow.log(sign_of(1))


@pytest.fixture(scope="session")
def policy(hooked, holdout):
    """Both models pass `max_error`, and only the comparison stops the worse one."""
    return {
        "holdout": hooked.store(holdout),
        "options": {"max_error": 0.3, "max_error_increase": 0.08},
        "baseline": "champion",
        "promote_to": "champion",
    }


@pytest.fixture
def gated(mlflow, policy, webhook):
    """Makes a registered model with the policy, or with changes to it, whose versions MLflow reports."""
    return partial(Model, mlflow, **policy)
