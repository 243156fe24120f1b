import sys
from contextlib import nullcontext

import pytest


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """The command line in this process: its exit code, and all that it printed."""
    from opgold._cli import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("opgold._cli.tune_memory", lambda: None)
    monkeypatch.setattr("opgold._cli.loading_for_good", nullcontext)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["opgold", *map(str, words)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, "".join(capsys.readouterr())

    return run
