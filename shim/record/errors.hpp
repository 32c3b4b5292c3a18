// The driver's results that decide what cuhang does.
#pragma once

namespace cuhang::record {

// A fault on the GPU. It ends all work in its context, and every later call there returns it.
constexpr bool is_fault(int result) {
  return result == 214 || result == 220 || result == 226 || result == 700 || result == 702 || result == 710 ||
         (result >= 714 && result <= 719) || result == 721;
}

// The program's GPU code does not suit this GPU or this driver.
constexpr bool is_unfit_code(int result) {
  return result == 200 || result == 209 || result == 218 || result == 221 || result == 222 || result == 223;
}

}  // namespace cuhang::record
