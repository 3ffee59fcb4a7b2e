"""The fixtures of the scenarios of replica groups."""

import pytest

from support.replicas import PATIENT


@pytest.fixture(scope="module")
def shared_replicas(stage):
    with stage.replica_group(PATIENT) as replicas:
        yield replicas


@pytest.fixture
def replicas(shared_replicas):
    """Three members in sync, which the module's scenarios share. They may leave some killed."""
    shared_replicas.start()
    return shared_replicas
