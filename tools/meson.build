missing = []
foreach package, header : {
  'libunwind-dev': 'libunwind.h', 'libdw-dev': 'elfutils/libdw.h', 'zlib1g-dev': 'zlib.h', 'libbz2-dev': 'bzlib.h',
  'liblzma-dev': 'lzma.h', 'libspdlog-dev': 'spdlog/logger.h', 'libfmt-dev': 'fmt/format.h',
  'nlohmann-json3-dev': 'nlohmann/json.hpp', 'libcli11-dev': 'CLI/CLI.hpp',
}
  missing += cpp.has_header(header) ? [] : package
endforeach
if missing.length() != 0
  error('Some libraries are missing. Install a ready wheel or tarball, or on Debian and Ubuntu run: apt install', ' '.join(missing))
endif

# spdlog and fmt are built from their headers, so that the executable needs only glibc. Their pkg-config flags would link them.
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
