#include "collect/compiler_inputs.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "collect/jit_cache.hpp"
#include "collect/native/demangle.hpp"
#include "collect/native/lineage.hpp"
#include "collect/native/memory.hpp"
#include "collect/program_facts.hpp"
#include "collect/store_view.hpp"
#include "dump/lookup.hpp"
#include "record/compilers.hpp"

namespace cuhang::collect {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t largest_input = 256 << 20;

std::string first_kernel(std::string_view ptx) {
  constexpr std::string_view directive = ".entry ";
  constexpr std::size_t longest_name = 1000;
  const std::size_t at = ptx.find(directive);
  if (at == std::string_view::npos || ptx.find(".target ") > at) return "";
  const std::string_view rest = native::trim(ptx.substr(at + directive.size(), longest_name));
  return native::demangle(rest.substr(0, rest.find_first_of("( \t\r\n")));
}

dump::Source source_of(std::string name, std::string_view content) {
  return {std::move(name), first_kernel(content), content.size(), hash_text(record::hash_input(content))};
}

std::optional<std::string> read_file_of(pid_t pid, const fs::path& path) {
  const fs::path seen = native::proc_path(pid, path.is_absolute() ? "root" : "cwd") / path.relative_path();
  return native::read_regular_file(seen, largest_input);
}

bool is_input(const fs::path& word, std::string_view before) {
  constexpr std::array extensions = {".cu", ".ii", ".ptx", ".cubin", ".cpp", ".cc", ".c", ".bc", ".o"};
  const bool is_value = before == "-o" || before == "--output-file" || before.ends_with("_name");
  return !is_value && !word.native().starts_with('-') && std::ranges::count(extensions, word.extension()) != 0;
}

std::uint64_t argument_of(const dump::Call& call, std::initializer_list<std::string_view> names) {
  for (const dump::Argument& argument : call.arguments) {
    if (std::ranges::count(names, argument.name) != 0) return std::strtoull(argument.value.c_str(), nullptr, 0);
  }
  return 0;
}

std::uint64_t image_of(const dump::Call& call) { return argument_of(call, {"image", "code", "fatCubin", "data"}); }
std::uint64_t path_of(const dump::Call& call) { return argument_of(call, {"fname", "fileName", "path"}); }

// A library is compiled only when its first kernel is asked for, which a runtime does straight after loading it.
const dump::Call* loading_call(const dump::Thread& thread) {
  const auto has_code = [](const dump::Call& call) { return image_of(call) != 0 || path_of(call) != 0; };
  if (const dump::Call* call = dump::innermost_call(thread); call != nullptr && has_code(*call)) return call;
  const auto is_load = [&](const dump::Call& call) { return call.action == dump::Action::load && has_code(call); };
  if (std::ranges::count_if(thread.recent_calls, is_load) != 1) return nullptr;
  const auto load = std::ranges::find_if(thread.recent_calls, is_load);
  const bool is_lazy = load->name.starts_with("cuLibrary") &&
                       std::all_of(load, thread.recent_calls.end(),
                                   [](const dump::Call& call) { return call.action <= dump::Action::load; });
  return is_lazy ? &*load : nullptr;
}

// PTX text, a fat binary, or nvcc's wrapper around one.
std::string read_image(const native::Memory& memory, std::uint64_t address, std::uint64_t known_size) {
  constexpr std::uint32_t wrapper_magic = 0x466243b1;
  constexpr std::uint32_t fat_magic = 0xba55ed50;
  constexpr std::uint64_t fat_header_size = 16;
  const auto second_word = [&] { return memory.read<std::uint64_t>(address + 8).value_or(0); };
  if (memory.read<std::uint32_t>(address) == wrapper_magic) address = second_word();
  if (memory.read<std::uint32_t>(address) != fat_magic)
    return memory.read_string(address, known_size != 0 ? std::min(known_size, largest_input) : largest_input);
  std::string image(std::min(fat_header_size + second_word(), largest_input), '\0');
  image.resize(memory.read_some(address, image.data(), image.size()));
  return image;
}

// Those of CUjit_option that change the work to be done.
std::vector<std::string> jit_options(const dump::Call& call, const native::Memory& memory) {
  static const std::map<int, const char*> names = {{0, "MAX_REGISTERS"},        {1, "THREADS_PER_BLOCK"},
                                                   {7, "OPTIMIZATION_LEVEL"},   {9, "TARGET"},
                                                   {11, "GENERATE_DEBUG_INFO"}, {13, "GENERATE_LINE_INFO"}};
  constexpr std::uint64_t most = 64;
  const std::uint64_t keys = argument_of(call, {"options", "jitOptions"});
  const std::uint64_t values = argument_of(call, {"optionValues", "jitOptionsValues"});
  std::vector<std::string> options;
  for (std::uint64_t i = 0; i < std::min(argument_of(call, {"numOptions", "numJitOptions"}), most); ++i) {
    const auto name = names.find(memory.read<int>(keys + i * sizeof(int)).value_or(-1));
    const auto value = memory.read<std::uint32_t>(values + i * sizeof(void*));
    if (name != names.end() && value) options.push_back(fmt::format("CU_JIT_{}={}", name->second, *value));
  }
  return options;
}

}  // namespace

std::string hash_text(std::uint64_t hash) { return fmt::format("{:016x}", hash); }

void describe_command(dump::Compilation& compilation, pid_t pid) {
  const std::vector<std::string> words = native::command_of(pid);
  for (std::size_t i = 1; i < words.size(); ++i) {
    const auto content =
        !compilation.input && is_input(words[i], words[i - 1]) ? read_file_of(pid, words[i]) : std::nullopt;
    if (content) compilation.input = source_of(words[i], *content);
    if (!content) compilation.options.push_back(words[i]);
  }
}

void describe_jit(dump::Compilation& compilation, const dump::Dump& dump, const dump::Thread& thread, pid_t pid) {
  compilation.cache = jit_cache_of(dump.settings, pid);
  const dump::Call* call = loading_call(thread);
  if (call == nullptr) {
    if (thread.stack) compilation.architectures = architectures_on(dump.code, dump.code.stacks[*thread.stack], pid);
    return;
  }
  const native::Memory memory(pid);
  const std::string path = path_of(*call) != 0 ? memory.read_string(path_of(*call), PATH_MAX) : "";
  const std::string image = path.empty() ? read_image(memory, image_of(*call), argument_of(*call, {"size"}))
                                         : read_file_of(pid, path).value_or("");
  compilation.architectures = architectures_in(image);
  if (!image.empty()) compilation.input = source_of(path, image);
  if (call == dump::innermost_call(thread)) compilation.options = jit_options(*call, memory);
}

}  // namespace cuhang::collect
