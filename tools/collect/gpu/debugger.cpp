#include "collect/gpu/debugger.hpp"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "dump/error.hpp"

namespace cuhang::collect::gpu {
namespace {

constexpr int deepest_nesting = 16;

std::string_view take_until(std::string_view& text, std::string_view ends) {
  const std::string_view taken = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(taken.size());
  return taken;
}

char take_escape(std::string_view& text) {
  const std::string_view digits = text.substr(0, std::min<std::size_t>(text.find_first_not_of("01234567"), 3));
  const char letter = text.front();
  text.remove_prefix(std::max<std::size_t>(digits.size(), 1));
  if (!digits.empty()) return static_cast<char>(native::parse_number(digits, 8).value_or(0));
  return letter == 'n' ? '\n' : letter == 't' ? '\t' : letter;
}

// From after its opening quote.
std::string take_string(std::string_view& text) {
  std::string string(take_until(text, "\"\\"));
  while (text.size() > 1 && text.front() == '\\') {
    text.remove_prefix(1);
    string += take_escape(text);
    string += take_until(text, "\"\\");
  }
  text.remove_prefix(std::min<std::size_t>(text.size(), 1));
  return string;
}

// Up to and including the bracket that closes them.
std::vector<Value> take_members(std::string_view& text, int depth) {
  std::vector<Value> members;
  while (depth < deepest_nesting) {
    std::string_view name = take_until(text, "\"{}[]");
    if (text.empty()) break;
    const char opening = text.front();
    text.remove_prefix(1);
    if (opening == '}' || opening == ']') break;
    if (name.starts_with(',')) name.remove_prefix(1);
    Value& member = members.emplace_back(Value{std::string(take_until(name, "=")), "", {}});
    if (opening == '"') member.text = take_string(text);
    if (opening != '"') member.members = take_members(text, depth + 1);
  }
  return members;
}

}  // namespace

const Value& Value::operator[](std::string_view member) const {
  static const Value absent;
  const auto found = std::ranges::find(members, member, &Value::name);
  return found != members.end() ? *found : absent;
}

Value parse_line(std::string_view line) {
  Value value{std::string(take_until(line, ",\"")), "", {}};
  value.members = take_members(line, 0);
  value.text = value[""].text;
  return value;
}

// With no symbols of the host's libraries, attaching to PyTorch takes one second and not nine.
// cuda-gdb 13.0 can crash, and take the program along, if it resumes that between two commands. It does so after
// -target-attach and at the end of its input, but not while it starts.
Debugger::Debugger(pid_t target, const std::string& program, const std::vector<std::string>& environment) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail_with_errno("no socket could be made");
  socket_ = native::Descriptor(ends[0]);
  const native::Descriptor theirs(ends[1]);
  const std::string number = std::to_string(target);
  const std::array<const char*, 9> arguments = {
      program.c_str(), "-nx",  "-q", "--interpreter=mi2", "-iex", "set auto-solib-add off", "-p",
      number.c_str(),  nullptr};
  std::vector<const char*> variables(environment.size() + 1);
  std::ranges::transform(environment, variables.begin(), &std::string::c_str);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_adddup2(&actions, theirs.get(), stream);
  const int failure = posix_spawn(&pid_, program.c_str(), &actions, nullptr, const_cast<char**>(arguments.data()),
                                  const_cast<char**>(variables.data()));
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) fail_with_errno("cannot start " + program, failure);
}

Debugger::~Debugger() {
  send_line("-target-detach\n-gdb-exit");
  shutdown(socket_.get(), SHUT_WR);
  for (std::array<char, 4096> block{}; read(socket_.get(), block.data(), block.size()) > 0;) {
  }
  waitpid(pid_, nullptr, 0);
}

Value Debugger::next_line() {
  std::size_t end = unread_.find('\n');
  for (std::array<char, 1 << 14> block; end == std::string::npos;) {
    const ssize_t size = read(socket_.get(), block.data(), block.size());
    if (size < 0 && errno == EINTR) continue;
    if (size <= 0) throw Error("cuda-gdb ended early" + (last_words_.empty() ? "" : ": " + last_words_));
    unread_.append(block.data(), size);
    end = unread_.find('\n', unread_.size() - size);
  }
  Value line = parse_line(std::string_view(unread_).substr(0, end));
  if (end != 0 && std::string_view("^*=~&@(").find(unread_.front()) == std::string_view::npos)
    last_words_ = unread_.substr(0, end);
  if (line.name == "&" && !native::trim(line.text).empty()) last_words_ = line.text;
  unread_.erase(0, end + 1);
  if (line.name == "*stopped") stop_ = line;
  return line;
}

void Debugger::send_line(const std::string& command) {
  const std::string line = command + '\n';
  send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL);
}

// It reads no command until the attach is over.
void Debugger::await_attach() {
  while (!next_line().name.starts_with("(gdb)")) {
  }
  ask("-gdb-set confirm off");
  if (!stop_) throw Error("cuda-gdb could not attach: " + last_words_);
}

Value Debugger::ask(const std::string& command) {
  send_line(command);
  for (std::string printed;;) {
    Value answer = next_line();
    if (answer.name == "~") printed += answer.text;
    if (answer.name == "^error") throw Error("cuda-gdb says: " + answer["msg"].text);
    if (!answer.name.starts_with('^')) continue;
    answer.text = std::move(printed);
    return answer;
  }
}

// A failure to resume comes as a second answer.
Value Debugger::await_stop() {
  while (!stop_) {
    if (const Value line = next_line(); line.name == "^error") throw Error("cuda-gdb says: " + line["msg"].text);
  }
  Value stop = std::move(*stop_);
  stop_.reset();
  return stop;
}

}  // namespace cuhang::collect::gpu
