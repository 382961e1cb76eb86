"""Turns the bytes of a policy or an RFC into text, a digest and checked fields."""

import hashlib
import sys
from typing import Any

import msgspec
import yaml

from rfcgate.errors import BadInput

FORMAT = 1
_MAX_NESTING = 20


def decode(path: str, data: bytes) -> str:
    """The text without a byte-order mark or CRLF, so that every checkout has the same digest."""
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        raise BadInput(f"{path}: byte {error.start} is not UTF-8. Save it as UTF-8.") from None


def digest(text: str) -> str:
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


class _Loader(yaml.BaseLoader):
    """Keeps every scalar as text: YAML's own typing reads 0010 as eight and `no` as false."""

    nesting = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.nesting > _MAX_NESTING:
            raise yaml.MarkedYAMLError(problem="nested too deeply", problem_mark=self.get_mark())
        self.nesting += 1
        node = super().compose_node(parent, index)
        self.nesting -= 1
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            # A reviewer would read the first value, and YAML would keep the last.
            if key.value in seen:
                problem = f"`{key.value}` is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        return mapping


def load_yaml(path: str, text: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        hint = " (quote a pattern that starts with *)" if "alias" in str(error.context) else ""
        if "\xa0" in text:  # It comes with pasted text, and cannot be seen.
            number = text.partition("\xa0")[0].count("\n") + 1
            hint += f" (line {number} has a no-break space; type a plain one)"
        raise BadInput(f"{path}: {line}{error.problem}{hint}") from None
    except yaml.YAMLError as error:
        raise BadInput(f"{path}: {str(error).splitlines()[0]}") from None


def load_fields[Fields](path: str, text: str, kind: type[Fields]) -> Fields:
    fields = load_yaml(path, text)
    if not isinstance(fields, dict):
        raise BadInput(f"{path}: expected YAML lines of the form `name: value`.")
    if (found := fields.pop("format", str(FORMAT))) != str(FORMAT):
        raise BadInput(f"{path}: this rfcgate reads `format: {FORMAT}` only, not {found!r:.20}.")
    try:
        return msgspec.convert(fields, kind)
    except msgspec.ValidationError as error:
        raise BadInput(f"{path}: {str(error).replace('`$.', '`')}") from None


def as_list(value: str | list[str]) -> list[str]:
    """A field that holds one item may be written without the list around it."""
    return [item for item in ([value] if isinstance(value, str) else value) if item]


def dump_yaml(fields: dict[str, Any]) -> str:
    fields = {"format": FORMAT, **fields}
    return yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=sys.maxsize)


def replace_field(text: str, rendered: str, name: str) -> str:
    """Take one top-level field from `rendered`, and leave the rest of `text` as it was written."""
    (start, end), (new_start, new_end) = _span(text, name), _span(rendered, name)
    if start and text[start - 1] != "\n":
        return rendered  # A flow-style or indented document cannot take a block.
    return text[:start] + rendered[new_start:new_end] + text[end:]


def find_field(text: str, name: str) -> tuple[Any, Any]:
    """The nodes of a top-level key and its value, which know their places in the text."""
    root: Any = yaml.compose(text, _Loader)
    return next((key, value) for key, value in root.value if key.value == name)


def _span(text: str, name: str) -> tuple[int, int]:
    key, node = find_field(text, name)
    # A block's end mark includes the comments after it, so use the end of its last item.
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return key.start_mark.index, node.end_mark.index
