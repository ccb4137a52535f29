"""Running a query in a PostgreSQL server that is started for the purpose, and then removed.

The server has no TCP port. Its socket is in a folder that only its user can enter, and its programs get none
of the caller's settings, so no other server can be reached by mistake.
"""

import json
import os
import re
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tallybayes.errors import TallyError, quote
from tallybayes.export.databases.tables import Table, name_type, to_cells
from tallybayes.export.sql import DEFAULT_TABLE
from tallybayes.export.sql.dialects import quote_identifier

_PROGRAMS = ("initdb", "pg_ctl", "postgres", "psql")
_DEBIAN_VERSIONS = Path("/usr/lib/postgresql")
_MAX_PARENT_BYTES = 50  # The whole path of a socket has at most about 100.
_COPY_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})

# This script owns the server. It stops it when its standard input closes, which happens however Python ends.
_SUPERVISOR = """
programs=$1 folder=$2
trap '' PIPE
trap 'exit 1' HUP INT TERM
trap '"$programs/pg_ctl" stop -D data -m immediate >/dev/null 2>&1; cd /; rm -rf "$folder"' EXIT
{
    "$programs/initdb" -D data -U tallybayes -A trust -E UTF8 --no-locale --no-sync >/dev/null &&
    "$programs/pg_ctl" start -D data -w -s -o "-p 5432 -k . -c listen_addresses= -c fsync=off -c jit=off"
} </dev/null >log 2>&1 || { cat log; exit 1; }
echo ready
read -r line
"""


def find_programs() -> Path:
    """Return the folder that holds the server's programs and `psql`."""
    if sys.platform == "win32":
        raise TallyError("--verify cannot start a temporary PostgreSQL server on Windows; leave it out")
    for folder in _iterate_candidates():
        if all(os.access(folder / name, os.X_OK) for name in _PROGRAMS):
            return folder
    raise TallyError(
        "--verify runs the query in a temporary PostgreSQL server, but its programs "
        f"({', '.join(_PROGRAMS)}) were not found; install PostgreSQL 12 or later, and put them on the PATH"
    )


def _iterate_candidates() -> Iterator[Path]:
    if initdb := shutil.which("initdb"):
        yield Path(initdb).absolute().parent
        yield Path(initdb).resolve().parent
    if pg_config := shutil.which("pg_config"):
        found = subprocess.run([pg_config, "--bindir"], capture_output=True, text=True)
        if not found.returncode:
            yield Path(found.stdout.strip()).absolute()
    yield from sorted(
        _DEBIAN_VERSIONS.glob("*/bin"),
        key=lambda folder: [int(part) for part in re.findall(r"\d+", folder.parent.name)],
        reverse=True,
    )


@dataclass(frozen=True)
class Server:
    """A running server."""

    programs: Path
    folder: str
    process_options: dict[str, Any]
    """The user, environment and working folder of its programs, as arguments of `subprocess`."""

    def run_query(self, query: str, table: Table) -> list[Any]:
        # PostgreSQL may store rows out of order, so each has its position. The view gives the columns their
        # names, since a table's cannot be those of system columns, such as xmin.
        stored = ", ".join(f"c{at}" for at in range(len(table)))
        declared = ", ".join(f"c{at} {name_type(cells.type)}" for at, cells in enumerate(table.values()))
        added = "tb_row, predicted, probability, sure"
        script = (
            "SET TIME ZONE 'UTC';\n"
            f"CREATE TEMP TABLE tb_stored (position SERIAL, {declared});\n"
            f"COPY tb_stored ({stored}) FROM STDIN;\n{_write_rows(table)}\\.\n"
            "ANALYZE tb_stored;\n"
            f"CREATE TEMP VIEW {DEFAULT_TABLE} ({', '.join(map(quote_identifier, table))}) "
            f"AS SELECT {stored} FROM tb_stored ORDER BY position;\n"
            f"SELECT json_build_array({added}) FROM (\n{query}\n) AS result ({stored}, {added});\n"
        )
        connection = ["-h", os.path.join(self.folder, "data"), "-p", "5432", "-U", "tallybayes", "postgres"]
        done = subprocess.run(
            [self.programs / "psql", "-X", "-w", "-q", "-A", "-t", "-v", "ON_ERROR_STOP=1", *connection],
            input=script.encode(),
            capture_output=True,
            **self.process_options,
        )
        if done.returncode:
            raise TallyError(f"PostgreSQL could not run the query: {_summarise(done.stderr)}")
        return [json.loads(line) for line in done.stdout.splitlines()]


@contextmanager
def start_server() -> Iterator[Server]:
    programs, user = find_programs(), _choose_user()
    folder = tempfile.mkdtemp(prefix="tallybayes-", dir=_choose_parent(for_another_user=bool(user)))
    environment = {"PATH": os.defpath, "HOME": folder, "LC_ALL": "C", "PGCLIENTENCODING": "UTF8"}
    environment |= {name: value for name, value in os.environ.items() if name.endswith("LD_LIBRARY_PATH")}
    options = {"cwd": folder, "env": environment, **user}
    try:
        try:
            if user:
                shutil.chown(folder, user["user"], user["group"])
            supervisor = subprocess.Popen(
                ["/bin/sh", "-c", _SUPERVISOR, "sh", programs, folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # Ctrl-C must not reach it before it has cleaned up.
                **options,
            )
        except OSError as error:
            raise TallyError(f"a temporary PostgreSQL server could not be started: {error}") from error
        with supervisor:
            assert supervisor.stdout
            if (line := supervisor.stdout.readline()) != b"ready\n":
                who = " as the user nobody, since PostgreSQL refuses to run as root" if user else ""
                log = _summarise(line + supervisor.communicate()[0])
                raise TallyError(f"a temporary PostgreSQL server could not be started{who}: {log}")
            yield Server(programs, folder, options)
    except (TallyError, OSError):
        shutil.rmtree(folder, ignore_errors=True)  # In every other case the supervisor removes it.
        raise


def _choose_user() -> dict[str, Any]:
    """Return the arguments of `subprocess` that give up root, or none if this process is not root."""
    if sys.platform == "win32" or os.geteuid():
        return {}
    import pwd

    with suppress(KeyError):
        nobody = pwd.getpwnam("nobody")
        return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    raise TallyError("PostgreSQL refuses to run as root, and there is no user nobody; verify as another user")


def _choose_parent(for_another_user: bool) -> str:
    """Return the usual temporary folder, or /tmp if a server's socket could not be used there."""
    usual = Path(tempfile.gettempdir()).resolve()
    is_closed = for_another_user and not all(
        folder.stat().st_mode & stat.S_IXOTH for folder in (usual, *usual.parents)
    )
    # psql would read a comma as separating two hosts.
    is_unfit = len(os.fsencode(usual)) > _MAX_PARENT_BYTES or "," in str(usual)
    return "/tmp" if is_closed or is_unfit else str(usual)


def _write_rows(table: Table) -> str:
    """Write the rows in the text format of COPY."""
    columns = []
    for name, cells in table.items():
        write = "{:.6f} seconds".format if name_type(cells.type) == "INTERVAL" else str
        texts = ["\\N" if cell is None else write(cell).translate(_COPY_ESCAPES) for cell in to_cells(cells)]
        if any("\0" in text for text in texts):
            raise TallyError(f"column {quote(name)} holds a NUL character, which PostgreSQL cannot store")
        columns.append(texts)
    return "".join("\t".join(row) + "\n" for row in zip(*columns, strict=True))


def _summarise(output: bytes) -> str:
    return " ".join(output[-600:].decode(errors="replace").split())
