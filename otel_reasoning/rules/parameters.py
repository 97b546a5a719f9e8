"""Reading a refusal of a request's parameters, and making the adjustments that cure it.

Nothing here knows a model. An error must name a parameter that the request has, and say what is wrong with it: by its
structure (`param`, `code`, a validator's location and allowed values) or, failing that, in a sentence about that very
name. The patterns are matched against the form that `error_text` gives an error, and every gap in them is bounded.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from ..jsontypes import ABSENT, Json, as_object, changed, value_at
from . import schemas
from .cures import Adjustment, Cure, Diagnosis, Parameters
from .error_text import matches, plain_error

_MAX_FIELDS = 64
_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_LEVELS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_LEVEL = rf"(?:{'|'.join(_LEVELS)}|default|auto)\b(?![ _-]?tokens)"
_NEXT_LEVEL = rf"(?:(?: ?[,|/、] ?| )(?:or |and )?{_LEVEL})"
_LISTED_LEVELS = re.compile(
    rf"(?:values?(?: are| is)?|must be|should be|expected|only|one of|effort to):? \[?{_LEVEL}{_NEXT_LEVEL}*"
    rf"|\b{_LEVEL}{_NEXT_LEVEL}+"
)
_NAME = re.compile(r"[A-Za-z]\w{0,63}(?:\.\w{1,64})?")

# In these, NAME stands for the parameter.
_NOUN = r"(?:param(?:eter)?s?|arguments?|fields?|keys?|names?|propert(?:y|ies)|options?|settings?)(?:\(s\))?"
_OTHERS = r"[\[({]?(?:[\w.]{1,64}(?:,|, and| and| or) ){0,12}"
_NOT_TAKEN = (
    r"(?:unsupported|unexpected|unknown|unrecogni[sz]ed|deprecated|no longer supported|extra (?:inputs|fields)"
    r"|not (?:currently |yet )?(?:support(?:ed)?|allow(?:ed)?|permitted|accepted|recogni[sz]ed|available|enabled))"
)
_UNKNOWN_BY_STRUCTURE = (
    r"param: NAME,[^{}]{0,80}code: (?:unsupported|unknown)_param",
    r"code: (?:unsupported|unknown)_param\w{0,8},[^{}]{0,400}param: NAME",
    r"extra_forbidden, loc: [\[(](?:body, )?NAME,?[\])]",
    r"loc: [\[(](?:body, )?NAME,?[\])], (?:msg|type): extra",
)
_UNKNOWN = (
    rf"(?:{_NOT_TAKEN}|extra(?:neous)?)(?: \w{{1,12}})? {_NOUN}(?: supplied| in \w{{1,12}}| found)?:? {_OTHERS}NAME",
    rf"(?:^|[:.,\[({{-] ?|(?:the|{_NOUN}) ){_OTHERS}NAME(?:(?:,| and) \w{{1,64}}){{0,8}}\]?(?: {_NOUN})?:? "
    rf"(?:is |are |was |were )?{_NOT_TAKEN}",
    rf"(?:not|doesnt|dont) (?:support|accept|allow) (?:the |setting )?(?:{_NOUN}:? )?{_OTHERS}NAME",
    rf"{_NOT_TAKEN} (?:on|for|by|with) (?:this|the) model: {_OTHERS}NAME",
    rf"{_NOT_TAKEN}, {_NOUN}: NAME",
    r"不支持[^,.，。]{0,8}NAME|NAME ?(?:参数)?不(?:被|受)?支持",  # noqa: RUF001
)
# A gateway translates the effort, and its upstream then speaks of its own parameter.
_CANNOT_THINK = (
    r"(?:not|doesnt) support (?:thinking|reasoning)(?![ _.]?[a-z])"
    r"|(?:thinking[ _]?(?:level|budget)|reasoning\.effort) is not supported (?:for|on|with|by) this model"
)
_CONDITION = r"\b(?:when|while|unless|together|combination|alongside|streaming|with (?!this|the|model))"
_CLASH = r"\b(?:both|same time|simultaneous|mutually exclusive|together|only one of)"
_ONE_VALUE = (
    r"only (?:the )?default|only (?:\w{1,24}=)?[\d.]{1,8} is|only (?:be set to|be|supports?|accepts?|allows?) \d"
    r"|must be (?:exactly |set to |equal to |fixed at )?(?:unset|\d(?:\.\d{1,3})?(?![\d.]?\d| (?:or|to|and)\b| ?-))"
)
_RANGE = r"range|between|(?:greater|less|more|higher|lower) than|m(?:ax|in)imum|[<>]=|at (?:most|least)|范围"
_ANY_CAP = r"max(?:imum)?[_ ]?(?:new|output|completion)?[_ ]?tokens"
_LIMIT = re.compile(
    r"(?:<=|≤|\d >|or equal to|at most|up to|exceeds?|(?:not?|cannot)(?: be)? (?:more|greater|larger|higher) than"
    r"|(?P<below>less than|< )|(?:maximum|limit|max allowed)(?: [a-z_]{1,24}){0,6}|between \d and"
    r"|from \d(?: \(inclusive\))? to|[\[(]\d ?[,，]|不能超过|不能大于|小于等于|最大值?为?)"  # noqa: RUF001
    r"[:=]? ?\(?(?P<limit>\d{1,3}(?:,\d{3}){1,2}|\d{2,9})(?!\d|\.\d|k\b)(?P<exclusive> \(exclusive)?"
)
_COUNTS_PROMPT = (
    r"\b(?:inputs?|prompt|messages?)[ _](?:tokens|length|contains|has)|in (?:the|your) (?:messages|prompt|input)"
    r"|of text input|afford|per (?:minute|day)"
)


def diagnose(error: str, body: Json, history_field: str, parameters: Parameters) -> Diagnosis | None:
    """What an error says of the parameters in the body that was sent, with the one at fault as the `fault`."""
    text = plain_error(error, _strings(body))
    # One spacing, whether the JSON was compact or indented.
    text = re.sub(r"(?<=[\[(]) | (?=[\])])", "", re.sub(r"(?<=[,:])(?=[^\s\d])", " ", text))
    reading = _Reading(text, error, body, history_field, parameters)
    # A validator lists all its complaints at once.
    found = {name: cure for name in _adjustable(body, parameters) if (cure := reading.cure_for(name))}
    if found:
        adjustments = tuple(each for listed in found.values() for each in listed)
        name = next(iter(found))
        return Diagnosis((_cure(adjustments),), None, _choices(name, parameters), name)
    name, ways = reading.blamed(), schemas.ways_asked_by(text)
    if body.get("tools") and (ways is not None or name == "tools"):
        asked = ([Adjustment("tools", "respell", way) for way in each] for each in (ways or (), [schemas.TIDY]))
        cures = tuple(_cure(made) for each in asked if (made := adjusted(body, each, parameters)[1]))
        # A validator of the whole body speaks of a schema too.
        if cures or (not name and re.search(r"\btools?\b|function|json.schema", text)):
            return Diagnosis(cures, None, _choices("tools", parameters), "tools", is_certain=False)
    return Diagnosis((), None, _choices(name, parameters), name) if name else None


def adjusted(
    body: Json, adjustments: Iterable[Adjustment], parameters: Parameters
) -> tuple[Json, tuple[Adjustment, ...]]:
    """The body after these adjustments, and those of them that changed it."""
    made = []
    for adjustment in adjustments:
        if (after := _after(body, adjustment, parameters)) != body:
            body = after
            made.append(adjustment)
    return body, tuple(made)


def is_lossy(adjustment: Adjustment) -> bool:
    return adjustment.action in ("drop", "set")


def described(adjustment: Adjustment) -> str:
    """What an adjustment does, as part of a sentence. It holds nothing that a caller or a host wrote but a number."""
    name, action, to = adjustment
    done = {"drop": "left out", "set": f"set to {to}", "lower": f"lowered to {to}", "move": f"renamed to {to}"}
    return f"the schemas in {name} are respelled ({to})" if action == "respell" else f"{name} is {done[action]}"


def fingerprint(body: Json, parameters: Parameters) -> str:
    """What requests with the same parameters share: their fields' names, and the values that a refusal may rest on.

    An adjustment to the cap is right for any cap, so its value counts only where another parameter is fitted to it.
    """
    fields = sorted(name for name, value in body.items() if value is not None and not name.startswith("stream"))
    fitted = parameters.caps if any(name in body for name in parameters.own) else ()
    names = (*parameters.sampling, *parameters.efforts, *parameters.switches, *parameters.own, *fitted)
    return repr((fields, [_value(body, name) for name in names if name != "seed"]))


class _Reading:
    """One error, read against the body that it refused."""

    def __init__(self, text: str, error: str, body: Json, history_field: str, parameters: Parameters) -> None:
        self._text, self._error, self._body, self._parameters = text, error, body, parameters
        self._history_field = history_field

    def cure_for(self, name: str) -> list[Adjustment]:
        if name in _CAPS:
            return self._for_cap(name)
        if name in self._parameters.efforts:
            return self._for_effort(name)
        return self._for_switch(name) if name in self._parameters.switches else self._for_sampling(name)

    def blamed(self) -> str:
        """The parameter that the error is about, if any. A name that is also a plain word must stand as a name."""
        fields = islice(self._body, _MAX_FIELDS)
        names = [name for name in fields if _NAME.fullmatch(name) and name not in (self._history_field, "model")]
        as_name = (r"(?:param|loc): [\[(]?(?:body, )?NAME", r"NAME\.[a-z_]{2}", *_UNKNOWN)
        named = [name for name in names if self._says(as_name, name, whole=False)]
        if not named and "role:" not in self._text:  # One that repeats the request has every name.
            named = [name for name in names if ("_" in name or len(name) > 9) and self._says(("NAME",), name)]
        return next(iter(named), "")

    def _for_cap(self, name: str) -> list[Adjustment]:
        others = [other for other in self._parameters.caps if other != name]
        has_both = name == "max_tokens" and any(other in self._body for other in others)
        if self._is_unknown(name) or (has_both and self._near(name, _CLASH)):
            return [Adjustment(name, "move", other) for other in others[:1]]
        # A gateway renames the cap, so any spelling names it. A limit that depends on the prompt is about size.
        named, cap = re.search(_ANY_CAP, self._text), self._body[name]
        if not named or not isinstance(cap, int) or re.search(_COUNTS_PROMPT, self._text):
            return []
        stated = _LIMIT.finditer(self._text, max(named.start() - 300, 0))
        limits = (int(each["limit"].replace(",", "")) - bool(each["below"] or each["exclusive"]) for each in stated)
        return [Adjustment(name, "lower", limit) for limit in sorted(limits) if 0 < limit < cap][-1:]

    def _for_effort(self, name: str) -> list[Adjustment]:
        effort = _value(self._body, name)
        if effort in _LEVELS and re.search(rf"effort|(?:level|value|variant):? {effort}\b", self._text):
            # `plain_error` leaves out lists of valid values.
            unquoted = " ".join(re.sub(r"""\\n|[\\"'`]""", "", self._error[:65_536].lower()).split())
            lists = [re.findall(rf"\b{_LEVEL}", each) for each in _LISTED_LEVELS.findall(unquoted)]
            if listed := {level for each in lists if effort not in each for level in each}:
                return [Adjustment(name, "set", level) for level in _nearest(effort, listed)]
        if not self._is_unknown(name):
            return [Adjustment(name, "drop")] if re.search(_CANNOT_THINK, self._text) else []
        if self._is_qualified(name) or self._near(name, rf"[ =]{_LEVEL}"):
            return []
        own = self._parameters.efforts[0]
        others = (each for each in self._parameters.efforts if each == own or self._says(("NAME",), each))
        other = next((each for each in others if each != name), None)
        return [Adjustment(name, "move", other) if other else Adjustment(name, "drop")]

    def _for_switch(self, name: str) -> list[Adjustment]:
        if not self._is_unknown(name) or self._is_qualified(name):
            return []
        # Any other argument of a chat template may be text for the model.
        arguments = as_object(self._body.get(name)) if name.endswith("kwargs") else ()
        if not all(re.search("think|reason", str(argument)) for argument in arguments):
            return []
        own = next(iter(self._parameters.efforts), "")
        held = [each for each in self._parameters.efforts[1:] if each.startswith(f"{name}.")]
        return [*(Adjustment(each, "move", own) for each in held), Adjustment(name, "drop")]

    def _for_sampling(self, name: str) -> list[Adjustment]:
        if self._near(name, _CLASH) and "temperature" in self._body and self._says(("NAME",), "temperature"):
            is_refused = name != "temperature"
        else:
            is_fixed = self._says((rf"NAME(?:(?!top_|temperature).){{0,80}}(?:{_ONE_VALUE})",), name)
            is_unknown = self._is_unknown(name) or (name.endswith("_penalty") and self._is_unknown("penalty"))
            may_go = self._says((r"NAME(?:(?!top_|temperature).){0,80}\bor (?:be )?unset",), name)
            is_refused = may_go or ((is_fixed or is_unknown) and not self._near(name, _RANGE))
        return [Adjustment(name, "drop")] if is_refused else []

    def _is_unknown(self, name: str) -> bool:
        return self._says((*_UNKNOWN_BY_STRUCTURE, *_UNKNOWN), name)

    def _is_qualified(self, name: str) -> bool:
        """Whether it may be a message's field, or is refused only beside something else. Then the model can reason."""
        in_history = re.search(rf"\b{self._history_field}\.\d", self._text)
        is_doubtful = bool(in_history) or self._near(name, rf"{_CONDITION}|\btool")
        return is_doubtful and not self._says(_UNKNOWN_BY_STRUCTURE[2:], name)

    def _near(self, name: str, pattern: str) -> bool:
        mentions = re.finditer(_spellings(name), self._text)
        return any(re.search(pattern, self._text[max(each.start() - 40, 0) : each.end() + 80]) for each in mentions)

    def _says(self, forms: Iterable[str], name: str, *, whole: bool = True) -> bool:
        spellings = _spellings(name, whole=whole)
        is_there = re.search(spellings, self._text) is not None
        return is_there and matches((form.replace("NAME", spellings) for form in forms), self._text)


def _spellings(name: str, *, whole: bool = True) -> str:
    """A pattern for a parameter's name, also in camel case, that is not part of a path to something else."""
    words = name.lower().replace("_", "[_ ]?").replace(".", r"(?:\.|, )")
    ending = r"(?![a-z0-9_]|\.[a-z])" if whole else r"(?![a-z0-9_])"
    return rf"(?<![a-z0-9_.])(?:(?:body|request|parameters?|\$|generation_?config)\.)?{words}{ending}"


def _nearest(effort: str, listed: set[str]) -> list[str]:
    """The listed level that is nearest to the effort, and the lower of two. It is never `none`."""
    levels = [level for level in _LEVELS[1:] if level in listed]
    levels.sort(key=lambda level: abs(_LEVELS.index(level) - _LEVELS.index(effort)))
    return levels[:1] or sorted(listed.difference(_LEVELS))[-1:]


def _adjustable(body: Json, parameters: Parameters) -> list[str]:
    names = (*(_CAPS if parameters.caps else ()), *parameters.efforts, *parameters.switches, *parameters.sampling)
    return [name for name in names if name in body or _value(body, name) is not None]


def _cure(adjustments: tuple[Adjustment, ...]) -> Cure:
    names = dict.fromkeys(each.parameter for each in adjustments)
    label = "respelled_schemas" if "tools" in names else f"adjusted:{','.join(names)}"
    return Cure(label=label, adjustments=adjustments)


def _choices(name: str, parameters: Parameters) -> str:
    if name == "tools":
        return "Mend the definition that the error names, leave that tool out, or use a model that takes it."
    if name in _CAPS:
        return "Send a cap that the model takes, leave it out, or shorten the prompt. It is never raised or removed."
    if name in (*parameters.efforts, *parameters.switches, *parameters.own):
        return (
            "Send a value that the model takes, leave out what it conflicts with, use another API or model, or turn "
            "reasoning off, which is never done for you."
        )
    return "Send a value that the model takes, leave it out if you can do without it, or use another model."


def _after(body: Json, adjustment: Adjustment, parameters: Parameters) -> Json:
    name, action, to = adjustment
    value = _value(body, name)
    if action == "drop":
        return _with(body, name, ABSENT)
    if action == "set":
        return _with(body, name, to) if name.partition(".")[0] in body else body
    if action == "respell":
        return body if value is None else _with(body, name, schemas.respelled(value, parameters.schema, str(to)))
    if action == "lower":
        return _with(body, name, min(value, to)) if isinstance(value, int) and isinstance(to, int) else body
    # Where both spellings are there, the one that the host takes wins; but a cap is never raised.
    there = _value(body, str(to))
    if there is not None:
        value = min(value, there) if isinstance(value, int) and isinstance(there, int) else there
    moved = _with(body, name, ABSENT)
    return moved if value is None else _with(moved, str(to), value)


def _value(body: Json, path: str) -> Any:
    return value_at(body, *path.split("."))


def _with(holder: Json, path: str, value: Any) -> Json:
    """A copy with a value at a path. An object that loses its last field goes too."""
    name, _, rest = path.partition(".")
    if rest:
        inner = _with(as_object(holder.get(name)), rest, value)
        if inner == as_object(holder.get(name)):
            return holder
        value = inner or ABSENT
    return changed(holder, {name: value})


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
