"""Recognising the objects of other libraries without importing those libraries."""

from tallybayes.errors import TallyError, quote_all


def is_instance(value: object, package: str, *classes: str) -> bool:
    """Like `isinstance`, for classes given by name: `is_instance(X, "pandas", "DataFrame", "Series")`."""
    return any(
        cls.__name__ in classes and cls.__module__.partition(".")[0] == package for cls in type(value).__mro__
    )


def refuse_dataset_dict(value: object) -> None:
    """Raise if this is a Hugging Face `DatasetDict`, which would otherwise pass for a dict of columns."""
    if isinstance(value, dict) and is_instance(value, "datasets", "DatasetDict", "IterableDatasetDict"):
        splits = list(map(str, value)) or ["train"]
        raise TallyError(
            f"this {type(value).__name__} holds the splits {quote_all(splits)}; "
            f"choose a split, such as dataset[{splits[0]!r}]"
        )


def describe_type(value: object) -> str:
    """Return the words that follow "is" in a message: `of type int`, or `None`."""
    return "None" if value is None else f"of type {type(value).__name__}"
