import json

import pytest

import crowdsweep
from tests.support.exports import assert_all_accounted_for, write_export


@pytest.fixture
def extract(tmp_path, out, caplog):
    """Returns the account, and the lines of volunteers.csv below its header."""
    caplog.set_level("INFO", "crowdsweep")

    def run(*rows, header="file_rad,x,y,user", **options):
        account = crowdsweep.extract(write_export(tmp_path / "export.csv", rows), out=out, **options)
        assert_all_accounted_for(account)
        first, *lines = (out / "volunteers.csv").read_text().splitlines()
        assert first == header
        return account, lines

    return run


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """Writes files, of bytes, text or JSON. Gives the name of a lone file, or else of their folder."""
    monkeypatch.chdir(tmp_path)

    def save(files):
        folder = "" if len(files) == 1 and "/" not in next(iter(files)) else "marks"
        for name, content in files.items():
            text = content if isinstance(content, str | bytes) else json.dumps(content)
            (tmp_path / folder / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return folder or name

    return save
