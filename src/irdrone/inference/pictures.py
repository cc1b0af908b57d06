"""Writing annotated images and videos."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from irdrone.core.detections import Detections
from irdrone.inference.output_folder import OutputFolder
from irdrone.media.drawing import annotate
from irdrone.media.images import write_image
from irdrone.media.sources import is_video
from irdrone.media.trails import Trails
from irdrone.media.video import WebmWriter, video_info


class Pictures:
    """Annotated copies of `inputs`, in the folder `out`."""

    def __init__(self, out: Path, inputs: Sequence[Path]) -> None:
        self._folder = OutputFolder(out, inputs)

    def write(self, source: Path, results: Iterator[tuple[np.ndarray, Detections, str | None]]) -> None:
        """A video becomes a WebM file, provided that it reads to its end; each page of an image becomes a PNG."""
        results = chain([next(results)], results)
        if is_video(source):
            trails = Trails()
            with WebmWriter(self._folder.free_name(source, "", ".webm"), video_info(source).fps) as writer:
                for picture, found, caption in results:
                    writer.write(annotate(picture, found, caption, fixed_size=True, trails=trails.extend(found)))
            return
        for page, result in enumerate(results):
            write_image(self._folder.free_name(source, f"-page{page}" if page else "", ".png"), annotate(*result))
