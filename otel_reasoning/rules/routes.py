"""Routes: the operator's word on who serves a host and model, where the host does not say."""

from __future__ import annotations

import glob
import json
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from itertools import combinations
from typing import Any, NamedTuple

from .names import Rules, rule_named
from .provider import Provider
from .providers import provider_named


class Route(NamedTuple):
    """A provider, some rules, or both, for the requests that match two globs in lower case."""

    host: str = "*"
    model: str = "*"
    provider: Provider | None = None
    rules: tuple[str, ...] = ()

    def matches(self, host: str, model: str) -> bool:
        """A model's name may have brackets, as `sonnet[1m]` has, so it also matches itself."""
        model = model.lower()
        return fnmatchcase(host.lower(), self.host) and (model == self.model or fnmatchcase(model, self.model))


def routes_of_provider(provider: object) -> tuple[Route, ...]:
    """Reads the `provider` setting: a name, or names by model."""
    by_model: Mapping[Any, Any] = provider if isinstance(provider, Mapping) else {"*": provider}
    return tuple(Route(model=_glob("model", model), provider=provider_named(name)) for model, name in by_model.items())


def route_of_table(table: object) -> Route:
    """Reads one `[[route]]` of the configuration file."""
    if not isinstance(table, dict):
        raise ValueError("A route is a table under [[route]]")
    for key in table:
        if key not in Route._fields:
            raise ValueError(f"Unknown key {key!r}. A route's keys are: {', '.join(Route._fields)}")
    if "provider" not in table and "rules" not in table:
        raise ValueError("A route needs a provider, or rules")
    host = _glob("host", table.get("host", "*"))
    if "/" in host or host.count(":") == 1:
        raise ValueError('host takes a name such as "llm.example.com", with no scheme, port or path')
    provider = provider_named(table["provider"]) if "provider" in table else None
    return Route(host, _glob("model", table.get("model", "*")), provider, _rules(table.get("rules", [])))


def pinning(host: str, model: str, rules: Iterable[str]) -> str:
    """The text of a route that gives these rules to exactly this host and model."""
    values = {"host": glob.escape(host), "model": glob.escape(model), "rules": list(rules)}
    return "\n".join(
        ["[[route]]", *(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items())]
    )


def _rules(names: object) -> tuple[str, ...]:
    if not isinstance(names, list):
        raise ValueError("rules takes a list of rule names")
    rules = tuple(map(rule_named, names))
    for earlier, later in combinations(rules, 2):
        if earlier not in Rules().plus(earlier, later):
            raise ValueError(f"The rules {earlier!r} and {later!r} contradict each other. Keep one.")
    return rules


def _glob(name: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f'A {name} is a name or a glob such as "deepseek-*", not {value!r}')
    return value.strip().lower()
