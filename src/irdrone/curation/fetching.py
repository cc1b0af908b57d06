"""Fetching the files of one commit of a GitHub repository, each checked against its git hash."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from irdrone.core.errors import InputError
from irdrone.curation.destinations import is_inside

_TIMEOUT_S = 60
_CHUNK_BYTES = 1 << 16
_MAX_LISTING_BYTES = 32 << 20
_ODD_STEP = re.compile(r"|\..*|.*[\\:\x00-\x1f].*", re.DOTALL)


@dataclass(frozen=True)
class Blob:
    """A file of a commit: its path with `/`, its length in bytes and git's SHA-1 of it."""

    path: str
    size: int
    sha: str


def list_blobs(url: str) -> list[Blob]:
    """The regular files in a recursive answer of GitHub's tree API."""
    with _get(url) as response:
        text = response.read(_MAX_LISTING_BYTES)
    try:
        tree = json.loads(text)
        if tree["truncated"]:
            raise ValueError("it is incomplete")
        files = [entry for entry in tree["tree"] if entry["mode"] in ("100644", "100755")]
        return [Blob(str(entry["path"]), int(entry["size"]), str(entry["sha"])) for entry in files]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{url}: the answer is not a usable list of files ({error})") from error


def destination(blob: Blob, folder: Path) -> Path:
    """Where a blob goes, which is inside `folder` whatever the server calls it."""
    path = folder / blob.path
    if any(map(_ODD_STEP.fullmatch, blob.path.split("/"))) or not is_inside(path, folder):
        raise InputError(f"the server lists {blob.path!r}, which would not be a plain file inside {folder}")
    return path


def fetch(url: str, blob: Blob, path: Path) -> bool:
    """Make `path` hold the blob, going on from an earlier attempt. Returns False if it already did."""
    if path.exists():
        if not _holds(path, blob):
            raise InputError(f"{path}: differs from the published file, and is not overwritten; move it away")
        return False
    # Hidden, so that no reader takes half a file for data.
    partial = path.with_name(f".{path.name}.partial")
    if partial.is_symlink():
        raise InputError(f"{partial}: is a link; remove it")
    path.parent.mkdir(parents=True, exist_ok=True)
    with partial.open("ab") as file:
        if file.tell() < blob.size:
            with _get(url, file.tell()) as response:
                if response.status != HTTPStatus.PARTIAL_CONTENT:
                    file.truncate(file.seek(0))
                while file.tell() <= blob.size and (chunk := response.read(_CHUNK_BYTES)):
                    file.write(chunk)
        if file.tell() < blob.size:
            raise InputError(f"{url}: the transfer broke off; run the command again to resume")
    if not _holds(partial, blob):
        partial.unlink()
        raise InputError(f"{url}: does not match its checksum, and was discarded; run the command again")
    partial.rename(path)
    return True


def _holds(path: Path, blob: Blob) -> bool:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.sha1(b"blob %d\0" % blob.size))
    return digest.hexdigest() == blob.sha


@contextmanager
def _get(url: str, start: int = 0) -> Iterator[HTTPResponse]:
    headers = {"User-Agent": "irdrone", **({"Range": f"bytes={start}-"} if start else {})}
    try:
        with urlopen(Request(url, headers=headers), timeout=_TIMEOUT_S) as response:
            yield response
    except (OSError, HTTPException) as error:
        cause = error if isinstance(error, HTTPError) else getattr(error, "reason", error)
        raise InputError(f"{url}: {cause}; run the command again to resume") from error
