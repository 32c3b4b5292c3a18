// For cases that load their own module: await_word(int* word, int value) spins until they match, for two minutes.
#pragma once

inline constexpr char await_word_ptx[] = R"(
.version 7.0
.target sm_75
.address_size 64
.visible .entry await_word(.param .u64 word, .param .u32 value) {
  .reg .u64 address, now, deadline;
  .reg .u32 seen, wanted;
  .reg .pred waiting;
  ld.param.u64 address, [word];
  ld.param.u32 wanted, [value];
  mov.u64 deadline, %globaltimer;
  add.u64 deadline, deadline, 120000000000;
again:
  ld.volatile.u32 seen, [address];
  mov.u64 now, %globaltimer;
  setp.ne.u32 waiting, seen, wanted;
  setp.lt.and.u64 waiting, now, deadline, waiting;
  @waiting bra again;
  ret;
}
)";
