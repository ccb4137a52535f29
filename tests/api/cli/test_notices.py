"""The notices that commands print."""

from tallybayes.cli import console
from tallybayes.errors import notice


def test_only_recent_notices_are_remembered(capsys, monkeypatch):
    monkeypatch.setattr(console, "_REMEMBERED_NOTICES", 2)
    with console.show_notices():
        for message in "aabca":
            notice(message)
    assert capsys.readouterr().err.splitlines() == [f"notice: {message}" for message in "abca"]
