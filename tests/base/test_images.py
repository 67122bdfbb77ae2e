import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from support import SHARED, needs_shared
from twostep.base.errors import ImageError
from twostep.base.images import as_pixels, encode_image, read_image, read_image_size

GREY = np.add.outer(np.arange(40) * 3, np.arange(60) * 2).astype(np.uint8)
COLOUR = np.dstack([GREY, 255 - GREY, GREY // 2])


@needs_shared
@pytest.mark.parametrize("tag", range(9))
def test_real_rotated_photos_are_upright(tag):
    path, upright = (SHARED / f"data/exif/Landscape_{number}.jpg" for number in (tag, 1))
    assert read_image_size(path) == (1800, 1200)
    assert np.abs(read_image(path)[::9, ::9].astype(int) - read_image(upright)[::9, ::9]).mean() < 5


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
def test_orientation_is_applied_once_in_every_format(suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(COLOUR)).save(path := Path("turned" + suffix), exif=exif)
    assert read_image_size(path) == (60, 40)
    for pixels in (read_image(path), as_pixels(path.read_bytes()), as_pixels(Image.open(path))):
        assert np.abs(pixels.astype(int) - COLOUR).mean() < 3


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        ("P", "a.png"),
        ("RGBA", "a.png"),
        ("CMYK", "a.JPG"),
        ("CMYK", "a.tiff"),
        ("RGB", "a.bmp"),
        ("RGBA", "a.webp"),
    ],
)
def test_colour_modes_give_the_rgb_picture(mode, name):
    Image.fromarray(COLOUR).convert(mode, palette=Image.Palette.ADAPTIVE).save(name)
    assert np.abs(read_image(Path(name)).astype(int) - COLOUR).mean() < 3


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("picture", [GREY, COLOUR], ids=["grey", "colour"])
def test_sixteen_bits_are_scaled(suffix, picture):
    cv2.imwrite(
        "deep" + suffix, (picture[..., ::-1] if picture.ndim == 3 else picture).astype(np.uint16) * 257
    )
    np.testing.assert_array_equal(read_image(Path("deep" + suffix)), as_pixels(picture))


@pytest.mark.parametrize("tag", range(10))
@pytest.mark.parametrize(
    ("mode", "settings"),
    [
        ("RGB", {}),
        ("RGB", {"subsampling": 0, "progressive": True}),
        ("RGB", {"subsampling": 1}),
        ("RGB", {"keep_rgb": True}),
        ("RGB", {"format": "MPO", "save_all": True, "append_images": [Image.new("RGB", (9, 9))]}),
        ("L", {}),
        ("CMYK", {}),
    ],
)
def test_jpeg_pixels_equal_pillows(mode, settings, tag):
    exif = Image.Exif()
    exif[0x0112] = tag
    noise = np.random.default_rng(tag).integers(0, 256, (37, 51, 3), np.uint8)
    Image.fromarray(noise).convert(mode).save("a.jpg", exif=exif, **settings)
    expected = ImageOps.exif_transpose(Image.open("a.jpg")).convert("RGB")
    np.testing.assert_array_equal(read_image(Path("a.jpg")), expected)
    assert read_image_size(Path("a.jpg")) == expected.size


def test_a_jpeg_with_stray_bytes_is_read_and_a_cut_one_refused_both_in_silence(capfd):
    whole, path = encode_image(COLOUR, ".jpg"), Path("a.jpg")
    path.write_bytes(whole[:-2] + b"stray bytes before the end" + whole[-2:] + b"and after it")
    assert np.abs(read_image(path).astype(int) - COLOUR).mean() < 3
    for length in (len(whole) - 40, 300, 20):
        path.write_bytes(whole[:length])
        with pytest.raises(ImageError, match=r"a\.jpg: "):
            read_image(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("suffix", [".JPG", ".png", ".webp", ".avif", ".tif", ".bmp"])
def test_a_part_of_a_picture_is_stored_in_its_colours(suffix):
    part = COLOUR[5:30, 7:50]
    Path("a" + suffix).write_bytes(encode_image(part, suffix))
    assert np.abs(np.asarray(Image.open("a" + suffix)).astype(int) - part).mean() < 3


def test_a_side_too_long_for_jpeg_is_an_image_error():
    with pytest.raises(ImageError, match=r"cannot store 70000×1 pixels as \.jpg"):
        encode_image(np.zeros((1, 70_000, 3), np.uint8), ".jpg")


def test_too_large_a_file_is_refused_unread():
    with Path("huge.webp").open("wb") as sparse:
        sparse.truncate(5 * 10**9)
    with pytest.raises(ImageError, match=r"huge.webp: larger than the limit"):
        read_image(Path("huge.webp"))


def test_a_truncated_pil_image_is_an_image_error():
    Image.fromarray(COLOUR).save("a.png")
    Path("a.png").write_bytes(Path("a.png").read_bytes()[:90])
    with pytest.raises(ImageError, match="cannot be decoded"):
        as_pixels(Image.open("a.png"))


def test_arrays_of_every_accepted_shape():
    for grey in (GREY, GREY[..., None], Image.fromarray(GREY), Image.fromarray(GREY).convert("LA")):
        np.testing.assert_array_equal(as_pixels(grey), np.dstack([GREY] * 3))
    np.testing.assert_array_equal(as_pixels(np.dstack([COLOUR, GREY])), COLOUR)


@pytest.mark.parametrize(
    ("array", "named"),
    [
        (COLOUR / 255, "float64"),
        (COLOUR.transpose(2, 0, 1), r"\(3, 40, 60\)"),
        (COLOUR[None], r"\(1, 40, 60, 3\)"),
        (COLOUR[:0], r"\(0, 60, 3\)"),
        (COLOUR.tolist(), "list"),
    ],
)
def test_other_arrays_are_refused_by_name(array, named):
    with pytest.raises(ImageError, match=named):
        as_pixels(array)


@pytest.mark.parametrize("side", [23_000, 200_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    Path("huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT"))
    with pytest.raises(ImageError, match=r"huge.png: .*limit of 500,000,000 pixels"):
        read_image(Path("huge.png"))
    with pytest.raises(ImageError, match=r"the bytes: .*limit of 89,000,000 pixels"):
        as_pixels(Path("huge.png").read_bytes())
