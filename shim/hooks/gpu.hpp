// The calls that cuhang itself makes to the driver. recorder/gpu.hpp lists those that the recorder asks for.
#pragma once

#include "hooks/cuda_abi.hpp"
#include "record/layout.hpp"
#include "recorder/gpu.hpp"
#include "recorder/vector.hpp"

namespace cuhang::hooks {

void bind_own_calls(void* driver);

// As cuDriverGetVersion gives it; zero until a driver is bound.
int driver_version();

// Fills in the driver and its GPUs. Only once it has been initialised.
void describe_driver(record::Record& record);

void* context_of_green(void* green);
bool primary_context_is_active(int device);

// Each gives nothing, or an unknown type, where the driver cannot tell.
std::size_t count_nodes_of_graph(void* graph);
recorder::Vector<void*> nodes_of_graph(void* graph);
unsigned type_of_node(void* node);
abi::KernelNode parameters_of_kernel_node(void* node);
void* graph_of_node(void* node);

// Whether a launch that was on its way to `target` may go to launch_with_attributes instead.
bool is_own_launch_function(const void* target);
int launch_with_attributes(const abi::LaunchConfig& config, void* kernel, void* parameters, void* extra);

}  // namespace cuhang::hooks
