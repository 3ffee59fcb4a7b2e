import pytest

from support.cli import Cli


@pytest.fixture
def cli(stage):
    return Cli(stage.broker)


@pytest.fixture
def offline(stage):
    return Cli()
