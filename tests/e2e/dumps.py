"""Reads dumps. Every one is validated against the published schema on the way in."""

import json
import re
from functools import cache
from pathlib import Path

import jsonschema

ROOT = Path(__file__).resolve().parents[2]


@cache
def validator() -> jsonschema.protocols.Validator:
    schema = json.loads((ROOT / "docs/dump.schema.json").read_text())
    kind = jsonschema.validators.validator_for(schema)
    kind.check_schema(schema)
    return kind(schema)


def names(text: str, word: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text) is not None


def line_of(program: str, text: str) -> int:
    lines = (ROOT / "tests/programs" / program).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if text in line)
    return number


class Dump(dict):
    def __init__(self, path: Path):
        super().__init__(json.loads(path.read_text()))
        validator().validate(self)
        self.path = path

    def assert_blames(self, kind: str, culprit: str, state: str = "stuck") -> None:
        verdict = self["verdict"]
        assert (verdict["kind"], verdict["state"]) == (kind, state), verdict
        assert names(verdict["culprit"], culprit), verdict

    @property
    def main_thread(self) -> dict:
        (thread,) = (thread for thread in self["threads"] if thread["id"] == self["process"]["pid"])
        return thread

    def frames(self, owner: dict) -> list[dict]:
        """The stack of a thread or an operation, innermost frame first."""
        return [self["code"]["frames"][index] for index in self["code"]["stacks"][owner["stack"]]]

    def frame_of_main(self) -> dict:
        (frame,) = (frame for frame in self.frames(self.main_thread) if frame.get("symbol") == "main")
        return frame

    def find(self, kernel: str) -> tuple[dict, dict]:
        """The stream that holds the kernel's only launch, and that launch."""
        (found,) = (
            (stream, operation)
            for stream in self["streams"]
            for operation in stream["operations"]
            if names(operation["name"], kernel)
        )
        return found

    def kernels_beside(self, kernel: str) -> list[tuple[str, str]]:
        """The name and progress of each kernel in that kernel's stream, with `head` for the one whose turn it is."""
        stream, _ = self.find(kernel)
        return [
            (operation["name"], "head" if operation["progress"] in ("started", "first") else operation["progress"])
            for operation in stream["operations"]
            if operation["action"] == "kernel"
        ]
