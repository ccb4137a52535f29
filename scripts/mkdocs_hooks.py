"""What `make docs` adds to the pages in docs/: the home page, the command's help, and docstring examples."""

import inspect
import re
from pathlib import Path

import click
import griffe
from mkdocs.structure.files import File

from tallybayes.cli.group import tallybayes

ROOT = Path(__file__).resolve().parents[1]
COMMANDS_MARKER = "<!-- commands -->"


def on_files(files, config):
    """The README is the home page. The two files outside docs/ that it links to come with it."""
    for source, target in [("README.md", "index.md"), ("examples/README.md",) * 2, ("LICENSE",) * 2]:
        text = (ROOT / source).read_text(encoding="utf-8").replace("](docs/", "](")
        files.append(File.generated(config, target, content=text))
    return files


def on_page_markdown(markdown, **_):
    if COMMANDS_MARKER not in markdown:
        return markdown
    root = click.Context(tallybayes, info_name="tallybayes", **tallybayes.context_settings)
    commands = [
        click.Context(tallybayes.get_command(root, name), root, info_name=name)
        for name in tallybayes.list_commands(root)
    ]
    return markdown.replace(COMMANDS_MARKER, "\n\n".join(map(describe_command, commands)))


def describe_command(context: click.Context) -> str:
    """A section of Markdown with the same content as the command's `--help`."""
    command = context.command
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    parts = [f"## `{context.info_name}`", f"```text\n{usage}\n```", *help_paragraphs(command.help)]
    rows = ["| Option | Meaning |", "| --- | --- |"]
    for option in command.params:
        if isinstance(option, click.Option) and (record := option.get_help_record(context)):
            flags = f"`{record[0]}`".replace("|", " | ")  # Lets a long list of choices wrap.
            meaning = re.sub(r"([|\[\]*_])", r"\\\1", record[1]).replace("<", "&lt;")
            rows.append(f"| {flags} | {meaning} |")
    return "\n\n".join([*parts, "\n".join(rows), *help_paragraphs(command.epilog)])


def help_paragraphs(text: str | None) -> list[str]:
    """Click keeps the layout of a paragraph that starts with a backspace, so that becomes a code block."""
    paragraphs = inspect.cleandoc(text or "").partition("\f")[0].split("\n\n")
    return [f"```text{part.lstrip()[1:]}\n```" if "\b" in part else part for part in paragraphs]


class FenceExamples(griffe.Extension):
    """Markdown reads a docstring's `>>>` as a quotation, unless it is fenced as code."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = re.sub(
                r"^>>> .*(\n.+)*", "```pycon\n\\g<0>\n```", obj.docstring.value, flags=re.M
            )


class HideSpecialMethods(griffe.Extension):
    """The `public` filter counts `__repr__` and the like as public, but users do not call them."""

    def on_class_members(self, *, cls, **_):
        for name, member in list(cls.members.items()):
            if member.is_special and name != "__init__":
                cls.del_member(name)
