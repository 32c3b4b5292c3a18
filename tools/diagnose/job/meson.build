job_sources = files(
  'culprits.cpp', 'cycle.cpp', 'digest.cpp', 'judge.cpp', 'meetings.cpp', 'mismatch.cpp', 'missing.cpp', 'roll.cpp',
  'same_kernel.cpp', 'standing.cpp',
)
