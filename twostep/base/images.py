"""The one place where images are decoded and encoded. Pixels are always upright uint8 RGB."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from twostep.base.errors import ImageError, blaming
from twostep.base.files import write_file
from twostep.base.image_names import JPEG_SUFFIXES, UNREADABLE_SUFFIXES
from twostep.base.jpeg import QUALITY, TRANSPOSED_ORIENTATIONS, decode_jpeg, encode_jpeg

type Pixels = NDArray[np.uint8]
Encoded = bytes | bytearray | memoryview  # not a `type`, which isinstance refuses
"""An image file's content."""
type ImageLike = str | os.PathLike[str] | Encoded | np.ndarray | Image.Image

MAX_PIXELS = 500_000_000
MAX_ENCODED_PIXELS = 89_000_000  # bytes often come from strangers, so they keep within Pillow's own limit
MAX_IMAGE_BYTES = 4_000_000_000

# Naming the formats keeps Pillow from handing a disguised file to an outside program.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF")


def _allow_huge_files() -> None:
    """Pillow's own limit would refuse real aerial tiles. It is global, so only a file raises it."""
    if Image.MAX_IMAGE_PIXELS is not None and Image.MAX_IMAGE_PIXELS < MAX_PIXELS:
        Image.MAX_IMAGE_PIXELS = MAX_PIXELS
        warnings.filterwarnings("error", category=Image.DecompressionBombWarning)


@contextmanager
def _opened(file: Path | bytes) -> Iterator[Image.Image]:
    if isinstance(file, Path):
        _allow_huge_files()
    name, limit = (str(file), MAX_PIXELS) if isinstance(file, Path) else ("the bytes", MAX_ENCODED_PIXELS)
    too_large = f"larger than the limit of {limit:,} pixels"
    try:
        if (size := file.stat().st_size if isinstance(file, Path) else len(file)) > MAX_IMAGE_BYTES:
            raise ValueError(f"larger than the limit of {MAX_IMAGE_BYTES:,} bytes for an image")
        with Image.open(file if isinstance(file, Path) else BytesIO(file), formats=_FORMATS) as image:
            if image.width * image.height > limit:
                raise ValueError(f"{image.width}×{image.height} is {too_large}")
            yield image
    except Image.DecompressionBombError, Image.DecompressionBombWarning:
        raise ImageError(f"{name}: {too_large}") from None
    except UnidentifiedImageError:
        cause = "not an image, or damaged" if size else "the file is empty"
        if name.lower().endswith(UNREADABLE_SUFFIXES):
            cause = "HEIC photos are not supported; convert them to JPEG"
        raise ImageError(f"{name}: {cause}") from None
    except Exception as error:  # decoders raise many kinds of error on damaged data
        raise ImageError(f"{name}: {getattr(error, 'strerror', None) or error}") from None


def read_image(file: Path | bytes) -> Pixels:
    with _opened(file) as image:
        if image.format in ("JPEG", "MPO") and image.mode != "CMYK":
            # Pillow has the last word on a flawed file: it forgives the stray bytes that some cameras write.
            with suppress(ValueError):
                data = file.read_bytes() if isinstance(file, Path) else file
                return decode_jpeg(data, image.size, _orientation(image))
        ImageOps.exif_transpose(image, in_place=True)
        return _from_pillow(image)


def read_image_size(path: Path) -> tuple[int, int]:
    """The upright (width, height), from the header."""
    with _opened(path) as image:
        # Pillow reports a TIFF's size already turned.
        turned = image.format != "TIFF" and _orientation(image) in TRANSPOSED_ORIENTATIONS
        return (image.height, image.width) if turned else image.size


def _orientation(image: Image.Image) -> int | None:
    return image.getexif().get(ExifTags.Base.Orientation)


def as_pixels(image: ImageLike) -> Pixels:
    """Pixels from a path, a file's bytes, a PIL image, or an RGB, RGBA or grey array."""
    if isinstance(image, str) and image.startswith(("http://", "https://")):
        raise ImageError("an image is not fetched from a URL; download it and pass its bytes")
    if isinstance(image, Encoded):
        return read_image(bytes(image))
    if isinstance(image, str | os.PathLike):
        return read_image(Path(image))
    if isinstance(image, Image.Image):
        with blaming(getattr(image, "filename", "") or "the PIL image", "cannot be decoded", ImageError):
            return _from_pillow(ImageOps.exif_transpose(image))
    if isinstance(image, np.ndarray):
        return _from_array(image)
    raise ImageError(f"expected a path, a file's bytes, an array or a PIL image, not {type(image).__name__}")


def _from_pillow(image: Image.Image) -> Pixels:
    if image.mode == "F":
        raise ImageError("floating-point images have no fixed range; convert to 8 or 16 bits")
    if image.mode.startswith("I"):  # Pillow's own conversion would clip 16-bit grey to white
        return _from_array(np.asarray(image).clip(0, 65535).astype(np.uint16))
    if image.mode == "P":
        image = image.convert("RGBA")
    return _from_array(np.asarray(image if image.mode == "RGB" else image.convert("RGB")))


def _from_array(array: np.ndarray) -> Pixels:
    if array.dtype not in (np.uint8, np.uint16):
        raise ImageError(f"an image array must be uint8 (or uint16), not {array.dtype}")
    if array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)) or array.size == 0:
        raise ImageError(
            f"an image array must be (H, W), or (H, W, C) with C of 1, 3 or 4, not {array.shape}"
        )
    if array.dtype == np.uint16:
        array = (array >> 8).astype(np.uint8)
    if array.shape[2:] in ((), (1,)):
        return cv2.cvtColor(array, cv2.COLOR_GRAY2RGB)
    return np.ascontiguousarray(array[..., :3])


def encode_image(pixels: Pixels, suffix: str) -> bytes:
    """The bytes of an image file of the kind that `suffix` names."""
    with suppress(ValueError):  # a side is longer than the format allows
        if suffix.lower() in JPEG_SUFFIXES:
            return encode_jpeg(pixels)
        # OpenCV's own choice for WebP is lossless, which takes six times as long.
        settings = [cv2.IMWRITE_WEBP_QUALITY, QUALITY] if suffix.lower() == ".webp" else []
        done, data = cv2.imencode(suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), settings)
        if done:
            return data.tobytes()
    raise ImageError(f"cannot store {pixels.shape[1]}×{pixels.shape[0]} pixels as {suffix}")


def write_image(path: Path, pixels: Pixels) -> None:
    write_file(path, encode_image(pixels, path.suffix))
