"""Folders."""

import pytest

from tallybayes.errors import TallyError

from ..reading import read
from ..samples import tree

CSV = "text,label\ncafé,ham\n"
JSONL = '{"text": "café", "label": "ham"}\n'
ROWS = [{"text": "café", "label": "ham"}]


def test_subfolders_are_labels_and_files_are_rows(tmp_path, caplog):
    files = {"b/1.txt": "one\ntwo\n", "a/x/2": "three", "a/.DS_Store": "", ".git/a": "", "README": ""}
    assert read(tree(tmp_path, files)) == [
        {"text": "three", "label": "a"},
        {"text": "one\ntwo", "label": "b"},
    ]
    assert "such as README" in caplog.text


def test_a_folder_of_messages_is_read_as_mail(tmp_path):
    rows = read(tree(tmp_path, {"spam/0001": "From: a@example.org\nSubject: Win\n\ncash\n"}))
    assert rows == [{"subject": "Win", "sender": "a@example.org", "body": "cash", "label": "spam"}]


def test_tables_in_a_folder_are_read_as_tables(tmp_path):
    tree(tmp_path, {"part-0.csv": CSV, "part-1.jsonl": JSONL, "_SUCCESS": ""})
    assert read(tmp_path) == ROWS * 2
    assert read(tmp_path, format="folder") == [{"text": CSV.strip()}, {"text": JSONL.strip()}]


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(TallyError, match="holds no files"):
        read(tmp_path)
