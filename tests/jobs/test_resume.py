import random
import resource
import signal
from pathlib import Path

import pytest

from support import kill_while_writing, read_jsonl, refusal, succeed, twostep
from toy_setup import FLAGS, VEHICLES, configure, contents, in_a_row, line_count, save, spawn, wait_until

RESULTS = Path("runs/detect/exp/results.jsonl")
COMMAND = ("detect", *FLAGS, "--source", "in", "--save-txt", "--save-crops", "--save-csv", "--resume")
SLOW = VEHICLES.replace("labels:", "delay: 0.03, labels:")


@pytest.fixture(autouse=True)
def photos(toys):
    configure(SLOW)
    for number in range(240):
        save(f"in/{number:03}.png", in_a_row(*[(number % 2, 0.8, number % 3)] * (number % 4)))


def assert_finishes_like_an_unbroken_run():
    succeed(*COMMAND)
    succeed(*COMMAND, "--name", "unbroken")
    assert contents(RESULTS.parent) == contents("runs/detect/unbroken")
    assert not Path("runs/detect/exp2").exists()


def test_killed_again_and_again():
    rng = random.Random(0)
    for _ in range(4):
        goal, process = line_count(RESULTS) + rng.randrange(1, 40), spawn(*COMMAND)
        wait_until(lambda goal=goal: line_count(RESULTS) >= goal, process)
        process.kill()
        process.communicate()
    assert 0 < line_count(RESULTS) < 240
    assert_finishes_like_an_unbroken_run()


@pytest.mark.parametrize("kept_bytes", [0, 1, 5000, -1])
def test_a_torn_last_line_is_done_again(kept_bytes):
    succeed(*COMMAND)
    RESULTS.write_bytes(RESULTS.read_bytes()[:kept_bytes])
    RESULTS.with_name("summary.json").unlink()
    assert_finishes_like_an_unbroken_run()


@pytest.mark.parametrize("again", ["--resume", "--exist-ok"])
def test_a_file_that_a_kill_cut_short_is_removed(again):
    succeed(*COMMAND)
    whole = contents(RESULTS.parent)
    kill_while_writing(RESULTS.parent / "labels/239.txt")
    assert contents(RESULTS.parent) != whole
    succeed(*COMMAND[:-1], again)
    assert contents(RESULTS.parent) == whole


def test_ctrl_c_ends_cleanly_and_a_second_run_is_locked_out():
    process = spawn(*COMMAND)
    wait_until(lambda: line_count(RESULTS), process)
    process.send_signal(signal.SIGSTOP)
    locked_out = refusal(*COMMAND)
    process.send_signal(signal.SIGINT)
    process.send_signal(signal.SIGCONT)
    _, errors = process.communicate()
    assert "another run is writing here" in locked_out
    assert process.returncode == 130 and "--resume" in errors and "Traceback" not in errors
    assert_finishes_like_an_unbroken_run()


def test_running_out_of_space_keeps_whole_lines():
    process = spawn(*COMMAND)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (20_000, 20_000))
    _, errors = process.communicate()
    assert process.returncode == 2 and len(errors.splitlines()) == 1
    assert "results.jsonl: cannot write it" in errors and "--resume" in errors
    assert 0 < len(read_jsonl(RESULTS)) < 240
    assert_finishes_like_an_unbroken_run()


def test_other_models_or_settings_are_refused_and_nothing_is_lost(toys):
    succeed(*COMMAND)
    before = contents("runs")
    assert "conf_thres" in refusal(*COMMAND, "--conf", "0.3")
    configure(SLOW + "  threshold: 0.5")
    assert "models.yml" in refusal(*COMMAND)
    configure(SLOW, detector=["CarTaxi", "Person"])
    assert "weights" in refusal(*COMMAND)
    assert contents("runs") == before


def test_another_source_is_another_job():
    succeed(*COMMAND, "--source", "in/001.png")
    succeed(*COMMAND, "--source", "in/002.png")
    assert "(1 done earlier)" in succeed(*COMMAND, "--source", "in/001.png")
    assert line_count("runs/detect/exp2/results.jsonl") == 1


def test_failures_just_before_a_stop_are_tried_again():
    Path("in/230.png").rename("aside.png")
    Path("in/230.png").touch()
    assert twostep(*COMMAND).status == 1
    RESULTS.with_name("summary.json").unlink()
    Path("aside.png").rename("in/230.png")
    assert_finishes_like_an_unbroken_run()


def test_a_finished_run_does_only_new_files(toys):
    succeed(*COMMAND[:-1])
    toys.batches.clear()
    save("in/new.png", in_a_row((0, 0.8, 1)))
    assert "241 images (240 done earlier)" in succeed(*COMMAND)
    assert sum(map(len, toys.batches)) == 1
