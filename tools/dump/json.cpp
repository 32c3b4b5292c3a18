#include "dump/json.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>

#include "dump/error.hpp"
#include "dump/json_reader.hpp"
#include "dump/limits.hpp"
#include "dump/lookup.hpp"
#include "dump/words.hpp"

namespace cuhang::dump {
namespace {

using Output = nlohmann::ordered_json;

constexpr const char* format_name = "cuhang-dump";
constexpr std::size_t most_memory_per_byte = 16;

template <class T>
Output write(const T& value);

template <class T>
void write_members(Output& object, const T& value) {
  fields(const_cast<T&>(value), [&]<class Member>(const char* name, const Member& member) {
    if constexpr (is<Member, std::optional>) {
      if (member) object[name] = write(*member);
    } else if constexpr (std::is_same_v<Member, std::string>) {
      if (!member.empty()) object[name] = member;
    } else {
      object[name] = write(member);
    }
  });
}

template <class T>
Output write(const T& value) {
  if constexpr (is_struct<T>) {
    Output object = Output::object();
    write_members(object, value);
    return object;
  } else if constexpr (is<T, std::vector>) {
    Output array = Output::array();
    for (const auto& element : value) array.push_back(write(element));
    return array;
  } else if constexpr (std::is_enum_v<T>) {
    return word_for(value);
  } else if constexpr (std::is_same_v<T, Hexadecimal>) {
    return fmt::format("{:#x}", value.value);
  } else if constexpr (std::is_same_v<T, Always>) {
    return value.value;
  } else {
    return value;
  }
}

std::string text_of(const Output& json) { return json.dump(-1, ' ', true, Output::error_handler_t::replace) + '\n'; }

// Takes the parser's events. A member that is absent or null keeps its default, and one that is unknown is passed
// over, so later releases can add members without a new schema version.
class Reader {
 public:
  using Type = Token::Type;

  Reader(Dump& dump, std::size_t size, bool only_head) : dump_(dump), size_(size), only_head_(only_head) {}

  bool null() { return take({}); }
  bool boolean(bool value) { return take({Type::boolean, value ? 1U : 0U}); }
  bool number_unsigned(std::uint64_t value) { return take({Type::natural, value, static_cast<double>(value)}); }
  bool number_integer(std::int64_t value) { return take({Type::number, 0, static_cast<double>(value)}); }
  bool number_float(double value, const std::string& /*text*/) { return take({Type::number, 0, value}); }
  bool string(const std::string& text) { return take({Type::string, 0, 0, text}); }
  static bool binary(const Output::binary_t& /*bytes*/) { return false; }
  bool start_object(std::size_t /*size*/) { return take({Type::object}); }
  bool start_array(std::size_t /*size*/) { return take({Type::array}); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool key(const std::string& key) {
    levels_[depth_ - 1].key = key;
    taken_ += key.size() + 3;
    return !only_head_ || depth_ != 1 || !has_head();
  }

  [[noreturn]] bool parse_error(std::size_t byte, const std::string& /*token*/, const Output::exception& error) const {
    constexpr int number_overflow = 406;
    if (error.id == number_overflow)
      throw Error("not a cuhang dump, or a damaged one: it holds a number that is too large");
    if (byte > size_) throw Error(fmt::format("the dump is truncated: its JSON breaks off after {} bytes", size_));
    throw Error(fmt::format("not a cuhang dump, or a damaged one: byte {} is not valid JSON in UTF-8", byte));
  }

  // What the file is comes before what is wrong inside it.
  void check() const {
    if (!has_format_)
      throw Error(fmt::format(R"(not a cuhang dump: it is JSON, but lacks "format": "{}")", format_name));
    if (version_ > schema_version) {
      throw Error(fmt::format(
          "the dump is from a newer cuhang: it has schema version {}, and cuhang {} reads up to {}; upgrade cuhang",
          version_, CUHANG_VERSION, schema_version));
    }
    if (version_ != schema_version) throw Error("the dump is damaged: .schema_version is not valid");
    for (const char* name : {"process", "threads", "streams", "code"}) {
      if (!present_.contains(name) && !(only_head_ && has_head()))
        throw Error(fmt::format("the dump is damaged: .{} is missing", name));
    }
    if (!damage_.empty()) throw Error("the dump is damaged: " + damage_);
  }

 private:
  struct Level {
    Slot slot;
    bool is_array = false;
    std::size_t count = 0;
    std::string key;
  };

  [[nodiscard]] bool has_head() const {
    return has_format_ && version_ != 0 && present_.contains("process") && present_.contains("job");
  }

  bool take(const Token& token) {
    taken_ += token.text.size() + 2;
    Slot slot = depth_ == 0 ? slot_for(dump_) : next_slot(levels_[depth_ - 1], token);
    if (slot.shape != nullptr && depth_ != 0 && levels_[depth_ - 1].is_array) charge(slot.shape->size);
    if (slot.shape != nullptr && !fits(slot.shape->take(slot, token))) slot = {};
    if (token.type < Type::object) return true;
    if (depth_ == levels_.size())
      throw Error(fmt::format("not a cuhang dump: it nests deeper than {} levels", deepest_nesting));
    Level& level = levels_[depth_++];
    level.slot = slot;
    level.is_array = token.type == Type::array;
    level.count = 0;
    return true;
  }

  // Two bytes of JSON can ask for a thread of a thousand. What cuhang writes needs a fraction of this.
  void charge(std::size_t bytes) {
    memory_ += bytes;
    if (memory_ > most_memory_per_byte * taken_ + (1 << 20))
      throw Error("not a cuhang dump, or a damaged one: it has long lists whose entries are all but empty");
  }

  Slot next_slot(Level& level, const Token& token) {
    const std::size_t index = level.count++;
    if (token.type == Type::null && !level.is_array) return {};
    if (depth_ == 1 && !level.is_array) note_member(level.key, token);
    return level.slot.shape != nullptr ? level.slot.shape->part(level.slot.target, level.key, index) : Slot();
  }

  void note_member(const std::string& key, const Token& token) {
    if (key == "format") has_format_ = token.text == format_name;
    if (key == "schema_version") version_ = token.number;
    present_.insert(key);
  }

  bool close() {
    const Level& level = levels_[--depth_];
    if (level.slot.shape != nullptr) fits(level.slot.shape->close(level.count));
    return true;
  }

  bool fits(const char* expected) {
    if (expected == nullptr || !damage_.empty()) return expected == nullptr;
    for (const Level& level : std::span(levels_).first(depth_))
      damage_ += level.is_array ? fmt::format("[{}]", level.count - 1) : "." + level.key;
    damage_ += fmt::format(" should be {}", expected);
    return false;
  }

  Dump& dump_;
  std::size_t size_;
  bool only_head_;
  std::array<Level, deepest_nesting> levels_;
  std::size_t depth_ = 0;
  std::size_t memory_ = 0;
  std::size_t taken_ = 0;  // Roughly the bytes so far, without blanks.
  bool has_format_ = false;
  double version_ = 0;
  std::set<std::string> present_;
  std::string damage_;  // The first that was met.
};

Dump read(std::string_view text, bool only_head) {
  if (text.empty()) throw Error("the file is empty");
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    throw Error("the file is in UTF-16, as PowerShell's > writes it; convert it with: iconv -f UTF-16 -t UTF-8");
  Dump dump;
  Reader reader(dump, text.size(), only_head);
  Output::sax_parse(text.begin(), text.end(), &reader);
  reader.check();
  return dump;
}

void check_references(Dump& dump) {
  const auto check = [](std::optional<std::size_t> index, const auto& table, const char* name) {
    if (index && *index >= table.size())
      throw Error(fmt::format("the dump is damaged: .code.{} has no entry {}", name, *index));
  };
  for (const Frame& frame : dump.code.frames) check(frame.module, dump.code.modules, "modules");
  for (const Stack& stack : dump.code.stacks) {
    for (const std::size_t frame : stack) check(frame, dump.code.frames, "frames");
  }
  const auto check_thread = [&](const Thread& thread) {
    check(thread.stack, dump.code.stacks, "stacks");
    if (thread.exception) check(thread.exception->stack, dump.code.stacks, "stacks");
  };
  std::ranges::for_each(dump.threads, check_thread);
  for (const Child& child : dump.children) std::ranges::for_each(child.threads, check_thread);
  for_each_site(dump, [&](std::optional<std::size_t> stack) { check(stack, dump.code.stacks, "stacks"); });
  for (const Stream& stream : dump.streams) {
    if (!std::ranges::is_sorted(stream.operations, {}, &Operation::sequence)) {
      throw Error(fmt::format("the dump is damaged: the operations of stream {} are out of order", stream.id));
    }
  }
}

}  // namespace

std::string to_json(const Dump& dump, const Verdict& verdict) {
  Output json = {{"format", format_name}, {"schema_version", schema_version}, {"verdict", write(verdict)}};
  write_members(json, dump);
  return text_of(json);
}

std::string to_json(const JobVerdict& job, const std::vector<std::string>& paths) {
  Output groups = Output::array();
  for (const Lookalikes& group : job.groups)
    groups.push_back({{"ranks", group.ranks}, {"blamed", group.blamed}, {"example", paths[group.example]}});
  const Output json = {{"format", "cuhang-job"},        {"schema_version", schema_version},
                       {"verdict", write(job.verdict)}, {"job", write(job.job)},
                       {"processes", job.processes},    {"groups", groups},
                       {"absent", job.absent},          {"gaps", job.gaps}};
  return text_of(json);
}

std::string to_json(const std::vector<Status>& processes) {
  Output rows = Output::array();
  for (const Status& process : processes) {
    rows.push_back({{"pid", process.pid},
                    {"program", process.program},
                    {"state", word_of(process.condition)},
                    {"progress_age", process.progress_age},
                    {"unfinished_operations", process.unfinished_operations},
                    {"kernel_launches", process.kernel_launches},
                    {"allocated_bytes", process.allocated_bytes},
                    {"verdict", write(process.verdict)}});
    if (process.job) rows.back()["job"] = write(*process.job);
  }
  return text_of({{"processes", rows}});
}

Dump from_json(std::string_view text) {
  Dump dump = read(text, false);
  check_references(dump);
  check_limits(dump);
  return dump;
}

Head head_from_json(std::string_view text) {
  Dump dump = read(text, true);
  return {std::move(dump.process), std::move(dump.job)};
}

}  // namespace cuhang::dump
