from support.export_checks import assert_answers_as_model

from tallybayes.export.sql import dialects


def test_more_columns_than_one_union_holds_are_all_read(ask, made, monkeypatch):
    monkeypatch.setattr(dialects, "_MAX_UNION", 3)
    path, _, rows = made("table")
    assert_answers_as_model(ask(path, rows), path, rows)


def test_a_list_that_is_cut_into_parts_is_all_read(ask, made, monkeypatch):
    monkeypatch.setattr(dialects, "_SHORT_LIST", 1)
    monkeypatch.setattr(dialects, "_MAX_VALUES", 7)
    path, _, rows = made("table")
    assert_answers_as_model(ask(path, rows[-20:]), path, rows[-20:])
