# spdlog and fmt are used header-only, so that the executable needs only glibc. Their pkg-config flags would link them.
foreach header : ['fmt/format.h', 'spdlog/logger.h', 'CLI/CLI.hpp']
  cpp.has_header(header, required: true)
endforeach
fmt_dep = declare_dependency(compile_args: '-DFMT_HEADER_ONLY')

subdir('dump')
subdir('diagnose')
subdir('render')
subdir('collect')
subdir('doctor')
subdir('redact')
subdir('cli')
