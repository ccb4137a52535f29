"""A PostgreSQL server on loopback, which shares no code with the one that `--verify` starts."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest


def find_programs():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found else pytest.skip("PostgreSQL is not installed")


@contextmanager
def start_server():
    """Yields a function that runs a script, and returns each line of its output read as JSON."""
    programs, password = find_programs(), secrets.token_hex()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(password)
        user = {} if os.geteuid() else {"user": "nobody"}
        for path in (folder, Path(folder, "password")) if user else ():
            shutil.chown(path, **user)
        environment = {"PATH": os.defpath, "PGPASSWORD": password, "PGCLIENTENCODING": "UTF8"}

        def call(program, flags, *more, script=""):
            done = subprocess.run(
                [programs / program, *flags.split(), *more],
                input=script.encode(),
                capture_output=True,
                cwd=folder,
                env=environment,
                **user,
            )
            if done.returncode:
                raise RuntimeError(done.stderr.decode())
            return done.stdout

        def run(script):
            flags = f"-XqAt -v ON_ERROR_STOP=1 -h 127.0.0.1 -p {port} -U tests postgres"
            return [json.loads(line) for line in call("psql", flags, script=script).splitlines()]

        call("initdb", "-D data -U tests -A md5 --pwfile password -E UTF8 --no-locale --no-sync")
        try:
            settings = f"-h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync=off"
            call("pg_ctl", "start -D data -w -l log -o", settings)
            yield run
        finally:
            call("pg_ctl", "stop -D data -m immediate")
