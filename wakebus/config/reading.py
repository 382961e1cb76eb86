"""Reads wakebus.yaml into the settings' dataclasses, guided by their annotations.

It walks YAML's nodes rather than loaded values. So a mistake has a line number, a repeated key is
seen, and `no`, `010` or `1:30` stay the text that was typed wherever text is wanted.
"""

import dataclasses
import os
import re
from datetime import timedelta
from decimal import Decimal
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, Literal, NoReturn, Union, get_args, get_origin, get_type_hints

import yaml
from yaml.constructor import SafeConstructor

from wakebus.base.durations import parse_duration
from wakebus.base.errors import BadUsage
from wakebus.base.text import suggestion
from wakebus.config.settings import Config

SIZE_LIMIT = 4 << 20

_hints = cache(get_type_hints)


def read_config(path: Path, copy: Path | None = None) -> Config:
    """With `copy`, reads that as if it stood at `path`."""
    try:
        with (copy or path).open("rb") as file:
            data = file.read(SIZE_LIMIT + 1)
    except OSError as error:
        raise BadUsage(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > SIZE_LIMIT:
        raise BadUsage(f"{path} is over the limit of 4 MiB.")
    try:
        root = yaml.compose(data, yaml.CSafeLoader)
        if root is None:
            raise BadUsage(f"{path} is empty. Delete it and run: cw init")
        config: Config = _Reader(path).read(root, Config, "")
    except yaml.MarkedYAMLError as error:
        # The parser's own message would quote the line, which may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadUsage(
            f"{path}, line {line}: not valid YAML: {error.problem}. Use plain spaces, not tabs or "
            "no-break spaces, "
            "and put quotes around a value that holds any of : # [ { @ `"
        ) from None
    except yaml.YAMLError:
        raise BadUsage(f"{path} is not plain text in UTF-8. Save it as UTF-8.") from None
    return config


def _is_blank(node: yaml.Node) -> bool:
    return bool(node.tag == "tag:yaml.org,2002:null")


@dataclasses.dataclass
class _Reader:
    path: Path

    def fail(self, node: yaml.Node, where: str, problem: str) -> NoReturn:
        place = f"{self.path}, line {node.start_mark.line + 1}: {where + ': ' if where else ''}"
        raise BadUsage(place + problem + ("" if problem.endswith(("?", ".", "…")) else "."))

    def read(self, node: yaml.Node, kind: Any, where: str) -> Any:
        origin, arguments = get_origin(kind), get_args(kind)
        if origin in (UnionType, Union):
            return self.read(node, arguments[0], where)
        if origin is tuple:
            items = self.items(node, where, is_words=arguments[0] in (str, Path))
            return tuple(self.read(item, arguments[0], where) for item in items)
        if origin is dict:
            return {
                name: self.read(value, arguments[1], f"{where}.{name}")
                for name, (_, value) in self.entries(node, where).items()
            }
        if isinstance(kind, type) and dataclasses.is_dataclass(kind) and not hasattr(kind, "parse"):
            return self.section(node, kind, where)
        if not isinstance(node, yaml.ScalarNode):
            self.fail(node, where, "give one value here. Put quotes around text that has [ or {")
        try:
            return self.scalar(node.value, kind)
        except ValueError as error:
            self.fail(node, where, str(error))

    def scalar(self, text: str, kind: Any) -> Any:
        if "\0" in text:
            raise ValueError("take out the NUL character")
        if kind is str:
            return text
        if kind is bool:
            if text.lower() not in SafeConstructor.bool_values:
                raise ValueError(f"write true or false, not {text[:40]!r}")
            return SafeConstructor.bool_values[text.lower()]
        if kind is int:
            if not re.fullmatch(r"[0-9]{1,9}", text):
                raise ValueError(f"write a whole number of up to 9 digits, not {text[:40]!r}")
            return int(text)
        if kind is Decimal:
            if not re.fullmatch(r"\$?([0-9]{1,6}(\.[0-9]{1,12})?|\.[0-9]{1,12})", text):
                raise ValueError(f"write a number of 0 or more, like 2.50, not {text[:40]!r}")
            return Decimal(text.removeprefix("$"))
        if kind is timedelta:
            return parse_duration(text)
        if kind is Path:
            return Path(os.path.normpath(self.path.parent / os.path.expanduser(text)))  # noqa: PTH111
        if get_origin(kind) is Literal:
            if text not in get_args(kind):
                raise ValueError(f"{text[:40]!r} is unknown. {suggestion(text, get_args(kind))}")
            return text
        return kind.parse(text)

    def items(self, node: yaml.Node, where: str, *, is_words: bool) -> list[yaml.Node]:
        """One value stands for a list of one, unless it looks like a command or several words."""
        if isinstance(node, yaml.SequenceNode):
            return list(node.value)
        several = r"[^\s/]\s+[^\s/]|\s/\D" if is_words else r"/.*/"
        if not isinstance(node, yaml.ScalarNode) or re.search(several, node.value):
            self.fail(node, where, "write a list with commas, like [first, second]")
        return [node]

    def entries(self, node: yaml.Node, where: str) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        if _is_blank(node):
            return {}
        if not isinstance(node, yaml.MappingNode):
            self.fail(node, where, "write `name: value` pairs here, with a space after each colon")
        found: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                self.fail(key, where, "a name must be plain text")
            if key.tag == "tag:yaml.org,2002:merge":
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if source.end_mark.index > key.start_mark.index >= source.start_mark.index:
                        self.fail(key, where, "`<<` cannot merge a section into itself")
                    merged = self.entries(source, where) | merged
            elif key.value in found:
                first_line = found[key.value][0].start_mark.line + 1
                self.fail(key, where, f"{key.value} is also on line {first_line}. Keep one")
            else:
                found[key.value] = key, value
        return merged | found

    def section(self, node: yaml.Node, kind: type, where: str) -> Any:
        hints, values = _hints(kind), {}
        for name, (key, value) in self.entries(node, where).items():
            if name not in hints:
                self.fail(key, where, f"{name[:40]!r} is not a setting. {suggestion(name, hints)}")
            if not _is_blank(value):
                values[name] = self.read(value, hints[name], f"{where}.{name}".lstrip("."))
        for setting in dataclasses.fields(kind):
            required = setting.default is setting.default_factory is dataclasses.MISSING
            if required and setting.name not in values:
                self.fail(node, where, f"{setting.name} is missing. Add `{setting.name}: ...`")
        try:
            return kind(**values)
        except ValueError as error:
            self.fail(node, where, str(error))
