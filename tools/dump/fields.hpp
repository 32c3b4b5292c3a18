// The JSON name of every member, listed once for both writing and reading. docs/dump.schema.json describes them.
#pragma once

#include "dump/verdict.hpp"

namespace cuhang::dump {

// An address, written in hexadecimal: many JSON readers lose the low bits of large numbers.
struct Hexadecimal {
  std::uint64_t& value;
};

// A string that is written even when it is empty.
struct Always {
  std::string& value;
};

#define FIELD(name) visit(#name, self.name)

void fields(Module& self, auto visit) { FIELD(path), FIELD(build_id); }

void fields(Frame& self, auto visit) {
  FIELD(language), FIELD(module), visit("offset", Hexadecimal{self.offset}), FIELD(symbol), FIELD(file), FIELD(line),
      FIELD(source), FIELD(inlined);
}

void fields(Code& self, auto visit) { FIELD(modules), FIELD(frames), FIELD(stacks); }

void fields(Source& self, auto visit) { FIELD(name), FIELD(kernel), FIELD(bytes), FIELD(hash); }

void fields(JitCache& self, auto visit) { FIELD(path), FIELD(problem), FIELD(bytes), FIELD(limit_bytes); }

void fields(Glimpse& self, auto visit) {
  FIELD(at), FIELD(cpu_seconds), FIELD(resident_bytes), FIELD(samples), FIELD(depth), FIELD(tight), FIELD(stack);
}

void fields(Compilation& self, auto visit) {
  FIELD(compiler), FIELD(name), FIELD(pid), FIELD(thread), FIELD(began_at), FIELD(input), FIELD(options),
      FIELD(architectures), FIELD(cache), FIELD(glimpses);
}

void fields(Room& self, auto visit) {
  FIELD(stack_limit_bytes), FIELD(virtual_limit_bytes), FIELD(data_limit_bytes), FIELD(group_limit_bytes),
      FIELD(virtual_bytes), FIELD(resident_bytes), FIELD(machine_bytes), FIELD(available_bytes), FIELD(free_swap_bytes);
}

void fields(Fault& self, auto visit) {
  visit("address", Hexadecimal{self.address}), visit("stack_pointer_address", Hexadecimal{self.stack_pointer_address}),
      visit("stack_low_address", Hexadecimal{self.stack_low_address}),
      visit("stack_high_address", Hexadecimal{self.stack_high_address});
}

void fields(Crash& self, auto visit) {
  FIELD(signal), FIELD(code), FIELD(sender), FIELD(sender_name), FIELD(fault), FIELD(thread), FIELD(stack), FIELD(room);
}

void fields(Card& self, auto visit) { FIELD(pci_bus), FIELD(pci_id), FIELD(bound_to); }

void fields(KernelMessage& self, auto visit) { FIELD(age), FIELD(xid), FIELD(pci_bus), FIELD(text); }

void fields(KernelStack& self, auto visit) { FIELD(thread), FIELD(functions); }

void fields(DriverMessage& self, auto visit) { FIELD(at), FIELD(text); }

void fields(Machine& self, auto visit) {
  FIELD(distribution), FIELD(board), FIELD(firmware), FIELD(module_build), FIELD(cards), FIELD(kernel_log),
      FIELD(kernel_messages), FIELD(kernel_stacks), FIELD(driver_log), FIELD(driver_messages);
}

void fields(Position& self, auto visit) { FIELD(stream), FIELD(sequence); }

void fields(Argument& self, auto visit) { FIELD(name), visit("value", Always{self.value}); }

void fields(Call& self, auto visit) {
  FIELD(name), FIELD(action), FIELD(arguments), FIELD(kernel), FIELD(began_at), FIELD(ended_at), FIELD(result),
      FIELD(repeats), FIELD(waits_for), FIELD(context), FIELD(kernel_has_run);
}

void fields(Launch& self, auto visit) { FIELD(grid), FIELD(block), FIELD(shared_bytes), FIELD(blocks_that_fit); }

void fields(History& self, auto visit) { FIELD(finished), FIELD(longest); }

void fields(Replay& self, auto visit) { FIELD(graph), FIELD(number); }

void fields(Operation& self, auto visit) {
  FIELD(sequence), FIELD(action), FIELD(progress), visit("name", Always{self.name}), FIELD(call), FIELD(arguments),
      FIELD(launch), FIELD(history), FIELD(replay), FIELD(ranges), FIELD(thread), FIELD(queued_at), FIELD(stack),
      FIELD(python_stack), FIELD(waits_for), FIELD(legacy_sequence), FIELD(legacy_unmarked), FIELD(legacy_racing),
      FIELD(event_raced), FIELD(dropped_before);
}

void fields(Poll& self, auto visit) {
  FIELD(thread), FIELD(call), FIELD(sequence), FIELD(first_at), FIELD(last_at), FIELD(of_stream);
}

void fields(Stream& self, auto visit) {
  FIELD(id), FIELD(kind), FIELD(handle), FIELD(name), FIELD(context), FIELD(device), FIELD(destroyed), FIELD(queued),
      FIELD(finished), FIELD(advanced_at), FIELD(checked_at), FIELD(checked_by_proxy), FIELD(error), FIELD(poll),
      FIELD(operations);
}

void fields(GraphNode& self, auto visit) {
  FIELD(action), FIELD(name), FIELD(launch), FIELD(depth), FIELD(updated), FIELD(disabled);
}

void fields(Graph& self, auto visit) {
  FIELD(id), FIELD(captured), FIELD(stack), FIELD(replays), FIELD(nodes), FIELD(unlisted_nodes);
}

void fields(Job& self, auto visit) {
  FIELD(id), FIELD(launcher), FIELD(rank), FIELD(size), FIELD(restart), FIELD(stall);
}

void fields(Exchange& self, auto visit) {
  FIELD(sequence), FIELD(operation), FIELD(count), FIELD(type), FIELD(reduction), FIELD(root), FIELD(peer),
      FIELD(group), FIELD(position), FIELD(replayed), FIELD(finished), FIELD(thread), FIELD(queued_at), FIELD(stack);
}

void fields(Peer& self, auto visit) { FIELD(rank), FIELD(sends), FIELD(receives); }

void fields(Communicator& self, auto visit) {
  FIELD(id), FIELD(parent), FIELD(rank), FIELD(size), FIELD(device), FIELD(membership), FIELD(call), FIELD(thread),
      FIELD(changed_at), FIELD(stack), FIELD(error), FIELD(collectives), FIELD(peers), FIELD(exchanges);
}

void fields(WarpGroup& self, auto visit) {
  FIELD(stack), FIELD(activity), FIELD(warps), FIELD(threads), FIELD(moved), FIELD(next_line), FIELD(block),
      FIELD(thread);
}

void fields(RunningKernel& self, auto visit) {
  FIELD(name), FIELD(device), FIELD(grid_id), FIELD(launch), FIELD(looks), FIELD(resident_blocks), FIELD(first_blocks),
      FIELD(blocks_changed), FIELD(groups), FIELD(unlisted_groups);
}

void fields(Inside& self, auto visit) {
  FIELD(approach), FIELD(at), FIELD(core), FIELD(fault), FIELD(multiprocessors), FIELD(kernels);
}

void fields(Lock& self, auto visit) { FIELD(kind), FIELD(name), FIELD(owner); }

void fields(Exception& self, auto visit) { FIELD(type), FIELD(message), FIELD(unhandled), FIELD(stack); }

void fields(Thread& self, auto visit) {
  FIELD(id), FIELD(name), FIELD(state), FIELD(wait_channel), FIELD(system_call), FIELD(file), FIELD(lock),
      FIELD(motion), FIELD(stack), FIELD(stack_method), FIELD(stack_note), FIELD(holds_gil), FIELD(waits_for_gil),
      FIELD(ranges), FIELD(call), FIELD(inner_call), FIELD(recent_calls), FIELD(exception);
}

void fields(Gpu& self, auto visit) {
  FIELD(index), FIELD(name), FIELD(uuid), FIELD(pci_bus), FIELD(compute_capability), FIELD(multiprocessors),
      FIELD(total_bytes), FIELD(allocated_bytes), FIELD(allocations);
}

void fields(Driver& self, auto visit) { FIELD(cuda_version), FIELD(library), FIELD(kernel_module); }

void fields(Usage& self, auto visit) {
  FIELD(at), FIELD(cpu_seconds), FIELD(resident_bytes), FIELD(read_bytes), FIELD(written_bytes);
}

void fields(Process& self, auto visit) {
  FIELD(pid), FIELD(name), FIELD(command), FIELD(host), FIELD(system), FIELD(python), FIELD(state), FIELD(test),
      FIELD(exiting), FIELD(recorded), FIELD(record_began), FIELD(resumed_at), FIELD(active_at), FIELD(worked_at),
      FIELD(usage), FIELD(started_by), FIELD(step), FIELD(step_began_at), FIELD(allowed_until);
}

void fields(Child& self, auto visit) {
  FIELD(pid), FIELD(parent), FIELD(name), FIELD(state), FIELD(ending), FIELD(threads);
}

void fields(Capture& self, auto visit) {
  FIELD(thread), FIELD(stack), FIELD(began_at), FIELD(added_at), FIELD(operations), FIELD(last),
      FIELD(launched_outside);
}

void fields(Limits& self, auto visit) {
  FIELD(threads_per_block), FIELD(registers), FIELD(static_shared_bytes), FIELD(dynamic_shared_bytes),
      FIELD(gpu_shared_bytes);
}

void fields(Failure& self, auto visit) {
  FIELD(call), FIELD(outer_call), FIELD(thread), FIELD(stack), FIELD(device), FIELD(launch), FIELD(limits),
      FIELD(architectures);
}

void fields(Settings& self, auto visit) {
  FIELD(timeout), FIELD(kill_after), FIELD(idle_timeout), FIELD(ignore_kernels), FIELD(environment), FIELD(gpu_dump);
}

void fields(Counts& self, auto visit) {
  FIELD(kernel_launches), FIELD(unmarked_operations), FIELD(dropped_operations), FIELD(dropped_threads),
      FIELD(unlisted_stream_calls), FIELD(dropped_names), FIELD(streams_created), FIELD(forks);
}

void fields(Dump& self, auto visit) {
  FIELD(cuhang_version), FIELD(trigger), FIELD(taken), FIELD(taken_at), FIELD(recovered_at), FIELD(process), FIELD(job),
      FIELD(settings), FIELD(driver), FIELD(machine), FIELD(gpus), FIELD(threads), FIELD(streams), FIELD(graphs),
      FIELD(communicators), FIELD(captures), FIELD(failures), FIELD(children), FIELD(compilations), FIELD(crash),
      FIELD(inside), FIELD(counts), FIELD(gaps), FIELD(code);
}

void fields(Waiter& self, auto visit) { FIELD(thread), FIELD(call), FIELD(polls), FIELD(since); }

void fields(Verdict& self, auto visit) {
  FIELD(kind), FIELD(state), visit("culprit", Always{self.culprit}), FIELD(summary), FIELD(stuck_for),
      FIELD(operations), FIELD(failure), FIELD(compilation), FIELD(waiters), FIELD(chain), FIELD(notes), FIELD(advice),
      FIELD(ranks);
}

#undef FIELD

}  // namespace cuhang::dump
