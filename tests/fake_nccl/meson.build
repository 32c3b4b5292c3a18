fake_nccl = shared_library(
  'nccl', 'nccl.cpp',
  soversion: '2',
  link_with: fake_driver,
  dependencies: program_deps,
  override_options: program_options,
)

executable(
  'rank', 'rank.cpp',
  link_with: [fake_nccl, fake_driver],
  dependencies: program_deps,
  override_options: program_options,
)
