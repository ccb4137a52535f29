"""Running an exported module in Node."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

from support.public import run

# Added to the end of a module, this answers each line of [expression, value] from within it.
_SERVER = """
for await (const line of (await import("node:readline")).createInterface({ input: process.stdin })) {
  const [expression, values] = JSON.parse(line);
  const work = eval(expression);
  const results = values.map((value) => {
    try { return work(value); } catch (error) { return { error: String(error) }; }
  });
  console.log(JSON.stringify(results, (_, value) => (typeof value === "bigint" ? `${value}n` : value)));
}
"""


@contextmanager
def running(node, model, folder):
    path = Path(folder, "model.mjs")
    run("export", model, "--to", "js", "-o", path)
    path.write_text(path.read_text() + _SERVER)
    with subprocess.Popen([node, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def call(expression, values):
            process.stdin.write(json.dumps([expression, values]).encode() + b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        yield call
