subdir('record')
subdir('python')

generated = custom_target(
  input: ['hooks/calls.table'],
  output: ['wrappers.cpp', 'exports.map'],
  command: [python, files('../scripts/generate_wrappers.py'), '@INPUT@', '@OUTPUT@'],
  depend_files: files('../scripts/generate_wrappers.py'),
)

shim_args = ['-fno-exceptions', '-fno-rtti', '-fno-threadsafe-statics', '-fno-plt']

recorder_sources = files(
  'x.cpp',
)

shim_sources = recorder_sources + files(
  'x.cpp',
) + [generated]

shim_deps = [record_dep, python_walker_dep, dependency('threads'), cpp.find_library('dl', required: false)]

# It must never be unloaded, bring no C++ library into the host, and bind nothing lazily in a signal-blocked clone.
shim_link_args = [
  '-static-libstdc++', '-static-libgcc', '-Wl,--exclude-libs,ALL', '-Wl,-Bsymbolic', '-Wl,-z,now', '-Wl,-z,nodelete',
  '-Wl,--gc-sections', '-Wl,--version-script=' + generated[1].full_path(),
]
