"""TFRecord files and a label map, as the TensorFlow Object Detection API reads them. Ids count from 1."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from PIL import Image

from twostep.base.errors import blaming, require_extra
from twostep.base.files import write_lines
from twostep.base.images import encode_image, read_image
from twostep_datasets.formats.photos import Photo, orientation


def write(folder: Path, names: Sequence[str], photos: Iterator[Photo]) -> None:
    require_extra("keras", "writing TFRecord files")
    import tensorflow as tf
    from google.protobuf.text_encoding import CEscape

    with blaming(folder.parent, "cannot write the TFRecord files"), ExitStack() as stack:
        writers = {}
        for number, photo in enumerate(photos):
            if photo.split not in writers:
                path = folder / f"{photo.split}.tfrecord"
                writers[photo.split] = stack.enter_context(tf.io.TFRecordWriter(str(path)))
            example = tf.train.Example(features={"feature": _features(photo, number, names)})
            writers[photo.split].write(example.SerializeToString())
    items = (
        f'item {{\n  id: {index}\n  name: "{CEscape(name, as_utf8=True)}"\n}}'
        for index, name in enumerate(names, 1)
    )
    write_lines(folder / "label_map.pbtxt", items)


def _features(photo: Photo, number: int, names: Sequence[str]) -> dict[str, Any]:
    class_id = photo.labels.class_id.tolist()
    sides = zip(("xmin", "ymin", "xmax", "ymax"), photo.labels.xyxy.T.tolist(), strict=True)
    by_kind: dict[str, dict[str, list[Any]]] = {
        "bytes_list": {
            "encoded": [_upright_jpeg(photo.image)],
            "format": [b"jpeg"],
            "filename": [photo.name.encode()],
            "source_id": [str(number).encode()],  # the API's evaluation wants a number
            "object/class/text": [names[index].encode() for index in class_id],
        },
        "int64_list": {
            "width": [photo.size[0]],
            "height": [photo.size[1]],
            "object/class/label": [index + 1 for index in class_id],
        },
        "float_list": {f"object/bbox/{side}": values for side, values in sides},
    }
    return {
        f"image/{key}": {kind: {"value": values}}
        for kind, features in by_kind.items()
        for key, values in features.items()
    }


def _upright_jpeg(path: Path) -> bytes:
    """TensorFlow's decoder ignores EXIF, and knows few formats."""
    with Image.open(path) as image:
        is_plain = image.format == "JPEG" and image.mode == "RGB"
    return (
        path.read_bytes() if is_plain and orientation(path) == 1 else encode_image(read_image(path), ".jpg")
    )
