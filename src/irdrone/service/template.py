"""A webhook's own body, in which an event's values stay values whatever characters they hold."""

import html
import json
import re
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any
from urllib.parse import quote_plus, urlencode

JSON = "application/json"
_FORM = "application/x-www-form-urlencoded"
_PLACEHOLDER = re.compile(r"\{([a-z][a-z0-9_]*)\}")
FIELDS = (
    "summary", "event", "source", "time", "utc", "id", "link", "reason", "test",
    "track_id", "alert_id", "frame", "label", "confidence", "xyxy", "width", "height", "zone",
    "bearing_deg", "elevation_deg", "latitude", "longitude", "altitude_m", "error_m", "altitude_error_m", "seen_by",
    "target_id", "was", "blind_s", "old_width", "old_height", "refused_event", "refused_id",
    "state", "fps", "frames_received", "frames_analysed", "frames_skipped", "alerts", "latency_p99_s",
)  # fmt: skip


class BodyTemplate:
    """JSON is filled in as a structure and then encoded, so no value can break out of its string.

    Args:
        body: a table or list, or text in the format of `content_type`. `{name}` stands for one of `FIELDS`.
        escape: `html` also writes a value's `& < >` as entities, for receivers that read markup in their text.
        expand: is applied once to each of the template's own texts.

    Raises:
        ValueError: for a body that does not suit its content type, or an unknown field.
    """

    def __init__(self, body: Any, content_type: str, escape: str | None, expand: Callable[[str], str]) -> None:
        self._type, self._html = content_type.partition(";")[0].strip().lower(), escape == "html"
        self._is_json = self._type.endswith("json")
        if self._is_json and isinstance(body, str):
            body = _parse(body)
        if not self._is_json and not isinstance(body, (str, dict) if self._type == _FORM else str):
            raise ValueError("with this Content-Type, body must be text")
        try:
            json.dumps(body, allow_nan=False)
        except (TypeError, ValueError):
            raise ValueError("body holds a date or a number that JSON lacks; put it in quotes") from None
        self._body = _map_texts(body, lambda text: expand(_checked(text)))

    def render(self, values: Mapping[str, Any]) -> str:
        """A field that `values` lacks is empty."""
        if self._is_json:
            return json.dumps(_map_texts(self._body, lambda text: self._json_value(text, values)))
        if isinstance(self._body, dict):
            return urlencode(_map_texts(self._body, lambda text: self._fill(text, values)), doseq=True)
        if self._type == _FORM:
            return self._fill(self._body, values, quote_plus)
        return self._fill(self._body, values, html.escape if self._type.endswith(("xml", "html")) else str)

    def _json_value(self, text: str, values: Mapping[str, Any]) -> Any:
        """A placeholder on its own keeps its type, such as a number."""
        if (whole := _PLACEHOLDER.fullmatch(text)) and not isinstance(value := values.get(whole[1]), str | None):
            return _map_texts(value, self._text)
        return self._fill(text, values)

    def _fill(self, text: str, values: Mapping[str, Any], encode: Callable[[str], str] = str) -> str:
        return _PLACEHOLDER.sub(lambda match: encode(self._text(values.get(match[1]))), text)

    def _text(self, value: Any) -> str:
        text = "" if value is None else ", ".join(map(str, value)) if isinstance(value, list) else str(value)
        return html.escape(text, quote=False) if self._html else text


def _parse(body: str) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        raise ValueError(
            "body is not JSON; put each {field} within quotes, or give another Content-Type in headers"
        ) from None


def _checked(text: str) -> str:
    if re.search(r"\{\{\s*\w+\s*\}\}|\$\{[a-z]", text):
        raise ValueError("body takes a field within single braces, as in {source}")
    for name in _PLACEHOLDER.findall(text):
        if name not in FIELDS:
            guess = get_close_matches(name, FIELDS, 1)
            hint = f"did you mean {{{guess[0]}}}?" if guess else f"the fields are {', '.join(FIELDS)}"
            raise ValueError(f"body has the unknown field {{{name}}}; {hint}")
    return text


def _map_texts(body: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(body, dict):
        return {key: _map_texts(value, change) for key, value in body.items()}
    if isinstance(body, list | tuple):
        return [_map_texts(value, change) for value in body]
    return change(body) if isinstance(body, str) else body
