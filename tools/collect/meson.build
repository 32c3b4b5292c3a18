subdir('gpu')
subdir('native')
subdir('python')

collect_sources = files(
  'arguments.cpp', 'compilations.cpp', 'compiler_inputs.cpp', 'crash.cpp', 'errand.cpp', 'exchange_reader.cpp',
  'fat_binary.cpp', 'glimpse.cpp', 'graph_reader.cpp', 'guidance.cpp', 'history.cpp', 'jit_cache.cpp', 'kernel_log.cpp',
  'launcher.cpp', 'machine.cpp', 'motion.cpp', 'program_facts.cpp', 'reading.cpp', 'record_mapping.cpp', 'stacks.cpp',
  'store_view.cpp', 'surroundings.cpp', 'survey.cpp', 'watch.cpp', 'work_reader.cpp',
)
collect_parts = [dump_dep, native_dep, collect_python_dep, record_dep]
collect_dep = declare_dependency(
  dependencies: collect_parts,
  link_with: static_library('collect', collect_sources, gpu_sources, dependencies: collect_parts, override_options: folder_options),
)
