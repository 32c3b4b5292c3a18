# spdlog and fmt are built from their headers, so that the executable needs only glibc. Their pkg-config flags would link them.
foreach header : ['fmt/format.h', 'spdlog/logger.h', 'CLI/CLI.hpp']
  cpp.has_header(header, required: true)
endforeach
fmt_dep = declare_dependency(
  link_with: static_library(
    'fmt', 'fmt.cpp',
    cpp_args: ['-fkeep-inline-functions', '-ffunction-sections'],
    override_options: ['optimization=0'],
  ),
)

subdir('dump')
subdir('diagnose')
subdir('render')
subdir('collect')
subdir('doctor')
subdir('redact')
subdir('cli')
