"""The command `serve`, over real connections."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.servers import open_page, start_server

from tallybayes import Classifier, load

REFUND, PARCEL = "Please refund the double charge", "The parcel never came"
MARKUP = '<img src=x onerror="window.hacked=1">'


@pytest.fixture(scope="module")
def desk(tmp_path_factory, examples):
    path = tmp_path_factory.mktemp("serve") / "desk.tally"
    Classifier(precision=0.9).fit(examples / "tickets.csv", label="queue").save(path)
    return path


@pytest.fixture(scope="module")
def reader(desk):
    with start_server("serve", desk) as server:
        yield server


@pytest.fixture(scope="module")
def shared_writer(desk):
    with start_server("serve", shutil.copy(desk, desk.with_name("live.tally")), "--writable") as server:
        yield server


@pytest.fixture
def live(desk):
    """The file of the writable server, which starts each test as a copy of `desk`."""
    path = desk.with_name("live.tally")
    load(desk).save(path, force=True)
    return path


@pytest.fixture
def writer(shared_writer, live):
    return shared_writer


def digest(model):
    return (model if isinstance(model, Classifier) else load(model)).info()["tally_digest"]


def predict(server, row):
    return server.ask("/predict", {"rows": [row]})["answers"][0]["predicted"]


# Answering


def test_answers_are_those_of_the_classifier(reader, desk, examples):
    import pyarrow.csv

    model, rows = load(desk), pyarrow.csv.read_csv(examples / "later.csv").to_pylist()
    for given in (rows, [REFUND, "", "zzz"], []):
        assert reader.ask("/predict", {"rows": given}) == {"answers": model.answers(given).to_pylist()}
    assert reader.ask("/predict", {"rows": rows, "top": 2})["answers"] == model.answers(rows, 2).to_pylist()
    mixed = reader.ask("/predict", {"rows": [REFUND, rows[0]]})["answers"]
    assert mixed == model.answers([REFUND]).to_pylist() + model.answers(rows[:1]).to_pylist()


def test_requests_that_arrive_together_get_their_own_answers(reader, desk):
    bodies = [{"rows": [REFUND, PARCEL, f"crash {n}"][n % 4 :], "top": 1 + n % 3} for n in range(60)]
    with ThreadPoolExecutor(12) as pool:
        found = list(pool.map(lambda body: reader.ask("/predict", body)["answers"], bodies))
    model = load(desk)
    assert found == [model.answers(body["rows"], body["top"]).to_pylist() for body in bodies]


def test_a_string_is_a_text_and_never_a_path(writer, desk, live, examples):
    path = str(examples / "tickets.csv")
    assert writer.ask("/predict", {"rows": [path]})["answers"] == load(desk).answers([path]).to_pylist()
    assert writer.send("/predict", {"rows": path})[0] == 422
    assert writer.ask("/learn", {"rows": [path], "labels": ["bug"]}) == {"rows": 361}
    assert digest(live) == digest(load(desk).learn([path], ["bug"]))


def test_explanations_are_those_of_the_classifier(reader, desk):
    [found] = reader.ask("/explain", {"rows": [REFUND], "against": "bug"})["explanations"]
    [spans] = found.pop("texts").values()
    assert found == load(desk).explain(REFUND, "bug").to_dict()
    assert "".join(text for text, _ in spans) == REFUND


def test_it_describes_itself(reader, writer, desk):
    assert reader.ask("/info") == load(desk).info()
    assert reader.ask("/health") == {"status": "ok"}
    reading = {"/predict", "/explain", "/info", "/health", "/metrics"}
    assert set(reader.ask("/openapi.json")["paths"]) == reading
    assert set(writer.ask("/openapi.json")["paths"]) == reading | {"/learn", "/forget"}


def test_metrics_count_requests_and_rows(reader):
    from prometheus_client.parser import text_string_to_metric_families

    def read(name, **labels):
        samples = (s for each in text_string_to_metric_families(reader.ask("/metrics")) for s in each.samples)
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    def read_counters():
        return read("tallybayes_requests_total", path="/predict", status="200"), read(
            "tallybayes_answers_total"
        )

    requests, answers = read_counters()
    reader.ask("/predict", {"rows": [REFUND, PARCEL]})
    assert read_counters() == (requests + 1, answers + 2)
    assert read("tallybayes_model_rows") == 360
    assert reader.send("/made-up")[0] == 404
    assert "made-up" not in reader.ask("/metrics")


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/predict", b"", 400, "not JSON"),
        ("/predict", b'{"rows": ["\xff"]}', 400, "UTF-8"),
        ("/predict", b'{"rows": ["\\ud800"]}', 400, "surrogate"),
        ("/predict", b'{"rows": [{"body": NaN}]}', 400, "NaN"),
        ("/predict", b"[" * 100_000, 400, "nested"),
        ("/predict", b'{"rows": [{"body": ' + b"[" * 200 + b"]" * 200 + b"}]}", 422, "nested"),
        ("/predict", b" " * (8 * 2**20 + 1), 413, "8 MiB"),
        ("/predict", ["a"], 422, "JSON object"),
        ("/predict", {}, 422, "no field 'rows'"),
        ("/predict", {"texts": []}, 422, "no field 'texts'"),
        ("/predict", {"rows": ["a", 1]}, 422, "row 1"),
        ("/predict", {"rows": ["a", {"bodyy": "a"}]}, 422, "row 1 has 'bodyy'"),
        ("/predict", {"rows": ["a"] * 10_001}, 413, "10,000"),
        ("/predict", {"rows": ["a"], "top": 0}, 422, "top"),
        ("/predict", None, 405, "GET"),
        ("/explain", {"rows": ["a"] * 101}, 413, "100"),
        ("/explain", {"rows": ["a"], "against": "nope"}, 422, "no class 'nope'"),
        ("/learn", {"rows": ["a"]}, 422, "labels"),
        ("/learn", {"rows": ["a"], "labels": "bug"}, 422, "must be a list"),
        ("/learn", {"rows": ["a", "b"], "labels": ["bug"]}, 422, "2 rows but 1 label"),
        ("/learn", {"rows": ["a"], "labels": [None]}, 422, "no label"),
        ("/learn", {"rows": ["a"], "labels": [{}]}, 422, "label 0"),
        ("/learn", {"rows": ["a"], "labels": [3], "new_classes": True}, 422, "same type"),
        ("/learn", {"rows": ["a", "b"], "labels": ["bug", "bgu"]}, 422, "new_classes"),
        ("/learn", {"rows": ["a"], "labels": ["new"], "new_classes": "no"}, 422, "true or false"),
        ("/learn", {"rows": ["a"], "labels": ["bug"], "id": ""}, 422, "id must"),
        ("/forget", {"rows": ["never learned zebra"], "labels": ["bug"]}, 422, "not learned"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_input_gets_its_cause_and_changes_nothing(writer, live, desk, path, body, status, cause):
    found, answer = writer.send(path, body)
    assert (found, cause in answer["error"]) == (status, True), answer
    assert digest(live) == writer.ask("/info")["tally_digest"] == digest(desk)


def test_tables_weights_and_several_labels(writer, live):
    table = {"size": [1, 2, 30, 40], "plan": ["a", "a", "b", "b"], "n": [1, 1, 1, 1]}
    model = Classifier(number="size", category="plan", weight="n").fit(table, [[1], [1], [2], [1, 2]])
    model.save(live)
    rows = [{"size": 35, "plan": "b"}, {"size": None, "plan": "a"}]
    assert writer.ask("/predict", {"rows": rows})["answers"] == model.answers(rows).to_pylist()
    assert "reads none" in writer.send("/predict", {"rows": ["a text"]})[1]["error"]
    assert "size" in writer.send("/predict", {"rows": [{"size": "big"}]})[1]["error"]
    weighed = [{**rows[0], "n": 2.5}, rows[1]]
    assert writer.ask("/learn", {"rows": weighed, "labels": [[1, 2], []]}) == {"rows": 7.5}


def test_nested_fields_are_read_as_the_classifier_reads_them(writer, live):
    rows = [{"mail": {"body": REFUND}}, {"mail": {"body": PARCEL}}]
    model = Classifier(text="mail.body").fit(rows, ["billing", "shipping"])
    model.save(live)
    assert writer.ask("/predict", {"rows": rows})["answers"] == model.answers(rows).to_pylist()
    writer.ask("/learn", {"rows": rows[:1], "labels": ["billing"]})
    assert digest(live) == digest(model.learn(rows[:1], ["billing"]))


def test_a_replaced_file_is_picked_up_with_no_failed_request(writer, live):
    is_done = threading.Event()

    def keep_asking():
        statuses = set()
        while not is_done.is_set():
            statuses.add(writer.send("/predict", {"rows": [REFUND]})[0])
        return statuses

    with ThreadPoolExecutor() as pool:
        asked = pool.submit(keep_asking)
        try:
            for name in ("one", "two", "six"):
                Classifier().fit([REFUND, PARCEL], [name, "other"]).save(live)
                assert predict(writer, REFUND) == name
            whole = live.read_bytes()
            live.write_bytes(whole[:100])
            assert predict(writer, REFUND) == "six"
            assert writer.send("/learn", {"rows": ["a"], "labels": ["six"]})[0] == 503
            assert live.read_bytes() == whole[:100]
            live.unlink()
            assert predict(writer, REFUND) == "six"
        finally:
            is_done.set()
        assert asked.result() == {200}


# Editing


def test_an_edit_changes_the_file_and_the_next_answer(writer, live, desk):
    live.chmod(0o640)
    edit = {"rows": ["suspicious zebra login"] * 3, "labels": ["security"] * 3}
    assert writer.ask("/learn", {**edit, "new_classes": True}) == {"rows": 363}
    assert predict(writer, "suspicious zebra") == "security"
    assert digest(live) == digest(load(desk).learn(edit["rows"], edit["labels"]))
    assert writer.ask("/forget", edit) == {"rows": 360}
    assert digest(live) == digest(desk)
    assert live.stat().st_mode & 0o777 == 0o640


def test_editing_needs_the_flag(reader):
    for path in ("/learn", "/forget"):
        status, answer = reader.send(path, {"rows": ["a"], "labels": ["bug"]})
        assert (status, "--writable" in answer["error"]) == (403, True)


def test_an_id_is_applied_once_and_names_one_edit(writer, live):
    edit = {"rows": [REFUND], "labels": ["new"], "id": "once"}
    assert writer.send("/learn", edit)[0] == 422  # A refusal does not use up the id.
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: writer.ask("/learn", {**edit, "new_classes": True}), range(8)))
    assert answers == [{"rows": 361}] * 8
    assert writer.send("/learn", {**edit, "rows": [PARCEL]})[0] == writer.send("/forget", edit)[0] == 409
    assert load(live).info()["rows"] == 361


def test_edits_and_learn_commands_take_turns(writer, live, desk, examples, command):
    texts = [f"edit number {number}" for number in range(40)]
    with ThreadPoolExecutor(8) as pool:
        good = [pool.submit(writer.ask, "/learn", {"rows": [text], "labels": ["bug"]}) for text in texts]
        bad = pool.submit(writer.send, "/learn", {"rows": ["a"], "labels": ["nope"]})
        for _ in range(3):
            command("learn", live, examples / "later.csv")
    assert len({each.result()["rows"] for each in good}) == 40
    assert bad.result()[0] == 422
    expected = load(desk).learn(texts, ["bug"] * 40).learn([examples / "later.csv"] * 3)
    assert digest(live) == writer.ask("/info")["tally_digest"] == digest(expected)


KILL_AT_RENAME = """
import os
rename = os.replace
def replace(source, target):
    if target.endswith("desk.tally"):
        if {is_after}:
            rename(source, target)
        os.kill(os.getpid(), 9)
    rename(source, target)
os.replace = replace
"""


def test_a_retry_counts_once_whenever_the_server_was_killed(desk, examples, command, tmp_path):
    path = shutil.copy(desk, tmp_path)
    edits = [{"rows": [text], "labels": ["bug"], "id": text} for text in ("before", "after", "acknowledged")]
    for is_after, edit in enumerate(edits[:2]):
        prelude = KILL_AT_RENAME.format(is_after=is_after)
        with start_server("serve", path, "--writable", prelude=prelude) as server, pytest.raises(OSError):
            server.send("/learn", edit)
        command("learn", path, examples / "later.csv")
    with start_server("serve", path, "--writable") as server:
        assert server.ask("/learn", edits[2]) == {"rows": 360 + 120 + 2}
    assert load(path).info()["rows"] == 482
    with start_server("serve", path, "--writable") as server:
        for edit in edits:
            server.ask("/learn", edit)
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait() == 143
    expected = (
        load(desk).learn([examples / "later.csv"] * 2).learn([edit["id"] for edit in edits], ["bug"] * 3)
    )
    assert digest(path) == digest(expected)
    assert not [name for name in os.listdir(tmp_path) if "staged" in name]


# Guards


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "elsewhere.example"},
        {"Host": "localhost.elsewhere.example", "Origin": "http://localhost.elsewhere.example"},
    ],
    ids=str,
)
def test_another_site_can_neither_read_nor_write(writer, live, desk, headers):
    for path, body in (("/", None), ("/info", None), ("/learn", {"rows": ["a"], "labels": ["bug"]})):
        assert writer.send(path, body, **headers)[0] == 403
    assert digest(live) == digest(desk)


@pytest.mark.parametrize("host", ["localhost:9000", "127.0.0.1", "[::1]:80"])
def test_this_machine_may_go_by_any_of_its_names(reader, host):
    assert reader.send("/info", Host=host, Origin=f"http://{host}")[0] == 200


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    path = tmp_path_factory.mktemp("guarded") / "markup.tally"
    Classifier().fit({MARKUP: ["refund " + MARKUP, "parcel"]}, [MARKUP, "other"]).save(path)
    with start_server("serve", path, token="s3cret") as server:
        yield server


def test_a_token_is_required_of_all_but_the_page_and_health(guarded):
    for path, body in (("/info", None), ("/metrics", None), ("/predict", {"rows": []})):
        for wrong in ({}, {"Authorization": "Bearer s3cre"}, {"Authorization": "Basic s3cret"}):
            assert guarded.send(path, body, **wrong)[0] == 401
        assert guarded.send(path, body, Authorization="Bearer s3cret")[0] == 200
    assert guarded.send("/")[0] == guarded.send("/health")[0] == 200


def test_it_refuses_to_start_when_it_cannot_serve_safely(reader, desk, command, monkeypatch):
    monkeypatch.delenv("TALLYBAYES_TOKEN", raising=False)
    assert "any free port" in command("serve", desk, "--port", reader.port, status=2).err
    monkeypatch.setattr(socket.socket, "bind", lambda *_: pytest.fail("it opened a port"))
    assert "TALLYBAYES_TOKEN" in command("serve", desk, "--host", "0.0.0.0", status=2).err
    assert "cannot read the model" in command("serve", "missing.tally", status=2).err
    load(desk).shrink("20kB").save("small.tally")
    assert "shrunk" in command("serve", "small.tally", "--writable", status=2).err
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert "'serve' extra" in command("serve", desk, status=2).err


def test_listing_the_commands_imports_no_server_library():
    program = "import sys, tallybayes.cli as c; c.run(['--help']); print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.split()
    assert "tallybayes.cli.serve" in words
    assert not {"starlette", "uvicorn", "prometheus_client", "sqlite3"} & set(words)


# The page


def test_the_page_asks_for_the_token_and_keeps_text_as_text(browser, guarded):
    with open_page(browser, guarded) as page:
        page.fill("dialog input", "s3cret")
        page.keyboard.press("Enter")
        page.fill("textarea", f"refund {MARKUP}")
        page.wait_for_selector("#texts mark")
        assert page.inner_text("#predicted") == page.inner_text("#fields span") == MARKUP
        assert page.inner_text("#texts") == f"refund {MARKUP}"
        assert page.locator("img").count() == 0
        page.fill("textarea", "parcel")
        page.wait_for_selector("#predicted:text-is('other')")
