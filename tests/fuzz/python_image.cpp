#include "python_image.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "collect/python/exceptions.hpp"
#include "collect/python/exports.hpp"
#include "collect/python/gil.hpp"
#include "collect/python/stack.hpp"

namespace cuhang {
namespace {

const fuzz::Image* image_in_use = nullptr;

bool has_page(std::uint64_t page) {
  const auto line = image_in_use->lines.lower_bound(page);
  return page != 0 && line != image_in_use->lines.end() && line->first - page < fuzz::page_size;
}

void copy_from_page(std::uint64_t address, std::uint8_t* out, std::size_t size) {
  std::fill_n(out, size, 0);
  auto line = image_in_use->lines.lower_bound(address - address % fuzz::line_size);
  for (; line != image_in_use->lines.end() && line->first <= address + size - 1; ++line) {
    const std::uint64_t from = std::max(line->first, address);
    const std::size_t skipped = from - line->first;
    std::memcpy(out + (from - address), &line->second[skipped],
                std::min(fuzz::line_size - skipped, address + size - from));
  }
}

std::string text_of(const std::vector<collect::python::PythonFrame>& frames) {
  std::string text;
  for (const auto& frame : frames) text += frame.file + frame.function + std::to_string(frame.line) + '\n';
  return text;
}

std::string text_of(const std::optional<collect::python::PythonException>& exception) {
  return exception ? exception->type + exception->message + text_of(exception->frames) : "";
}

}  // namespace

// Stands in for the C library's, through which the readers see another process.
extern "C" ssize_t process_vm_readv(pid_t /*pid*/, const iovec* local, unsigned long /*local_count*/,
                                    const iovec* remote, unsigned long /*remote_count*/,
                                    unsigned long /*flags*/) noexcept {
  const auto address = reinterpret_cast<std::uint64_t>(remote->iov_base);
  std::size_t done = 0;
  while (done < local->iov_len) {
    const std::size_t offset = (address + done) % fuzz::page_size;
    const std::uint64_t page = address + done - offset;
    if (image_in_use->on_missing_page && !has_page(page)) image_in_use->on_missing_page(page);
    if (!has_page(page)) break;
    const std::size_t count = std::min(local->iov_len - done, fuzz::page_size - offset);
    copy_from_page(address + done, static_cast<std::uint8_t*>(local->iov_base) + done, count);
    done += count;
  }
  return static_cast<ssize_t>(done);
}

std::string fuzz::read_interpreter(const Image& image) {
  using namespace collect::python;
  if (!image.lines.contains(0)) return "";
  image_in_use = &image;
  const auto subject = std::bit_cast<Subject>(image.lines.at(0));
  static const collect::native::Memory memory(getpid());
  const Exports exports(memory, {.begin = subject.module_begin, .bias = subject.module_bias});
  const Build build = python::identify(memory, [&](std::string_view name) { return exports.find(name); });
  if (build.support != python::Support::supported) return "";

  std::vector<collect::native::ThreadSnapshot> threads(subject.threads.size());
  for (std::size_t i = 0; i < threads.size(); ++i) threads[i].thread.id = subject.threads[i];
  const States states = read_states(memory, build, threads);
  std::string found = std::to_string(read_gil_use(memory, build.layout, states, {}).holders.size());
  for (const ThreadState& state : states.threads) {
    const PythonStack stack = read_stack(memory, build, state.address);
    found += text_of(stack.frames) + stack.note + text_of(handled_exception(memory, build, state.address));
  }
  return found + text_of(unhandled_exception(memory, build));
}

}  // namespace cuhang
