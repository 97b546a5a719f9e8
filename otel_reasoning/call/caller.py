"""Who is asking, and what they ask. One caller must never be given another's reasoning.

Everything counts, but for what is listed here as harmless: all that goes out beside the body is the caller, and every
field of the body is the prompt, unless it names a user.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any, NamedTuple

from ..jsontypes import Json, as_object
from ..memory.base import Memory
from ..memory.conversation import Scope
from ..memory.digests import digest, digest_of_json

Named = tuple[Any, Any]
"""A header or a query parameter."""

# These are matched against a whole name in lower case, with hyphens between its words.
_TRACING = (
    r"(.*-)?((request|trace|span|correlation|invocation|message|observation|generation|run|call)-?(id|name)"
    r"|traceparent|tracestate|trace(-context|-bin)?|timestamp|nonce|idempotency(-.*)?|(retry|attempt)(-count)?)"
    r"|(x-)?(b3|datadog|ot-tracer|instana|newrelic|dynatrace|sw8)(-.*)?|helicone-session-(path|name)"
    r"|request-context|singularityheader"
)
_LOAD_BALANCING = (
    r"via|cdn-loop|cf-ray|x-(forwarded-(port|proto|server)|(request|queue)-start|timer|varnish|cache|azure-ref"
    r"|(vercel|amz-cf|arr-log)-id|envoy-.*timeout-ms)"
)
_PER_REQUEST = re.compile(
    rf"{_TRACING}|{_LOAD_BALANCING}|x-stainless-.*|x-initiator|user-agent|date|connection|accept(-encoding)?"
    r"|transfer-encoding|content-(length|type|encoding|md5|digest)"
)
_TRACING_METADATA = re.compile(rf"{_TRACING}|(step|turn|run|span|request|iteration|time)(-id|-number)?|langgraph-.*")
# No pattern here is open at its start: a `parent_message_id` or a `stack_trace` does give the model text.
_GIVES_NO_TEXT = re.compile(
    r"model|stream(-options)?|temperature|(top|min|typical)-[pka]|seed|n|stop(-sequences)?|logit-bias|(top-)?logprobs"
    r"|(frequency|presence|repeat|repetition|length)-penalty|(max|min)-(.*-)?(tokens|tool-calls)|verbosity"
    r"|reasoning-(effort|format|split)|enable-thinking|thinking-budget|include(-reasoning)?|tool-choice|store|usage"
    r"|parallel-tool-calls|service-tier|background|cache-control|prompt-cache-(retention|options)"
    r"|(litellm-)?(request|trace|span|correlation|call)-id|idempotency-key"
)
_HOLDS_SETTINGS = ("reasoning", "thinking", "text", "chat_template_kwargs")
"""Objects in which settings stand beside what may be text."""
_SETTING = re.compile(
    rf"{_GIVES_NO_TEXT.pattern}|effort|(generate-)?summary|type|enabled|exclude|budget-tokens|display|keep|mode|context"
    r"|(clear-|preserve-)?thinking"
)
_LONGEST_SETTING = 16
_NAMES_USER = re.compile(r"(end-)?user(-?id)?|safety-identifier")
_TELLS_CALLERS_APART = re.compile(
    r".*(metadata|headers|user|tenant|customer|account|organi[sz]ation|workspace|project|session|salt|key|token"
    r"|safety-identifier)(-?id)?|trace"
)
"""Body fields that are counted with the caller. Any other is counted with the prompt, which is as safe."""
_CLIENT_ADDRESS = re.compile(r"(\[[^]]*\]|\d+\.\d+\.\d+\.\d+):\d+")
# Whole names, since the same products keep a login in cookies that start alike, such as `AWSELBAuthSessionCookie`.
_ROUTING_COOKIE = re.compile(
    r"__cf_bm|__cf(lb|ruid|seq|waitingroom)|_cfuvid|cf_clearance|AWS[AE]LB(TG)?(CORS)?|AWSALBAPP-\d+|GCI?LB|route"
    r"|(ARRAffinity|ApplicationGatewayAffinity|ASLBSA)(SameSite|CORS)?|INGRESSCOOKIE|SERVER(CORS)?ID|HWWAFSES(ID|TIME)"
    r"|acw_tc|aliyungf_tc|cdn_sec_tc|ak_bmsc|bm_s[vz]|_abck|(BIGipServer|incap_ses_|visid_incap_|nlbi_).*"
)
_SECRET = re.compile(
    r"auth(?!or(?!i[sz]))|key(?!word)|token(?!s|i[sz])|secret|credential|cookie|passw|passphrase|bearer|jwt"
    r"|signature|\b(sig|pwd|vk)\b"
)
_NO_SECRET = re.compile(
    r"idempoten|cache-?key|token-(ids|budget|count|limit|healing)|^(max|min|bos|eos|pad|stop|add)-.*token"
)
KEY_IN_PATH = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]*[0-9])[A-Za-z0-9]{16,}")
"""A part of a URL's path that is too long and mixed to be a name."""
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z0-9]+")
_LONGEST_NAME = 128


class Credentials(NamedTuple):
    """What an adapter foresees going out beside a request's body."""

    named: Sequence[Named] = ()
    """Every header and query parameter, with cookies as `Cookie` headers."""
    fixed: Sequence[object] = ()
    """What goes out under a name that the client chooses, such as its key."""
    is_complete: bool = True
    """False if more is known to go out, as when a function supplies the key."""
    may_be_altered: bool = False
    """The user's own code sees the request later. Until it is seen to add nothing, it must not pass for a client
    without such code."""
    old_spellings: Callable[[], tuple[str | None, Sequence[object]]] = lambda: (None, ())
    """Gives the credential of version 1 of the memory's keys, and `fixed` as version 2 had it."""

    def news(self, sent: Iterable[Named], also: Sequence[Named]) -> set[tuple[str, str]]:
        """What really went out, may say who is asking, and was not foreseen. Any tracer may add baggage."""
        keys = [spelling for key in self.fixed if isinstance(key, str) for spelling in (key, f"Bearer {key}")]
        news = {each for each in telling(sent) if each[1] not in keys and each[0] != "baggage"}
        return news and news.difference(telling((*self.named, *also)))


def scope_of(endpoint: str, history_field: str, credentials: Credentials, body: Json, memory: Memory | None) -> Scope:
    """Who is talking to which model, and with what besides the history."""
    named, prompt = telling(credentials.named), {}
    for name, value in body.items():
        if name == history_field or (role := _role_of_field(str(name)[:_LONGEST_NAME])) is None:
            continue
        if name in _HOLDS_SETTINGS:
            value = _without_settings(value)
        if value in (None, [], {}):
            continue
        if role == "caller":
            named += _without_tracing(f"body {name}", value)
        else:
            prompt[name] = value
    # By name alone: of two values under one name, a server takes the first or the last.
    named.sort(key=itemgetter(0))
    caller = digest(repr((endpoint, credentials.fixed, credentials.may_be_altered, named)))
    is_known = credentials.is_complete or names_user(body)
    versions = memory.old_key_versions if memory else ()
    old = partial(_old_callers, endpoint, credentials, body, versions) if versions else None
    return Scope(endpoint, model_of(body), caller, is_known, prompt, memory is not None, old)


def model_of(body: Json) -> str:
    return model if isinstance(model := body.get("model"), str) else "unknown"


def names_user(body: Json) -> bool:
    """Whether a request says whose it is, so that a key that we cannot foresee does not matter."""
    fields = (*body.items(), *as_object(body.get("metadata")).items())
    return any(value and _NAMES_USER.fullmatch(_words(name)) for name, value in fields)


def telling(named: Iterable[Named]) -> list[tuple[str, str]]:
    """Those of some headers and parameters that may say who is asking, as text, with each cookie on its own."""
    found: list[tuple[str, str]] = []
    for name, value in named:
        if (name := _lasting_name(name)) and (value or value in (0, "", b"")):
            text = value.decode("latin-1") if isinstance(value, bytes) else f"{value}"
            if name == "cookie":
                cookies = (cookie.strip() for cookie in text.split(";"))
                found += [(name, each) for each in cookies if not _ROUTING_COOKIE.fullmatch(each.partition("=")[0])]
            elif name == "baggage":
                members = (member.strip() for member in text.split(","))
                found += [(name, each) for each in members if _names_somebody(each.partition("=")[0])]
            elif name in ("x-forwarded-for", "forwarded"):
                # Only the first hop is the caller's, and its port changes with each connection.
                found.append((name, _CLIENT_ADDRESS.sub(r"\1", text.partition(",")[0].strip()[:_LONGEST_NAME])))
            else:
                found += _without_tracing(name, text) if text[:1] == "{" else [(name, text)]
    return found


def is_secret(name: str) -> bool:
    """Whether a header, a parameter or a body field is named like a secret, as `api_key` is and `max_tokens` is not."""
    words = _words(name)
    return _SECRET.search(words) is not None and _NO_SECRET.search(words) is None


def _without_tracing(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Gateways take metadata as an object in the body, or as JSON in a header. Each of its fields counts on its own."""
    if isinstance(value, str) and value[:1] == "{":
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if not isinstance(value, dict):
        yield name, value if isinstance(value, str) else digest_of_json(value)
        return
    for field, inner in value.items():
        if isinstance(inner, dict) or not _TRACING_METADATA.fullmatch(_words(field)):
            yield from _without_tracing(f"{name} {field!r}", inner)


def _names_somebody(member: str) -> bool:
    """Whether a member of W3C baggage is named like `user.id` or `tenant`. The others are a tracer's own."""
    return _TELLS_CALLERS_APART.fullmatch(_words(member)) is not None and not member.startswith(
        ("sentry-", "langsmith-")
    )


def _without_settings(value: Any) -> Any:
    """What is left of an object such as `reasoning` when its known switches, numbers and levels are taken out."""
    if not isinstance(value, dict):
        return None if _is_setting(value) else value
    return {name: each for name, each in value.items() if not (_SETTING.fullmatch(_words(name)) and _is_setting(each))}


def _is_setting(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) <= _LONGEST_SETTING and value.islower() and value.replace("_", "").isalpha()
    return not isinstance(value, dict | list)


def _old_callers(
    endpoint: str, credentials: Credentials, body: Json, versions: tuple[int, ...]
) -> tuple[str | None, str | None]:
    from ..memory.old_keys import old_caller

    if not (credentials.is_complete or names_user(body)):
        return None, None
    version_1, fixed = credentials.old_spellings()
    version_2 = old_caller(endpoint, fixed, (*credentials.named, *body.items()))
    return version_1 if 1 in versions and credentials.is_complete else None, version_2


@lru_cache(maxsize=512)
def _lasting_name(name: str | bytes) -> str:
    """A header's name in lower case; or nothing, if it is known to change within a conversation."""
    name = name.decode("latin-1") if isinstance(name, bytes) else str(name)
    # A capital may start a word, as in `requestId`, or not, as in `TraceParent`.
    return "" if any(_PER_REQUEST.fullmatch(_words(each)) for each in (name, name.lower())) else name.lower()


@lru_cache(maxsize=512)
def _role_of_field(name: str) -> str | None:
    words = _words(name)
    return None if _GIVES_NO_TEXT.fullmatch(words) else "caller" if _TELLS_CALLERS_APART.fullmatch(words) else "prompt"


def _words(name: object) -> str:
    """A name that is too long to be on any list is left out, since callers choose names."""
    return _hyphenated(text) if len(text := str(name)) < _LONGEST_NAME else ""


@lru_cache(maxsize=512)
def _hyphenated(name: str) -> str:
    return _WORD_BREAK.sub("-", name).lower()
