#!/usr/bin/env python3
"""Turns the tables of calls into the shim's wrappers and its symbol versions.

usage: generate_wrappers.py TABLE... WRAPPERS.cpp EXPORTS.map
"""

import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

TYPES = {
    "ptr": ("void*", 8),
    "size": ("std::uint64_t", 8),
    "int": ("int", 4),
    "uint": ("unsigned", 4),
    "dim3": ("Dim3", 12),
}
NOTED_BYTES = 48
COPIES = 2  # As in LibrarySymbol.
ROW = re.compile(r"(\*?\w+)(?:\+(pt\w\w|minors))?(?:@([\d.,]+))?\(([^)]*)\)(?: ([\w:]+)\((.*)\))?")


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
    result: str = "int"

    @property
    def symbols(self) -> list[str]:
        if self.twin == "minors":
            return [self.name, *(f"__{self.name}_{major}_{minor}" for major in self.majors for minor in range(10))]
        return [self.name, f"{self.name}_{self.twin}"] if self.twin else [self.name]

    @property
    def declaration(self) -> str:
        return ", ".join(f"{parameter.type} {parameter.name}" for parameter in self.parameters)

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    @property
    def noted(self) -> list[Parameter]:
        """The parameters that the record has room for. The handlers of launches and compilers note their own."""
        if (self.api, self.action) == ("driver", "kernel") or self.api == "opencl" or self.action == "compile":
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


@dataclass(frozen=True)
class Library:
    mark: str
    versions: dict[str, str]  # The symbol version of each major release. Both are empty if there are none.


@dataclass
class Table:
    libraries: dict[str, Library] = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)
    unwrapped: list[str] = field(default_factory=list)


def parse_call(table: Table, api: str, action: str, line: str) -> Call:
    row = ROW.fullmatch(line)
    if not row:
        raise ValueError(f"not a call: {line}")
    name, twin, majors, words, handler, arguments = row.groups()
    parameters = [Parameter(*f"{word}:ptr".split(":")[:2]) for word in words.split()]
    releases = majors.split(",") if majors else [] if api == "driver" else list(table.libraries[api].versions)
    result = "void*" if name.startswith("*") else "int"
    return Call(api, action, name.lstrip("*"), twin, releases, parameters, handler, arguments or "", result)


def read_table(*paths: Path) -> Table:
    table = Table()
    section: list[str] = []
    for line in (line for path in paths for line in path.read_text().splitlines()):
        if line.startswith("["):
            section = line.strip("[]").split()
            if section[0] == "library":
                versions = dict(word.split("=") for word in section[3:])
                table.libraries[section[1]] = Library(section[2], versions or {"": ""})
        elif line and not line.startswith("#"):
            if section == ["unwrapped"]:
                table.unwrapped += line.split()
            else:
                table.calls.append(parse_call(table, section[0], section[1], line))
    return table


def listed(*parts: str) -> str:
    return ", ".join(part for part in parts if part)


def wrapper(number: int, call: Call) -> str:
    """The body that all of a call's entry points share."""
    arguments = re.sub(r"@(\w+)", r"StreamName{\1, per_thread}", call.arguments)
    head = listed("void* target", "[[maybe_unused]] bool per_thread", call.declaration)
    real = f"reinterpret_cast<{call.result} (*)({call.declaration})>(target)({listed(*call.names)})"
    if call.action == "lookup":
        body = f"target == nullptr ? no_such_function : {call.handler}({listed(real, arguments)})"
        return f"int wrap_{number}({head}) {{ return {body}; }}"
    is_cuda = call.api in ("driver", "runtime")
    layer = "Layer::driver" if call.api == "driver" else "Layer::runtime"
    begin = listed(layer, str(number), f"Action::{call.action}", *(p.name for p in call.noted))
    handled = f"{call.handler}({listed('call', 'Real(real, target)', arguments)})" if call.handler else "real()"
    nested = "if (!call) give_up_markers();" if call.handler in ("reset_device", "destroy_context") else ""
    ending = f"call.end({handled}) : watch_for_fork(real())" if is_cuda else f"call.end_plainly({handled}) : real()"
    if call.result != "int":
        return f"""[[gnu::noinline]] void* wrap_{number}({head}) {{
  void* result = nullptr;
  const auto real = [&] {{ return result = {real}, 0; }};
  if (target == nullptr) return nullptr;
  Call call({begin});
  call ? {ending};
  return result;
}}"""
    return f"""[[gnu::noinline]] int wrap_{number}({head}) {{
  const auto real = [&] {{ return {real}; }};
  if (target == nullptr) return no_such_function;
  Call call({begin});{nested}
  return call ? {ending};
}}"""


def entry_point(name: str, number: int, call: Call, symbol: str, target: str) -> str:
    forwarded = listed(target, str(symbol != call.name).lower(), *call.names)
    return f"{call.result} {name}({call.declaration}) {{ return wrap_{number}({forwarded}); }}"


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


def linked_code(table: Table, api: str) -> list[str]:
    """The exports that stand in for a library's."""
    library, symbols = table.libraries[api], symbols_of(table, api)
    code = [f"static constexpr const char* {api}_names[] = {{" + ", ".join(f'"{s[0]}"' for s in symbols) + "};"]
    for release, (major, version) in enumerate(library.versions.items()):
        quoted = f'"{version}"' if version else "nullptr"
        code.append(f'static constinit Library {api}_{release}({quoted}, "{library.mark}", {api}_names);')
        for index, (symbol, number, call) in enumerate(symbols):
            if major in call.majors and (call.twin != "minors" or symbol == call.name or f"_{major}_" in symbol):
                target = f"{api}_{release}.target({index}, __builtin_return_address(0))"
                export = f'CUHANG_EXPORT_AS("{symbol}@{version}")' if version else "CUHANG_EXPORT"
                name = f"cuhang_{release}_{symbol}" if version else symbol
                code.append(f"{export} {entry_point(name, number, call, symbol, target)}")
    return code


def looked_up_code(table: Table) -> list[str]:
    """What dlsym hands out. Not for the runtime, in which one name has several signatures."""
    code, rows = [], []
    symbols = [symbol for api in table.libraries if api != "runtime" for symbol in symbols_of(table, api)]
    for symbol, number, call in sorted(symbols, key=lambda s: s[0]):
        names = [f"handed_{copy}_{symbol}" for copy in range(COPIES)]
        code.append(f"static std::array<void*, {COPIES}> targets_of_{symbol};")
        for copy, name in enumerate(names):
            code.append("static " + entry_point(name, number, call, symbol, f"targets_of_{symbol}[{copy}]"))
        wrappers = listed(*(f"reinterpret_cast<void*>({name})" for name in names))
        rows.append(f'{{"{symbol}", {str(call.majors != [""]).lower()}, {{{wrappers}}}, &targets_of_{symbol}}},')
    return [
        *code,
        f"static const std::array<LibrarySymbol, {len(rows)}> looked_up = {{{{",
        *rows,
        "}};",
        "std::span<const LibrarySymbol> library_symbols() { return looked_up; }",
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
        *(line for api in table.libraries for line in linked_code(table, api)),
        *looked_up_code(table),
        "static constexpr std::string_view descriptions =",
        *descriptions,
        ";",
        "static_assert(descriptions.size() < sizeof(record::Record::call_types));",
        "std::string_view call_types() { return descriptions; }",
        "}",
    ]
    return "\n".join(lines) + "\n"


def exports(table: Table) -> str:
    """What is not hidden is exported, and without a version, so that it stands in for any version of the name.

    A reference with no version binds to the first version defined even if that is hidden, hence the empty one.
    """
    versions = [version for library in table.libraries.values() for version in library.versions.values() if version]
    hidden = "CUHANG { local: _Z*; _init; _fini; cuhang_[0-9]*; cuhang_route_dlsym; };\n"
    return hidden + "".join(f"{version} {{}};\n" for version in versions)


def main() -> None:
    *table_paths, source_path, exports_path = map(Path, sys.argv[1:])
    table = read_table(*table_paths)
    source_path.write_text(source(table))
    exports_path.write_text(exports(table))


if __name__ == "__main__":
    main()
