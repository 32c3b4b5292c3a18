#include "recorder/native_stack.hpp"

#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>

#include "record/code_address.hpp"
#include "recorder/modules.hpp"

namespace cuhang::recorder {
namespace {

// DWARF register numbers.
#ifdef __x86_64__
constexpr int frame_pointer = 6;
constexpr int return_address = 16;
#else
constexpr int frame_pointer = 29;
constexpr int return_address = 30;
#endif

using Word = std::uintptr_t;
using Witness = NativeStack::Witness;

// What the unwinder is doing on this thread, for the two functions at the end of this file.
struct Unwinding {
  Word sought = 0;          // The address whose unwind table it is looking for.
  void** escape = nullptr;  // Where the walk ends if it cannot go on.
};
constinit thread_local Unwinding unwinding __attribute__((tls_model("initial-exec")));

// The kernel reads the new mask before it finds fault with the first argument.
bool is_readable(Word address) {
  return syscall(SYS_rt_sigprocmask, -1, address, nullptr, sizeof(std::uint64_t)) != 0 && errno != EFAULT;
}

struct Walk {
  NativeStack& stack;
  Word base;
  Word previous_bottom = 0;
  Witness frame_pointer{};  // The previous frame's.
};

// libgcc's context begins with the address at which each register was saved. No interface gives that away, so the
// address counts only if it lies in the stack below the frame.
Witness saved_register(_Unwind_Context* context, int number, const Walk& walk) {
  const auto* slot = reinterpret_cast<const Word* const*>(context)[number];
  const auto at = reinterpret_cast<Word>(slot);
  return at >= walk.base && at < _Unwind_GetCFA(context) ? Witness{slot, *slot} : Witness{};
}

_Unwind_Reason_Code visit(_Unwind_Context* context, void* argument) {
  Walk& walk = *static_cast<Walk*>(argument);
  NativeStack& stack = walk.stack;
  const Word bottom = _Unwind_GetCFA(context);
  const Word address = _Unwind_GetIP(context);
  if (stack.depth == 0 && bottom <= walk.base) return _URC_NO_REASON;
  if (address == 0 || bottom <= walk.previous_bottom) return _URC_END_OF_STACK;
  // A function that has moved to a coroutine's stack has tables that lead past the top of it.
  constexpr Word page = 4096;
  if (bottom % page == 0 && !is_readable(bottom)) return _URC_END_OF_STACK;

  // A frame that its frame pointer points into may vary in size, and then a stale return address could deceive.
  if (walk.frame_pointer.value >= walk.previous_bottom && walk.frame_pointer.value < bottom && stack.depth != 0) {
    stack.witnesses[stack.witness_count++] = walk.frame_pointer;
  }
  const Witness witness = saved_register(context, return_address, walk);
  stack.witnessed = stack.witnessed && record::code_address(witness.value) == address;
  stack.witnesses[stack.witness_count++] = witness;
  stack.returns[stack.depth++] = address;
  walk.previous_bottom = bottom;
  walk.frame_pointer = saved_register(context, frame_pointer, walk);
  return stack.depth == NativeStack::most_frames ? _URC_END_OF_STACK : _URC_NO_REASON;
}

std::span<const ElfW(Phdr)> segments_of(const dl_phdr_info& module) { return {module.dlpi_phdr, module.dlpi_phnum}; }

std::span<const char> build_id_of(const dl_phdr_info& module) {
  for (const ElfW(Phdr) & segment : segments_of(module)) {
    const std::size_t alignment = segment.p_align == 8 ? 8 : 4;
    const auto aligned = [&](std::size_t size) { return (size + alignment - 1) / alignment * alignment; };
    const auto* notes = reinterpret_cast<const char*>(module.dlpi_addr + segment.p_vaddr);
    for (std::size_t at = 0; segment.p_type == PT_NOTE && at + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
      const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
      const std::size_t description = aligned(at + sizeof note + note.n_namesz);
      if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof "GNU" && note.n_descsz <= 64 &&
          description + note.n_descsz <= segment.p_memsz && std::strcmp(notes + at + sizeof note, "GNU") == 0) {
        return {notes + description, note.n_descsz};
      }
      at = aligned(description + note.n_descsz);
    }
  }
  return {};
}

Ref intern_module(Store& store, const dl_phdr_info& module) {
  std::array<char, 1024> content;
  const auto build_id = build_id_of(module);
  content[0] = static_cast<char>(build_id.size());
  char* path = std::ranges::copy(build_id, &content[1]).out;
  const std::size_t room = content.end() - path;
  std::size_t length = 0;
  if (module.dlpi_name[0] == '\0') {
    length = std::max<ssize_t>(readlink("/proc/self/exe", path, room), 0);
  } else {
    char* absolute = module.dlpi_name[0] == '/' ? nullptr : realpath(module.dlpi_name, nullptr);
    const char* name = absolute != nullptr ? absolute : module.dlpi_name;
    length = strnlen(name, room);
    std::memcpy(path, name, length);
    std::free(absolute);
  }
  return store.intern_text({content.data(), path + length});
}

struct Placement {
  Store& store;
  const NativeStack& stack;
  std::array<Ref, NativeStack::most_frames> modules{};
  std::array<std::uint32_t, NativeStack::most_frames> offsets{};
  std::bitset<NativeStack::most_frames> ours{};
  bool complete = true;
};

int place_in_module(dl_phdr_info* module, std::size_t /*size*/, void* argument) {
  Placement& placement = *static_cast<Placement*>(argument);
  Ref ref = 0;
  for (const ElfW(Phdr) & segment : segments_of(*module)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    const auto holds = [&](Word address) { return address - module->dlpi_addr - segment.p_vaddr < segment.p_memsz; };
    for (std::size_t i = 0; i < placement.stack.depth; ++i) {
      const Word call = placement.stack.returns[i] - 1;
      if (!holds(call) || call - module->dlpi_addr > UINT32_MAX) continue;
      placement.ours[i] = holds(reinterpret_cast<Word>(&place_in_module));
      if (placement.ours[i]) continue;
      placement.modules[i] = ref = ref != 0 ? ref : intern_module(placement.store, *module);
      placement.offsets[i] = call - module->dlpi_addr;
      placement.complete = placement.complete && ref != 0;
    }
  }
  return 0;
}

}  // namespace

void unwind(NativeStack& stack, const void* base) {
  stack.depth = stack.witness_count = 0;
  stack.witnessed = true;
  Walk walk{stack, reinterpret_cast<Word>(base)};
  std::array<void*, 5> escape{};
  unwinding.escape = escape.data();
  if (__builtin_setjmp(escape.data()) == 0) _Unwind_Backtrace(visit, &walk);
  unwinding.escape = nullptr;
}

// In chunks from the outermost frame inwards, so that stacks share the part that they have in common.
Ref intern(Store& store, const NativeStack& stack) {
  constexpr std::size_t chunk = 8;
  Placement placement{store, stack};
  for (std::size_t i = 0; i < stack.depth && placement.complete; ++i) {
    if (placement.modules[i] == 0 && !placement.ours[i])
      for_module_at(stack.returns[i] - 1, place_in_module, &placement);
  }
  if (!placement.complete) return 0;
  std::size_t depth = 0;
  for (std::size_t i = 0; i < stack.depth; ++i) {
    if (placement.ours[i]) continue;
    placement.modules[depth] = placement.modules[i];
    placement.offsets[depth++] = placement.offsets[i];
  }
  std::array<Ref, 1 + chunk> links{};
  while (depth != 0) {
    const std::size_t count = std::min(depth, chunk);
    depth -= count;
    std::copy_n(&placement.modules[depth], count, &links[1]);
    links[0] = store.intern({links.data(), 1 + count}, std::as_bytes(std::span(&placement.offsets[depth], count)));
    if (links[0] == 0) break;
  }
  return links[0];
}

// The linker sends the unwinder's calls through these two.
extern "C" const void* __real__Unwind_Find_FDE(Word address, void* bases);

// Where there is no table, the unwinder reads the code to see whether it returns from a signal. Above a coroutine's
// first function the return address may be any number.
extern "C" [[gnu::used]] const void* __wrap__Unwind_Find_FDE(Word address, void* bases) {
  unwinding.sought = address;
  const void* table = __real__Unwind_Find_FDE(address, bases);
  unwinding.sought = 0;
  if (table == nullptr && unwinding.escape != nullptr && !(is_readable(address) && is_readable(address + 8)))
    __builtin_longjmp(unwinding.escape, 1);
  return table;
}

extern "C" [[gnu::used]] int __wrap_dl_iterate_phdr(VisitModule visit, void* argument) {
  return unwinding.sought != 0 ? for_module_at(unwinding.sought, visit, argument) : for_each_module(visit, argument);
}

}  // namespace cuhang::recorder
