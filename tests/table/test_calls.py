"""Holds the tables of calls in shim/hooks against the toolkit."""

import re
from collections import Counter
from pathlib import Path

import pytest
from generate_wrappers import Call, read_table
from toolkit import DRIVER, ROOT, Toolkit

TABLE = read_table(ROOT / "shim/hooks/calls.table")
COMPILERS = read_table(ROOT / "shim/hooks/compilers.table")
DRIVER_CALLS = [call for call in TABLE.calls if call.api == "driver"]
RUNTIME_CALLS = [call for call in TABLE.calls if call.api == "runtime"]
NEWEST = int(re.findall(r"newest_known_driver = (\d+)", (ROOT / "shim/hooks/cuda_abi.hpp").read_text())[0])

# The last release of each major version that the table knows. Earlier ones lack some of its calls.
COMPLETE = {11080, 12090, NEWEST}

QUEUES_OR_WAITS = re.compile(r"Async|Launch|Synchronize|Wait|Memcpy|Memset|Record|Signal|Query|Upload|Prefetch")
# These only describe work, or answer at once.
MERELY_NAMES_WORK = re.compile(r"cuGraph\w*Node|cuDevice\w+AsyncNotification|cuLogicalEndpointQuery")

# A wrapper passes integers and pointers in general registers, so a floating-point parameter would be lost.
# Sizes narrower than an int take up an int's register.
SIGNATURE = """
#include <type_traits>
template <class T>
constexpr unsigned width = std::is_floating_point_v<T> ? 0 : sizeof(T) < 4 ? 4 : sizeof(T);
template <unsigned...>
struct Widths {};
template <unsigned result, unsigned... widths, class Result, class... Parameters>
constexpr bool takes(Result (*)(Parameters...)) {
  return sizeof(Result) == result && std::is_same_v<Widths<widths...>, Widths<width<Parameters>...>>;
}
"""


def without_twin(symbol: str) -> str:
    return re.sub(r"_pt(sz|ds)$", "", symbol)


def signature_claims(calls: list[Call], symbols: set[str]) -> list[str]:
    return [
        f"takes<sizeof({call.result}){''.join(f', {parameter.size}' for parameter in call.parameters)}>(&{symbol})"
        for call in calls
        for symbol in call.symbols
        if symbol in symbols
    ]


def wrong_twins(calls: list[Call], symbols: set[str]) -> list[str]:
    return [
        call.name
        for call in calls
        if call.name in symbols and symbols & {call.name, f"{call.name}_ptsz", f"{call.name}_ptds"} != set(call.symbols)
    ]


def runtime_calls(toolkit: Toolkit) -> list[Call]:
    assert toolkit.major in TABLE.libraries["runtime"].versions, f"add CUDA {toolkit.major} to the table's runtime"
    return [call for call in RUNTIME_CALLS if toolkit.major in call.majors]


def test_no_call_is_listed_twice() -> None:
    names = [call.name for call in DRIVER_CALLS] + TABLE.unwrapped
    names += [f"{call.name}@{major}" for call in RUNTIME_CALLS for major in call.majors]
    assert [name for name, count in Counter(names).items() if count > 1] == []


def test_no_unwrapped_call_queues_or_waits() -> None:
    # The copies and fills of the ABI before CUDA 3.2 each have a wrapped successor. Batches came later.
    superseded = {call.name.removesuffix("_v2") for call in DRIVER_CALLS if re.match(r"cuMem(cpy|set)", call.name)}
    suspects = {name for name in TABLE.unwrapped if QUEUES_OR_WAITS.search(name) and not MERELY_NAMES_WORK.match(name)}
    assert suspects - {name for name in superseded if "Batch" not in name} == set()


def test_every_driver_call_is_classified(toolkit: Toolkit) -> None:
    assert "cuLaunchKernel_ptsz" in toolkit.driver_symbols
    listed = {call.name for call in DRIVER_CALLS} | set(TABLE.unwrapped)
    missing = sorted({without_twin(symbol) for symbol in toolkit.driver_symbols} - listed)
    if missing:
        raise AssertionError(
            f"CUDA {toolkit.version} has calls that shim/hooks/calls.table lacks. Wrap each or list it as unwrapped, "
            f"then raise newest_known_driver in shim/hooks/cuda_abi.hpp: {' '.join(missing)}"
        )


def test_driver_calls_have_the_declared_parameters(toolkit: Toolkit) -> None:
    toolkit.check(DRIVER + SIGNATURE, signature_claims(DRIVER_CALLS, toolkit.driver_symbols))


def test_driver_calls_have_a_twin_where_one_is_declared(toolkit: Toolkit) -> None:
    assert wrong_twins(DRIVER_CALLS, toolkit.driver_symbols) == []


def test_runtime_calls_have_the_declared_parameters(toolkit: Toolkit) -> None:
    claims = signature_claims(runtime_calls(toolkit), toolkit.runtime_exports)
    toolkit.check(toolkit.runtime_prelude + SIGNATURE, claims)


def test_runtime_calls_have_a_twin_where_one_is_exported(toolkit: Toolkit) -> None:
    assert wrong_twins(runtime_calls(toolkit), toolkit.runtime_exports) == []


def test_runtime_calls_name_the_versions_that_export_them(toolkit: Toolkit) -> None:
    exported = {call.name for call in RUNTIME_CALLS} & toolkit.runtime_exports
    claimed = {call.name for call in runtime_calls(toolkit)}
    assert exported - claimed == set()
    assert toolkit.version not in COMPLETE or claimed - exported == set()


def test_nccl_calls_and_numbers_are_as_declared(toolkit: Toolkit) -> None:
    if not toolkit.has("nccl.h"):
        pytest.skip("NCCL's header is not beside this toolkit's")
    declared = set(re.findall(r"ncclResult_t\s+(nccl\w+)\(", toolkit.compile("#include <nccl.h>", "-E", "-P")))
    claims = signature_claims(read_table(ROOT / "shim/hooks/nccl.table").calls, declared)
    claims += ["nccl::in_progress == ncclInProgress", "nccl::no_color == NCCL_SPLIT_NOCOLOR"]
    claims += ["nccl::id_bytes == sizeof(ncclUniqueId)"]
    reader = (ROOT / "tools/collect/exchange_reader.cpp").read_text()
    for table in ("types", "reductions", "errors"):
        words = re.findall(r'"(\w*)"', re.findall(rf"{table} =\s+in_order\((.*?)\);", reader, re.S)[0])
        names = {n: word if table == "errors" else f"nccl{word.capitalize()}" for n, word in enumerate(words) if word}
        claims += [f"{name.replace('ncclCustom', 'ncclNumOps')} == {number}" for number, name in names.items()]
    prelude = '#include <nccl.h>\n#include "hooks/nccl_calls.hpp"\nusing namespace cuhang::hooks;'
    toolkit.check(prelude + SIGNATURE, claims)


@pytest.mark.parametrize(("api", "header"), [("nvrtc", "nvrtc.h"), ("nvjitlink", "nvJitLink.h"), ("opencl", "CL/cl.h")])
def test_compiler_calls_are_as_declared(toolkit: Toolkit, api: str, header: str) -> None:
    if not toolkit.has(header) and not (api == "opencl" and Path("/usr/include", header).is_file()):
        pytest.skip(f"there is no {header} for this toolkit")
    prelude = f"#include <{header}>\n"
    declared = set(re.findall(r"(\w+)\s*\(", toolkit.compile(prelude, "-E", "-P")))
    calls = [call for call in COMPILERS.calls if call.api == api]
    assert {call.name for call in calls} - declared == set()
    # nvJitLink's header turns each call into one that is named for the release.
    renamed = {name for call in calls for name in declared if re.fullmatch(rf"__{call.name}_\d+_\d+", name)}
    assert renamed - {symbol for call in calls for symbol in call.symbols} == set()
    assert api == "opencl" or toolkit.major in COMPILERS.libraries[api].versions
    toolkit.check(prelude + SIGNATURE, signature_claims(calls, declared))


def test_the_newest_toolkit_has_every_listed_driver_call(toolkit: Toolkit) -> None:
    if toolkit.version < NEWEST:
        pytest.skip(f"only the headers of CUDA {NEWEST} or later declare every call in the table")
    assert ({call.name for call in DRIVER_CALLS} | set(TABLE.unwrapped)) - toolkit.driver_symbols == set()
