"""Where a live source is, and what may be shown of that."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import SplitResult, quote, unquote, urlsplit

from irdrone.core.errors import UsageError
from irdrone.media.video import VIDEO_SUFFIXES

_STREAM_SCHEMES = ("rtsp", "rtsps", "http", "https")
_DEVICE = re.compile(r"[0-9]{1,3}|/dev/(video|v4l/).+")
_LOGIN = re.compile(r"[=@]|:[^\\/]|pass|pwd|token", re.IGNORECASE)  # Some cameras take their login in the path.


@dataclass(frozen=True)
class Address:
    """`target` may hold a password, and is only for opening the source. `label` holds none.

    Attributes:
        ca_file: the PEM certificates that an encrypted stream's own must lead to; by default the system's.
        server_name: the name that its certificate must have; by default the URL's host.
    """

    kind: Literal["stream", "device", "file"]
    label: str
    target: str = field(repr=False)
    ca_file: str | None = None
    server_name: str | None = None


def locate(source: str, folder: Path = Path(), username: str | None = None, password: str = "") -> Address:
    """The address of a URL, a local camera's number or device, or a video file, which is relative to `folder`."""
    if "://" in source:
        url = split_url(source, _STREAM_SCHEMES)
        host = url.netloc.rpartition("@")[2]
        secret = unquote(url.password or "") or password
        hidden = _LOGIN.search(unquote(url.path)) or (secret and secret in unquote(url.path))
        label = f"{url.scheme}://{host}{'' if hidden else url.path}"
        if username is not None:
            if url.username is not None:
                raise UsageError("the login is given twice, in the URL and as username")
            url = url._replace(netloc=f"{quote(username, safe='')}:{quote(password, safe='')}@{host}")
        return Address("stream", label, url.geturl())
    if _DEVICE.fullmatch(source):
        return Address("device", source, source)
    # The methods of Path can raise an error, which would quote the source.
    path = folder / os.path.expanduser(source)  # noqa: PTH111
    if not os.path.isfile(path):  # noqa: PTH113
        shown = "the source" if _LOGIN.search(source) else repr(source)
        raise UsageError(
            f"{shown} is not a file, a local camera's number, or a URL that starts with rtsp:// or http://"
        )
    if path.suffix.lower() not in VIDEO_SUFFIXES:
        raise UsageError(f"{source}: is not named as a video")
    return Address("file", source, str(path.absolute()))


def split_url(text: str, schemes: tuple[str, ...]) -> SplitResult:
    """The parts of a URL that names a host. An error never quotes it, since it may hold a password."""
    escapes = "in a password, write / as %2F, ? as %3F, # as %23 and @ as %40"
    if not text.isprintable() or " " in text.strip():
        raise UsageError("the URL holds a space or a control character; write a space as %20")
    try:
        url = urlsplit(text.strip())
        sound = url.hostname and url.hostname.encode("idna") and url.port != 0
    except ValueError:
        raise UsageError(f"the URL's host or port is malformed; {escapes}") from None
    if url.scheme not in schemes:
        raise UsageError(f"the URL must start with {' or '.join(f'{scheme}://' for scheme in schemes)}")
    if not sound:
        raise UsageError("the URL names no host, or port 0")
    if "@" in url.path + url.query + url.fragment:
        raise UsageError(f"the URL has an @ after its host; {escapes}")
    return url
