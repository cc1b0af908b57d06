"""Pascal VOC: one XML file of boxes per image."""

from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from irdrone.core.errors import InputError
from irdrone.datasets.readers.id_lists import apply_id_lists
from irdrone.datasets.readers.pairing import Pairs, Still, is_mask, pair, report, stills
from irdrone.datasets.readers.reading import Reading
from irdrone.datasets.readers.text import LabelError, flag, number, read_text
from irdrone.datasets.readers.tree import Tree
from irdrone.datasets.records import Label
from irdrone.media.images import IMAGE_SUFFIXES


def find(tree: Tree) -> Pairs:
    files = tree.files([".xml"])
    images = tree.files(IMAGE_SUFFIXES) if files else []
    folders = {file.parent for file in files}
    return pair(tree, [image for image in images if image.parent in folders or not is_mask(tree, image)], files)


def read(reading: Reading, pairs: Pairs) -> None:
    report(reading, pairs, "image")
    for image in pairs.bare:
        # VOC marks an empty frame with a file that has no object, so this one was never labelled.
        reading.count("images left out because they have no XML file", reading.tree.name(image))
    for still in stills(reading, pairs.labels):
        file = pairs.labels[still.path]
        with reading.checking(file):
            reading.add(still.sample(_labels(reading, file, still)))
    apply_id_lists(reading)


def _labels(reading: Reading, file: Path, still: Still) -> list[Label]:
    root = parse(file)
    stated = [number(root.findtext(f"size/{side}", "").strip() or 0, side) for side in ("width", "height")]
    if all(stated) and tuple(stated) != still.size:
        raise LabelError(
            f"is for a {stated[0]:g}×{stated[1]:g} image, but {still.name} is {'×'.join(map(str, still.size))}"
        )
    labels = []
    for item in root.iter("object"):
        with reading.checking(f"{file}, line {item.get('line')}"):
            if len(item.findall("bndbox")) != 1:
                raise LabelError("an <object> needs exactly one <bndbox>")
            box = [number(item.findtext(f"bndbox/{tag}", ""), f"<{tag}>") for tag in ("xmin", "ymin", "xmax", "ymax")]
            difficult = flag(item.findtext("difficult"), "<difficult>")
            labels.append(reading.label(box, item.findtext("name", ""), still.size, crowd=difficult))
            if difficult:
                reading.count("objects marked difficult, which count as neither target nor background", still.name)
    return labels


def parse(file: Path) -> Element:
    """The document, with tags in lower case and each element's line number in its `line` attribute."""
    text = read_text(file)
    body = text.lstrip()
    skipped = text.count("\n", 0, len(text) - len(body))
    builder, parser = TreeBuilder(), expat.ParserCreate()

    def plain(tag: str) -> str:
        return tag.rpartition(":")[2].lower()

    parser.StartElementHandler = lambda tag, _: builder.start(
        plain(tag), {"line": str(parser.CurrentLineNumber + skipped)}
    )
    parser.EndElementHandler = lambda tag: builder.end(plain(tag))
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(body, True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        raise InputError(f"{file}, line {error.lineno + skipped}: is not valid XML: {cause}") from error
    root = builder.close()
    if root.tag != "annotation":
        raise InputError(f"{file}: is not Pascal VOC: it starts with <{root.tag}>, not <annotation>")
    return root
