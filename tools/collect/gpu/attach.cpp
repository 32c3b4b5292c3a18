#include "collect/gpu/attach.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "collect/errand.hpp"
#include "collect/gpu/debugger.hpp"
#include "collect/gpu/sighting.hpp"
#include "dump/error.hpp"
#include "dump/json.hpp"
#include "dump/names.hpp"
#include "dump/origins.hpp"
#include "dump/quantities.hpp"
#include "record/clock.hpp"

namespace cuhang::collect::gpu {
namespace {

using Extent = std::array<std::uint32_t, 3>;

constexpr int looks_taken = 3;
constexpr int most_misses = 5;
constexpr record::Nanoseconds between_looks = 100 * record::millisecond;
constexpr std::size_t most_stacks_asked = 200;
constexpr std::uint64_t most_threads = 1 << 22;

std::uint64_t number_in(const Value& value) {
  const bool is_hexadecimal = value.text.starts_with("0x");
  return native::parse_number(value.text.substr(is_hexadecimal ? 2 : 0), is_hexadecimal ? 16 : 10).value_or(0);
}

// "(4,1,1)".
Extent extent_in(const Value& value) {
  Extent extent{};
  const std::string inner = value.text.size() < 2 ? "" : value.text.substr(1, value.text.size() - 2);
  const auto parts = native::split(inner, ',');
  for (std::size_t axis = 0; axis < std::min(parts.size(), extent.size()); ++axis)
    extent[axis] = native::parse_number(parts[axis], 10).value_or(0);
  return extent;
}

class Session {
 public:
  Session(pid_t pid, const std::string& program, const std::vector<std::string>& environment)
      : pid_(pid), debugger_(pid, program, environment), places_([this](std::uint64_t at) { return module_at(at); }) {}

  // `is_wanted` says whether anyone still waits for the answer.
  dump::Dump run(const std::function<bool()>& is_wanted) && {
    debugger_.await_attach();
    await_stop();
    was_interrupted_ = false;  // It interrupts the program itself if the driver is busy.
    console("handle SIGSTOP nopass");
    dump::Dump sighting;
    // On a GPU that other processes share, a look can find no kernel although one is running.
    for (int looks = 0, misses = 0; is_wanted();) {
      read_kernels() ? ++looks : ++misses;
      if (looks == looks_taken || misses == most_misses) {
        if (misses == most_misses) grids_.clear();
        sighting.inside = summarise(sighting.code);
        break;
      }
      let_run();
    }
    debugger_.ask("-target-detach");
    if (was_interrupted_) kill(pid_, SIGINT);
    return sighting;
  }

 private:
  struct Grid {
    dump::RunningKernel kernel;
    std::vector<std::vector<Lanes>> looks;
    std::vector<Value> rows;  // Of the last look.
  };

  std::string console(const std::string& command) {
    return debugger_.ask("-interpreter-exec console \"" + command + "\"").text;
  }

  std::vector<Value> table(const std::string& command) {
    const Value answer = debugger_.ask(command);
    return answer.members.empty() ? std::vector<Value>{} : answer.members.front()["body"].members;
  }

  // Returns the signal.
  std::string await_stop() {
    const Value stop = debugger_.await_stop();
    if (stop["reason"].text.starts_with("exited")) throw Error("the program ended while cuda-gdb was attached");
    const std::string& signal = stop["signal-name"].text;
    // To go on from a GPU's exception would end the program.
    if (signal.starts_with("CUDA_EXCEPTION")) throw Error("a kernel faulted while cuda-gdb was attached");
    // It passes on every signal but this one.
    was_interrupted_ = was_interrupted_ || signal == "SIGINT";
    return signal;
  }

  // cuda-gdb's own interrupt is SIGINT, which a program may be waiting for. No program can see a SIGSTOP.
  void let_run() {
    debugger_.ask("-exec-continue");
    record::pause_for(between_looks);
    kill(pid_, SIGSTOP);
    try {
      while (await_stop() != "SIGSTOP") debugger_.ask("-exec-continue");
    } catch (const Error&) {
      kill(pid_, SIGCONT);  // Takes the signal back, which would otherwise stop the program after the detach.
      throw;
    }
  }

  // Returns whether it has found any.
  bool read_kernels() {
    auto earlier = std::exchange(grids_, {});
    for (const Value& row : table("-cuda-info-kernels")) {
      const std::pair key(static_cast<int>(number_in(row["device"])), number_in(row["grid"]));
      std::vector<Value> rows = table(fmt::format("-cuda-info-threads kernel {}", number_in(row["kernel"])));
      if (rows.empty()) continue;
      Grid& grid = grids_[key] = std::move(earlier[key]);
      const std::string& invocation = row["invocation"].text;
      grid.kernel = {.name = invocation.substr(0, std::min(invocation.find("(,args="), invocation.rfind('('))),
                     .device = key.first,
                     .grid_id = key.second,
                     .launch = {extent_in(row["gridDim"]), extent_in(row["blockDim"])}};
      grid.rows = std::move(rows);
      grid.looks.push_back(lanes_of(grid));
    }
    if (!grids_.empty()) return true;
    grids_ = std::move(earlier);
    return false;
  }

  // A row is a run of threads at one address, which may go on through several blocks.
  static std::vector<Lanes> lanes_of(const Grid& grid) {
    const dump::Launch& launch = grid.kernel.launch;
    const std::uint64_t block_size = dump::volume(launch.block);
    std::vector<Lanes> look;
    std::uint64_t total = 0;
    for (const Value& row : grid.rows) {
      Lanes lanes{count_through(extent_in(row["from_blockIdx"]), launch.grid),
                  count_through(extent_in(row["from_threadIdx"]), launch.block), 0, number_in(row["virtual_pc"])};
      std::uint64_t left = std::min(number_in(row["count"]), most_threads + 1);
      if ((total += left) > most_threads || left == 0 || lanes.thread >= block_size)
        throw Error("cuda-gdb's list of threads is not in a form that cuhang knows");
      for (; left != 0; left -= lanes.count) {
        lanes.count = std::min({left, block_size - lanes.thread, warp_size - lanes.thread % warp_size});
        look.push_back(lanes);
        lanes.thread = (lanes.thread + lanes.count) % block_size;
        lanes.block += lanes.thread == 0 ? 1 : 0;
      }
    }
    return look;
  }

  // cuda-gdb keeps each module in a file while it is attached. Its own frames leave out most of the inlined calls.
  std::unique_ptr<native::ElfFile> module_at(std::uint64_t address) {
    if (!addresses_asked_.insert(address).second) return nullptr;
    const std::string answer = console(fmt::format("info symbol {:#x}", address));
    const std::size_t path = answer.find(" of /");
    if (path == std::string::npos) return nullptr;
    const std::string file = answer.substr(path + 4, answer.find('\n', path) - path - 4);
    return files_read_.insert(file).second ? native::ElfFile::open(file) : nullptr;
  }

  // Of the first thread of the row. A stack that cannot be had must not cost the rest.
  std::vector<Value> frames_of(const Value& row) try {
    debugger_.ask(fmt::format("-cuda-focus-switch kernel {} block ({}) thread ({})", number_in(row["kernel"]),
                              fmt::join(extent_in(row["from_blockIdx"]), ","),
                              fmt::join(extent_in(row["from_threadIdx"]), ",")));
    return debugger_.ask("-stack-list-frames 0 63")["stack"].members;
  } catch (const Error&) {
    return {};
  }

  std::vector<std::uint64_t> callers_of(const Value& row) {
    std::vector<std::uint64_t> addresses;
    bool is_new = false;
    for (const Value& frame : frames_of(row)) {
      const std::uint64_t address = number_in(frame["addr"]);
      const bool is_next = addresses.empty() || addresses.back() != address;
      if (is_next) addresses.push_back(address);
      const std::uint64_t place = addresses.size() == 1 ? address : address - instruction_size;
      if (is_next) is_new = described_.insert(place).second;
      const auto line = static_cast<std::uint32_t>(number_in(frame["line"]));
      if (is_new)
        places_.fall_back(
            place, {.offset = place, .symbol = frame["func"].text, .file = frame["fullname"].text, .line = line});
    }
    if (!addresses.empty()) addresses.erase(addresses.begin());
    return addresses;
  }

  // Each stack takes two commands, so only the first and the last row at an address are asked. They must agree.
  void add_callers(Grid& grid) {
    std::map<std::uint64_t, std::pair<const Value*, const Value*>> ends;
    for (const Value& row : grid.rows) {
      ends.try_emplace(number_in(row["virtual_pc"]), &row, &row).first->second.second = &row;
    }
    std::map<std::uint64_t, std::vector<std::uint64_t>> callers;
    for (const auto& [address, rows] : ends) {
      if (++stacks_asked_ > most_stacks_asked) break;
      std::vector<std::uint64_t> first = callers_of(*rows.first);
      if (!first.empty() && (rows.first == rows.second || first == callers_of(*rows.second))) callers[address] = first;
    }
    for (Lanes& lanes : grid.looks.back()) lanes.callers = callers[lanes.address];
  }

  dump::Inside summarise(dump::Code& code) {
    dump::Inside inside{.approach = dump::Approach::attach};
    for (const Value& device : table("-cuda-info-devices"))
      inside.multiprocessors = std::max(inside.multiprocessors, static_cast<int>(number_in(device["num_sms"])));
    for (auto& [key, grid] : grids_) {
      add_callers(grid);
      const Lanes& first = grid.looks.back().front();
      const std::uint64_t outermost = first.callers.empty() ? first.address : first.callers.back() - instruction_size;
      const std::string symbol = places_.frames(outermost).back().symbol;
      if (dump::bare_name(symbol) == dump::bare_name(grid.kernel.name)) grid.kernel.name = symbol;
      places_.summarise(grid.kernel, std::move(grid.looks), code);
      inside.kernels.push_back(std::move(grid.kernel));
    }
    return inside;
  }

  pid_t pid_;
  Debugger debugger_;
  Places places_;
  std::map<std::pair<int, std::uint64_t>, Grid> grids_;  // Those of the last look.
  std::set<std::uint64_t> addresses_asked_;
  std::set<std::uint64_t> described_;
  std::set<std::string> files_read_;
  std::size_t stacks_asked_ = 0;
  bool was_interrupted_ = false;
};

// Out of reach of Ctrl-C, and holding none of the user's pipes open.
void stand_alone() {
  prctl(PR_SET_PDEATHSIG, 0);
  setsid();
  native::let_go_of_standard_streams();
}

}  // namespace

dump::Dump attach(pid_t pid, const std::string& debugger, const std::vector<std::string>& environment,
                  std::chrono::milliseconds deadline) {
  const auto end = std::chrono::steady_clock::now() + deadline;
  Errand errand([&, parent = getpid()] {
    stand_alone();
    const auto is_wanted = [&] { return getppid() == parent && std::chrono::steady_clock::now() < end; };
    return dump::to_json(Session(pid, debugger, environment).run(is_wanted), {});
  });
  if (errand.wait(deadline)) {
    if (dump::Dump sighting = dump::from_json(errand.result()); sighting.inside) return sighting;
  }
  errand.abandon();
  throw Error(fmt::format("cuda-gdb had not finished after {}, and is left to detach as soon as it can",
                          dump::duration_text(std::chrono::duration<double>(deadline).count())));
}

}  // namespace cuhang::collect::gpu
