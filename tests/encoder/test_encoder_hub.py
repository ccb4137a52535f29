"""Downloads, against a small imitation of the hub on loopback.

huggingface_hub reads its environment when it is imported, so each case runs in a process of its own.
"""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.encoders import make_tiny_encoder

from tallybayes.encoder.locate import find_encoder

COMMIT = "1" * 40
PROGRAM = """
import sys
from tallybayes.encoder.spec import EncoderSpec
from tallybayes.encoder.embedding import embed
from tallybayes.encoder.locate import find_encoder
from tallybayes.errors import TallyError
for expression in sys.argv[1:]:
    try:
        print(eval(expression))
    except TallyError as error:
        print(error)
"""


class Hub(BaseHTTPRequestHandler):
    """Serves each folder under `server.root` as the model `owner/FOLDER`."""

    def do_GET(self):
        self.server.requests.append(self.path)
        parts = self.path.partition("?")[0].strip("/").split("/")
        is_listing = parts[:2] == ["api", "models"]
        path = self.server.root.joinpath(*(parts[3:4] if is_listing else parts[1:2] + parts[4:]))
        body = path.read_bytes() if path.is_file() else b"{}"
        if is_listing:
            files = [{"rfilename": file.relative_to(path).as_posix()} for file in path.rglob("*.*")]
            body = json.dumps({"id": "/".join(parts[2:4]), "sha": COMMIT, "siblings": files}).encode()
        self.send_response(200 if path.exists() else 404)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("X-HF-Warning", "unauthenticated; You are sending unauthenticated requests.")
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.root, server.requests = tmp_path / "hub", []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def evaluate(hub, tmp_path):
    """Returns the value or the error of each expression, a line each, and what went to standard error."""

    def run(*expressions, **variables):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        environment |= {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path / "cache"),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "no_proxy": "127.0.0.1",
        }
        arguments = [sys.executable, "-c", PROGRAM, *expressions]
        result = subprocess.run(arguments, env=environment | variables, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout.splitlines(), result.stderr

    return run


def write_embed_call(checksum):
    return f"embed(EncoderSpec('owner/tiny', '{COMMIT}', '{checksum}', 8), ['a'], 1).shape"


def test_only_the_needed_files_are_fetched_and_only_once(hub, evaluate):
    unwanted = {"onnx/model_quantized.onnx": 0, "modeling.py": 0, "model.safetensors": 0}
    folder = make_tiny_encoder(
        hub.root / "tiny", pooling={"pooling_mode": "max"}, external_data="model.onnx_data", files=unwanted
    )
    checksum = find_encoder(folder).checksum
    found = f"EncoderSpec(name='owner/tiny', revision='{COMMIT}', checksum='{checksum}', width=8)"
    assert evaluate("find_encoder('owner/tiny')") == ([found], "")
    assert not [request for request in hub.requests if request.endswith(tuple(unwanted))]

    hub.requests.clear()
    assert evaluate(write_embed_call(checksum)) == (["(1, 8)"], "")
    assert hub.requests == []

    lines, notices = evaluate("find_encoder('owner/tiny')", write_embed_call("0" * 64), HF_HUB_OFFLINE="1")
    assert lines[0] == found and "cached copy" in notices
    assert "other weights" in lines[1] and "--encoder FOLDER" in lines[1]


def test_a_saved_model_fetches_its_own_revision(hub, evaluate):
    checksum = find_encoder(make_tiny_encoder(hub.root / "tiny")).checksum
    assert evaluate(write_embed_call(checksum)) == (["(1, 8)"], "")
    assert all(COMMIT in request for request in hub.requests if "tiny" in request)


def test_an_unknown_or_unsuitable_model_is_refused_before_any_download(hub, evaluate):
    make_tiny_encoder(hub.root / "quantised", graph="onnx/model_quantized.onnx")
    (unknown, quantised), _ = evaluate("find_encoder('owner/gone')", "find_encoder('owner/quantised')")
    assert "no such model" in unknown and "hf auth login" in unknown
    assert "has no ONNX file" in quantised
    assert not [request for request in hub.requests if "resolve" in request]


def test_no_network_and_no_cache_says_so(evaluate):
    lines, _ = evaluate("find_encoder('owner/tiny')", write_embed_call("0" * 64), HF_HUB_OFFLINE="1")
    assert all("is not in the cache" in line and "connect to the network" in line for line in lines)
    assert "--encoder FOLDER" in lines[1]
