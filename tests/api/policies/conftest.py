import uuid

import pytest

from tests.support.team import Team


@pytest.fixture
def team(service):
    return Team(service, uuid.uuid4().hex)
