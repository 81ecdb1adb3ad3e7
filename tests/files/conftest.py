import pytest

import crowdsweep
from tests.support.exports import assert_all_accounted_for, write_export


@pytest.fixture
def extract(tmp_path, out):
    """Returns the account, and the lines of volunteers.csv below its header."""

    def run(*rows, header="file_rad,x,y,user", **options):
        account = crowdsweep.extract(write_export(tmp_path / "export.csv", rows), out=out, **options)
        assert_all_accounted_for(account)
        first, *lines = (out / "volunteers.csv").read_text().splitlines()
        assert first == header
        return account, lines

    return run
