import random
from pathlib import Path

import pytest

from twostep import TwostepError
from twostep.base.yamlfile import read_yaml, typed, write_yaml

AWKWARD = [
    "no",
    "on",
    "1",
    "007",
    "1.10",
    "null",
    "~",
    "Car/Taxi",
    "a: b",
    "#1",
    "*",
    "택시",
    " x ",
    "=SUM(1)",
    "<<",
]


def read(text):
    Path("a.yml").write_bytes(text.encode())
    return read_yaml(Path("a.yml"))


@pytest.mark.parametrize("seed", range(10))
def test_names_survive_a_round_trip(seed):
    names = random.Random(seed).sample(AWKWARD, 8)
    content = {"names": names, "groups": {name: [name, names[0]] for name in names}}
    write_yaml(Path("a.yml"), content, "A comment.")
    assert read_yaml(Path("a.yml")) == content


def test_values_stay_text_until_typed():
    content = read("\ufeffa: [no, 007, '5', 1e-3]\r\nb:\r\n")
    assert content == {"a": ["no", "007", "5", "1e-3"], "b": None}
    assert typed(content["a"]) == [False, 7, "5", 0.001]


def test_an_emoji_escaped_by_json_is_one_character():
    assert read(r'{"a": "\ud83d\ude95"}') == {"a": "🚕"}


def test_merge_keys_are_followed():
    assert read("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")["b"] == {"x": "1", "y": "3"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: 1\nb: 2\na: 3", "line 3: the key 'a' is repeated"),
        ("a:\n\tb: 1", "line 2"),
        ("a:\xa01\nb: 2", "no-break spaces"),
        ("", "key: value"),
        ("a: " + "[" * 2000, "nested too deeply"),
        ("a: " + "[" * 21 + "]" * 21, "nested too deeply"),
        (r'a: "\UFFFFFFFF"', "out of range"),
        (r'a: "\ud83d"', "out of range"),
        ("a: &a [*a]", "nested too deeply"),
        ("#" * 1_000_001, "limit of 1,000,000 bytes"),
        (
            "k0: &k0 [x]\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(40)),
            "expands to more",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_are_refused(text, cause):
    with pytest.raises(TwostepError, match=f"a.yml.*{cause}"):
        read(text)
