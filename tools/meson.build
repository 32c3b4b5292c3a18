subdir('dump')
subdir('collect/native')
