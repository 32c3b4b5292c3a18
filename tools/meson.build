subdir('dump')
subdir('collect/native')
subdir('collect/python')
