"""`Edit`: one request to learn or to forget some rows."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from tallybayes.errors import TallyError, count_of, quote_all
from tallybayes.model.known_values import attach_known_values
from tallybayes.model.model import Model
from tallybayes.server.rows import Rows, check_rows, open_labelled
from tallybayes.training import update
from tallybayes.training.labelled_source import LabelledSource

MAX_ID_CHARACTERS = 200


@dataclass(frozen=True)
class Edit:
    action: Literal["learn", "forget"]
    rows: Rows
    labels: list[Any]
    allows_new_classes: bool
    id: str | None

    @staticmethod
    def from_fields(action: Literal["learn", "forget"], fields: dict[str, Any]) -> "Edit":
        """Check the body of a request, as far as that can be done without the model."""
        rows, labels, edit_id = check_rows(fields["rows"]), fields["labels"], fields.get("id")
        if not isinstance(labels, list):
            raise TallyError("labels must be a list, with a label for each row")
        if len(labels) != len(rows):
            raise TallyError(
                f"the body has {count_of(len(rows), 'row')} but {count_of(len(labels), 'label')}"
            )
        for index, label in enumerate(labels):
            if any(isinstance(each, dict | list) for each in (label if isinstance(label, list) else [label])):
                raise TallyError(f"label {index} must be a text or a whole number, or a list of those")
        if not isinstance(allows_new_classes := fields.get("new_classes", False), bool):
            raise TallyError("new_classes must be true or false")
        edit_id = str(edit_id) if type(edit_id) is int else edit_id
        if edit_id is not None and not (isinstance(edit_id, str) and 0 < len(edit_id) <= MAX_ID_CHARACTERS):
            raise TallyError(f"id must be a text of 1 to {MAX_ID_CHARACTERS} characters, or a whole number")
        return Edit(action, rows, labels, allows_new_classes, edit_id)

    @cached_property
    def digest(self) -> bytes:
        """A hash that is the same for a retry."""
        return hashlib.sha256(
            json.dumps([self.action, self.rows, self.labels], sort_keys=True).encode()
        ).digest()

    def apply(self, model: Model, threads: int) -> Model:
        """Return the edited model, or raise `TallyError`."""
        if not self.rows:
            return model
        rows = LabelledSource(open_labelled(model, self.rows, self.labels), threads)
        if self.action == "forget":
            return attach_known_values(update.forget(model, rows))
        edited = update.learn(model, rows)
        if not self.allows_new_classes and (new := sorted(set(edited.classes) - set(model.classes))):
            raise TallyError(
                f"the model has no class {quote_all(new)}; it has {quote_all(model.classes)}. "
                'To add one, send "new_classes": true'
            )
        return attach_known_values(edited)
