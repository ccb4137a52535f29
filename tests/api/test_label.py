"""The command `label`, through its page and through the requests that the page makes."""

import csv
import json
import time
from pathlib import Path

import numpy as np
import pytest
from support.servers import open_page, start_server

from tallybayes import Classifier

MARKUP = '<img src=x onerror="window.hacked=1">'


def read(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def act(server, action, **fields):
    return server.ask(f"/{action}", {"turn": server.ask("/state")["turn"], **fields})


def shown(state):
    return state["row"]["fields"][0]["text"]


def test_each_label_is_on_disk_and_a_killed_session_resumes(tmp_path):
    texts = ['say "hi",\r\nthen go', "=1+1", " padded ", "naïve 名前", "six; seven", "plain", "last one"]
    data, labels = (
        write(tmp_path / "rows.csv", [["text"], *zip(texts * 2, strict=True)]),
        tmp_path / "out.csv",
    )
    with start_server("label", data, "-o", labels, "--classes", "yes,no") as server:
        assert server.ask("/state")["classes"] == [["yes", 0], ["no", 0]]
        skipped = shown(server.ask("/state"))
        act(server, "skip")
        for count, label in enumerate(["yes", "+a, b", "yes", "no", "no", "no"], 1):
            state = act(server, "label", label=label)
            assert (len(read(labels)), read(labels)[-1]["label"]) == (count, label)
        assert (state["row"], state["waiting"]) == (None, 0)
    with start_server("label", data, "-o", labels) as server:
        state = server.ask("/state")
        assert (shown(state), state["waiting"]) == (skipped, 1)
        assert state["classes"] == [["no", 3], ["yes", 2], ["+a, b", 1]]
        act(server, "undo")
        act(server, "label", label="yes")
        act(server, "label", label="yes")
    assert sorted(row["text"] for row in read(labels)) == sorted(texts)
    assert sorted(row["tallybayes_random"] for row in read(labels)) == ["false"] * 6 + ["true"]
    assert Classifier(text="text").fit(labels).info()["classes"] == {"+a, b": 1, "no": 2, "yes": 4}


def test_the_estimate_comes_from_the_random_rows_alone(tmp_path):
    """The random rows get labels that follow from their words. Nothing predicts those of the others."""
    texts = [f"{['refund card', 'parcel box'][number % 2]} n{number}" for number in range(300)]
    data, labels = write(tmp_path / "rows.csv", [["text"], *zip(texts, strict=True)]), tmp_path / "out.csv"
    with start_server("label", data, "-o", labels) as server:
        state = server.ask("/state")
        for count in range(49):
            label = shown(state).split()[0] if state["row"]["is_random"] else f"class {count}"
            state = server.ask("/label", {"turn": state["turn"], "label": label})
        while (state := server.ask("/state"))["is_reviewing"]:
            time.sleep(0.02)
    assert [row["tallybayes_random"] == "true" for row in read(labels)] == [n % 5 == 4 for n in range(49)]
    first, *_, last = state["curve"]
    assert (first["n_labels"], first["accuracy"]) == (4, 0)
    assert (last["n_labels"], last["n_random"]) == (49, 9)
    assert 9 / 49 < last["low"] < last["accuracy"] <= last["high"]


def test_it_asks_about_doubtful_rows_and_refuses_what_would_lose_labels(tmp_path):
    known = [[f"{topic} n{number}", topic] for number in range(15) for topic in ("refund", "parcel")]
    labels = write(tmp_path / "out.csv", [["text", "label"], *known, ["erased", ""]])
    texts = [f"{text} again{copy}" for text, _ in known for copy in range(3)]
    doubtful = [f"refund parcel {word}" for word in ("one", "two", "three", "four")]
    data = write(tmp_path / "rows.csv", [["text"], *zip([*texts, *doubtful], strict=True)])
    with start_server("label", data, "-o", labels, token="s3cret") as server:
        assert server.send("/state")[0] == 401
        token = {"Authorization": "Bearer s3cret"}
        state = server.ask("/state", **token)
        assert shown(state) in [*doubtful, "erased"]
        body = {"turn": state["turn"], "label": "refund"}
        assert server.send("/state", **token, Host="elsewhere.example")[0] == 403
        assert server.send("/label", body, **token, Origin="https://elsewhere.example")[0] == 403
        for bad in ("", " ", "two\nlines", 7):
            assert server.send("/label", {**body, "label": bad}, **token)[0] == 422
        state = server.ask("/label", body, **token)
        assert server.send("/label", body, **token)[0] == 409
        assert [[row["text"], row["label"]] for row in read(labels)[:30]] == known
        assert "erased" in [row["text"] for row in read(labels)]

        edited = labels.read_text().replace("refund n0,refund", "refund n0,parcel")
        labels.write_text(edited)
        status, answer = server.send("/label", {**body, "turn": state["turn"]}, **token)
        assert (status, "another program" in answer["error"]) == (422, True)
        assert (labels.read_text(), server.ask("/state", **token)["labelled"]) == (edited, 31)


def test_vectors_stay_vectors_in_the_file_but_are_not_shown(tmp_path):
    rows = [
        {"vector": vector, "size": 7} for vector in np.random.default_rng(0).normal(size=(4, 16)).tolist()
    ]
    data, labels = tmp_path / "rows.jsonl", tmp_path / "out.csv"
    data.write_text("".join(json.dumps(row) + "\n" for row in rows))
    with start_server("label", data, "-o", labels) as server:
        for label in "aba":
            state = act(server, "label", label=label)
    assert [field["name"] for field in state["row"]["fields"]] == ["size"]
    assert json.loads(read(labels)[0]["vector"]) in [row["vector"] for row in rows]
    assert Classifier().fit(labels).info()["columns"]["vector"] == "vector"


def test_it_does_not_start_on_a_file_that_it_would_damage(command):
    pytest.importorskip("starlette")
    write("rows.csv", [["text"], ["some words"]])
    write("other.csv", [["text", "label", "remark"], ["a", "b", "c"]])
    Path("torn.csv").write_text('text,label\n"a')
    Path("empty.csv").write_text("text\n")
    for data, output, cause in (
        ("rows.csv", "rows.csv", "also an input"),
        ("rows.csv", "other.csv", "its columns are not"),
        ("rows.csv", "torn.csv", "not CSV"),
        ("rows.csv", "out.parquet", "with .csv"),
        ("empty.csv", "out.csv", "no rows"),
    ):
        assert cause in command("label", data, "-o", output, status=2).err
    assert (
        "cannot be called"
        in command("label", "rows.csv", "-o", "out.csv", "--label", "tallybayes_random", status=2).err
    )


def test_the_page_works_by_keys_and_keeps_text_as_text(browser, tmp_path):
    texts = [f"{MARKUP} {topic} {number}" for number in range(20) for topic in ("refund", "parcel")]
    data, labels = write(tmp_path / "rows.csv", [[MARKUP], *zip(texts, strict=True)]), tmp_path / "out.csv"
    with (
        start_server("label", data, "-o", labels, "--classes", "billing,shipping") as server,
        open_page(browser, server) as page,
    ):

        def press(*keys, typed=""):
            before = page.inner_text("#fields dd")
            page.keyboard.type(typed)
            for key in keys:
                page.keyboard.press(key)
            page.locator("#fields dd").get_by_text(before, exact=True).wait_for(state="detached")
            return before

        def last_saved():
            return read(labels)[-1][MARKUP], read(labels)[-1]["label"]

        assert (press("Enter", typed="SHIP"), "shipping") == last_saved()
        assert (press("Enter", typed=MARKUP), MARKUP) == last_saved()
        assert (press("Shift+Enter", typed="bill"), "bill") == last_saved()
        suggested = page.locator("#choices b").all_inner_texts()
        assert (press("ArrowDown", "Enter"), suggested[1]) == last_saved()

        skipped = press("ArrowRight")
        press("ArrowLeft")
        assert (page.inner_text("#fields dd"), len(read(labels))) == (skipped, 4)
        undone = last_saved()[0]
        # While a review runs, the page polls. This holds a poll back until the rows below are labelled.
        page.route("**/undo", lambda route: route.fulfill(json=route.fetch().json() | {"is_reviewing": True}))
        polls = []
        page.route("**/state", lambda route: polls.append(route))
        press("Control+z")
        assert (page.inner_text("#fields dd"), len(read(labels))) == (undone, 3)

        while (state := server.ask("/state"))["labelled"] < 25:
            act(server, "label", label="billing" if "refund" in shown(state) else "shipping")
        for _ in range(1500):
            if polls:
                break
            page.wait_for_timeout(20)
        assert polls, "the page no longer asks for its state"
        with page.expect_request_finished():
            polls[0].continue_()
        page.unroute("**/state")
        press("Enter")  # The page is out of date, as a second tab would be.
        assert ("out of date" in page.inner_text("#error"), len(read(labels))) == (True, 25)
        suggested = page.locator("#choices b").first.inner_text()
        topic = {"billing": "refund", "shipping": "parcel"}[suggested]
        assert topic in page.locator("#choices .words").first.inner_text()
        assert topic in page.locator("#fields mark").all_inner_texts()
        page.wait_for_selector("#curve polyline", state="attached")
        assert "from 5 random rows" in page.inner_text("#interval")
        assert f"{MARKUP}\n1" in page.inner_text("#counts")
        assert (press("Enter"), suggested) == last_saved()
        assert page.locator("img").count() == 0

        page.locator("#choices li").first.dispatch_event("click", {"detail": 2})  # A double click's second.
        press("ArrowRight")
        assert len(read(labels)) == 26
