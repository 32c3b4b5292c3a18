#include "dump/json.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "dump/error.hpp"
#include "dump/fields.hpp"
#include "dump/lookup.hpp"
#include "dump/words.hpp"

namespace cuhang::dump {
namespace {

// Writing keeps the order of the members. Reading must not: an ordered object costs a search for each key.
using Output = nlohmann::ordered_json;
using Input = nlohmann::json;

constexpr const char* format_name = "cuhang-dump";

template <class T, template <class...> class Template>
constexpr bool is = false;
template <template <class...> class Template, class... Arguments>
constexpr bool is<Template<Arguments...>, Template> = true;

template <class T>
constexpr bool is_struct = requires(T& value) {
  fields(value, [](const char*, auto&&) {});
};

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

// Gains a step of its path at each level that it passes on the way out.
struct Mismatch {
  std::string expected;
  std::string path;
};

void require(bool holds, const char* expected) {
  if (!holds) throw Mismatch{expected, ""};
}

template <class Read, class Step>
void within(Read read, Step step) {
  try {
    read();
  } catch (Mismatch& mismatch) {
    mismatch.path.insert(0, step());
    throw;
  }
}

template <class T>
void read(const Input& json, T&& target);

template <class T>
void read_elements(const Input& json, T& target) {
  require(json.is_array(), "an array");
  if constexpr (is<T, std::vector>) target.resize(json.size());
  require(json.size() == target.size(), "three numbers");
  for (std::size_t i = 0; i < target.size(); ++i) {
    within([&] { read(json[i], target[i]); }, [&] { return fmt::format("[{}]", i); });
  }
}

// A member that is absent keeps its default, so later releases can add members without a new schema version.
template <class T>
void read_members(const Input& json, T& target) {
  require(json.is_object(), "an object");
  fields(target, [&](const char* name, auto&& member) {
    const auto found = json.find(name);
    if (found == json.end() || found->is_null()) return;
    within([&] { read(*found, member); }, [&] { return fmt::format(".{}", name); });
  });
}

std::string_view text_of(const Input& json) {
  require(json.is_string(), "a string");
  return json.get_ref<const std::string&>();
}

std::uint64_t address_of(const Input& json) {
  const std::string_view text = text_of(json);
  require(text.starts_with("0x"), "an address");
  std::uint64_t address = 0;
  const auto [end, failure] = std::from_chars(text.begin() + 2, text.end(), address, 16);
  require(failure == std::errc() && end == text.end(), "an address");
  return address;
}

// Some tools write every number with a fraction.
template <class T>
T whole_number_of(const Input& json) {
  // A double would round the largest numbers out of range.
  if (json.is_number_unsigned() && std::in_range<T>(json.get<std::uint64_t>())) return json.get<T>();
  const double number = json.is_number() ? json.get<double>() : 0.5;
  require(number == std::floor(number) && number >= static_cast<double>(std::numeric_limits<T>::min()) &&
              number < static_cast<double>(std::numeric_limits<T>::max()) + 1,
          "a whole number in range");
  return json.get<T>();
}

template <class T>
void read(const Input& json, T&& target) {
  using Type = std::remove_cvref_t<T>;
  if constexpr (is_struct<Type>) {
    read_members(json, target);
  } else if constexpr (is<Type, std::optional>) {
    read(json, target.emplace());
  } else if constexpr (std::is_same_v<Type, std::string>) {
    target = text_of(json);
  } else if constexpr (is<Type, std::map>) {
    require(json.is_object(), "an object");
    for (const auto& item : json.items()) read(item.value(), target[item.key()]);
  } else if constexpr (requires { target.size(); }) {
    read_elements(json, target);
  } else if constexpr (std::is_enum_v<Type>) {
    const auto value = value_of<Type>(text_of(json));
    require(value.has_value(), "a word that this release knows");
    target = *value;
  } else if constexpr (std::is_same_v<Type, Hexadecimal>) {
    target.value = address_of(json);
  } else if constexpr (std::is_same_v<Type, Always>) {
    read(json, target.value);
  } else if constexpr (std::is_same_v<Type, bool>) {
    require(json.is_boolean(), "true or false");
    target = json.get<bool>();
  } else if constexpr (std::is_integral_v<Type>) {
    target = whole_number_of<Type>(json);
  } else {
    require(json.is_number(), "a number");
    target = json.get<double>();
  }
}

// Before parsing, because the parser would first spend memory on every level.
void refuse_deep_nesting(std::string_view text) {
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') quoted = !quoted;
    if (quoted && c == '\\') ++i;
    if (!quoted) depth += c == '[' || c == '{' ? 1 : c == ']' || c == '}' ? -1 : 0;
    if (depth > deepest_nesting)
      throw Error(fmt::format("not a cuhang dump: it nests deeper than {} levels", deepest_nesting));
  }
}

Input parse(std::string_view text) {
  if (text.empty()) throw Error("the file is empty");
  refuse_deep_nesting(text);
  try {
    return Input::parse(text.begin(), text.end());
  } catch (const Input::parse_error& error) {
    if (error.byte > text.size())
      throw Error(fmt::format("the dump is truncated: its JSON breaks off after {} bytes", text.size()));
    throw Error(fmt::format("not a cuhang dump, or a damaged one: byte {} is not valid JSON in UTF-8", error.byte));
  } catch (const Input::out_of_range&) {
    throw Error("not a cuhang dump, or a damaged one: it holds a number that is too large");
  }
}

void check_identity(const Input& json) {
  if (!json.is_object() || !json.contains("format") || json["format"] != format_name) {
    throw Error(fmt::format(R"(not a cuhang dump: it is JSON, but lacks "format": "{}")", format_name));
  }
  const auto version = json.find("schema_version");
  if (version != json.end() && version->is_number() && *version > schema_version) {
    throw Error(fmt::format(
        "the dump is from a newer cuhang: it has schema version {}, and cuhang {} reads up to {}; upgrade cuhang",
        version->dump(), CUHANG_VERSION, schema_version));
  }
  if (version == json.end() || *version != schema_version)
    throw Error("the dump is damaged: .schema_version is not valid");
  for (const char* name : {"process", "threads", "streams", "code"}) {
    if (!json.contains(name) || json[name].is_null())
      throw Error(fmt::format("the dump is damaged: .{} is missing", name));
  }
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
  for (const Thread& thread : dump.threads) check(thread.stack, dump.code.stacks, "stacks");
  for (const Child& child : dump.children) {
    for (const Thread& thread : child.threads) check(thread.stack, dump.code.stacks, "stacks");
  }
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
  return json.dump(-1, ' ', true, Output::error_handler_t::replace) + '\n';
}

std::string to_json(const JobVerdict& job, const std::vector<std::string>& paths) {
  Output groups = Output::array();
  for (const Lookalikes& group : job.groups)
    groups.push_back({{"ranks", group.ranks}, {"blamed", group.blamed}, {"example", paths[group.example]}});
  const Output json = {{"format", "cuhang-job"},        {"schema_version", schema_version},
                       {"verdict", write(job.verdict)}, {"job", write(job.job)},
                       {"processes", job.processes},    {"groups", groups},
                       {"absent", job.absent},          {"gaps", job.gaps}};
  return json.dump(-1, ' ', true, Output::error_handler_t::replace) + '\n';
}

Dump from_json(std::string_view text) {
  const Input json = parse(text);
  check_identity(json);
  Dump dump;
  try {
    read(json, dump);
  } catch (const Mismatch& mismatch) {
    throw Error(fmt::format("the dump is damaged: {} should be {}", mismatch.path, mismatch.expected));
  }
  check_references(dump);
  return dump;
}

}  // namespace cuhang::dump
