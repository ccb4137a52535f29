"""Orange's tables, in which a row of types and a row of roles follow the header."""

import re

from tallybayes.errors import notice, quote_all
from tallybayes.io.stream import Stream

_TOP = re.compile(rb"([^\n]*\n)([^\n]*)\n([^\n]*)\n")
_TYPES = {"continuous", "discrete", "string", "time", "text", "c", "d", "s", "t"}
_ROLES = {"class", "meta", "ignore", "weight", "c", "m", "i", "w"}


def skip_type_rows(stream: Stream) -> None:
    """If a CSV or TSV file has Orange's two extra rows, take them out, and say what they held."""
    head = stream.peek()
    if not (top := _TOP.match(head, 0, 2**18)):
        return
    separator = "\t" if b"\t" in top[1] else ","
    names, types, roles = (
        [cell.strip() for cell in line.decode(errors="replace").split(separator)] for line in top.groups()
    )
    # A type may also be a list of the column's values, and a role may come with `key=value` notes.
    words = {word for cell in roles for word in cell.split() if "=" not in word}
    if not words <= _ROLES or not all(cell in _TYPES or not cell or " " in cell for cell in types):
        return
    if not (words & {"class", "meta"} or {"continuous", "discrete"} & set(types)) or len(names) < 2:
        return
    if not _TYPES & set(types):
        return
    stream.replace_peeked(top[1] + head[top.end() :])
    advice = ""
    for flag, marks in (("label", "class c"), ("weight", "weight w"), ("ignore", "ignore i meta m")):
        pairs = zip(names, roles, strict=False)
        if marked := [name for name, role in pairs if set(role.split()) & set(marks.split())]:
            advice += f"; --{flag} would apply that of {quote_all(marked)}"
    notice(f"{stream.name}: skipped Orange's rows of types and roles, which are not applied{advice}")
