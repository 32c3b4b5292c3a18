// Two threads take two mutexes in opposite orders.
#include <latch>
#include <mutex>
#include <thread>

#include "program.hpp"

namespace bank {

std::mutex accounts;
std::mutex ledger;
std::latch both_hold_one(2);

void audit() {
  const std::lock_guard first(ledger);
  both_hold_one.arrive_and_wait();
  const std::lock_guard second(accounts);
}

void transfer() {
  const std::lock_guard first(accounts);
  both_hold_one.arrive_and_wait();
  say("ready");
  const std::lock_guard second(ledger);
}

}  // namespace bank

int main() {
  const std::jthread auditor(bank::audit);
  bank::transfer();
}
