#include "child.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <fstream>
#include <stdexcept>
#include <thread>

#include "collect/native/system_call.hpp"

namespace cuhang::collect::native {
namespace {

void require(bool condition, const std::string& what) {
  if (!condition) throw std::runtime_error("could not " + what);
}

pid_t spawn(std::array<std::string, 3> words, const Descriptor& input, const Descriptor& socket) {
  posix_spawn_file_actions_t actions{};
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, socket.get(), STDOUT_FILENO);
  const std::array<char*, 4> arguments = {words[0].data(), words[1].data(), words[2].data(), nullptr};
  pid_t pid = 0;
  const int error = posix_spawn(&pid, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  require(error == 0, "start " + words[0]);
  return pid;
}

}  // namespace

std::filesystem::path built(const std::string& name) { return std::filesystem::canonical(SUBJECT_FOLDER) / name; }

void wait_until(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!condition()) {
    require(std::chrono::steady_clock::now() < deadline, "see the awaited condition");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void wait_until_in(pid_t tid, const std::string& system_call) {
  wait_until([&] {
    const auto entry = read_kernel_entry(tid);
    return entry && system_call_name(*entry) == system_call;
  });
}

Child::Child(const std::string& mode, const std::string& argument, const std::string& program) {
  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0, "make a socket");
  socket_ = Descriptor(ends[0]);
  const Descriptor output(ends[1]);
  const bool needs_socket = mode == "in_timed_recv";
  require((needs_socket ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data())
                        : pipe2(ends.data(), O_CLOEXEC)) == 0,
          "make its input");
  input_ = Descriptor(ends[1]);
  pid_ = spawn({program, mode, argument}, Descriptor(ends[0]), output);
  greeting_ = receive_number();
}

Child::~Child() {
  if (reaped_) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Child::release() const { require(write(input_.get(), "x", 1) == 1, "release the subject"); }

int Child::receive_number() const {
  int number = 0;
  require(recv(socket_.get(), &number, sizeof number, MSG_WAITALL) == sizeof number, "hear from the subject");
  return number;
}

std::size_t Child::drain() const {
  std::array<char, 1 << 16> buffer{};
  std::size_t total = 0;
  for (ssize_t count = 0; (count = read(socket_.get(), buffer.data(), buffer.size())) > 0;) total += count;
  return total;
}

int Child::exit_status() {
  int status = 0;
  wait_until([&] { return waitpid(pid_, &status, WNOHANG) == pid_; });
  reaped_ = !WIFSTOPPED(status);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

ScratchFolder::ScratchFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "cuhang-native-XXXXXX";
  require(mkdtemp(pattern.data()) != nullptr, "make a scratch folder");
  path_ = std::filesystem::canonical(pattern);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::vector<dump::Frame> resolve_frames(pid_t pid, const std::vector<Address>& addresses) {
  dump::Code code;
  CodeTable table(code);
  const auto stacks = Symbolizer(pid, table).resolve({addresses});
  std::vector<dump::Frame> frames;
  for (const std::size_t index : stacks.at(0)) frames.push_back(code.frames.at(index));
  return frames;
}

std::string names_in(const std::string& module, pid_t pid, const std::vector<Address>& addresses) {
  std::vector<Address> wanted = addresses;
  std::erase_if(wanted, [&](const Address& address) { return !address.path.ends_with("/" + module); });
  std::string names;
  for (const dump::Frame& frame : resolve_frames(pid, wanted)) {
    if (!names.empty()) names += " < ";
    names += frame.symbol.empty() ? "?" : frame.symbol;
  }
  return names;
}

unsigned line_holding(const std::string& path, const std::string& text) {
  std::ifstream file(path);
  unsigned number = 1;
  for (std::string line; std::getline(file, line); ++number) {
    if (line.find(text) != std::string::npos) return number;
  }
  return 0;
}

}  // namespace cuhang::collect::native
