"""Durations as pandas and Python write them, such as `1 days 02:00:00` and `P1DT2H0M0S`."""

import re

_WITH_DAYS = re.compile(r"(-?\d{1,9}) days?,? \+?(\d\d?):(\d\d):(\d\d(?:\.\d{1,9})?)", re.ASCII)
_ONLY_DAYS = re.compile(r"(-?\d{1,9}) days()()()", re.ASCII)
_ISO = re.compile(r"P(-?\d{1,9})DT(\d\d?)H(\d\d?)M(\d\d?(?:\.\d{1,9})?)S", re.ASCII)


def parse_duration(text: str) -> float | None:
    """Return the seconds of a duration, or None if the text is not one."""
    found = _WITH_DAYS.fullmatch(text) or _ONLY_DAYS.fullmatch(text) or _ISO.fullmatch(text)
    if not found:
        return None
    days, hours, minutes, seconds = (float(part or 0) for part in found.groups())
    return round(((days * 24 + hours) * 60 + minutes) * 60 + seconds, 9)
