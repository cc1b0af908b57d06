"""What the `watch_*` benchmarks share. They need the `dev` extra, and ffmpeg, mediamtx and mosquitto on the PATH."""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from irdrone.core.input_rule import as_grey
from irdrone.media.video import read_video

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from service import rig as rig


class Bench(ExitStack):
    """A scratch folder and an RTSP server, and whatever else is started."""

    def __init__(self) -> None:
        super().__init__()
        self.start = self.enter_context
        self.folder = Path(self.start(tempfile.TemporaryDirectory()))
        self.server = self.start(rig.RtspServer(self.folder))

    def full_size_videos(self, paths: list[Path]) -> list[Path]:
        """H.264 at 25 fps: 15 seconds of each given video, or else a synthetic 640×512 flight."""
        clips = ([as_grey(frame.pixels) for frame in islice(read_video(path), 375)] for path in paths)
        clips = clips if paths else [passing(25, 640, 512)]
        return [rig.encode(frames, self.folder / f"{number}.mkv", 25) for number, frames in enumerate(clips)]

    def watch(self, name: str, site: str) -> rig.Watch:
        (self.folder / name).mkdir()
        return rig.Watch(self.folder / name, site=site)

    def cameras(self, count: int) -> str:
        """The site file's tables for the streams `0`, `1` and so on."""
        return "".join(f"\n[[camera]]\nname = '{it}'\nsource = '{self.server.url(it)}'" for it in range(count))


def passing(fps: int, width: int, height: int) -> list:
    """Ten synthetic seconds, in the first four of which a drone crosses the sky."""
    places = [[(0.1 + 0.2 * index / fps, 0.3)] for index in range(4 * fps)]
    return rig.flight(places + [[]] * 6 * fps, width, height)


def parser(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
