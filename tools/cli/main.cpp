// The command line.
#include <CLI/CLI.hpp>

#include "cli/library.hpp"
#include "cli/log.hpp"
#include "cli/output.hpp"
#include "cli/ps.hpp"
#include "cli/terminal.hpp"
#include "cli/verbs.hpp"
#include "record/settings.hpp"
#include "render/page.hpp"

namespace cuhang::cli {
namespace {

constexpr int failed = 1;
constexpr int misused = 2;

struct Options {
  std::vector<std::string> words;
  std::map<std::string, std::string> settings;
  Display display;
  Listing listing;
  pid_t pid = 0;
  std::string output;
  bool gpu = false;
  std::string target;
  bool wants_script = false;
  bool for_debugger = false;
  bool was_stuck = false;
  std::string program;
  std::string original;
  bool show_key = false;
  std::string patience = "30s";
};

std::string is_time(const std::string& text) {
  return record::parse_duration(text) ? "" : "\"" + text + "\" is not a time such as 30, 1.5s, 500ms or 5m";
}

void add_display(CLI::App& verb, Display& display) {
  verb.add_flag("--json", display.json, "Print the dump as JSON, with its verdict worked out afresh");
  verb.add_flag("-v,--verbose", display.verbose, "Fold nothing: every operation, frame, thread and recent call");
}

CLI::App* add_run(CLI::App& app, Options& options) {
  CLI::App* verb = app.add_subcommand("run", "Run a command under cuhang: cuhang run [OPTIONS] -- COMMAND...");
  const auto setting = [&](const char* option, const std::string& variable, const char* type, const std::string& help) {
    const auto keep = [&options, variable](const std::string& value) { options.settings[variable] = value; };
    return verb->add_option_function<std::string>(option, keep, help + " (" + variable + ")")->type_name(type);
  };
  setting("-t,--timeout", "CUHANG_TIMEOUT", "TIME", "Report a stall after this long")->check(is_time);
  setting("-k,--kill-after", "CUHANG_KILL_AFTER", "TIME", "End a process that has stalled this long")->check(is_time);
  setting("--idle-timeout", "CUHANG_IDLE_TIMEOUT", "TIME", "Also report when the GPU is given nothing for this long")
      ->check(is_time);
  setting("-d,--dir", "CUHANG_DIR", "FOLDER", "Where dumps go");
  setting("--on-dump", "CUHANG_ON_DUMP", "COMMAND", "Run this with the path of a dump that is stuck or failed");
  setting("--ignore-kernels", "CUHANG_IGNORE_KERNELS", "PATTERNS", "Kernels that are meant to run for ever");
  setting("--gpu-dump", "CUHANG_GPU_DUMP", "WAY", "Find a stuck kernel's line: attach, or core, which ends the program")
      ->check([](const std::string& text) {
        return record::parse_gpu_dump(text) ? "" : "\"" + text + "\" is not off, attach or core";
      });
  setting("--log", "CUHANG_LOG", "LEVEL", "debug, info, warn, error or off")->check([](const std::string& text) {
    return record::parse_log_level(text) ? "" : "\"" + text + "\" is not debug, info, warn, error or off";
  });
  return verb;
}

CLI::App* add_show(CLI::App& app, Options& options) {
  CLI::App* verb = app.add_subcommand("show", "Explain a dump, or the dumps of a job");
  verb->add_option("PATH", options.words,
                   "A dump, a GPU's core, or a folder to take the newest stall from; by default CUHANG_DIR");
  Display& display = options.display;
  add_display(*verb, display);
  const auto add_picture = [&](const char* option, std::string& file, const char* help) {
    const auto is_named = [](const std::string& name) {
      return name.empty() || (name.starts_with('-') && name != "-") ? "it needs a file's name, or -" : "";
    };
    verb->add_option(option, file, help)->type_name("FILE")->check(is_named)->excludes("--json");
  };
  add_picture("--html", display.html, "Write one web page that works offline; - is stdout");
  add_picture("--trace", display.trace, "Write a timeline for Perfetto; - is stdout");
  verb->callback([&display] {
    if (!display.html.empty() && display.html == display.trace)
      throw CLI::ValidationError("--html and --trace need a file each");
  });
  return verb;
}

CLI::App* add_redact(CLI::App& app, Options& options) {
  CLI::App* verb = app.add_subcommand("redact", "Make a copy of a dump that is safe to post");
  verb->add_option("DUMP", options.original, "A dump, or a folder with those of a job")->required();
  verb->add_option("-o,--output", options.output, "Where to write, instead of cuhang-redacted.json or cuhang-redacted/")
      ->type_name("PATH");
  verb->add_flag("--key", options.show_key, "Also print what each alias stands for. Keep that to yourself");
  return verb;
}

CLI::App* add_doctor(CLI::App& app, Options& options) {
  CLI::App* verb = app.add_subcommand("doctor", "Say why CUDA, or cuhang, would not work on this machine");
  verb->add_option("PROGRAM", options.program, "A program or library whose GPU code should fit this machine's GPUs");
  const auto is_not_zero = [](const std::string& text) {
    return record::parse_duration(text) == 0 ? "it must be above zero" : "";
  };
  verb->add_option("-t,--timeout", options.patience, "A step that takes this long has hung; by default 30 s")
      ->type_name("TIME")
      ->check(is_time)
      ->check(is_not_zero);
  return verb;
}

CLI::App* add_gdb(CLI::App& app, Options& options) {
  CLI::App* verb = app.add_subcommand("gdb", "Open cuda-gdb on the culprit: cuhang gdb PID|DUMP [-- OPTION...]");
  verb->add_option("TARGET", options.target, "A process, a dump or a GPU's core");
  verb->add_option("OPTION", options.words, "For the debugger");
  verb->add_flag("--init", options.wants_script,
                 "Print the definition of the debugger's cuhang command, for ~/.gdbinit");
  verb->add_flag("--inferior", options.for_debugger)->group("");
  verb->add_flag("--was-stuck", options.was_stuck)->group("");
  verb->callback([&options] {
    if (options.target.empty() && !options.wants_script && !options.for_debugger)
      throw CLI::RequiredError("PID or DUMP");
  });
  return verb;
}

int run_gdb(const Options& options) {
  if (options.wants_script) return print_debugger_script();
  return options.for_debugger ? report_to_debugger(options.was_stuck) : debug(options.target, options.words);
}

CLI::App* add_ps(CLI::App& app, Listing& listing) {
  CLI::App* verb = app.add_subcommand("ps", "List the watched processes on this machine, and their state");
  verb->add_option("PID", listing.pids, "Only these")->check(CLI::Range(1, 1 << 22).description(""));
  verb->add_flag("-w,--watch", listing.watch, "List them again every second");
  CLI::Option* json = verb->add_flag("--json", listing.json, "Print JSON");
  verb->add_flag("--prometheus", listing.prometheus, "Print metrics for Prometheus")->excludes(json);
  verb->add_flag("--check", listing.check, "Exit with status 1 if one is stuck or has faulted");
  verb->add_option("-t,--timeout", listing.timeout, "Call it stuck after this long; by default its CUHANG_TIMEOUT")
      ->type_name("TIME")
      ->check(is_time);
  return verb;
}

// CLI11 would take a later word of the command for an option or a verb of ours, so the command is cut off first.
std::vector<std::string> cut_command(std::vector<std::string>& words) {
  if (words.empty() || words.front() != "run") return {};
  auto word = words.begin() + 1;
  while (word != words.end() && word->starts_with('-') && *word != "--") {
    const bool value_follows = word->starts_with("--") ? word->find('=') == std::string::npos : word->size() == 2;
    word += value_follows && word + 1 != words.end() ? 2 : 1;
  }
  std::vector<std::string> command(word != words.end() && *word == "--" ? word + 1 : word, words.end());
  words.erase(word, words.end());
  return command;
}

// CLI11 does not break its lines. What a flag such as --version prints stays whole.
int answer(const CLI::App& app, const CLI::ParseError& error) {
  std::ostringstream out;
  std::ostringstream complaint;
  const int status = app.exit(error, out, complaint);
  print(error.get_name() == "CallForHelp" ? render::fitted(out.str()) : out.str());
  std::cerr << render::fitted(complaint.str());
  return status == 0 ? 0 : misused;
}

int dispatch(std::vector<std::string> words) {
  Options options;
  CLI::App app("Explains why a CUDA program hangs.", "cuhang");
  app.set_version_flag("--version", "cuhang " CUHANG_VERSION);
  const auto path_flag = [&](const char* flag, std::filesystem::path (*find)(), const char* help) {
    app.add_flag_callback(
        flag, [find] { throw CLI::CallForVersion(find().string(), 0); }, help);
  };
  path_flag("--library", find_library, "Print the path of libcuhang.so, for LD_PRELOAD");
  path_flag(
      "--include", [] { return find_header().parent_path(); }, "Print the folder of cuhang.h, for -I");
  app.require_subcommand(0, 1);
  const CLI::App* running = add_run(app, options);
  const CLI::App* showing = add_show(app, options);
  CLI::App* dumping = app.add_subcommand("dump", "Dump a live process now, or the record that a killed one left");
  dumping->add_option("PID", options.pid, "The process")->required()->check(CLI::Range(1, 1 << 22).description(""));
  dumping->add_option("-o,--output", options.output, "The file to write, instead of one in CUHANG_DIR")
      ->type_name("FILE");
  dumping->add_flag("--gpu", options.gpu, "Also attach cuda-gdb for a moment, for the line that each warp is on");
  add_display(*dumping, options.display);
  const CLI::App* debugging = add_gdb(app, options);
  const CLI::App* redacting = add_redact(app, options);
  const CLI::App* examining = add_doctor(app, options);
  const CLI::App* listing = add_ps(app, options.listing);
  const CLI::App* collecting = app.add_subcommand("collect")->group("");

  const std::vector<std::string> command = cut_command(words);
  try {
    std::reverse(words.begin(), words.end());
    app.parse(words);
    if (*running && command.empty()) throw CLI::RequiredError("A command to run");
  } catch (const CLI::ParseError& error) {
    return answer(app, error);
  }
  if (*running) return run(command, options.settings);
  if (*showing) return show(options.words, options.display);
  if (*dumping) return dump_process(options.pid, options.output, options.gpu, options.display);
  if (*debugging) return run_gdb(options);
  if (*redacting) return redact_dumps(options.original, options.output, options.show_key);
  if (*examining) return examine(options.program, record::parse_duration(options.patience).value_or(0));
  if (*listing) return list_processes(options.listing);
  if (*collecting) return collect_for_shim();
  std::cerr << render::fitted(app.help());
  return misused;
}

}  // namespace
}  // namespace cuhang::cli

int main(int count, char** arguments) {
  using namespace cuhang::cli;
  survive_closed_pipes();
  try {
    return dispatch({arguments + std::min(count, 1), arguments + count});
  } catch (const std::exception& error) {
    say(LogLevel::error, error.what());
    return failed;
  }
}
