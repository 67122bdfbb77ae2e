"""Pascal VOC: an XML file per image. Pixels count from 1, and a box includes its last row and column."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from twostep.base.dataset_layout import CLASS_LIST, SPLIT_SPELLINGS
from twostep.base.errors import TwostepError
from twostep.base.files import read_lines, refuse_oversized, write_file, write_lines
from twostep.base.image_names import is_image_name
from twostep_datasets.formats.photos import Photo, unused
from twostep_datasets.formats.records import NOT_BOXES, Annotations, Box, Record, numbers
from twostep_datasets.formats.source import Source

MAX_XML_BYTES = 50_000_000
_SIDES = ("xmin", "ymin", "xmax", "ymax")


class _NoEntities(ElementTree.TreeBuilder):
    def doctype(self, name: str, pubid: str | None, system: str | None) -> None:
        raise ValueError("it has a DOCTYPE, whose entities could expand without end")


def _parse(path: Path) -> Element:
    refuse_oversized(path, MAX_XML_BYTES, "an XML file")
    try:
        root = ElementTree.fromstring(path.read_bytes(), ElementTree.XMLParser(target=_NoEntities()))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise TwostepError(f"{path}: not usable XML: {error}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]  # without any namespace
    return root


def _documents(source: Source) -> Iterator[tuple[Path, Element]]:
    return ((path, root) for path in source.files(".xml") if (root := _parse(path)).tag == "annotation")


def files(source: Source) -> Iterator[Path]:
    return (path for path, _ in _documents(source))


def read(source: Source) -> Annotations:
    found = Annotations(names=source.listed_names())
    splits = _image_sets(source)
    for path, root in _documents(source):
        record = Record(path, _image_name(path, root, source), split=source.split_of(path.parent))
        if (folder := next((up for up in path.parents if up.name == "Annotations"), None)) is not None:
            record.split = splits.get(path.with_suffix(""), source.split_of(folder))
        width, height = numbers(
            [(root.findtext(f"size/{side}") or "").strip() or "0" for side in ("width", "height")], path
        )
        record.size = width, height
        for place, thing in enumerate(root.iter("object"), 1):
            if (box := thing.find("bndbox")) is None:  # those of its parts lie deeper
                found.left_out[NOT_BOXES] += 1
                continue
            x1, y1, x2, y2 = numbers(map(box.findtext, _SIDES), f"{path}, object {place}")
            record.boxes.append(Box((thing.findtext("name") or "").strip(), (x1 - 1, y1 - 1, x2, y2)))
        found.records.append(record)
    return found


def _image_name(path: Path, root: Element, source: Source) -> str:
    """The XML file's own name if an image has it, as `<filename>` goes stale when files are renamed."""
    named = (root.findtext("filename") or "").strip()
    own = (
        path.relative_to(source.folder)
        .with_suffix(Path(named).suffix if is_image_name(named) else "")
        .as_posix()
    )
    return own if source.images.has(own) or not named else named


def _image_sets(source: Source) -> dict[Path, str]:
    """The split of each annotation file, without its suffix, that `ImageSets/Main` lists."""
    return {
        path.parents[2] / "Annotations" / stem: SPLIT_SPELLINGS[path.stem]
        for path in source.files(".txt")
        if path.parts[-3:-1] == ("ImageSets", "Main") and path.stem in SPLIT_SPELLINGS
        for stem in read_lines(path)
    }


def write(folder: Path, names: Sequence[str], photos: Iterator[Photo]) -> None:
    taken: set[str] = set()
    stems: dict[str, list[str]] = {}
    for photo in photos:
        stem = unused(photo.stem, taken)  # all splits share one folder
        stems.setdefault(photo.split, []).append(stem)
        image = stem + photo.image.suffix
        photo.place_upright(folder / "JPEGImages" / image)
        root = Element("annotation")
        _add(root, folder="JPEGImages", filename=image)
        _add(SubElement(root, "size"), width=photo.size[0], height=photo.size[1], depth=3)
        for class_id, corners in photo.boxes(0):  # many readers take whole numbers only
            thing = SubElement(root, "object")
            _add(thing, name=names[class_id], pose="Unspecified", truncated=0, difficult=0)
            x1, y1, x2, y2 = map(int, corners)
            x2, y2 = max(x2, 1), max(y2, 1)
            _add(SubElement(thing, "bndbox"), xmin=min(x1 + 1, x2), ymin=min(y1 + 1, y2), xmax=x2, ymax=y2)
        ElementTree.indent(root)
        write_file(folder / "Annotations" / f"{stem}.xml", ElementTree.tostring(root, "unicode") + "\n")
    for split, listed in stems.items():
        write_lines(folder / "ImageSets/Main" / f"{split}.txt", listed)
    write_lines(folder / CLASS_LIST, names)


def _add(parent: Element, **children: object) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = str(value)
