"""Recognising the exports of annotation tools, whose rows lie too deep to be read as they are."""

from typing import Any

from tallybayes.errors import TallyError

_SQUAD = (
    ".data[].paragraphs[] | .context as $context | .qas[] | {$context, question, label: (.answers == [])}"
)
_LABEL_STUDIO = ".[] | .data + {label: [.annotations[0].result[]?.value.choices[]?]}"
_SPACY_CORPUS = ".[].paragraphs[] | {text: .raw, label: [.cats[] | select(.value >= 0.5) | .label]}"
_SPACY_PAIRS = (
    ".[] | {text: .[0], label: [.[1].cats | to_entries[] | select(.value == true or .value >= 0.5) | .key]}"
)


def refuse_known_export(item: Any, origin: str) -> None:
    """Raise if this first item of a list shows whose export it is, and give a command that flattens it."""
    if _has(item, "paragraphs", 0, "qas"):
        shape, program = "is in SQuAD's format, with questions inside paragraphs", _SQUAD
    elif _has(item, "paragraphs", 0, "cats"):
        shape, program = "is a spaCy corpus, with categories inside paragraphs", _SPACY_CORPUS
    elif _has(item, "data") and _has(item, "annotations"):
        shape, program = "is a Label Studio export, with choices inside annotations", _LABEL_STUDIO
    elif _has(item, 1, "cats"):
        shape, program = "holds spaCy's pairs of a text and its categories", _SPACY_PAIRS
    else:
        return
    raise TallyError(f"{origin} {shape}; flatten it first, as with: jq -c '{program}' FILE > rows.jsonl")


def _has(value: Any, *path: str | int) -> bool:
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return False
    return True
