#!/usr/bin/env python3
"""Turns the table of calls into the shim's wrappers and its symbol versions.

usage: generate_wrappers.py TABLE WRAPPERS.cpp EXPORTS.map
"""

import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

# The symbol version of each major release of the runtime.
RUNTIMES = {"11": "libcudart.so.11.0", "12": "libcudart.so.12", "13": "libcudart.so.13"}
TYPES = {
    "ptr": ("void*", 8),
    "size": ("std::uint64_t", 8),
    "int": ("int", 4),
    "uint": ("unsigned", 4),
    "dim3": ("Dim3", 12),
}
NOTED_BYTES = 48
ROW = re.compile(r"(\w+)(?:\+(pt\w\w))?(?:@([\d,]+))?\(([^)]*)\)(?: (\w+)\((.*)\))?")


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: str

    @property
    def size(self) -> int:
        return TYPES[self.kind][1] if self.kind in TYPES else int(self.kind.removeprefix("bytes"))

    @property
    def type(self) -> str:
        return TYPES[self.kind][0] if self.kind in TYPES else f"Bytes<{self.size}>"


@dataclass(frozen=True)
class Call:
    api: str
    action: str
    name: str
    twin: str | None
    majors: list[str]
    parameters: list[Parameter]
    handler: str | None
    arguments: str

    @property
    def symbols(self) -> list[str]:
        return [self.name, f"{self.name}_{self.twin}"] if self.twin else [self.name]

    @property
    def declaration(self) -> str:
        return ", ".join(f"{parameter.type} {parameter.name}" for parameter in self.parameters)

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    @property
    def noted(self) -> list[Parameter]:
        """The parameters that the record has room for. The handler of a driver's launch notes its own."""
        if (self.api, self.action) == ("driver", "kernel"):
            return []
        kept: list[Parameter] = []
        for parameter in sorted(self.parameters, key=lambda each: (each.name != "stream", each.kind == "ptr")):
            if parameter.kind in TYPES and sum(each.size for each in [*kept, parameter]) <= NOTED_BYTES:
                kept.append(parameter)
        return [parameter for parameter in self.parameters if parameter in kept]

    @property
    def description(self) -> str:
        """Its line in the record, under the name that a user writes."""
        noted = [f"{parameter.name}:{parameter.kind}" for parameter in self.noted]
        if (self.api, self.action) == ("driver", "kernel"):
            noted = ["grid:dim3", "block:dim3", "shared_bytes:uint"]
        return " ".join([re.sub(r"^__|_v\d+$", "", self.name), self.action, *noted])


@dataclass
class Table:
    calls: list[Call] = field(default_factory=list)
    unwrapped: list[str] = field(default_factory=list)


def parse_call(api: str, action: str, line: str) -> Call:
    row = ROW.fullmatch(line)
    if not row:
        raise ValueError(f"not a call: {line}")
    name, twin, majors, words, handler, arguments = row.groups()
    parameters = [Parameter(*f"{word}:ptr".split(":")[:2]) for word in words.split()]
    return Call(
        api, action, name, twin, (majors or ",".join(RUNTIMES)).split(","), parameters, handler, arguments or ""
    )


def read_table(path: Path) -> Table:
    table = Table()
    section: list[str] = []
    for line in path.read_text().splitlines():
        if line.startswith("["):
            section = line.strip("[]").split()
        elif line and not line.startswith("#"):
            if section == ["unwrapped"]:
                table.unwrapped += line.split()
            else:
                table.calls.append(parse_call(section[0], section[1], line))
    return table


def listed(*parts: str) -> str:
    return ", ".join(part for part in parts if part)


def wrapper(number: int, call: Call) -> str:
    """The body that all of a call's entry points share."""
    arguments = re.sub(r"@(\w+)", r"StreamName{\1, per_thread}", call.arguments)
    head = listed("void* target", "[[maybe_unused]] bool per_thread", call.declaration)
    real = f"reinterpret_cast<int (*)({call.declaration})>(target)({listed(*call.names)})"
    if call.action == "lookup":
        return f"int wrap_{number}({head}) {{ return {call.handler}({listed(real, arguments)}); }}"
    begin = listed(f"Layer::{call.api}", str(number), f"Action::{call.action}", *(p.name for p in call.noted))
    handled = f"{call.handler}({listed('call', 'Real(real, target)', arguments)})" if call.handler else "real()"
    nested = "if (!call) give_up_markers();" if call.handler in ("reset_device", "destroy_context") else ""
    return f"""[[gnu::noinline]] int wrap_{number}({head}) {{
  const auto real = [&] {{ return {real}; }};
  if (target == nullptr) return no_such_function;
  Call call({begin});{nested}
  return call ? call.end({handled}) : watch_for_fork(real());
}}"""


def entry_point(name: str, number: int, call: Call, symbol: str, target: str) -> str:
    forwarded = listed(target, str(symbol != call.name).lower(), *call.names)
    return f"int {name}({call.declaration}) {{ return wrap_{number}({forwarded}); }}"


def symbols_of(table: Table, api: str) -> list[tuple[str, int, Call]]:
    numbered = [(number, call) for number, call in enumerate(table.calls, 1) if call.api == api]
    return sorted(((symbol, number, call) for number, call in numbered for symbol in call.symbols), key=lambda s: s[:2])


def driver_code(table: Table) -> list[str]:
    code, rows = [], []
    for index, (symbol, number, call) in enumerate(symbols_of(table, "driver")):
        code.append("static " + entry_point(f"handed_{symbol}", number, call, symbol, f"targets[{index}].own"))
        code.append("CUHANG_EXPORT " + entry_point(symbol, number, call, symbol, f"next_in_line({index})"))
        rows.append(f'{{"{symbol}", reinterpret_cast<void*>(handed_{symbol})}},')
    return [
        f"static DriverTarget targets[{len(rows)}];",
        *code,
        "static const DriverSymbol symbols[] = {",
        *rows,
        "};",
        "std::span<const DriverSymbol> driver_symbols() { return symbols; }",
        "std::span<DriverTarget> driver_targets() { return targets; }",
    ]


def runtime_code(table: Table) -> list[str]:
    code = []
    symbols = symbols_of(table, "runtime")
    for index, (symbol, number, call) in enumerate(symbols):
        for major in call.majors:
            target = f"runtime_{major}.target({index}, __builtin_return_address(0))"
            entry = entry_point(f"cuhang_{major}_{symbol}", number, call, symbol, target)
            code.append(f'CUHANG_EXPORT_AS("{symbol}@{RUNTIMES[major]}") {entry}')
    return [
        "static constexpr const char* runtime_names[] = {" + ", ".join(f'"{s[0]}"' for s in symbols) + "};",
        *(f'static constinit Runtime runtime_{major}("{name}", runtime_names);' for major, name in RUNTIMES.items()),
        *code,
    ]


def source(table: Table) -> str:
    descriptions = [f'"{call.description}\\n"' for call in table.calls]
    lines = [
        '#include "hooks/wrapper.hpp"',
        "namespace cuhang::hooks {",
        "namespace {",
        *(wrapper(number, call) for number, call in enumerate(table.calls, 1)),
        "}",
        *driver_code(table),
        *runtime_code(table),
        "static constexpr std::string_view descriptions =",
        *descriptions,
        ";",
        "static_assert(descriptions.size() < sizeof(record::Record::call_types));",
        "std::string_view call_types() { return descriptions; }",
        "}",
    ]
    return "\n".join(lines) + "\n"


def exports() -> str:
    """What is not hidden is exported, and without a version, so that it stands in for any version of the name.

    A reference with no version binds to the first version defined even if that is hidden, hence the empty one.
    """
    return "CUHANG { local: _Z*; cuhang_*; };\n" + "".join(f"{name} {{}};\n" for name in RUNTIMES.values())


def main() -> None:
    table_path, source_path, exports_path = map(Path, sys.argv[1:])
    table = read_table(table_path)
    source_path.write_text(source(table))
    exports_path.write_text(exports())


if __name__ == "__main__":
    main()
