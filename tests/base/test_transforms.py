import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from twostep.base import transforms
from twostep.base.boxes import iou

NOISE = np.random.default_rng(0).integers(40, 180, (40, 60, 3), np.uint8)
NOISE.flags.writeable = False


def difference(ours, theirs):
    return abs(ours.astype(int) - np.asarray(theirs))


def extent(mask):
    rows, columns = np.nonzero(mask)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


@pytest.mark.parametrize("factor", [0.5, 1, 1.8])
def test_brightness_and_contrast_agree_with_pillow(factor):
    image = Image.fromarray(NOISE)
    assert (
        difference(
            transforms.adjust_brightness(NOISE, factor), ImageEnhance.Brightness(image).enhance(factor)
        ).max()
        <= 1
    )
    assert (
        difference(
            transforms.adjust_contrast(NOISE, factor), ImageEnhance.Contrast(image).enhance(factor)
        ).max()
        <= 1
    )


def test_blur_and_equalisation_agree_with_pillow():
    blurred = Image.fromarray(NOISE).filter(ImageFilter.GaussianBlur(2))
    assert difference(transforms.blur(NOISE, 2), blurred)[6:-6, 6:-6].max() <= 3
    grey = Image.fromarray(NOISE).resize((255, 200)).convert("L").convert("RGB")
    assert difference(transforms.equalise(np.asarray(grey)), ImageOps.equalize(grey)).max() <= 6


def test_the_gradient_is_the_height_of_a_step_and_zero_elsewhere():
    image = np.full((4, 6, 3), 200, np.uint8)
    image[:, 3:] = 120
    assert (transforms.gradient_magnitude(image) == np.array([0, 0, 80, 80, 0, 0])[:, None]).all()


@pytest.mark.parametrize("perspective", [0, 0.2])
@pytest.mark.parametrize("seed", range(15))
def test_a_warped_box_bounds_its_object(seed, perspective):
    rng = np.random.default_rng(seed)
    x, y = rng.integers(70, 110, 2)
    image = np.zeros((240, 220, 3), np.uint8)
    image[y : y + 50, x : x + 30, 0] = 255
    image, xyxy = transforms.mirror(image, np.array([[x, y, x + 30, y + 50]], np.float32))
    assert xyxy[0].tolist() == extent(image[..., 0])
    settings = {"degrees": 30, "scale": 0.3, "translate": 0.1, "shear": 10, "perspective": perspective}
    warped, xyxy, kept = transforms.random_perspective(image, xyxy, rng, size=(300, 320), **settings)
    assert warped.shape == (320, 300, 3)
    assert kept.all()
    assert xyxy[0] == pytest.approx(extent((warped[..., 0] > 100) & (warped[..., 1] < 50)), abs=1.5)


def test_a_smaller_output_shows_the_centre_and_masks_the_boxes_that_it_mostly_loses():
    boxes = np.array([[20, 12, 30, 20], [10, 12, 20, 20], [0, 12, 17, 20], [0, 0, 5, 5]], np.float32)
    image, xyxy, kept = transforms.random_perspective(NOISE, boxes, np.random.default_rng(0), size=(30, 20))
    assert (image == NOISE[10:30, 15:45]).all()
    assert kept.tolist() == [True, True, False, False]
    assert xyxy[:2].tolist() == [[5, 2, 15, 10], [0, 2, 5, 10]]


def test_jittered_boxes_vary_but_still_match_their_object():
    box = np.array([[10, 20, 110, 60]], np.float32)
    jittered = transforms.jitter_boxes(box.repeat(2000, axis=0), np.random.default_rng(0))
    overlaps = iou(box, jittered)
    assert overlaps.min() > 0.6
    assert 0.8 < overlaps.mean() < 0.9
    assert jittered.mean(axis=0) == pytest.approx(box[0], abs=0.5)
