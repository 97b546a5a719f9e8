"""A provider: a set of rules, some of which hold only for certain requests."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from .names import Rules


@dataclass(frozen=True, eq=False)
class When:
    """Rules to add or drop for the requests that meet every condition given."""

    models: tuple[str, ...] = ()
    """Globs, in lower case."""
    in_path: str = ""
    """Part of the base URL's path."""
    parameter: str = ""
    """A dotted name in the request. It must have one of the values in `is_one_of`, or else be set."""
    is_one_of: tuple[object, ...] = ()
    is_none_of: tuple[object, ...] = ()
    add: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()

    def applies(self, body: Mapping[str, Any], path: str) -> bool:
        if self.models:
            model = body.get("model")
            if not (isinstance(model, str) and any(fnmatchcase(model.lower(), glob) for glob in self.models)):
                return False
        if not self.parameter:
            return self.in_path in path
        value: Any = body
        for name in self.parameter.split("."):
            value = value.get(name) if isinstance(value, Mapping) else None
        matches = value in self.is_one_of if self.is_one_of else bool(value) and value not in self.is_none_of
        return matches and self.in_path in path


@dataclass(frozen=True, eq=False)
class Provider:
    """One row of the provider table."""

    name: str
    source: str
    hosts: tuple[str, ...] = ()
    """Each also matches its subdomains."""
    conventional_name: str = ""
    """The GenAI conventions' name for it, where that differs."""
    rules: tuple[str, ...] = ()
    variants: tuple[When, ...] = ()
    """Applied in order."""

    def rules_for(self, body: Mapping[str, Any], path: str = "") -> Rules:
        return _combined(self.rules, tuple([variant for variant in self.variants if variant.applies(body, path)]))


@lru_cache(maxsize=256)
def _combined(names: tuple[str, ...], variants: tuple[When, ...]) -> Rules:
    rules = Rules(names)
    for variant in variants:
        rules = rules.plus(*variant.add).minus(*variant.drop)
    return rules
