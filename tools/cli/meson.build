cli_dep = declare_dependency(
  sources: files(
    'aftermath.cpp', 'alerts.cpp', 'attaching.cpp', 'collect.cpp', 'command.cpp', 'confines.cpp', 'doctor.cpp',
    'dump.cpp', 'environment.cpp', 'gathering.cpp', 'gdb.cpp', 'gpu_core.cpp', 'job_stall.cpp', 'library.cpp',
    'log.cpp', 'main.cpp', 'neighbours.cpp', 'occasions.cpp', 'output.cpp', 'pictures.cpp', 'progress_bar.cpp',
    'ps.cpp', 'redact.cpp', 'relay.cpp', 'roster.cpp', 'run.cpp', 'run_reports.cpp', 'shelf.cpp', 'show.cpp',
    'stall_folder.cpp', 'stall_inside.cpp', 'stall_keeper.cpp', 'subject.cpp', 'supervisor.cpp', 'taking.cpp',
    'teller.cpp', 'terminal.cpp',
  ),
  compile_args: ['-DSPDLOG_FMT_EXTERNAL', '-DCUHANG_LIBRARY_FOLDER="../@0@"'.format(get_option('libdir'))],
  dependencies: [diagnose_dep, render_dep, collect_dep, doctor_dep, redact_dep],
)
