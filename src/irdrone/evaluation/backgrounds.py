"""Telling a dataset's backgrounds apart by where it keeps its frames."""

from collections.abc import Sequence

from irdrone.datasets.readers.names import folder_part, role, without_role
from irdrone.datasets.records import Sample

_TOP = "."


def backgrounds(samples: Sequence[Sample]) -> dict[str, str]:
    """The background of each sample, by name; empty where the layout tells none apart.

    It is the outermost folder in which the frames differ, not counting folders such as `train` and `images`. Where
    they differ in none, it is the recording.
    """
    folders = {sample.name: sample.name.rpartition("/")[0] for sample in samples}
    scenes = {folder: _scene_folders(folder) for folder in set(folders.values())}
    for depth in range(max(map(len, scenes.values()), default=0)):
        level = {folder: names[depth] if depth < len(names) else _TOP for folder, names in scenes.items()}
        if len(set(level.values())) > 1:
            return {name: level[folder] for name, folder in folders.items()}
    recordings = {sample.name: sample.recording or _TOP for sample in samples}
    return recordings if len(set(recordings.values())) > 1 else {}


def _scene_folders(path: str) -> list[str]:
    folders = filter(None, path.split("/"))
    return [name for name in folders if not folder_part(name) and (not role(name) or without_role(name))]
