// Counts the code objects that are freed, so that an address in one can stand for a line of source.
//
// Python soon gives a freed code object's address to another, often along with the addresses of its names, and before
// 3.12 nothing in the two tells them apart. So the code type's destructor is wrapped. This one pointer is all that
// cuhang ever writes in an interpreter. It stays for the life of the process: the library must not be unloaded.
#pragma once

#include <span>

#include "python/build.hpp"

namespace cuhang::python::code_deaths {

// For the interpreter of this process. It needs no GIL, and does nothing the second time.
void watch(const Build& build);

// False once someone else has replaced the destructor: deaths may then go uncounted.
bool watching();

std::uint64_t total();

// A number that grows whenever a code object that covers one of these addresses is freed, and now and then when another
// one is.
std::uint64_t near(std::span<const Address> addresses);

}  // namespace cuhang::python::code_deaths
