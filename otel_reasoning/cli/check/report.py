"""What `check` prints, as text or as one JSON document. Findings are written as they come, and none is kept."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from typing import NamedTuple

from ...findings import Finding
from ...jsontypes import Json
from ...kinds import KINDS
from ..terminal import Progress, complain, counted, safe, shortened

_VIEW_TITLES = {"bare": "Bare, in a loop", "bare_helper": "Bare, with the .stream() helper", "repaired": "Repaired"}
_SHOWN_LENGTH = 400


class Place(NamedTuple):
    """Where a finding is. Conversations count from 1, and a captured stream has none."""

    file: str
    line: int
    conversation: int | None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {f'conversation {self.conversation}' if self.conversation else 'stream'}"


class Report:
    """The output of one run, over all its inputs."""

    def __init__(self, progress: Progress, *, as_json: bool) -> None:
        self.conversations = 0
        self.counts: Counter[str] = Counter()
        self.errors: list[str] = []
        self.lacks_provider = False
        self._streams: list[Json] = []
        self._refusals: list[Json] = []
        self._lossy = 0
        self._last: tuple[str, Finding] | None = None
        self._progress, self._as_json = progress, as_json
        if as_json:
            print('{"findings": [', end="")

    def finding(self, place: Place, finding: Finding, field: str) -> None:
        """`field` names the list that the finding's position is in."""
        if self._as_json:
            self._progress.clear()
            print("," if self.counts else "", json.dumps({**place._asdict(), **asdict(finding)}), sep="\n", end="")
        # A kind that is counted for each delta of a stream would fill the screen; the summary has its count.
        elif place.conversation or self._last != (place.file, finding):
            position = "" if finding.position is None else f", {field}[{finding.position}]"
            effect = "not repaired" if KINDS[finding.kind].anomaly else "lossy" if finding.lossy else "lossless"
            self._say(f"{place}{position}: {finding.kind} ({effect}): {finding.explanation}")
        self._last = (place.file, finding)
        self.counts[finding.kind] += 1
        self._lossy += finding.lossy

    def refusal(self, place: Place, remedy: Json) -> None:
        self._refusals.append({**place._asdict(), **remedy})
        self._say(f"{place}: {remedy['advice']}", *(remedy["route"] or "").splitlines())

    def stream(self, file: str, views: Json) -> None:
        self._streams.append({"file": file, **views})
        for name, title in _VIEW_TITLES.items():
            if name in views:
                self._say("", f"{title}:", *(f"  {line}" for line in _lines_of(views[name])))

    def warning(self, message: str) -> None:
        self._progress.clear()
        complain(message)

    def error(self, message: str) -> None:
        self.errors.append(message)
        self.warning(message)

    def close(self) -> None:
        read = [(self.conversations, "conversation"), (len(self._streams), "stream")]
        checked = " and ".join(counted(count, noun) for count, noun in read if count)
        total = self.counts.total()
        self._progress.clear()
        if self._as_json:
            summary = {
                "conversations": self.conversations,
                "findings": total,
                "lossy": self._lossy,
                "kinds": self.counts,
            }
            rest = {"streams": self._streams, "refusals": self._refusals, "errors": self.errors, "summary": summary}
            print(f"\n], {json.dumps(rest)[1:]}")
        elif total:
            self._say("", f"{counted(total, 'finding')} ({self._lossy:,} lossy) in {checked or 'the input'}:")
            self._say(*(f"  {count:>5,} {kind}" for kind, count in self.counts.most_common()))
        elif not self.errors:
            self._say(f"No findings in {checked}.")
        if self.conversations and self.lacks_provider and not self.errors:
            self._say("Only the rules that hold everywhere were applied; --provider adds a provider's own.")

    def _say(self, *lines: str) -> None:
        if not self._as_json:
            self._progress.clear()
            print(*map(safe, lines), sep="\n")


def _lines_of(view: Json) -> Iterator[str]:
    for choice in view["choices"]:
        for field in ("reasoning", "content") if choice["reasoning"] else ("content",):
            yield f'{field}: "{shortened(choice[field], _SHOWN_LENGTH)}"'
        for call in choice["tool_calls"]:
            yield "tool call: " + shortened("{name}({arguments}), id {id}".format(**call), _SHOWN_LENGTH)
        yield f"finish reason: {shortened(str(choice['finish_reason'] or 'none'), _SHOWN_LENGTH)}"
    if view["error"]:
        yield f"raises {shortened(view['error'], _SHOWN_LENGTH)}"
