"""What `check` prints, as text or as one JSON document. Findings are written as they come, and none is kept."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import asdict

from ...findings import Finding
from ...jsontypes import Json
from ...kinds import KINDS
from ..terminal import complain, counted, safe


class Report:
    """The output of one run, over all its inputs."""

    def __init__(self, *, as_json: bool) -> None:
        self.file = ""  # The input that is being checked.
        self.conversations = self._lossy = 0
        self.counts: Counter[str] = Counter()
        self.errors: list[str] = []
        self.streams: list[Json] = []
        self._refusals: list[Json] = []
        self.lacks_provider = False
        self.has_fault = False  # A refusal names one, which may be of no kind.
        self._warned_of: set[tuple[str, str]] = set()
        self._as_json = as_json
        self._last: tuple[str, Finding] | None = None
        if as_json:
            print('{"findings": [', end="")

    def finding(self, finding: Finding, field: str, line: int, conversation: int | None) -> None:
        """`field` names the list that the finding's position is in. A captured stream has no conversation."""
        if self._as_json:
            entry = {"file": self.file, "line": line, "conversation": conversation, **asdict(finding)}
            print("," if self.counts else "", json.dumps(entry), sep="\n", end="")
        # A kind that is counted for each delta of a stream would fill the screen; the summary has its count.
        elif conversation or self._last != (self.file, finding):
            place = f"conversation {conversation}" if conversation else "stream"
            place += "" if finding.position is None else f", {field}[{finding.position}]"
            effect = "not repaired" if KINDS[finding.kind].anomaly else "lossy" if finding.lossy else "lossless"
            self.say(f"{self.file}:{line}: {place}: {finding.kind} ({effect}): {finding.explanation}")
        self._last = (self.file, finding)
        self.counts[finding.kind] += 1
        self._lossy += finding.lossy

    def refusal(self, line: int, conversation: int, remedy: Json) -> None:
        self._refusals.append({"file": self.file, "line": line, "conversation": conversation, **remedy})
        advice = f"{self.file}:{line}: conversation {conversation}: {remedy['advice']}"
        self.say(advice, *(remedy["route"] or "").splitlines())

    def warn_once(self, topic: str, message: str) -> None:
        if (self.file, topic) not in self._warned_of:
            self._warned_of.add((self.file, topic))
            complain(f"{self.file}: {message}")

    def error(self, message: str) -> None:
        self.errors.append(f"{self.file}: {message}")
        complain(self.errors[-1])

    def say(self, *lines: str) -> None:
        """Prints lines that are only for a person."""
        if not self._as_json:
            print(*map(safe, lines), sep="\n")

    def close(self) -> None:
        read = [(self.conversations, "conversation"), (len(self.streams), "stream")]
        checked = " and ".join(counted(count, noun) for count, noun in read if count)
        total = self.counts.total()
        if self._as_json:
            summary = {
                "conversations": self.conversations,
                "findings": total,
                "lossy": self._lossy,
                "kinds": self.counts,
            }
            rest = {"streams": self.streams, "refusals": self._refusals, "errors": self.errors, "summary": summary}
            print(f"\n], {json.dumps(rest)[1:]}")
        elif total:
            self.say("", f"{counted(total, 'finding')} ({self._lossy:,} lossy) in {checked or 'the input'}:")
            self.say(*(f"  {count:>5,} {kind}" for kind, count in self.counts.most_common()))
        elif not (self.errors or self.has_fault):
            self.say(f"No findings in {checked}.")
        if self.conversations and self.lacks_provider and not self.errors:
            self.say("Only the rules that hold everywhere were applied; --provider adds a provider's own.")
