"""A dataset of drawn shapes, and models trained on it once for all the tests here."""

import cv2
import numpy as np
import pytest
import torch

from support import succeed

NAMES = ["arrow left", "arrow right", "disc"]
SIDE = 128


def draw_shapes(root, counts, seed=0):
    """Blue plates that differ only in the way that their arrow points, and red discs, on blotchy ground."""
    rng = np.random.default_rng(seed)
    for split, count in counts.items():
        for kind in ("images", "labels"):
            (root / kind / split).mkdir(parents=True)
        for number in range(count):
            image, rows = cv2.resize(rng.integers(70, 170, (4, 4, 3), np.uint8), (SIDE, SIDE)), []
            for quarter in rng.permutation(4)[:2]:
                kind, half = int(rng.integers(3)), int(rng.integers(14, 24))
                centre = np.array(divmod(quarter, 2)) * 64 + rng.integers(half, 64 - half, 2)
                if kind == 2:
                    cv2.circle(image, centre, half, (30, 30, 230), -1)
                else:
                    cv2.rectangle(image, centre - half, centre + half, (200, 60, 10), -1)
                    arrow = np.array([[0.7, 0], [-0.6, 0.7], [-0.6, -0.7]]) * half * (1 if kind else -1)
                    cv2.fillPoly(image, [(centre + arrow).astype(np.int32)], (255, 255, 255))
                rows.append(
                    f"{kind} {' '.join(str(value / SIDE) for value in [*centre, 2 * half, 2 * half])}\n"
                )
            cv2.imwrite(str(root / "images" / split / f"{number}.png"), image)
            (root / "labels" / split / f"{number}.txt").write_text("".join(rows))
    (root / "classes.txt").write_text("\n".join(NAMES))
    return root


@pytest.fixture(scope="package", autouse=True)
def one_thread():
    """These networks are too small to share out, and idle threads spin."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    return draw_shapes(tmp_path_factory.mktemp("shapes"), {"train": 80, "val": 24, "test": 24})


@pytest.fixture(scope="session")
def fit_command(shapes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    (folder / "groups.yml").write_text("arrow: [arrow left, arrow right]")
    return [
        *("fit", shapes, "--out", folder / "model", "--groups", folder / "groups.yml", "--threads", 1),
        *("--detector", "yolo-minimal", "--detector-epochs", 3, "--crop-size", 48, "--classifier-epochs", 4),
        *("--classifier", "mobilenetv4_conv_small.e2400_r224_in1k"),
    ]


@pytest.fixture(scope="session")
def fitted(fit_command):
    succeed(*fit_command)
    return fit_command[3]
