// Handlers for the calls that make, change and launch graphs. They only read a graph, after the program's own call.
#pragma once

#include "hooks/call.hpp"

namespace cuhang::hooks {

int create_graph(Call& call, const Real& real, void* out, void* original);
int destroy_graph(Call& call, const Real& real, void* graph);
int add_graph_node(Call& call, const Real& real, void* out, void* parameters);
int instantiate_graph(Call& call, const Real& real, void* out, void* graph);
int destroy_executable_graph(Call& call, const Real& real, void* executable);
int update_graph(Call& call, const Real& real, void* executable, void* graph);
int update_child_graph(Call& call, const Real& real, void* executable, void* node, void* child);
int update_kernel_node(Call& call, const Real& real, void* executable, void* node, void* parameters);
int update_graph_node(Call& call, const Real& real, void* executable, void* node, void* parameters);
int enable_graph_node(Call& call, const Real& real, void* executable, void* node, unsigned enabled);
int note_graph_edit(int result);
int edit_graph_node(Call& call, const Real& real);
int launch_graph(Call& call, const Real& real, void* executable, StreamName name);

}  // namespace cuhang::hooks
