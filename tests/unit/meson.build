unit_sources = files(
  'cause_test.cpp', 'compiler_test.cpp', 'host_test.cpp', 'job_test.cpp', 'job_waits_test.cpp', 'json_test.cpp',
  'launcher_test.cpp', 'machine_test.cpp', 'names_test.cpp', 'record_test.cpp', 'recorder_test.cpp',
  'redact_test.cpp', 'relay_test.cpp', 'report_test.cpp', 'settings_test.cpp', 'verdict_test.cpp', 'waits_test.cpp',
  'warps_test.cpp',
)
unit_test = executable(
  'unit_test',
  unit_sources, '../../shim/recorder/store.cpp', '../../tools/cli/relay.cpp',
  cpp_args: '-DSTORED_DUMPS="@0@"'.format(meson.current_source_dir() / 'dumps'),
  dependencies: [gtest_dep, dependency('nlohmann_json'), doctor_dep, redact_dep, fat_binary_dep],
  override_options: folder_options + 'optimization=0',
)
test('unit', unit_test, timeout: 300, suite: 'unit')
