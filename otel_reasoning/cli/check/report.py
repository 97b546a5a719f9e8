"""What `check` prints. Findings are written as they come, so that none has to be kept."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import asdict
from typing import NamedTuple

from ...findings import Finding
from ...jsontypes import Json
from ...kinds import KINDS
from ..terminal import Progress, complain, counted, safe, shortened

_VIEW_TITLES = {"bare": "Bare, in a loop", "bare_helper": "Bare, with the .stream() helper", "repaired": "Repaired"}
_SHOWN_LENGTH = 400


class Place(NamedTuple):
    file: str
    line: int
    conversation: int | None
    """Counted from 1; None in a captured stream."""


class Report(ABC):
    def __init__(self, progress: Progress) -> None:
        self.conversations = 0
        self.counts: Counter[str] = Counter()
        self.errors: list[str] = []
        self._streams: list[Json] = []
        self._lossy = 0
        self._progress = progress

    def finding(self, place: Place, finding: Finding) -> None:
        self._progress.clear()
        self._print_finding(place, finding)
        self.counts[finding.kind] += 1
        self._lossy += finding.lossy

    def stream(self, file: str, views: Json) -> None:
        self._streams.append({"file": file, **views})

    def warning(self, message: str) -> None:
        self._progress.clear()
        complain(message)

    def error(self, message: str) -> None:
        self.errors.append(message)
        self.warning(message)

    def close(self) -> None:
        self._progress.clear()
        self._print_summary()

    @abstractmethod
    def _print_finding(self, place: Place, finding: Finding) -> None: ...

    @abstractmethod
    def _print_summary(self) -> None: ...


class TextReport(Report):
    def __init__(self, progress: Progress, *, provider_given: bool) -> None:
        super().__init__(progress)
        self._provider_given = provider_given
        self._last_in_stream: tuple[str, Finding] | None = None

    def stream(self, file: str, views: Json) -> None:
        super().stream(file, views)
        for name, title in _VIEW_TITLES.items():
            if name in views:
                print(f"\n{title}:")
                _print_view(views[name])

    def _print_finding(self, place: Place, finding: Finding) -> None:
        if place.conversation is not None:
            where = f"conversation {place.conversation}, messages[{finding.position}]"
        elif self._last_in_stream == (place.file, finding):
            # A kind that is counted for each delta would fill the screen; the summary has its count.
            return
        else:
            self._last_in_stream = (place.file, finding)
            where = "stream" if finding.position is None else f"stream, choices[{finding.position}]"
        effect = "not repaired" if KINDS[finding.kind].anomaly else "lossy" if finding.lossy else "lossless"
        print(f"{safe(place.file)}:{place.line}: {where}: {finding.kind} ({effect}): {finding.explanation}")

    def _print_summary(self) -> None:
        read = [(self.conversations, "conversation"), (len(self._streams), "stream")]
        checked = " and ".join(counted(count, noun) for count, noun in read if count)
        if self.counts:
            print(f"\n{counted(self.counts.total(), 'finding')} ({self._lossy:,} lossy) in {checked or 'the input'}:")
            for kind, count in self.counts.most_common():
                print(f"  {count:>5,} {kind}")
        elif not self.errors:
            print(f"No findings in {checked}.")
        if self.conversations and not self._provider_given and not self.errors:
            print("Only the rules that hold everywhere were applied; --provider adds a provider's own.")


class JsonReport(Report):
    def __init__(self, progress: Progress) -> None:
        super().__init__(progress)
        print('{"findings": [', end="")

    def _print_finding(self, place: Place, finding: Finding) -> None:
        print("," if self.counts else "", json.dumps({**place._asdict(), **asdict(finding)}), sep="\n", end="")

    def _print_summary(self) -> None:
        summary = {
            "conversations": self.conversations,
            "findings": self.counts.total(),
            "lossy": self._lossy,
            "kinds": self.counts,
        }
        rest = json.dumps({"streams": self._streams, "errors": self.errors, "summary": summary})
        print(f"\n], {rest[1:]}")


def _print_view(view: Json) -> None:
    for choice in view["choices"]:
        for field in ("reasoning", "content"):
            if choice[field] or field == "content":
                print(f'  {field}: "{shortened(choice[field], _SHOWN_LENGTH)}"')
        for call in choice["tool_calls"]:
            print("  tool call:", shortened("{name}({arguments}), id {id}".format(**call), _SHOWN_LENGTH))
        print(f"  finish reason: {shortened(str(choice['finish_reason'] or 'none'), _SHOWN_LENGTH)}")
    if view["error"]:
        print(f"  raises {shortened(view['error'], _SHOWN_LENGTH)}")
