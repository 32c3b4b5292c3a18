#include "hooks/compile_calls.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>

#include "hooks/driver.hpp"
#include "hooks/library.hpp"
#include "record/compilers.hpp"

namespace cuhang::hooks {
namespace {

using record::Compilation;

// What the newest programs and linkers have been given so far. A newer one hides an older one with the same handle.
class Drafts {
 public:
  Compilation& add(const void* handle) {
    Draft& draft = drafts_[record::add(count_, 1) % drafts_.size()];
    draft = {handle, {}};
    return draft.compilation;
  }

  Compilation* find(const void* handle) {
    const std::size_t newest = record::load(count_);
    for (std::size_t age = 0; handle != nullptr && age < drafts_.size(); ++age) {
      Draft& draft = drafts_[(newest - age) % drafts_.size()];
      if (draft.handle == handle) return &draft.compilation;
    }
    return nullptr;
  }

 private:
  struct Draft {
    const void* handle;
    Compilation compilation;
  };

  std::size_t count_ = 0;
  std::array<Draft, 256> drafts_{};
};

constinit Drafts drafts;

// Several inputs count as one, under the name of the last.
void add_input(record::Input& input, std::string_view content, const void* name = nullptr) {
  input.hash = record::hash_input(content, input.bytes == 0 ? record::hash_of_nothing : input.hash);
  input.bytes += content.size();
  if (name == nullptr) return;
  const std::string_view whole = static_cast<const char*>(name);
  snprintf(input.name.data(), input.name.size(), "%s",
           whole.data() + whole.size() - std::min(whole.size(), input.name.size() - 1));
}

void set_options(Compilation& compilation, const void* options, std::size_t count) {
  constexpr std::string_view cut = "...";
  std::span<char> room = std::span(compilation.options).first(compilation.options.size() - cut.size() - 1);
  for (const char* option : std::span(static_cast<const char* const*>(options), options != nullptr ? count : 0)) {
    const std::size_t length = option == nullptr ? 0 : std::strlen(option);
    char* end = std::copy_n(option, std::min(length, room.size()), room.data());
    if (length >= room.size()) {
      std::ranges::copy(cut, end);
      return;
    }
    room = room.subspan(length + 1);
  }
}

// In the record for as long as the call lasts. A slot is its thread's until then, also if it left the call by a jump.
int run_noted(Call& call, const Real& real, const Compilation& compilation) {
  const std::int32_t thread = call.thread().id;
  auto& slots = call.recorder().record.compilations;
  const auto claim = [&](Compilation& slot) {
    std::int32_t holder = 0;
    return std::atomic_ref(slot.thread).compare_exchange_strong(holder, thread) || holder == thread;
  };
  const auto slot = std::ranges::find_if(slots, claim);
  if (slot != slots.end()) slot->input = compilation.input, slot->options = compilation.options;
  report_to_run();
  call.thread().note_site();
  const int result = real();
  if (slot != slots.end()) record::store(slot->thread, 0);
  return result;
}

// The source, or else the intermediate language. A binary has neither.
void add_opencl_input(record::Input& input, const Real& real, void* program) {
  using GetInfo = int (*)(void* program, unsigned what, std::size_t room, void* out, std::size_t* size);
  constexpr unsigned source = 0x1164;
  constexpr unsigned intermediate_language = 0x1169;
  const auto get_info = reinterpret_cast<GetInfo>(find_beside(real.target(), "clGetProgramInfo"));
  for (const unsigned what : {source, intermediate_language}) {
    std::size_t size = 0;
    if (get_info == nullptr || program == nullptr || get_info(program, what, 0, nullptr, &size) != 0 || size <= 1)
      continue;
    char* content = recorder::make_zeroed<char>(size);
    if (content != nullptr && get_info(program, what, size, content, nullptr) == 0)
      add_input(input, {content, what == source ? strnlen(content, size) : size});
    return std::free(content);
  }
}

// Reading a pipe would take its content from the linker.
void add_file(record::Input& input, const char* path) {
  struct stat file {};
  const int descriptor = stat(path, &file) == 0 && S_ISREG(file.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
  if (descriptor < 0) return;
  std::array<char, 4096> block;
  for (ssize_t size = 0; (size = read(descriptor, block.data(), block.size())) > 0;)
    add_input(input, {block.data(), static_cast<std::size_t>(size)}, path);
  close(descriptor);
}

}  // namespace

int create_program(Call& /*call*/, const Real& real, void* out, void* source, void* name) {
  const int result = real();
  if (result == 0 && source != nullptr)
    add_input(drafts.add(*static_cast<void**>(out)).input, static_cast<const char*>(source), name);
  return result;
}

int compile_program(Call& call, const Real& real, void* program, int count, void* options) {
  const Compilation* draft = drafts.find(program);
  Compilation compilation = draft != nullptr ? *draft : Compilation{};
  set_options(compilation, options, std::max(count, 0));
  return run_noted(call, real, compilation);
}

int create_linker(Call& /*call*/, const Real& real, void* out, unsigned count, void* options) {
  const int result = real();
  if (result == 0) set_options(drafts.add(*static_cast<void**>(out)), options, count);
  return result;
}

int link_data(Call& call, const Real& real, void* linker, void* data, std::uint64_t size, void* name) {
  if (Compilation* draft = drafts.find(linker); draft != nullptr && data != nullptr)
    add_input(draft->input, {static_cast<const char*>(data), size}, name);
  return run_linker(call, real, linker);
}

int link_file(Call& call, const Real& real, void* linker, void* path) {
  if (Compilation* draft = drafts.find(linker); draft != nullptr && path != nullptr)
    add_file(draft->input, static_cast<const char*>(path));
  return run_linker(call, real, linker);
}

int run_linker(Call& call, const Real& real, void* linker) {
  const Compilation* draft = drafts.find(linker);
  return run_noted(call, real, draft != nullptr ? *draft : Compilation{});
}

int build_program(Call& call, const Real& real, void* program, void* options) {
  return link_programs(call, real, 1, static_cast<void*>(&program), options);
}

int link_programs(Call& call, const Real& real, unsigned count, void* programs, void* options) {
  Compilation compilation{};
  for (void* program : std::span(static_cast<void**>(programs), programs != nullptr ? count : 0))
    add_opencl_input(compilation.input, real, program);
  set_options(compilation, static_cast<void*>(&options), 1);
  return run_noted(call, real, compilation);
}

int wait_in_opencl(Call& call, const Real& real) {
  call.thread().note_site();
  return real();
}

}  // namespace cuhang::hooks
