subdir('record')
subdir('python')

call_tables = files('hooks/calls.table', 'hooks/compilers.table', 'hooks/nccl.table')
generated = custom_target(
  input: call_tables,
  output: ['wrappers.cpp', 'exports.map'],
  command: [python, files('../scripts/generate_wrappers.py'), '@INPUT@', '@OUTPUT@'],
  depend_files: files('../scripts/generate_wrappers.py'),
)

shim_args = ['-fno-exceptions', '-fno-rtti', '-fno-threadsafe-statics', '-fno-plt']

recorder_sources = files(
  'recorder/captures.cpp', 'recorder/communicators.cpp', 'recorder/failures.cpp', 'recorder/graph_entries.cpp',
  'recorder/graphs.cpp', 'recorder/kernels.cpp', 'recorder/leftovers.cpp', 'recorder/log.cpp', 'recorder/modules.cpp',
  'recorder/native_stack.cpp', 'recorder/no_fork.cpp', 'recorder/opening.cpp', 'recorder/record_file.cpp',
  'recorder/sites.cpp', 'recorder/store.cpp', 'recorder/streams.cpp', 'recorder/submission.cpp', 'recorder/thread.cpp',
)

shim_files = recorder_sources + files(
  'hooks/api.cpp', 'hooks/compile_calls.cpp', 'hooks/compiler_process.cpp', 'hooks/context_calls.cpp',
  'hooks/core_dump.cpp', 'hooks/crashes.cpp', 'hooks/dlsym.cpp', 'hooks/driver.cpp', 'hooks/driver_log.cpp',
  'hooks/failed_calls.cpp', 'hooks/getenv.cpp', 'hooks/gpu.cpp', 'hooks/graph_calls.cpp', 'hooks/launch_calls.cpp',
  'hooks/library.cpp', 'hooks/memory_calls.cpp', 'hooks/module_calls.cpp', 'hooks/nccl_calls.cpp', 'hooks/nvtx.cpp',
  'hooks/opencl_progress.cpp', 'hooks/prctl.cpp', 'hooks/queue_calls.cpp', 'hooks/rebinding.cpp', 'hooks/session.cpp',
  'hooks/start_failures.cpp', 'hooks/stream_calls.cpp', 'watchdog/attendant.cpp', 'watchdog/collector.cpp',
  'watchdog/occupancy.cpp', 'watchdog/prober.cpp', 'watchdog/suspicion.cpp', 'watchdog/thread_hold.cpp',
  'watchdog/watchdog.cpp',
)
shim_sources = shim_files + [generated]

shim_deps = [record_dep, python_walker_dep, dependency('threads'), cpp.find_library('dl', required: false)]

# It must never be unloaded, bring no C++ library into the host, and bind nothing lazily in a signal-blocked clone.
shim_link_args = [
  '-static-libstdc++', '-static-libgcc', '-Wl,--exclude-libs,ALL', '-Wl,-Bsymbolic', '-Wl,-z,now', '-Wl,-z,nodelete',
  '-Wl,--wrap=_Unwind_Find_FDE,--wrap=dl_iterate_phdr',
  '-Wl,--gc-sections', '-Wl,--version-script=' + generated[1].full_path(),
]
