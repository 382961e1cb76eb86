"""Counts each of claude's model calls once, though it tells of them in three places.

Its stream has the main agent's calls. Its records of the conversation have the subagents' too.
Its results have totals, which add side requests such as compaction.
"""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from wakebus.engines.events import Json, Usage
from wakebus.engines.streams import GrowingFile

# A message's name for each count, in the order of `Usage`, and a result's name for it.
KINDS = {
    "input_tokens": "inputTokens",
    "cache_read_input_tokens": "cacheReadInputTokens",
    "cache_creation_input_tokens": "cacheCreationInputTokens",
    "output_tokens": "outputTokens",
    "ephemeral_1h_input_tokens": "cacheCreationEphemeral1hInputTokens",
}


class Ledger:
    def __init__(self) -> None:
        self._began = datetime.now(UTC)
        self._by_message: dict[str, Counter[str]] = {}
        self._by_model: Counter[str] = Counter()
        self._counted: Counter[str] = Counter()
        self._in_results: Counter[str] = Counter()
        self._in_results_by_model: Counter[str] = Counter()
        self._records: dict[Path, GrowingFile] = {}

    def has(self, message_id: str) -> bool:
        return message_id in self._by_message

    def count(self, message: Json) -> Iterator[Usage]:
        """What is new of a message's usage. A later sight of it may show more."""
        usage = message["usage"] | (message["usage"].get("cache_creation") or {})
        counts = Counter({kind: usage.get(kind) or 0 for kind in KINDS})
        earlier = self._by_message.get(message["id"], Counter())
        self._by_message[message["id"]] = earlier | counts
        yield from self._add(message["model"], counts - earlier)

    def read_record(self, path: Path) -> Iterator[Usage]:
        # A message has an entry for each of its blocks, and the last has the most.
        messages = {
            entry["message"]["id"]: entry["message"]
            for entry in self._records.setdefault(path, GrowingFile(path)).read()
            if entry.get("type") == "assistant"
            and datetime.fromisoformat(entry["timestamp"]) >= self._began
        }
        for message in messages.values():
            yield from self.count(message)

    def read_subagent_records(self, main_record: Path, agent: str = "*") -> Iterator[Usage]:
        for path in (main_record.with_suffix("") / "subagents").rglob(f"agent-{agent}.jsonl"):
            yield from self.read_record(path)

    def note_result(self, result: Json) -> None:
        for model, usage in result.get("model_usage_since_last_result", {}).items():
            counts = Counter({kind: usage.get(name, 0) for kind, name in KINDS.items()})
            self._in_results += counts
            self._in_results_by_model[model] += counts.total()

    def remainder(self) -> Iterator[Usage]:
        """What only the results have. A result may spell a model's name in another way."""
        for model, _ in (self._in_results_by_model - self._by_model).most_common(1):
            yield from self._add(model, self._in_results - self._counted)

    def _add(self, model: str, counts: Counter[str]) -> Iterator[Usage]:
        if counts:
            self._counted += counts
            self._by_model[model] += counts.total()
            fresh, read, written, output, written_for_an_hour = (counts[kind] for kind in KINDS)
            yield Usage(model, fresh, read, written, output, written_for_an_hour)
