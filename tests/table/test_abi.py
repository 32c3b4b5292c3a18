"""Holds the shim's own copies of NVIDIA's structs and constants against the toolkit's headers."""

import re

import pytest
from toolkit import ROOT, Toolkit

DRIVER_PRELUDE = """
#include <cuda.h>
#include <cstddef>
#include "hooks/cuda_abi.hpp"
#include "recorder/gpu.hpp"
using namespace cuhang::hooks::abi;
using namespace cuhang::recorder::gpu;
"""

NVTX_PRELUDE = """
#include <nvtx3/nvToolsExt.h>
#include "hooks/nvtx.cpp"
using namespace cuhang::hooks;
"""

CONSTANTS = {
    "stream_non_blocking": "CU_STREAM_NON_BLOCKING",
    "event_disable_timing": "CU_EVENT_DISABLE_TIMING",
    "capture_mode_relaxed": "CU_STREAM_CAPTURE_MODE_RELAXED",
    "location_device": "CU_MEM_LOCATION_TYPE_DEVICE",
    "multiprocessor_count": "CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT",
    "capability_major": "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR",
    "capability_minor": "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR",
    "most_shared_per_block": "CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN",
    "kernel_threads_per_block": "CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK",
    "kernel_static_shared": "CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES",
    "kernel_registers": "CU_FUNC_ATTRIBUTE_NUM_REGS",
    "kernel_dynamic_shared": "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES",
    "mps_enabled": "CU_DEVICE_ATTRIBUTE_MPS_ENABLED",
    "ignored": "CU_LAUNCH_ATTRIBUTE_IGNORE",
    "cooperative": "CU_LAUNCH_ATTRIBUTE_COOPERATIVE",
    "cluster_dimension": "CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION",
    "cluster_scheduling_policy": "CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE",
    "programmatic_serialization": "CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION",
    "priority": "CU_LAUNCH_ATTRIBUTE_PRIORITY",
    "memory_sync_domain": "CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN",
    "launch_completion_event": "CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT",
    "kernel_node": "CU_GRAPH_NODE_TYPE_KERNEL",
    "child_graph_node": "CU_GRAPH_NODE_TYPE_GRAPH",
    "conditional_node": "CU_GRAPH_NODE_TYPE_CONDITIONAL",
    "passed": "CUDA_SUCCESS",
    "not_yet": "CUDA_ERROR_NOT_READY",
}
FIRST_DECLARED_IN = {
    "memory_sync_domain": 12000,
    "mps_enabled": 12030,
    "launch_completion_event": 12030,
    "conditional_node": 12030,
}
DEFAULT_STREAMS = {"legacy_stream": "CU_STREAM_LEGACY", "per_thread_stream": "CU_STREAM_PER_THREAD"}

RESULTS = {
    "is_fault": {
        "ECC_UNCORRECTABLE",
        "NVLINK_UNCORRECTABLE",
        "CONTAINED",
        "ILLEGAL_ADDRESS",
        "LAUNCH_TIMEOUT",
        "ASSERT",
        "HARDWARE_STACK_ERROR",
        "ILLEGAL_INSTRUCTION",
        "MISALIGNED_ADDRESS",
        "INVALID_ADDRESS_SPACE",
        "INVALID_PC",
        "LAUNCH_FAILED",
        "TENSOR_MEMORY_LEAK",
    },
    "is_unfit_code": {
        "INVALID_IMAGE",
        "NO_BINARY_FOR_GPU",
        "INVALID_PTX",
        "JIT_COMPILER_NOT_FOUND",
        "UNSUPPORTED_PTX_VERSION",
        "JIT_COMPILATION_DISABLED",
    },
}

GEOMETRY = {
    **{f"geometry.{part}": f"{part}DimX" for part in ("grid", "block")},
    "geometry.shared_bytes": "sharedMemBytes",
}

NVTX_CALLBACKS = {
    ("core", "push_attributes"): "CORE_RangePushEx",
    ("core", "push"): "CORE_RangePushA",
    ("core", "push_wide"): "CORE_RangePushW",
    ("core", "pop"): "CORE_RangePop",
    ("domains", "push_in_domain"): "CORE2_DomainRangePushEx",
    ("domains", "pop_in_domain"): "CORE2_DomainRangePop",
    ("domains", "register_string"): "CORE2_DomainRegisterStringA",
    ("domains", "create_domain"): "CORE2_DomainCreateA",
    ("driver", "name_stream"): "CUDA_NameCuStreamA",
    ("runtime", "name_stream"): "CUDART_NameCudaStreamA",
}


def same_places(ours: str, theirs: str, members: dict[str, str]) -> list[str]:
    return [f"offsetof({ours}, {our}) == offsetof({theirs}, {their})" for our, their in members.items()]


def same_layout(ours: str, theirs: str, members: dict[str, str]) -> list[str]:
    return [f"sizeof({ours}) == sizeof({theirs})", *same_places(ours, theirs, members)]


def test_every_constant_is_compared() -> None:
    text = "".join((ROOT / "shim" / name).read_text() for name in ("hooks/cuda_abi.hpp", "recorder/gpu.hpp"))
    assert set(re.findall(r"(\w+) = \d+", text)) == {"newest_known_driver", *CONSTANTS, *DEFAULT_STREAMS}


def test_driver_constants(toolkit: Toolkit) -> None:
    declared = [ours for ours in CONSTANTS if toolkit.version >= FIRST_DECLARED_IN.get(ours, 0)]
    claims = [f"int({ours}) == int({CONSTANTS[ours]})" for ours in declared]
    # A cast to a pointer is no constant expression, unless the pointer's type is made an integer's.
    claims += [f"{ours} == {theirs}" for ours, theirs in DEFAULT_STREAMS.items()]
    toolkit.check(DRIVER_PRELUDE + "#define CUstream std::uintptr_t", claims)


def test_each_result_is_in_its_class_and_no_other(toolkit: Toolkit) -> None:
    declared = set(re.findall(r"\bCUDA_ERROR_(\w+) *=", toolkit.compile("#include <cuda.h>", "-E", "-P")))
    assert set.union(*RESULTS.values()) - declared <= {"CONTAINED", "TENSOR_MEMORY_LEAK"}  # New in CUDA 12.8.
    claims = [
        f"{'' if name in members else '!'}cuhang::record::{test}(CUDA_ERROR_{name})"
        for test, members in RESULTS.items()
        for name in declared
    ]
    toolkit.check('#include <cuda.h>\n#include "record/errors.hpp"', claims)


def test_driver_structs(toolkit: Toolkit) -> None:
    attribute = {"id": "id", "flag": "value.cooperative"}
    config = {**GEOMETRY, "stream": "hStream", "attributes": "attrs", "attribute_count": "numAttrs"}
    launch = {**GEOMETRY, "kernel": "function", "stream": "hStream", "parameters": "kernelParams"}
    properties = {"type": "type", "location_type": "location.type", "location_id": "location.id"}
    if toolkit.version >= FIRST_DECLARED_IN["launch_completion_event"]:
        attribute["event"] = "value.launchCompletionEvent.event"
    claims = [
        *same_layout("LaunchAttribute", "CUlaunchAttribute", attribute),
        *same_layout("LaunchConfig", "CUlaunchConfig", config),
        *same_layout("DeviceLaunch", "CUDA_LAUNCH_PARAMS", launch),
        *same_places("AllocationProperties", "CUmemAllocationProp", properties),
        *same_places("KernelNode", "CUDA_KERNEL_NODE_PARAMS", {**GEOMETRY, "function": "func"}),
    ]
    if toolkit.version >= FIRST_DECLARED_IN["conditional_node"]:
        members = {
            "type": "type",
            "kernel.library_kernel": "kernel.kern",
            "child_graph": "graph.graph",
            "conditional.count": "conditional.size",
            "conditional.bodies": "conditional.phGraph_out",
        }
        claims += same_places("NodeParameters", "CUgraphNodeParams", members)
        claims += same_layout("KernelNode", "CUDA_KERNEL_NODE_PARAMS", {"library_kernel": "kern"})
    toolkit.check(DRIVER_PRELUDE, claims)


def test_nvtx(toolkit: Toolkit) -> None:
    if not toolkit.has("nvtx3/nvToolsExt.h"):
        pytest.skip("this toolkit lacks the NVTX headers")
    source = (ROOT / "shim/hooks/nvtx.cpp").read_text()
    installed = re.findall(r"install\(\*callbacks, (\w+), (\d+), (\w+)\)", source)
    assert {(module, function) for module, _, function in installed} == set(NVTX_CALLBACKS)
    (export_table,) = re.findall(r"get_export_table\((\d+)\)", source)
    claims = [
        f"{export_table} == NVTX_ETID_CALLBACKS",
        "untracked == NVTX_NO_PUSH_POP_TRACKING",
        "int(ascii) == int(NVTX_MESSAGE_TYPE_ASCII)",
        "int(registered) == int(NVTX_MESSAGE_TYPE_REGISTERED)",
        *same_layout("Attributes", "nvtxEventAttributes_t", {"message_type": "messageType", "message": "message"}),
        *same_layout("Callbacks", "NvtxExportTableCallbacks", {"get_table": "GetModuleFunctionTable"}),
    ]
    for module, index, function in installed:
        callback = NVTX_CALLBACKS[module, function]
        claims.append(f"{index} == NVTX_CBID_{callback}")
        claims.append(f"int(Module::{module}) == int(NVTX_CB_MODULE_{callback.split('_')[0]})")
    toolkit.check(NVTX_PRELUDE, claims)
