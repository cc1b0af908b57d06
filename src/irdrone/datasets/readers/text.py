"""Text files, rows of numbers and JSON, as people save them."""

import json
import math
import re
from pathlib import Path
from typing import Any

from irdrone.core.errors import InputError

_SEPARATOR = re.compile(r"\s*[,;]\s*|\s+")
# Commas between digits, in a row whose fields are set apart by something else.
_DECIMAL_COMMA = re.compile(r"(?=.*\d(?:\s+|\s*;\s*)-?\d).*?(?<![\d.,])(\d+,\d+)(?![\d.,])")
# A spreadsheet's `#N/A` or `#REF!` starts a damaged row, not a comment.
_NO_CONTENT = re.compile(r"[,;\s]*$|#(?!N/A|[A-Z/0]+[!?])")


class LabelError(Exception):
    """What is wrong with a label. `Reading.checking` adds where it is."""


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: is not UTF-8 text; save it as UTF-8") from error
    if "\0" in text:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8")
    return text


def mentions(path: Path, pattern: bytes) -> bool:
    """Whether a file looks like a format, even if it is cut off or wrongly encoded: its reader then says so."""
    try:
        return re.search(pattern, path.read_bytes().replace(b"\0", b""), re.IGNORECASE) is not None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error


def starts_with_numbers(path: Path) -> bool:
    """Whether a file opens with three numbers. A name such as `2024-05-01` is not three numbers."""
    return mentions(path, rb"\A\W*(?:(?:\d[\d.e+-]*|nan)[ \t,;\"]+[.-]*){2}(?:\d|nan)")


def read_lines(path: Path) -> list[tuple[str, str]]:
    """The place (`file, line N`) and text of each line that is neither blank nor a `#` comment."""
    lines = enumerate(map(str.strip, read_text(path).split("\n")), 1)
    return [(f"{path}, line {index}", line) for index, line in lines if not _NO_CONTENT.match(line)]


def read_json(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: is not valid JSON: {error.msg}") from error
    if not isinstance(document, dict):
        raise InputError(f"{path}: holds a JSON {type(document).__name__}, not an object")
    return document


def fields(line: str) -> list[str]:
    """Split at spaces, tabs, commas or semicolons."""
    return [field.strip('"') for field in _SEPARATOR.split(line.rstrip(",; \t"))]


def numbers(line: str, allow_nan: bool = False) -> list[float]:
    if "," in line and (match := _DECIMAL_COMMA.match(line)):
        raise LabelError(f"{match[1]!r} may be one number or two; write decimals with a point")
    return [math.nan if allow_nan and field.lower() == "nan" else number(field) for field in fields(line)]


def number(value: object, what: str = "") -> float:
    """A finite number, which may have been saved as text."""
    try:
        if isinstance(value, int | float | str) and not isinstance(value, bool) and math.isfinite(float(value)):
            return float(value)
    except (ValueError, OverflowError):
        pass
    raise LabelError(f"{what} {value!r:.40} is not a number".lstrip())


def whole(value: object, what: str, least: int = 0) -> int:
    result = number(value, what)
    if not result.is_integer() or result < least:
        raise LabelError(f"{what} {result:g} is not a whole number of {least} or more")
    return int(result)


def flag(value: object, what: str) -> bool:
    """0 or 1, true or false; absent means false."""
    text = str(value).strip().lower()
    if text in ("1", "1.0", "true"):
        return True
    if text in ("0", "0.0", "false", "none", "", "unspecified"):
        return False
    raise LabelError(f"{what} is {value!r:.40}, not 0 or 1")
