// How stacks are had where Linux keeps other processes out: the collector is helped from inside the process, and hands
// whole dumps to visitors. The program's memory never passes through the record, which any process of its user can
// read.
#pragma once

#include <array>
#include <cstdint>

namespace cuhang::record {

// Linux has no pid from here on. A visitor from another pid namespace adds this to its own, which would mean another
// process to the shim.
inline constexpr std::int32_t foreign_visitor = 1 << 22;

// The collector's call for an attendant.
struct Attendance {
  std::uint32_t wanted;         // Counts the calls.
  std::uint32_t refused;        // The last one that could not be met.
  std::array<char, 8> address;  // Of the collector's abstract socket.
};

// A visitor's request for a dump, and the JSON of that dump, a piece at a time.
struct Relay {
  std::uint32_t asked;  // Counts the requests. Only the newest is answered.
  std::uint32_t heard;
  std::uint64_t sent;      // The request's number, and in the lower half how many bytes there have been.
  std::uint64_t received;  // The same, once the visitor has copied them.
  std::uint32_t size;      // Of the whole.
  std::array<char, 1024> piece;
};

// What the collector asks of the attendant. The answer is any number of packets, and then an empty one.
struct Favour {
  enum class Kind : std::uint32_t {
    memory,        // Up to the first page that cannot be read.
    maps,          // These three are files of the thread's in /proc.
    syscall,       //
    wait_channel,  //
    hold,          // Pauses the thread if it runs the program's code soon, and gives its mcontext_t.
    release,       // One byte, if the thread was paused until now.
  };

  Kind kind;
  std::int32_t thread;
  std::uint64_t address;
  std::uint64_t size;
};

}  // namespace cuhang::record
