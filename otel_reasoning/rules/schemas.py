"""Rewriting the schemas of a request's tools into others that accept the same values.

Each way of respelling has a name, under which it is learned. A keyword that rules a value in or out is never just
removed, and neither is a description.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import count
from typing import Any

from ..jsontypes import Json, as_object, value_at, without

TIDY = "tidy"
"""Fills in what strict validators expect, and removes what has no meaning where it stands."""
_WITHOUT = "without "
_MAX_INLINED = 10_000
_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions")
_SCHEMAS = (
    "items",
    "prefixItems",
    "additionalProperties",
    "propertyNames",
    "contains",
    "anyOf",
    "oneOf",
    "allOf",
    "not",
    "if",
    "then",
    "else",
    "additionalItems",
    "unevaluatedItems",
    "unevaluatedProperties",
    "contentSchema",
)
_ANNOTATIONS = ("$schema", "$comment", "title", "default", "example", "examples", "deprecated", "readOnly", "writeOnly")
_IDLE: Json = {"additionalProperties": (True, {}), "propertyNames": ({"type": "string"},), "uniqueItems": (False,)}
_OWNERS = {"items": "array", "properties": "object", "required": "object"}
_TYPES = {str: "string", bool: "boolean", int: "integer"}
_ABOUT_SCHEMAS = re.compile(
    r"schema|function_?declaration|\btools\.\d|function[., ]+parameters|\bparameters\.(?:properties|required|type)"
)


def ways_asked_by(error: str) -> list[str] | None:
    """The ways of respelling that a plain error hints at. None if it is not about a tool's schema."""
    if not _ABOUT_SCHEMAS.search(error):
        return None
    words = set(re.findall(r"[$\w]+", error))
    removals = [_WITHOUT + keyword for keyword in (*_ANNOTATIONS, *_IDLE) if keyword.lower() in words]
    return [way for way, (hint, _) in _WAYS.items() if re.search(hint, error)] + removals


def respelled(tools: Any, path: tuple[str, ...], way: str) -> Any:
    """The tools, with each function's schema respelled. `path` leads from a tool to its schema."""
    if not path or not isinstance(tools, list):
        return tools
    return [_with_schema(tool, path, way) if value_at(tool, "type") == "function" else tool for tool in tools]


def _with_schema(holder: Any, path: tuple[str, ...], way: str) -> Any:
    if not isinstance(holder, dict):
        return holder
    inner = holder.get(path[0])
    inner = _with_schema(inner, path[1:], way) if path[1:] else _respelled(inner, way)
    return holder if inner is None else {**holder, path[0]: inner}


def _respelled(root: Any, way: str) -> Any:
    if way == TIDY and (root is None or (isinstance(root, dict) and root.get("type") is None)):
        root = {**as_object(root), "type": "object"}  # Arguments are always an object.
    if way.startswith(_WITHOUT):
        return _each(root, lambda schema: _without_idle(schema, way.removeprefix(_WITHOUT)))
    if way == "inline references":
        return _inlined(root)
    rewrite = _tidied if way == TIDY else _WAYS[way][1] if way in _WAYS else dict
    return _each(root, rewrite)


def _each(schema: Any, rewrite: Callable[[Json], Json]) -> Any:
    """Rewrites a schema and all those in it, the innermost first. A property's name is never taken for a keyword."""
    if isinstance(schema, list):
        return [_each(each, rewrite) for each in schema]
    if not isinstance(schema, dict):
        return schema
    inner = {keyword: _each(schema[keyword], rewrite) for keyword in _SCHEMAS if keyword in schema}
    for keyword in _NAMED_SCHEMAS:
        if isinstance(named := schema.get(keyword), dict):
            inner[keyword] = {name: _each(each, rewrite) for name, each in named.items()}
    return rewrite({**schema, **inner})


def _tidied(schema: Json) -> Json:
    kind = schema.get("type")
    kinds = kind if isinstance(kind, list) else [kind]
    # An early draft marks a property as required in its own schema, so that flag is its object's to move.
    is_flagged = isinstance(schema.get("required"), bool)
    strays = [
        key for key, owner in _OWNERS.items() if kind and owner not in kinds and (key != "required" or not is_flagged)
    ]
    nulls = [keyword for keyword, value in schema.items() if value is None and keyword not in ("const", "default")]
    schema = _with_flags_listed(without(schema, (*strays, *nulls)))
    if "object" in kinds and not schema.get("properties"):
        schema["properties"] = {}
    if "array" in kinds and "unevaluatedItems" not in schema:
        schema.setdefault("items", {})
    if isinstance(required := schema.get("required"), list) and all(isinstance(name, str) for name in required):
        schema["required"] = list(dict.fromkeys(required))
    return schema


def _with_flags_listed(schema: Json) -> Json:
    properties, listed = as_object(schema.get("properties")), schema.get("required", [])
    flags = {name: flag for name, each in properties.items() if isinstance(flag := value_at(each, "required"), bool)}
    if not flags or not isinstance(listed, list):
        return schema
    unflagged = {name: without(each, ("required",)) if name in flags else each for name, each in properties.items()}
    return {**schema, "properties": unflagged, "required": [*listed, *filter(flags.get, flags)]}


def _without_idle(schema: Json, keyword: str) -> Json:
    is_idle = keyword in _ANNOTATIONS or schema.get(keyword) in _IDLE.get(keyword, ())
    return without(schema, (keyword,)) if is_idle else schema


def _with_required(schema: Json) -> Json:
    return {**schema, "required": []} if schema.get("type") == "object" and schema.get("required") is None else schema


def _without_empty_properties(schema: Json) -> Json:
    return schema if schema.get("properties") else without(schema, ("properties",))


def _const_as_enum(schema: Json) -> Json:
    is_alone = "const" in schema and "enum" not in schema
    return _with_type({**without(schema, ("const",)), "enum": [schema["const"]]}) if is_alone else schema


def _with_type(schema: Json) -> Json:
    values = schema.get("enum")
    kinds = {_TYPES.get(type(value)) for value in values} if isinstance(values, list) else {None}
    return {"type": kinds.pop(), **schema} if len(kinds) == 1 and None not in kinds else schema


def _types_as_union(schema: Json) -> Json:
    if not isinstance(kinds := schema.get("type"), list) or not kinds or "anyOf" in schema:
        return schema
    if len(kinds) == 1:
        return {**schema, "type": kinds[0]}
    # `additionalProperties` counts the `properties` beside it, so they move together.
    owners = {**_OWNERS, "additionalProperties": "object", "patternProperties": "object", "prefixItems": "array"}
    branches = [{"type": kind, **{key: schema[key] for key in schema if owners.get(key) == kind}} for kind in kinds]
    return {**without(schema, ("type", *owners)), "anyOf": branches}


def _with_typed_branches(schema: Json) -> Json:
    kind, branches = schema.get("type"), schema.get("anyOf")
    if not (isinstance(kind, str) and isinstance(branches, list) and all(isinstance(each, dict) for each in branches)):
        return schema
    return {**schema, "anyOf": [{"type": kind, **each} for each in branches]}


def _typed_by_branches(schema: Json) -> Json:
    typed = _with_typed_branches(schema)
    is_implied = typed is not schema and all(each["type"] == schema["type"] for each in typed["anyOf"])
    return without(typed, ("type",)) if is_implied else schema


def _with_inclusive_bounds(schema: Json) -> Json:
    for exclusive, inclusive, step in (("exclusiveMinimum", "minimum", 1), ("exclusiveMaximum", "maximum", -1)):
        if schema.get("type") == "integer" and type(schema.get(exclusive)) is int and inclusive not in schema:
            schema = {**without(schema, (exclusive,)), inclusive: schema[exclusive] + step}
    return schema


def _inlined(root: Any) -> Any:
    """The schema with no references; or as it was, if one is recursive or foreign, or the result would be huge."""
    made = count()

    def inline(schema: Json, within: tuple[str, ...] = ()) -> Json:
        if next(made) > _MAX_INLINED:
            raise LookupError
        if (reference := schema.get("$ref")) is None:
            return schema
        start, *path = str(reference).split("/")
        target, beside = value_at(root, *path), without(schema, ("$ref",))
        only_describes = not without(beside, ("description", *_ANNOTATIONS))
        if start != "#" or reference in within or not isinstance(target, dict) or not only_describes:
            raise LookupError
        return {**_each(target, lambda each: inline(each, (*within, reference))), **beside}

    try:
        return _each(without(root, ("$defs", "definitions")), inline) if isinstance(root, dict) else root
    except LookupError:
        return root


_WAYS: dict[str, tuple[str, Callable[[Json], Json]]] = {
    "inline references": (r"\$ref|\$defs|\bdefinitions\b|\breferences?\b", dict),
    "const as enum": (r"\bconst\b", _const_as_enum),
    "types as anyOf": (r"not repeating|type\.array|\btype\b.{0,80}\b(?:string|list|array)\b", _types_as_union),
    "typed branches": (r"could not understand the instance|must have a type", _with_typed_branches),
    "type in branches only": (r"anyof.{0,80}\bparent", _typed_by_branches),
    "inclusive bounds": (r"exclusivem", _with_inclusive_bounds),
    "with type": (r"\btype\b.{0,12}(?:key|field|not defined|missing|required)|missing.{0,20}\btype\b", _with_type),
    "with required": (r"(?:null|none) is not of type array|[./]required\b|\brequired (?:is|must)", _with_required),
    "no empty properties": (r"properties:? should be non-empty", _without_empty_properties),
}
