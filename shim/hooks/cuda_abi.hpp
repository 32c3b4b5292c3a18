// The few structs and constants of the driver's ABI that the shim reads. A test holds them against cuda.h.
#pragma once

#include <array>
#include <cstdint>

#include "record/layout.hpp"

namespace cuhang::hooks::abi {

// The table classifies every call of drivers up to this version.
inline constexpr int newest_known_driver = 13050;

inline constexpr unsigned stream_non_blocking = 1;
inline constexpr unsigned event_disable_timing = 2;
inline constexpr int capture_mode_relaxed = 2;
inline constexpr int location_device = 1;

enum DeviceAttribute {
  multiprocessor_count = 16,
  capability_major = 75,
  capability_minor = 76,
  most_shared_per_block = 97,
  mps_enabled = 133
};

enum KernelAttribute {
  kernel_threads_per_block = 0,
  kernel_static_shared = 1,
  kernel_registers = 4,
  kernel_dynamic_shared = 8
};

enum LaunchAttributeId : std::uint32_t {
  ignored = 0,
  cooperative = 2,
  cluster_dimension = 4,
  cluster_scheduling_policy = 5,
  programmatic_serialization = 6,
  priority = 8,
  memory_sync_domain = 10,
  launch_completion_event = 12,
};

struct LaunchAttribute {
  LaunchAttributeId id;
  union {
    int flag;
    void* event;  // Its flags follow, and stay zero.
    std::array<std::uint64_t, 8> words;
  };
};

struct LaunchConfig {
  record::Geometry geometry;
  void* stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

struct DeviceLaunch {
  void* kernel;
  record::Geometry geometry;
  void* stream;
  void* parameters;
};

enum NodeType : unsigned { kernel_node = 0, child_graph_node = 4, conditional_node = 13 };

struct KernelNode {
  void* function;
  record::Geometry geometry;
  void* parameters;
  void* extra;
  void* library_kernel;
  void* context;
};

struct ConditionalNode {
  std::uint64_t handle;
  int type;
  unsigned count;
  void** bodies;
};

struct NodeParameters {
  NodeType type;
  std::array<int, 3> reserved;
  union {
    KernelNode kernel;
    void* child_graph;
    ConditionalNode conditional;
  };
};

struct AllocationProperties {
  int type;
  int handle_types;
  int location_type;
  int location_id;
};

}  // namespace cuhang::hooks::abi
