"""YOLO's `data.yaml`: class names, and where the images of each part are."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from irdrone.core.errors import InputError, UsageError
from irdrone.datasets.readers.names import PART_WORDS, fold, folder_part, role
from irdrone.datasets.readers.reading import Reading
from irdrone.datasets.readers.text import LabelError, mentions, read_lines, read_text, whole
from irdrone.datasets.readers.tree import Tree, normalised

if TYPE_CHECKING:
    from yaml import Node

SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class Config:
    """A `data.yaml`.

    Attributes:
        sources: pairs of a part and a folder of its images, or one image.
    """

    path: Path
    names: dict[int, str]
    sources: list[tuple[str, Path]]

    def tops(self) -> list[Path]:
        """The folders that hold the images and their labels: for `a/images/train`, that is `a`."""
        tops = set()
        for folder in {source if source.is_dir() else source.parent for _, source in self.sources}:
            holders = [above.parent for above in (folder, *folder.parents[:2]) if role(above.name) == "pixels"]
            tops.add(holders[0] if holders else folder)
        return sorted(tops)


def find(tree: Tree) -> Path | None:
    """The one config of a folder."""
    files = [
        file for file in tree.files(SUFFIXES) if mentions(file, rb"(?:\A\W{0,4}|[\r\n][ \t\"']*)(names|nc)[ \t\"']*:")
    ]
    depth = min((len(file.parts) for file in files), default=0)
    files = [file for file in files if len(file.parts) == depth]
    files = [file for file in files if fold(file.stem) in ("data", "dataset")] or files
    if len(files) > 1:
        raise InputError(f"{tree.root}: holds {' and '.join(map(tree.name, files[:2]))}; give the one to read")
    return files[0] if files else None


def read(reading: Reading, path: Path) -> Config:
    settings = _settings(path)
    if "kpt_shape" in settings:
        raise InputError(f"{_where(path, settings['kpt_shape'])}: keypoint labels are not supported")
    names = _names(path, settings)
    stated = _texts(path, settings["path"])[:1] if "path" in settings else []
    bases = [*(normalised(path.parent, _home(text)) for text in stated), path.parent]
    sources = []
    for key, node in settings.items():
        for entry in _texts(path, node) if key in PART_WORDS else ():
            part, source = PART_WORDS[key], _locate(reading.tree, bases, entry)
            # Roboflow names a test folder whether or not it exports one.
            if source is None and part == "test":
                reading.note(f"{path.name} names the test folder {entry}, which does not exist")
            elif source is None:
                reading.problem(f"{_where(path, node)}: cannot find {entry!r}")
            elif source.is_dir():
                sources.append((part, source))
            else:
                sources += [(part, image) for image in _listed(reading, source, bases)]
    return Config(path, names, sources)


def _settings(path: Path) -> dict[str, "Node"]:
    """Nodes rather than values: they know their line, and leave a class called `no` or `010` as it is written."""
    try:
        import yaml
    except ImportError as error:
        raise UsageError("reading a data.yaml needs PyYAML: pip install 'irdrone[train]'") from error
    try:
        root = yaml.compose(read_text(path).expandtabs(4), yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: is not valid YAML: {error.problem}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path}: is not valid YAML: {str(error).splitlines()[0]}") from error
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path}: must hold keys such as `train`, `val` and `names`")
    settings = {}
    for key, node in root.value:
        if (name := fold(str(key.value)).strip()) in settings:
            raise InputError(f"{_where(path, key)}: `{name}` is given twice")
        settings[name] = node
    return {name: node for name, node in settings.items() if not node.tag.endswith(":null")}


def _names(path: Path, settings: dict[str, "Node"]) -> dict[int, str]:
    node = settings.get("names")
    if node is None:
        return {}
    names: dict[int, str] = {}
    try:
        if node.tag.endswith(":map"):
            for node_key, value in node.value:
                if (index := whole(node_key.value, "class")) in names:
                    raise InputError(f"{_where(path, node_key)}: class {index} is named twice")
                names[index] = "".join(_texts(path, value))
        elif node.tag.endswith(":seq"):
            names = {index: "".join(_texts(path, item)) for index, item in enumerate(node.value)}
        elif "," in node.value or ":" in node.value:
            raise LabelError("write the names as a list, such as [drone, bird]")
        else:
            names = {0: node.value}
        if not all(name.strip() for name in names.values()):
            raise LabelError("a class has no name")
        if "nc" in settings and (count := whole(settings["nc"].value, "`nc`")) != len(names):
            raise LabelError(f"there are {len(names)} names, but `nc` is {count}")
    except LabelError as error:
        raise InputError(f"{_where(path, node)}: {error}") from None
    return dict(sorted(names.items()))


def _texts(path: Path, node: "Node") -> list[str]:
    """A value, or a list of them."""
    items = node.value if node.tag.endswith(":seq") else [node]
    if not all(isinstance(item.value, str) for item in items):
        raise InputError(f"{_where(path, node)}: expected text or a list of texts")
    return [item.value.strip() for item in items if item.value.strip()]


def _listed(reading: Reading, file: Path, bases: list[Path]) -> Iterator[Path]:
    for where, line in read_lines(file):
        image = _locate(reading.tree, [file.parent, *bases], line.strip("\"'"))
        if image is None:
            reading.problem(f"{where}: cannot find {line!r:.200}")
        else:
            yield image


def _locate(tree: Tree, bases: list[Path], entry: str) -> Path | None:
    """Find a path as written, or else by its ending: it may be from another machine, or Roboflow's `../train`."""
    steps = _home(entry).replace("\\", "/").split("/")
    for start in range(len(steps)):
        for base in bases:
            if found := tree.locate(normalised(base, "/".join(steps[start:]))):
                return found
        # Without this step, the rest could match another part's images.
        if folder_part(steps[start]) or (start >= len(steps) - 2 and role(steps[-1])):
            break
    return None


def _home(entry: str) -> str:
    return str(Path.home()) + entry[1:] if entry.startswith("~/") else entry


def _where(path: Path, node: "Node") -> str:
    return f"{path}, line {node.start_mark.line + 1}"
