"""Gives a parameter that was written as bare text the type that its JSON Schema declares."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any

from ...jsontypes import Json, as_object

_TYPE_NAMES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
# Qwen's templates write these three as Python does.
_PYTHON_CONSTANTS = {"True": True, "False": False, "None": None}


class Schema:
    """What a tool's schema says about one value. Whatever is malformed in it says nothing."""

    def __init__(self, root: Any, schemas: Iterable[Any] | None = None) -> None:
        self._root = root
        self._options = list(_flattened([root] if schemas is None else schemas, root, set()))

    def member(self, name: str) -> Schema:
        """The schema of an object's member."""
        declared = [
            option["properties"][name] for option in self._options if name in as_object(option.get("properties"))
        ]
        return Schema(self._root, declared or [option.get("additionalProperties") for option in self._options])

    def item(self, index: int) -> Schema:
        """The schema of an array's item."""
        schemas = []
        for option in self._options:
            prefix = _array(option.get("prefixItems"))
            schemas.append(prefix[index] if index < len(prefix) else option.get("items"))
        return Schema(self._root, schemas)

    def types(self) -> set[str]:
        """The names of the types that the value may have: none if the schema does not say."""
        names = {_TYPE_NAMES.get(type(value)) for value in self._constants()}
        for option in self._options:
            declared = option.get("type")
            names.update(name for name in _array(declared) or [declared] if isinstance(name, str))
            if option.get("nullable") is True:
                names.add("null")
        if "number" in names:
            names.add("integer")
        return {name for name in _TYPE_NAMES.values() if name in names}

    def read(self, text: str) -> Any:
        """Returns the value that `text` stands for.

        Text that fits no declared type stays a string, for the tool's own validation to refuse.
        """
        types = self.types()
        if not self._options or types == {"string"} or text in self._constants():
            return text
        try:
            word = text.strip()
            value = _PYTHON_CONSTANTS[word] if word in _PYTHON_CONSTANTS else json.loads(word, parse_constant=int)
        except ValueError:  # Also for NaN and Infinity, which `int` refuses.
            return text
        if isinstance(value, str):
            return text
        if not types or _TYPE_NAMES[type(value)] in types:
            return value
        # Models also write null for a parameter that they mean to leave out, and 3.0 for an integer.
        if "string" not in types and value is None:
            return None
        if "string" not in types and "integer" in types and isinstance(value, float) and value.is_integer():
            return int(value)
        return text

    def _constants(self) -> list[Any]:
        constants = [option["const"] for option in self._options if "const" in option]
        return constants + [value for option in self._options for value in _array(option.get("enum"))]


def _flattened(schemas: Iterable[Any], root: Any, seen: set[int]) -> Iterator[Json]:
    """Yields each schema, with those that it refers to or combines. Each comes once, since references may loop."""
    for schema in schemas:
        if schema is True:
            yield {}
        elif isinstance(schema, dict) and id(schema) not in seen:
            seen.add(id(schema))
            yield schema
            parts = [part for keyword in ("anyOf", "oneOf", "allOf") for part in _array(schema.get(keyword))]
            yield from _flattened([_resolved(schema.get("$ref"), root), *parts], root, seen)


def _resolved(reference: Any, root: Any) -> Any:
    if not (isinstance(reference, str) and reference.startswith("#")):
        return None
    target = root
    for step in reference.split("/")[1:]:
        if isinstance(target, list):
            target = {str(index): item for index, item in enumerate(target)}
        target = as_object(target).get(step.replace("~1", "/").replace("~0", "~"))
    return target


def _array(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else []
