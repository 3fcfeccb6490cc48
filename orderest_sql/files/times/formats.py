"""How times are spelled: the strftime format that a value shows."""

import re
from typing import Final, NamedTuple

_DATE: Final = r"""
    (?P<iso>\d{4}[-/.]\d\d?[-/.]\d\d?)
  | (?P<compact>\d{8}(?=T))
  | (?P<unsure>\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d))
  | (?P<day_month>\d\d?[-\s][^\W\d]{3,9}[-\s](?:\d{4}|\d\d))
  | (?P<month_day>[^\W\d]{3,9}\s\d\d?,?\s\d{4})
"""
_CLOCK: Final = r"""
    (?P<clock>\d\d?:\d\d | (?<=\dT)\d{4}) (?P<seconds>:?\d\d(?:[.,]\d+)?)?
    (?P<half>\s?[AaPp][Mm])?
    (?P<zone>\s?(?:UTC|GMT|Z|[-+]\d\d(?::?\d\d)?))?
"""
_TIME: Final = re.compile(rf"(?:{_DATE})? (?:(?P<between>^|T|,?\s{{1,2}}) {_CLOCK})?", re.VERBOSE)

UNSURE_DATE: Final = r"^(\d\d?[-/.]\d\d?[-/.]\d{2,4})\b"
"""A date whose fields only the whole column can put in order."""
UNSURE_DATE_FORMAT: Final = r"%[dmy][-/.]%[dm][-/.]%[dyY]"

DIGIT_DATES: Final = (
    "%Y%m",
    *(day + clock for day in ("%Y%m%d", "%d%m%Y", "%m%d%Y") for clock in ("", "%H", "%H%M", "%H%M%S")),
    *("%Y%m%d%H%M%S%3f", "%y%m%d%H%M", "%y%m%d%H%M%S", "%d%m%y%H%M"),
)
"""Dates that are written as nothing but digits, and so pass for numbers."""
_DIGITS: Final = {
    "Y": (4, r"(19|20)\d\d"),
    "y": (2, r"\d\d"),
    "m": (2, r"(0[1-9]|1[0-2])"),
    "d": (2, r"(0[1-9]|[12]\d|3[01])"),
    "H": (2, r"([01]\d|2[0-3])"),
    "M": (2, r"[0-5]\d"),
    "S": (2, r"[0-5]\d"),
    "3f": (3, r"\d{3}"),
}


class TimeFormat(NamedTuple):
    pattern: str
    has_date: bool
    has_zone: bool

    @classmethod
    def given(cls, format: str) -> "TimeFormat":
        """A caller's own format. One written for Python's strptime is taken too."""
        has_date = bool(re.search(r"%[-_0]?[YyCGmbBhdejFDvscx+]", format))
        return cls(re.sub(r"[.,]%f", "%.f", format), has_date, bool(re.search(r"%[:#]*z|%\+", format)))


def digits_width(format: str) -> int:
    """How many digits a format of nothing but digits writes, or 0 for any other."""
    start, *codes = format.split("%")
    return sum(_DIGITS[code][0] for code in codes) if not start and set(codes) <= set(_DIGITS) else 0


def digits_pattern(format: str) -> str:
    """Matches one of `DIGIT_DATES`, once it is padded to its width."""
    return f"^{''.join(_DIGITS[code][1] for code in format.split('%')[1:])}$"


def looks_like_time(value: str) -> bool:
    return bool(value and _TIME.fullmatch(value))


def date_readings(date: str) -> list[str]:
    """The formats that a date matching `UNSURE_DATE` may have."""
    *_, last = re.split(r"[-/.]", date)
    orders = ["dmY", "mdY"] if len(last) == 4 else ["dmy", "mdy", "ymd"]
    return [_fill(date, order) for order in orders]


def time_format_of(value: str, unsure_date_format: str = "") -> TimeFormat | None:
    match = _TIME.fullmatch(value)
    if not value or not match:
        return None
    if date := match["iso"]:
        format = _fill(date, "Ymd")
    elif date := match["compact"]:
        format = "%Y%m%d"
    elif date := match["unsure"]:
        format = unsure_date_format
    elif date := match["day_month"]:
        format = _fill(date, "dBY" if date[-4:].isdigit() else "dBy")
    elif date := match["month_day"]:
        format = _fill(date, "BdY")
    else:
        format = ""
    if clock := match["clock"]:
        colon = ":" if ":" in clock else ""
        format += match["between"] + ("%I" if match["half"] else "%H") + f"{colon}%M"
        format += f"{colon}%S%.f" if match["seconds"] else ""
        format += " %p" if match["half"] else ""
        if zone := match["zone"]:
            format += f" {zone.strip()}" if zone.endswith(("UTC", "GMT")) else " %#z"
    return TimeFormat(format, bool(date), bool(match["zone"]))


def _fill(date: str, codes: str) -> str:
    """Replace the fields of `date` by strftime codes, keeping what is between them."""
    remaining = iter(codes)
    return re.sub(r"\w+", lambda _: f"%{next(remaining)}", date)
