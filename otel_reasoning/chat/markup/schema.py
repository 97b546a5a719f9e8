"""What a tool's JSON Schema says about the arguments that a model wrote: their types, and whether they are a call."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any

from ...jsontypes import Json, as_object
from .cursor import MarkupError

_WRAPPERS = ("arguments", "input")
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
        self._parameters = _declared(root) if schemas is None else None
        self._options = list(_flattened([root] if schemas is None else schemas, root, set()))

    def arguments(self, written: Json) -> Json:
        """A call's arguments, out of any wrapper. It raises if they lack one that is required."""
        if len(written) == 1 and self._is_wrapper(name := next(iter(written))):
            inner = json.loads(written[name]) if isinstance(written[name], str) else written[name]
            if not (isinstance(inner, dict) and inner.keys() <= (self._parameters or {}).keys()):
                raise MarkupError("neither a parameter nor a wrapper of some")
            written = inner
        if any(isinstance(name, str) and name not in written for name in _array(_itself(self._root).get("required"))):
            raise MarkupError("a required parameter is missing")
        return written

    def name_of(self, written: str) -> str:
        """A parameter's name without the space around it, unless it is declared so."""
        return written if written in (self._parameters or ()) else written.strip()

    def member(self, name: str) -> Schema:
        """The schema of an object's member."""
        if self._is_wrapper(name):
            return Schema(self._root, [self._root, {"type": "object"}])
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

    def read_marked(self, text: str, *, is_string: bool) -> Any:
        """The value of `text`, which the model has marked as a string or as JSON. Where they differ the schema wins."""
        types = self.types()
        try:
            value = text if is_string else json.loads(text)
        except ValueError:
            if not types:
                raise
            return self.read(text)
        return value if not types or _TYPE_NAMES[type(value)] in types else self.read(text)

    def _is_wrapper(self, name: str) -> bool:
        """Whether a parameter of this name can only be the model's own wrapper around the real ones."""
        return name in _WRAPPERS and self._parameters is not None and name not in self._parameters

    def _constants(self) -> list[Any]:
        constants = [option["const"] for option in self._options if "const" in option]
        return constants + [value for option in self._options for value in _array(option.get("enum"))]


def _itself(root: Any) -> Json:
    """A tool's schema, which some generators give as a reference."""
    return {**as_object(_resolved(as_object(root).get("$ref"), root)), **as_object(root)}


def _declared(root: Any) -> Json | None:
    """A tool's parameters by name, or None if its schema does not list them all."""
    schema = _itself(root)
    is_open = schema.get("additionalProperties") or schema.keys() & {"anyOf", "oneOf", "allOf"}
    return schema["properties"] if isinstance(schema.get("properties"), dict) and not is_open else None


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
