"""Python finalises while daemon threads go on launching, and a destructor launches from the finalising thread."""

import ctypes
import os
import threading
import time

from probe import without_gil as probe


class LaunchesLate:
    def __del__(self, site=probe.probe_site, write=os.write):
        write(1, site())


probe.probe_known()
flags = [ctypes.c_int() for _ in range(2)]
for began in flags:
    threading.Thread(target=probe.probe_spin, args=(ctypes.byref(began),), daemon=True).start()
while not all(began.value for began in flags):
    time.sleep(0.001)
late = LaunchesLate()
