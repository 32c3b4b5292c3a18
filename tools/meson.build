subdir('dump')
