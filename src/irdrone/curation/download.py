"""Downloading public datasets from their publishers' repositories."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from irdrone.core.console import say, tracked
from irdrone.core.errors import InputError, UsageError
from irdrone.curation.fetching import Blob, destination, fetch, list_blobs

_CONNECTIONS = 4


@dataclass(frozen=True)
class Source:
    """A dataset in a GitHub repository.

    Attributes:
        wanted: a pattern for the paths of the frames and labels.
        files: how many paths match it, so that a short listing cannot pass for the whole set.
        api, raw: the hosts that list and serve files.
    """

    repository: str
    commit: str
    wanted: str
    files: int
    terms: tuple[str, ...]
    api: str = "https://api.github.com"
    raw: str = "https://raw.githubusercontent.com"


SOURCES = {
    "sidd": Source(
        "Dang-zy/SIDD",
        "97260b08feb37d36aef22df5b2366da8bc7ef7bf",
        r"[^/]+/coco格式/[^/]+/(annotations/[^/]+\.json|(train|val)2017/[^/]+\.jpg)",
        4737 + 8,
        (
            "SIDD, by Yuan et al., Drones 2023, 7(6), 393.",
            "Terms: its publishers state no licence. Cite their paper, and ask them before you pass the data on.",
        ),
    ),
    "halmstad": Source(
        "DroneDetectionThesis/Drone-detection-dataset",
        "442d0c6750708cc221636f7a1fd31cbd8cb0aeb8",
        r"Data/Video_IR/IR_[^/]+(\.mp4|_LABELS\.mat)",
        2 * 365,
        (
            "The thermal clips of Halmstad's drone dataset, by Svanström, Englund and Alonso-Fernandez.",
            "Terms: CC0 1.0. The authors ask to be cited: arXiv 2007.07396.",
        ),
    ),
}


@dataclass(frozen=True)
class Download:
    """`folder` now holds all `files`, checked; `fetched` of them were not there before."""

    folder: Path
    files: int
    fetched: int


def download_dataset(name: str, out: str | Path | None = None, tell: Callable[[str], None] = say) -> Download:
    """Fetch the frames and labels of a dataset in `SOURCES`, laid out as published.

    Calling it again checks what is there and fetches the rest. No file is overwritten.

    Args:
        out: the folder; by default one called `name` in the working directory.
        tell: receives the credit and terms, before anything is requested.

    Raises:
        InputError: the host cannot be reached, or a file does not match its checksum. Finished files are kept.
    """
    source = SOURCES.get(name.lower())
    if source is None:
        raise UsageError(f"the datasets to download are {' and '.join(SOURCES)}, not {name!r}")
    folder = Path(out or name.lower())
    for line in (*source.terms, f"From github.com/{source.repository} at commit {source.commit}."):
        tell(line)

    listing = f"{source.api}/repos/{source.repository}/git/trees/{source.commit}?recursive=1"
    wanted = [blob for blob in list_blobs(listing) if re.fullmatch(source.wanted, blob.path)]
    paths = {blob: destination(blob, folder) for blob in wanted}
    if len(paths) != source.files:
        raise InputError(f"{listing}: lists {len(paths)} of the dataset's files, where {source.files} are expected")
    tell(f"{len(paths)} files, {sum(blob.size for blob in paths) / 1e6:.0f} MB, into {folder}")

    def get(blob: Blob) -> bool:
        return fetch(f"{source.raw}/{source.repository}/{source.commit}/{quote(blob.path)}", blob, paths[blob])

    pool = ThreadPoolExecutor(_CONNECTIONS)
    try:
        return Download(folder, len(paths), sum(tracked(pool.map(get, paths), len(paths), "downloading")))
    finally:
        pool.shutdown(cancel_futures=True)
