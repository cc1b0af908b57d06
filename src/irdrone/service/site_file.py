"""Reading a site file, and saying in one line what is wrong with it."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from irdrone.core.errors import UsageError
from irdrone.service.site import BACKSLASH_HINT, SITE_VERSION, Site, Table

MAX_BYTES = 1_000_000
_SYNONYMS = {"url": "source", "source": "url", "polygon": "points", "type": "kind", "user": "username"}
_SYNONYMS |= {"host": "url", "port": "url", "lat": "latitude", "lon": "longitude", "lng": "longitude"}
_SYNONYMS |= {"alt": "altitude_m", "height_m": "altitude_m", "template": "body", "discovery": "home_assistant"}
_TOML_HINTS = {
    r"\\": BACKSLASH_HINT,
    "[\u2018\u2019\u201c\u201d\u201e]": "it has curly quotes, where TOML needs straight ones",
    "\xa0": "it has a no-break space, where TOML needs a plain one",
}


def read_site(path: str | Path, overrides: Mapping[str, Any] | None = None) -> Site:
    """The settings in a TOML file. `overrides` has the same keys, and wins.

    Raises:
        UsageError: which names the key at fault. It quotes no value, since any may be a password.
    """
    path = Path(path)
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise UsageError(f"{path}: a site file holds at most {MAX_BYTES:,} bytes")
        tables = tomllib.loads(text := data.decode("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{'the site file' if '@' in str(path) else path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path}: is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path}: is not valid TOML: {error}{_toml_hint(text, str(error))}") from None
    if type(version := tables.get("version")) is int and version > SITE_VERSION:
        raise UsageError(f"{path}: site file version {version} needs a newer irdrone")
    for key, value in (overrides or {}).items():
        own = tables.get(key)
        tables[key] = own | value if isinstance(own, dict) and isinstance(value, dict) else value
    try:
        return make_site(tables, path.parent)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def make_site(tables: Mapping[str, Any], folder: Path = Path()) -> Site:
    """The settings in a mapping with a site file's keys, whose paths are relative to `folder`."""
    try:
        return Site.model_validate(tables, context={"folder": folder})
    except ValidationError as error:
        # A misspelt key also makes the right one missing, and is the more useful to hear of.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise UsageError(_explain(fault)) from None


def _toml_hint(text: str, error: str) -> str:
    number = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(number[1]) - 1] if number else ""
    return next((f"; {hint}" for sign, hint in _TOML_HINTS.items() if re.search(sign, line)), "")


def _explain(fault: ErrorDetails) -> str:
    place, problem = fault["loc"], fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if fault["type"] == "extra_forbidden":
        place, problem = place[:-1], f"unknown key {place[-1]!r}; {_suggestion(place[:-1], str(place[-1]))}"
    elif fault["type"] == "missing":
        problem = "is missing"
    elif fault["type"] == "string_type":
        problem = "should be text, in quotes"
    elif fault["type"] == "too_short":
        problem = f"needs at least {fault['ctx']['min_length']}"
    elif fault["type"] == "too_long":
        problem = f"takes at most {fault['ctx']['max_length']}"
    elif fault["type"] in ("tuple_type", "model_type"):
        header = ".".join(part for part in place if isinstance(part, str))
        several = f"a list, or tables that each start with [[{header}]]" if _table_at(place) else "a list"
        problem = f"should be {several if fault['type'] == 'tuple_type' else 'one table of keys and values'}"
    elif fault["type"] == "less_than_equal" and "points" in place:
        problem = "should be a share of the frame's width or height, from 0 to 1, and not pixels"
    where = "".join(f" {part + 1}" if isinstance(part, int) else f", {part}" for part in place).removeprefix(", ")
    return f"{where}: {problem}" if where else problem


def _suggestion(place: tuple[int | str, ...], key: str) -> str:
    keys = list(_keys(_table_at(place) or Site))
    homes = [name for name in _keys(Site) if (table := _table_at((name,))) and key in _keys(table)]
    if key in _keys(Site):  # In TOML, a key belongs to the last table above it.
        return "it belongs at the top of the file, before any table"
    guesses = [name for name in keys if name == _SYNONYMS.get(key) or name.startswith(f"{key}_")]
    if guesses := guesses or get_close_matches(key.lower(), keys, 1):
        return f"did you mean {guesses[0]!r}?"
    return f"it belongs under {' or '.join(homes)}" if homes else f"the keys here are {', '.join(keys)}"


def _keys(table: type[Table]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in table.model_fields.items()}


def _table_at(place: tuple[int | str, ...]) -> type[Table] | None:
    table: type[Table] | None = Site
    for key in place:
        if table and isinstance(key, str):
            table = next(_tables_in(_keys(table).get(key)), None)
    return table


def _tables_in(annotation: Any) -> Iterator[type[Table]]:
    if isinstance(annotation, type) and issubclass(annotation, Table):
        yield annotation
    for argument in get_args(annotation):
        yield from _tables_in(argument)
