"""Filling in the templates beside this file."""

from collections.abc import Mapping
from importlib.resources import files
from string import Template


def fill_templates(*names: str, fields: Mapping[str, str]) -> str:
    """Join some templates and put in their fields. A field's text is never searched for more fields."""
    folder = files("tallybayes.export.sql")
    return Template("\n".join(folder.joinpath(name).read_text("ascii") for name in names)).substitute(fields)
