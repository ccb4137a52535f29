"""From rows to a model, and from one model to another.

`train` makes a new model: it infers the schema, counts the rows and tunes. `update` learns, forgets and
merges. `refine` and `shrink` make models that can no longer change.
"""
