#include <fmt/format.h>
#include <sys/utsname.h>

#include "cli/environment.hpp"
#include "cli/library.hpp"
#include "cli/output.hpp"
#include "cli/shelf.hpp"
#include "collect/machine.hpp"
#include "collect/reading.hpp"
#include "doctor/cuda.hpp"
#include "doctor/installation.hpp"
#include "doctor/needs.hpp"
#include "doctor/program.hpp"
#include "render/machine.hpp"

namespace cuhang::cli {
namespace {

using namespace doctor;
using std::chrono::nanoseconds;

// Prints each check as it comes, since the next may take until its deadline.
class Chart {
 public:
  void add(const Check& check) {
    constexpr std::array words = {"ok", "note", "FAILED", "HUNG", "skipped"};
    render::Page page;
    const std::string lead =
        fmt::format("{:<7} {:<17} ", words.at(static_cast<std::size_t>(check.outcome)), check.name);
    page.prose(lead, check.text);
    page.prose(fmt::format("{:>{}}", "fix: ", lead.size()), check.advice);
    print_page(page.text());
    if (trouble_.empty() && check.outcome == Outcome::failed) trouble_ = check.name + " failed";
    if (trouble_.empty() && check.outcome == Outcome::hung) trouble_ = check.name + " hung";
  }

  [[nodiscard]] int close() const {
    print(trouble_.empty() ? "\nCUDA and cuhang work here.\n" : "\nStart with the first problem: " + trouble_ + ".\n");
    return trouble_.empty() ? 0 : 1;
  }

 private:
  std::string trouble_;
};

Check describe(const dump::Machine& machine) {
  utsname system{};
  uname(&system);
  const std::string board = render::board_text(machine);
  return {"machine", Outcome::ok,
          fmt::format("Linux {} {}{}{}", system.release, system.machine, board.empty() ? "" : ", ", board)};
}

Progress check_cuda(Chart& chart, nanoseconds patience) {
  const dump::Machine machine = collect::read_machine();
  chart.add(describe(machine));
  const Trial trial = try_driver(std::nullopt, patience);
  const bool started = trial.ending == Ending::finished;
  const Installation installation{"/", machine, library_file(trial.progress), started};
  chart.add(check_library(trial));
  chart.add(check_kernel_module(installation));
  chart.add(check_device_nodes(installation));
  chart.add(check_init(trial));
  // A child for each, so that one sick GPU does not hide the others.
  for (int gpu = 0; started && gpu < trial.progress.gpu_count; ++gpu) {
    for (const Check& check : check_gpu(try_driver(gpu, patience), gpu)) chart.add(check);
  }
  chart.add(check_kernel_log(collect::read_machine()));
  return trial.progress;
}

void check_cuhang(Chart& chart, nanoseconds patience) {
  const auto folder = std::filesystem::absolute(collect::text_in(own_settings().directory)).lexically_normal();
  const auto check_dumps = [&] { return check_dump_folder(folder, Shelf::fallback_directory(own_variable("TMPDIR"))); };
  chart.add(in_child("cuhang library", patience, [] { return check_preload(find_library()); }));
  chart.add(in_child("cuhang record", patience, check_record));
  chart.add(in_child("cuhang collector", patience, [] { return check_collector(find_library()); }));
  chart.add(in_child("cuhang stacks", patience, check_stacks));
  chart.add(in_child("cuhang dumps", patience, check_dumps));
}

}  // namespace

int examine(const std::string& program, record::Nanoseconds timeout) {
  const std::string path = program.empty() ? "" : doctor::find_program(program, own_variable("PATH"));
  Chart chart;
  const Progress driver = check_cuda(chart, nanoseconds(timeout));
  for (const Check& check : path.empty() ? std::vector<Check>{} : check_program(path, driver)) chart.add(check);
  check_cuhang(chart, nanoseconds(timeout));
  return chart.close();
}

}  // namespace cuhang::cli
