"""YAML as users type it: values stay text until a schema says otherwise, and repeated keys are refused."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from twostep.base.errors import TwostepError
from twostep.base.files import read_text, refuse_oversized, write_file

MAX_YAML_BYTES = 1_000_000
MAX_YAML_VALUES = 500_000  # aliases can make a small file expand without end
_MAX_BRACKETS = 20


class Unquoted(str):
    """A value typed without quotes: `1` may be a number, where `'1'` is certainly a name."""


class _Loader(yaml.SafeLoader):
    def fetch_flow_collection_start(self, kind: Any) -> None:
        """The scanner's time grows with the square of the brackets that are open."""
        if self.flow_level >= _MAX_BRACKETS:
            raise RecursionError
        super().fetch_flow_collection_start(kind)


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        """PyYAML leaves `08` and `id` bare, which would be read as a class id and a keyword."""
        is_misread = tag == self.DEFAULT_SCALAR_TAG and (value.isdecimal() or value == "id")
        return super().represent_scalar(tag, value, "'" if is_misread else style)


def read_yaml(path: Path) -> dict[str, Any]:
    """A file's top-level mapping. Every scalar is text, so `no` and `007` survive; an empty one is None."""
    refuse_oversized(path, MAX_YAML_BYTES, "a YAML file")
    text = read_text(path)
    try:
        root = yaml.compose(text, _Loader)
        content = None if root is None else _build(root, iter(range(MAX_YAML_VALUES)))
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        pasted = "; the file holds no-break spaces, so retype those" if "\xa0" in text else ""
        raise TwostepError(f"{path}{line}: {error.problem}{pasted}") from None
    except yaml.YAMLError as error:
        raise TwostepError(f"{path}: {str(error).splitlines()[0]}") from None
    except ValueError, OverflowError:
        raise TwostepError(f"{path}: holds an escape or a number that is out of range") from None
    except RecursionError:
        raise TwostepError(f"{path}: nested too deeply") from None
    if not isinstance(content, dict):
        raise TwostepError(f"{path}: expected lines of the form 'key: value'")
    return content


def _build(node: yaml.Node, budget: Iterator[int]) -> Any:
    if next(budget, None) is None:
        raise yaml.YAMLError(f"expands to more than the limit of {MAX_YAML_VALUES:,} values")
    if isinstance(node, yaml.ScalarNode):
        if not node.style:
            return Unquoted(node.value) or None
        # JSON escapes an emoji as two halves, which PyYAML leaves apart; a lone half is refused.
        return node.value.encode("utf-16", "surrogatepass").decode("utf-16")
    if isinstance(node, yaml.SequenceNode):
        return [_build(item, budget) for item in node.value]
    inherited: dict[str, Any] = {}
    own: dict[str, Any] = {}
    for key_node, value_node in node.value:
        key, value = _build(key_node, budget), _build(value_node, budget)
        parents = value if isinstance(value, list) else [value]
        if key == "<<" and all(isinstance(parent, dict) for parent in parents):
            for parent in parents:
                inherited = parent | inherited
        elif not isinstance(key, str) or key in own:
            problem = f"the key '{key}' is repeated" if isinstance(key, str) else "a key must be text"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=key_node.start_mark)
        else:
            own[key] = value
    return inherited | own


def typed(value: Any) -> Any:
    """Give unquoted values their usual YAML types, for the parts of a file that no schema covers."""
    if isinstance(value, dict):
        return {str(key): typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    if not isinstance(value, Unquoted):
        return value
    for number in (int, float):
        try:
            return number(value)
        except ValueError:
            continue
    words = {"true": True, "yes": True, "false": False, "no": False, "null": None, "~": None}
    return words.get(value.lower(), str(value))


def write_yaml(path: Path, content: dict[Any, Any], comment: str = "") -> None:
    header = "".join(f"# {line}\n" for line in comment.splitlines())
    body = yaml.dump(
        content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=110
    )
    write_file(path, header + body)
