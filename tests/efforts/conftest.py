import pytest

import crowdsweep
from tests.support.efforts import OPTIONS, small_study
from tests.support.studies import write_study


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("effort"), *small_study())


@pytest.fixture(scope="session")
def result(files, tmp_path_factory):
    return crowdsweep.effort(*files, out=tmp_path_factory.mktemp("replayed"), **OPTIONS)
