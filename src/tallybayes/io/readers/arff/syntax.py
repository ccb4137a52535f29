"""The syntax of ARFF, Weka's format.

liac-arff splits and unquotes the values. It knows no dates, weights or trailing comments, and cuts the
fraction off an `integer`. So it is told that every attribute is a string, and the declarations are read here.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import arff

from tallybayes.errors import TallyError, quote
from tallybayes.io import header

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_VALUE = re.compile(rf"{_QUOTED}|[^\s,]+")
_BEFORE_COMMENT = re.compile(rf"""(?:{_QUOTED}|[^'"%]|(?<![\s'"}}])%)*+(?=%)""")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_WEIGHT = re.compile(r"\{\s*([^\s{}'\",]+)\s*\}")
_KINDS = {"numeric": "numeric", "real": "numeric", "integer": "numeric", "string": "string", "date": "string"}


@dataclass(frozen=True, slots=True)
class Attribute:
    name: str
    kind: str
    """`numeric`, `nominal` or `string`. A date is a string."""
    values: tuple[str, ...] = ()
    """The values that a nominal attribute may have."""

    @property
    def omitted(self) -> str | None:
        """The value that a sparse row means by leaving this attribute out."""
        return "0" if self.kind == "numeric" else next(iter(self.values), None)


class RowParser:
    """Splits rows of a given width into their values. A missing value is None."""

    def __init__(self, omitted: list[str | None]) -> None:
        self._omitted = omitted
        self._pending: list[str] = []
        top = ["@relation r", *(f"@attribute a{index} string" for index in range(len(omitted))), "@data"]
        self._dense, self._sparse = (
            arff.load(chain(top, iter(self._pending.pop, None)), return_type=shape)["data"]
            for shape in (arff.DENSE_GEN, arff.LOD_GEN)
        )

    def parse(self, line: str, where: str) -> list[str | None]:
        is_sparse = line.startswith("{")
        if not is_sparse and "," not in line and len(self._omitted) > 1:  # Weka also splits at white space.
            line = ",".join(_VALUE.findall(line))
        self._pending.append(line)
        try:
            if not is_sparse:
                return list(next(self._dense))
            row = self._omitted.copy()
            for index, value in next(self._sparse).items():
                row[index] = value
            return row
        except (arff.ArffException, ValueError, csv.Error) as error:
            cause = f"it needs one value for each of the {len(self._omitted):,} attribute(s)"
            if not isinstance(error, arff.BadDataFormat):
                cause = (
                    "put quotes round a value with spaces, and a backslash before a quote or backslash in it"
                )
            raise TallyError(f"{where}: {quote(line)} is not valid ARFF; {cause}") from error


def strip_comment(line: str) -> str:
    """Return a line without its comment, and without the spaces round it."""
    line = line.strip()
    if line.startswith("%"):
        return ""
    found = _BEFORE_COMMENT.match(line) if "%" in line else None
    return found[0].rstrip() if found else line


def split_weight(line: str) -> tuple[str, str | None]:
    """Separate a row from the instance weight that may end it, as in `1,yes,{2.5}`."""
    if line.endswith("}") and (start := line.rfind("{")) > 0 and (found := _WEIGHT.fullmatch(line, start)):
        return line[:start].rstrip().removesuffix(",").rstrip(), found[1]
    return line, None


def read_attributes(lines: Iterator[str], origin: str) -> list[Attribute]:
    """Read the lines up to and including `@data`. They must have no comments, and none may be blank."""
    attributes: list[Attribute] = []
    unquoter = RowParser([None])
    for line in lines:
        if line.lower() == "@data" and attributes:
            return attributes
        if found := _ATTRIBUTE.fullmatch(line):
            attributes.append(_parse_attribute(found[1], found[2], unquoter, origin))
            header.check_width(len(attributes), origin)
        elif not line.lower().startswith("@relation"):
            raise TallyError(
                f"{origin}: {quote(line)} stands where ARFF has an @attribute line; correct it or, if the "
                "file is in another format, name that with --format (format= in Python)"
            )
    raise TallyError(f"{origin} has no @data line, which ARFF needs between its attributes and its rows")


def _parse_attribute(written: str, declared: str, unquoter: RowParser, origin: str) -> Attribute:
    def unquote(value: str) -> str:
        return (unquoter.parse(value, origin)[0] or "") if value[0] in "'\"" else value

    name = unquote(written)
    where = f"{origin}: the attribute {quote(name)}"
    declared, weight = split_weight(declared)
    if weight is not None:
        raise TallyError(f"{where} has an attribute weight, which is not supported; remove {{{weight}}}")
    if declared.startswith("{") and declared.endswith("}"):
        return Attribute(name, "nominal", tuple(dict.fromkeys(map(unquote, _VALUE.findall(declared[1:-1])))))
    word = re.split(r"[\s\[(]", declared.lower())[0]  # A date's format or a number's range may follow.
    if word == "relational":
        raise TallyError(
            f"{where} is relational, which is not supported; flatten the file with Weka's "
            "MultiInstanceToPropositional filter, or remove the attribute"
        )
    if word not in _KINDS:
        raise TallyError(
            f"{where} has the type {quote(declared)}; ARFF's types are numeric, string, date and {{a,b}}"
        )
    return Attribute(name, _KINDS[word])
