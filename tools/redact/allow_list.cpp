#include "redact/allow_list.hpp"

#include <set>
#include <sstream>

#include "diagnose/job/digest.hpp"
#include "record/compilers.hpp"
#include "redact/code.hpp"
#include "redact/shapes.hpp"

namespace cuhang::redact {
namespace {

// Each line: a struct, then its members.
constexpr const char* plain_members = R"(
Dump trigger taken_at recovered_at process job settings driver machine gpus threads streams graphs communicators
Dump captures failures children compilations crash inside counts code
Process pid state exiting recorded resumed_at active_at worked_at usage step_began_at allowed_until
Usage at cpu_seconds resident_bytes read_bytes written_bytes
Job rank size restart stall
Settings timeout kill_after idle_timeout
Machine cards kernel_log kernel_messages kernel_stacks driver_log driver_messages
KernelMessage age xid
KernelStack thread
DriverMessage at
Gpu index multiprocessors total_bytes allocated_bytes allocations
Thread id lock motion stack holds_gil waits_for_gil call inner_call recent_calls exception
Lock owner
Exception unhandled stack
Call action arguments began_at ended_at result repeats waits_for context kernel_has_run
Position stream sequence
Stream id kind context device destroyed queued finished advanced_at checked_at checked_by_proxy error poll operations
Poll thread sequence first_at last_at of_stream
Operation sequence action progress launch history replay thread queued_at stack python_stack waits_for
Operation arguments legacy_sequence legacy_unmarked legacy_racing event_raced dropped_before
Launch grid block shared_bytes blocks_that_fit
History finished longest
Replay graph number
Graph id captured stack replays nodes unlisted_nodes
GraphNode action launch depth updated disabled
Communicator rank size device membership thread changed_at stack collectives peers exchanges
Peer rank sends receives
Exchange sequence count root peer group position replayed finished thread queued_at stack
Capture thread stack began_at added_at operations
Failure call thread stack device launch limits
Limits threads_per_block registers static_shared_bytes dynamic_shared_bytes gpu_shared_bytes
Child pid parent state threads
Compilation compiler pid thread began_at input cache glimpses
Source bytes
JitCache bytes limit_bytes
Glimpse at cpu_seconds resident_bytes samples depth tight stack
Crash signal code sender fault thread stack room
Fault address stack_pointer_address stack_low_address stack_high_address
Room stack_limit_bytes virtual_limit_bytes data_limit_bytes group_limit_bytes virtual_bytes resident_bytes
Room machine_bytes available_bytes free_swap_bytes
Inside approach at multiprocessors kernels
RunningKernel device grid_id launch looks resident_blocks first_blocks blocks_changed groups unlisted_groups
WarpGroup stack activity warps threads moved next_line block thread
Counts kernel_launches unmarked_operations dropped_operations dropped_threads unlisted_stream_calls dropped_names
Counts streams_created forks
Code modules frames stacks
Frame language module offset line inlined
)";

// What does not have the shape gets an alias with that noun, or is dropped if there is none.
Rule shaped(const std::string& pattern, const std::string& noun = "") {
  return [shape = Shape(pattern), noun](const std::string& text, Aliases& aliases) {
    return shape.fits(text) ? text : noun.empty() ? "" : aliases.of(noun, text);
  };
}

Rule aliased(const std::string& noun) {
  return [noun](const std::string& text, Aliases& aliases) { return aliases.of(noun, text); };
}

std::string as_it_is(const std::string& text, Aliases& /*aliases*/) { return text; }

std::string call_name(const std::string& name, Aliases& aliases) {
  return is_api_name(name) ? name : aliases.of("call", name);
}

// The rules for a job tell a kernel that waits for other ranks by its name.
std::string work_name(const std::string& name, Aliases& aliases) {
  static const Shape described(
      "an unnamed kernel|copy|memset|host function|child graph|(empty )?node|event (wait|record)|"
      "semaphore (signal|wait)|allocation|free|memory operations|conditional");
  if (name.empty() || is_api_name(name) || described.fits(name)) return name;
  const bool communicates = diagnose::job::is_named_for_communication(name);
  return aliases.of_function(name.starts_with("nccl") ? "nccl_kernel"
                             : communicates           ? "kernel_like_nccl"
                                                      : "kernel",
                             name);
}

std::string program_name(const std::string& name, Aliases& aliases) {
  static const Shape tool(
      "cc1|cc1plus|gcc|g\\+\\+|ld|make|ninja|cmake|(ba|da)?sh|"
      "cuhang|python[.0-9]*|pytest|torchrun|pt_data_worker|triton\\.compile|NVRTC|nvJitLink|PTX JIT|PoCL");
  return tool.fits(name) || record::is_cuda_compiler(name) || is_api_name(name) ? name : aliases.of("program", name);
}

// "bash (pid 7)".
std::string program_with_pid(const std::string& text, Aliases& aliases) {
  static const Shape with_pid(".*( \\(pid [0-9]+\\))");
  const std::string pid = with_pid.group_in(text);
  return program_name(text.substr(0, text.size() - pid.size()), aliases) + pid;
}

// The rules tell a GPU's device from a file by the start of its path.
std::string file_of_call(const std::string& file, Aliases& aliases) {
  static const Shape harmless(
      "standard input|process [0-9]+|(pipe|socket):\\[[0-9]+\\]|anon_inode:\\[event(fd|poll)\\]|"
      "/dev/(nvidia(ctl|-uvm|[0-9]+)|nvmap|nvhost-[a-z-]+|nvgpu/igpu[0-9]/[a-z]+|dxg|null|tty)");
  if (harmless.fits(file)) return file;
  return (file.starts_with("/dev/") ? "/dev/" : file.starts_with('/') ? "/" : "") + aliases.of("path", file);
}

// Its other messages can name kernels and files.
std::string driver_message(const std::string& text, Aliases& /*aliases*/) {
  static const Shape result("Returning [0-9]+ \\(CUDA_ERROR_[A-Z_]+\\) from ([A-Za-z0-9_]+)");
  return is_api_name(result.group_in(text)) ? text : "";
}

std::vector<std::pair<const char*, Rule>> text_members() {
  const Rule version = shaped("[0-9]+(\\.[0-9]+)*((a|b|rc)[0-9]+)?[t+]?");
  const Rule kernel_word = shaped("[a-z0-9_.]+( [0-9]+)?");
  return {
      {"Dump.cuhang_version Process.python Driver.cuda_version Driver.kernel_module Gpu.compute_capability", version},
      {"Dump.taken Process.record_began", shaped("[-0-9]+T[0-9:.]+Z")},
      {"Process.system", shaped("Linux [0-9][^ ]* (x86_64|aarch64)")},
      {"Process.name Child.name Compilation.name Crash.sender_name", program_name},
      {"Process.started_by", program_with_pid},
      {"Process.host", aliased("host")},
      {"Process.test", aliased("test")},
      {"Process.step", aliased("step")},
      {"Job.id", aliased("job")},
      {"Job.launcher", shaped("torchrun|slurm|mpi|kubernetes|parent|nccl", "launcher")},
      {"Settings.gpu_dump", shaped("attach|core")},
      {"Driver.library", redact_module_path},
      {"Gpu.name", shaped("(NVIDIA|Tesla|Quadro|GeForce|GRID|Orin|Xavier|Fake GPU).*", "gpu")},
      {"Gpu.uuid", aliased("uuid")},
      {"Gpu.pci_bus Card.pci_bus Card.pci_id KernelMessage.pci_bus", shaped("[0-9a-fA-F:.]+")},
      {"Card.bound_to", shaped("none|nvidia|nouveau|vfio-pci", "driver")},
      {"Machine.module_build", shaped("open|proprietary")},
      // The makers of the machine and of its system chose these. Without them a vendor can do nothing.
      {"Machine.distribution Machine.board Machine.firmware", as_it_is},
      {"Thread.wait_channel Thread.system_call", kernel_word},
      {"KernelStack.functions", shaped("[a-z0-9_.]+|(rm|os|nv|uvm|_)[A-Za-z0-9_]+")},
      {"DriverMessage.text", driver_message},
      {"Thread.name", shaped("cuhang-[a-z]+|cuda-EvtHandlr|cuda[0-9a-f]+|pt_(autograd_[0-9]+|nccl_[a-z]+|main_thread)|"
                             "python[.0-9]*",
                             "thread")},
      {"Thread.state", shaped("running|sleeping|disk sleep|stopped|tracing stop|zombie|dead|idle|parked", "state")},
      {"Thread.stack_method", shaped("ptrace|proc|signal|record|python")},
      {"Thread.file", file_of_call},
      {"Thread.ranges Operation.ranges", aliased("range")},
      {"Lock.kind", shaped("mutex|file lock|futex")},
      {"Lock.name", aliased("lock")},
      {"Exception.type",
       shaped("(Runtime|Value|Type|Key|Index|Assertion|Attribute|Memory|OS|Timeout|ZeroDivision|"
              "FileNotFound|OutOfMemory|Dist(Backend|Network|Store))Error|KeyboardInterrupt|SystemExit",
              "exception")},
      {"Call.name Poll.call Operation.call Communicator.call Failure.outer_call", call_name},
      {"Call.kernel Operation.name GraphNode.name RunningKernel.name Source.kernel Capture.last "
       "Capture.launched_outside",
       work_name},
      {"Argument.name", shaped("stream|event")},
      {"Argument.value Stream.handle", shaped("0x[0-9a-f]+")},
      {"Stream.name", aliased("stream")},
      {"Communicator.id Communicator.parent", aliased("communicator")},
      {"Communicator.error",
       shaped("nccl(UnhandledCuda|System|Internal|Remote)Error|ncclInvalid(Argument|Usage)|[0-9]+", "error")},
      {"Exchange.operation",
       shaped("(All)?(Reduce|Gather)|AlltoAll|Broadcast|(Reduce)?Scatter|CommSplit|Send|Recv", "operation")},
      {"Exchange.type", shaped("(u?int|b?float)[0-9]+(e[0-9]m[0-9])?|[0-9]+", "type")},
      {"Exchange.reduction", shaped("sum|prod|max|min|avg|custom|[0-9]+", "reduction")},
      {"Failure.architectures Compilation.architectures", shaped("(sm|compute)_[0-9]+[af]?")},
      {"Child.ending",
       shaped("exited with status [0-9]+|was killed by signal [0-9]+( \\([A-Z][a-z /-]+[0-9]*\\))?", "ending")},
      {"Source.name", aliased("file")},
      {"Source.hash Module.build_id", shaped("[0-9a-f]+")},
      {"JitCache.path Inside.core", aliased("path")},
      {"JitCache.problem", shaped("([a-z0 ]|HOME|CUDA_CACHE_(DISABLE|PATH|MAXSIZE))+", "problem")},
      {"Inside.fault", shaped("[a-z' -]+|GPU exception [0-9]+", "fault")},
      // redact_code deals with these, since what may stay of one depends on the others.
      {"Module.path Frame.symbol Frame.file", as_it_is},
  };
}

}  // namespace

bool is_allowed(const std::string& member) {
  static const auto allowed = [] {
    std::set<std::string> members;
    std::istringstream lines(plain_members);
    for (std::string line; std::getline(lines, line);) {
      std::istringstream words(line);
      std::string type;
      words >> type;
      for (std::string name; words >> name;) members.insert(type + "." += name);
    }
    return members;
  }();
  return allowed.contains(member);
}

const Rule* rule_for(const std::string& member) {
  static const auto rules = [] {
    std::map<std::string, Rule> by_member;
    for (const auto& [members, rule] : text_members()) {
      std::istringstream words(members);
      for (std::string name; words >> name;) by_member.emplace(name, rule);
    }
    return by_member;
  }();
  const auto found = rules.find(member);
  return found == rules.end() ? nullptr : &found->second;
}

}  // namespace cuhang::redact
