"""Files of data in every format. `train` and `predict` must read one, or refuse it with a message.

An input is three bytes and then the file. The bytes choose the sample whose name and flags are used, how the
file is packed, and the flags of `predict`. Packing is done here, since a checksum would stop any mutation.
"""

import gzip
import io
import tarfile
import zipfile
from contextlib import redirect_stderr, redirect_stdout

import harness
from samples import SAMPLES, SHEET, make_workbook

from tallybayes import Classifier, cli

PREDICT_FLAGS = [
    "",
    "--skip-bad-rows",
    "--reasons 1 --top 2 --keep a",
    "--columns label,text",
    "--encoding utf-16",
    *(f"--output-format {format}" for format in ("csv", "jsonl", "parquet", "xlsx", "lines", "mbox")),
    "--output-format csv --output-separator ;",
]
TEXT_MODEL, MAIL_MODEL = harness.SCRATCH / "text.tally", harness.SCRATCH / "mail.tally"


def list_members(name: str, content: bytes) -> list[tuple[str, bytes]]:
    """Return an archive's files. Each line that starts with `==>` names another."""
    first, *others = content.split(b"\n==>")
    parts = (other.partition(b"\n") for other in others)
    return [(name, first), *((title.decode(errors="replace"), body) for title, _, body in parts)]


def pack_zip(name: str, content: bytes) -> tuple[str, bytes]:
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for title, body in dict(list_members(name, content)).items():
            archive.writestr(zipfile.ZipInfo(title.replace("\0", "") or "x"), body)
    return "data.zip", file.getvalue()


def pack_tar(name: str, content: bytes) -> tuple[str, bytes]:
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for title, body in list_members(name, content):
            member = tarfile.TarInfo(title)
            member.size = len(body)
            archive.addfile(member, io.BytesIO(body))
    return "data.tar", file.getvalue()


PACKINGS = [
    lambda name, content: (name, content),
    lambda name, content: ("data", content),
    lambda name, content: (f"{name}.gz", gzip.compress(content, 1)),
    pack_zip,
    pack_tar,
]


def run(*arguments: object) -> None:
    with redirect_stdout(io.StringIO()), redirect_stderr(message := io.StringIO()):
        status = cli.run([*map(str, arguments), "--threads", "1"])
    assert status == 0 or (status == 2 and "error: " in message.getvalue().lower()), message.getvalue()


def one_input(data: bytes) -> None:
    sample, packing, flags = data[:3].ljust(3, b"\0")
    (name, train_flags, _), content = SAMPLES[sample % len(SAMPLES)], data[3:]
    if name == SHEET:
        name, content = "data.xlsx", make_workbook(content)
    model = MAIL_MODEL if name.endswith(("mbox", "eml", "emlx")) else TEXT_MODEL
    name, content = PACKINGS[packing % len(PACKINGS)](name, content)
    path, trained, output = (harness.SCRATCH / each for each in (name.replace("/", "-"), "m.tally", "out"))
    path.write_bytes(content)
    trained.unlink(missing_ok=True)
    spec = f"a={path}" if model is MAIL_MODEL else path
    run("train", spec, "--rule", "multinomial", *train_flags.split(), "-o", trained)
    model = trained if trained.exists() else model
    run("predict", model, path, *PREDICT_FLAGS[flags % len(PREDICT_FLAGS)].split(), "-o", output)


for column, model in (("text", TEXT_MODEL), ("body", MAIL_MODEL)):
    Classifier(rule="multinomial", text=column).fit({column: ["good day", "bad"]}, ["a", "b"]).save(model)
harness.fuzz(
    one_input,
    (
        bytes([index, packing, index + packing]) + content
        for index, (_, _, content) in enumerate(SAMPLES)
        for packing in range(len(PACKINGS))
    ),
)
