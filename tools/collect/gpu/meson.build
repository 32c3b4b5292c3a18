gpu_sources = files(
  'attach.cpp', 'core_file.cpp', 'cubin.cpp', 'debugger.cpp', 'line_table.cpp', 'machine_code.cpp', 'sighting.cpp',
)
