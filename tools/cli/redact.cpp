#include "redact/redact.hpp"

#include <fmt/format.h>

#include "cli/log.hpp"
#include "cli/output.hpp"
#include "diagnose/diagnose.hpp"
#include "dump/error.hpp"
#include "dump/files.hpp"
#include "dump/words.hpp"
#include "render/page.hpp"

namespace cuhang::cli {
namespace {

namespace fs = std::filesystem;

// Returns the copy's verdict.
dump::Verdict redact_file(const fs::path& from, const fs::path& to, redact::Aliases& aliases) {
  dump::Dump original = dump::load(from);
  const dump::Kind kind = diagnose::diagnose(original).kind;
  const dump::Dump copy = redact::redacted(std::move(original), aliases);
  dump::Verdict verdict = diagnose::diagnose(copy);
  if (verdict.kind != kind) {
    say(LogLevel::warn, fmt::format("{}: the verdict {} rests on something private; the copy's is {}", from.string(),
                                    dump::word_for(kind), dump::word_for(verdict.kind)));
  }
  dump::save(to, copy, verdict);
  // Which of a job's stalls is the newest is told by its files' times.
  std::error_code unknown;
  if (fs::is_regular_file(from, unknown)) fs::last_write_time(to, fs::last_write_time(from, unknown), unknown);
  return verdict;
}

// The files' own names hold the host's and the program's. Returns how many could not be read.
std::size_t redact_folder(const fs::path& from, const fs::path& to, redact::Aliases& aliases, render::Page& page) {
  const std::vector<fs::path> files = dump::list(from);
  if (files.empty()) throw Error(from.string() + ": there is no dump in this folder");
  std::error_code failure;
  if (fs::create_directory(to, failure); failure) fail_with_errno("cannot make " + to.string(), failure.value());
  if (!fs::is_empty(to, failure)) throw Error(to.string() + " is not empty; remove it, or name another folder with -o");
  std::size_t written = 0;
  for (const fs::path& file : files) {
    try {
      redact_file(file, to / fmt::format("dump-{}.json", written + 1), aliases);
      ++written;
    } catch (const Error& error) {
      say(LogLevel::error, error.what());
    }
  }
  page.line(fmt::format("{}: {} of {} dumps redacted", to.string(), written, files.size()));
  return files.size() - written;
}

}  // namespace

int redact_dumps(const std::string& path, const std::string& output, bool show_key) {
  std::error_code absent;
  const bool is_folder = fs::is_directory(path, absent);
  const fs::path target = !output.empty() ? output : is_folder ? "cuhang-redacted" : "cuhang-redacted.json";
  if (fs::equivalent(path, target, absent)) throw Error("the copy would replace " + path + "; name another with -o");
  redact::Aliases aliases;
  render::Page page;
  std::size_t failures = 0;
  if (is_folder) {
    failures = redact_folder(path, target, aliases, page);
  } else {
    const dump::Verdict verdict = redact_file(path, target, aliases);
    page.line(fmt::format("{}: {} {}", target.string(), dump::word_for(verdict.kind), verdict.culprit));
  }
  page.verbatim("Read it before you post it: cuhang show -v " + render::quoted(target.string()));
  if (show_key) {
    page.gap();
    for (const auto& [alias, name] : aliases.key()) page.line(fmt::format("{:<16} {}", alias, name));
  }
  print(page.text());
  return failures == 0 ? 0 : 1;
}

}  // namespace cuhang::cli
