"""The settings that an operator can change: an argument wins over a variable, and a variable over the file."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ..kinds import Kind, kinds_named, switched_off
from .names import Rules, rules_enabled
from .provider import Provider
from .providers import UNKNOWN, provider_at
from .routes import Route, route_of_table, routes_of_provider

_PREFIX = "OTEL_REASONING_"
_SETTINGS = ("provider", "mode", "memory", "enable", "disable", "save_refused", "gen_ai_telemetry", "log")
_LISTS = ("enable", "disable")
_MODES = ("repair", "observe", "off")
_LEVELS = ("debug", "info", "warning", "error")
_MAX_MODEL_LENGTH = 1024
"""Callers choose the names, which a cache keeps."""


class Given(NamedTuple):
    """A setting's value, and where it was found."""

    value: Any
    place: str


_Source = dict[str, Given]


@dataclass(frozen=True)
class Config:
    """The merged settings. The memory and the folder are only named here, and are opened by whoever needs them."""

    mode: str
    off: frozenset[Kind]
    overrides: tuple[Route, ...]
    """From `provider` as an argument or a variable."""
    routes: tuple[Route, ...]
    """The file's."""
    defaults: tuple[Route, ...]
    """From `provider` in the file."""
    enabled_rules: tuple[str, ...]
    """Those that `enable` adds everywhere."""
    memory: Given | None
    save_refused: Given | None
    gen_ai_telemetry: bool | None
    log: str | None
    """The level of our logger."""

    def route(
        self, host: str, path: str, body: Mapping[str, Any], default: Provider = UNKNOWN
    ) -> tuple[Provider, Rules]:
        """Who serves a request, and the rules that are known for it. `default` is for a host that says nothing."""
        model = model[:_MAX_MODEL_LENGTH] if isinstance(model := body.get("model"), str) else ""
        provider, rules = _routed(host, model, self.overrides, self.routes, self.defaults)
        provider = default if provider is UNKNOWN else provider
        return provider, provider.rules_for(body, path).plus(*rules, *self.enabled_rules)


def load_config(*, config: str | os.PathLike[str] | None = None, for_calls: bool = False, **arguments: Any) -> Config:
    """Merges the arguments with the variables and the file. None means not given, except for `memory`.

    With `for_calls`, `OTEL_REASONING_MODE=off` is the operator's way out, so the file and the other variables are not
    read and cannot fail. `check` makes no calls, and reads them whatever the mode.
    """
    given = {
        name: Given(value, f"{name}=") for name, value in arguments.items() if value is not None or name == "memory"
    }
    variables = _variables()
    path = Given(config, "config=") if config is not None else variables.get("config")
    if for_calls and "mode" in variables and variables["mode"].value == "off":
        variables, path = {"mode": variables["mode"]}, None
    file, routes = _read_file(path) if path else ({}, ())
    merged = {**file, **variables, **given}
    # The variable wins, so that an operator can always switch the library off.
    modes = [_one_of("mode", _MODES, source["mode"]) for source in (variables, given, file) if "mode" in source]
    off, enabled = _switches(file, variables, given)
    return Config(
        modes[0] if modes else "repair",
        off,
        (*_provider_routes(given), *_provider_routes(variables)),
        routes,
        _provider_routes(file),
        rules_enabled(enabled),
        merged.get("memory"),
        merged.get("save_refused"),
        _boolean(merged["gen_ai_telemetry"]) if "gen_ai_telemetry" in merged else None,
        _one_of("level", _LEVELS, merged["log"]) if "log" in merged else None,
    )


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Adds to an error about a setting the place where that was set."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise (TypeError if isinstance(error, TypeError) else ValueError)(f"{place.rstrip('=')}: {error}") from None


@lru_cache(maxsize=256)
def _routed(host: str, model: str, *sources: tuple[Route, ...]) -> tuple[Provider, tuple[str, ...]]:
    """The provider and the added rules, from the first route that matches in each source."""
    matched = [route for routes in sources if (route := _first(routes, host, model))]
    provider = next((route.provider for route in matched if route.provider), None) or provider_at(host)
    return provider, tuple(rule for route in matched for rule in route.rules)


def _first(routes: Iterable[Route], host: str, model: str) -> Route | None:
    for route in routes:
        if route.matches(host, model):
            return route
    return None


def _variables() -> _Source:
    found = {}
    for name in (*_SETTINGS, "config"):
        variable = _PREFIX + name.upper()
        if text := os.environ.get(variable, "").strip():
            value = text if name in ("memory", "save_refused", "config") else text.lower()
            found[name] = Given(split_names(value) if name in _LISTS else value, variable)
    return found


def _read_file(path: Given) -> tuple[_Source, tuple[Route, ...]]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    with naming(path.place):
        file = Path(path.value).expanduser()
        try:
            table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise ValueError(f"Cannot read {file}: {error.strerror}") from None
        except ValueError as error:
            raise ValueError(f"{file} is not TOML in UTF-8: {error}") from None
    tables, routes = table.pop("route", []), []
    for key in table:
        if key not in _SETTINGS:
            raise ValueError(f"{file}: Unknown key {key!r}. The keys are: {', '.join(_SETTINGS)}, route")
    for number, route in enumerate(tables if isinstance(tables, list) else [None], 1):
        with naming(f"{file}, route {number}"):
            routes.append(route_of_table(route))
    values = {
        key: split_names(value) if key in _LISTS and isinstance(value, str) else value for key, value in table.items()
    }
    return {key: Given(value, f"{key} in {file}") for key, value in values.items()}, tuple(routes)


def split_names(text: str) -> list[str]:
    """The names in a variable or a flag, which have commas or spaces between them."""
    return text.replace(",", " ").split()


def _one_of(noun: str, values: tuple[str, ...], given: Given) -> str:
    if given.value not in values:
        raise ValueError(f"Unknown {noun} {given.value!r} in {given.place}. The {noun}s are: {', '.join(values)}")
    return str(given.value)


def _boolean(given: Given) -> bool:
    if given.place.startswith(_PREFIX):
        return _one_of("value", ("true", "false"), given) == "true"
    if not isinstance(given.value, bool):
        raise TypeError(f"{given.place} takes True or False, not {type(given.value).__name__}")
    return given.value


def _provider_routes(source: _Source) -> tuple[Route, ...]:
    if "provider" not in source:
        return ()
    with naming(source["provider"].place):
        return routes_of_provider(source["provider"].value)


def _switches(*sources: _Source) -> tuple[frozenset[Kind], frozenset[Kind]]:
    """The kinds that are off, and those that were enabled. The lists add up, and a later source has its way."""
    off, asked_for = switched_off(), frozenset[Kind]()
    for source in sources:
        enabled, disabled = (kinds_named(*source[name]) if name in source else frozenset() for name in _LISTS)
        if both := enabled & disabled:
            places = " and ".join(source[name].place for name in _LISTS)
            raise ValueError(f"Both enabled and disabled, in {places}: {', '.join(sorted(kind.name for kind in both))}")
        off, asked_for = off - enabled | disabled, asked_for | enabled
    return off, asked_for - off
