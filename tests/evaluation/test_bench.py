from support import REFERENCE, ROAD_SIGNS, needs_shared, refusal, succeed
from toy_setup import FLAGS, configure, in_a_row, save


def row(printed, heading):
    [line] = (line for line in printed.splitlines() if line.startswith(heading))
    return [float(cell.replace(",", "")) for cell in line.removeprefix(heading).split()]


@needs_shared
def test_each_engine_is_timed_on_the_same_boxes():
    flags = "--weights", REFERENCE / "merged.pt", "--two-step", "--img", 224, "--count", 3
    printed = succeed("bench", *flags, "--source", ROAD_SIGNS / "images/test")
    assert "OpenVINO" in printed and "torch" in printed and "classify" in printed
    assert set(row(printed, "Boxes a photo")) == {1}
    memory = row(printed, "Peak memory, MB")
    assert 50 < memory[0] < memory[-1]


def test_a_photo_that_fails_is_not_timed(toys, tmp_path):
    configure()
    save("in/a.png", in_a_row((0, 0.8, 0)))
    (tmp_path / "in/b.png").touch()
    assert "b.png: the file is empty" in refusal("bench", *FLAGS, "--source", "in")
