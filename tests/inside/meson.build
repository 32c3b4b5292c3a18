inside_subject = executable(
  'subject', 'subject.cpp',
  link_with: fake_driver,
  link_args: program_link_args,
  dependencies: program_deps,
  override_options: program_options,
)

# Only so that it keeps compiling. scripts/fuzz links it with libFuzzer.
static_library('fuzz_core', 'fuzz_core.cpp', include_directories: root_includes, override_options: ['optimization=0'])
