"""Usage: replay.py STEM LOG OPTION... PID.

Stands in for cuda-gdb, by the recording STEM.mi.xz, and refuses any other command.
With LOG.hold in place, the attach does not complete. With LOG.refuse, it fails as under Yama. With LOG.lose, the
module that it points to is not there.
"""

import lzma
import os
import re
import signal
import sys
import time
from pathlib import Path


def without_address(command):
    """All the code is in one module."""
    return re.sub(r"symbol 0x\w+", "symbol", command)


stem, log = Path(sys.argv[1]), Path(sys.argv[2])
module = log.with_suffix(".cubin")
if not log.with_suffix(".lose").exists():
    module.write_bytes(lzma.decompress(stem.with_suffix(".cubin.xz").read_bytes()))
text = lzma.decompress(stem.with_suffix(".mi.xz").read_bytes()).decode()
text = re.sub(r" of /tmp/cuda-dbg/[^\\]+", f" of {module}", text)
opening, *exchanges = re.split(r"^> ", text, flags=re.M)
answers = {}
for exchange in exchanges:
    command, _, answer = exchange.partition("\n")
    answers.setdefault(without_address(command), []).append(answer)

pid = sys.argv[-1]
log.write_text(f"attach {pid}\n")
while log.with_suffix(".hold").exists():
    time.sleep(0.02)
if log.with_suffix(".refuse").exists():
    opening, answers = '&"ptrace: Operation not permitted.\\n"\n(gdb)\n', {"-gdb-set confirm off": ["^done\n"]}
print(opening, end="", flush=True)

for line in sys.stdin:
    with log.open("a") as file:
        file.write(line)
    command = line.strip()
    left = answers.get(without_address(command), ['^error,msg="not in the recording"\n'])
    answer = left.pop(0) if len(left) > 1 else left[0]
    if command == "-exec-continue":
        # A real debugger would take the SIGSTOP that ends the run.
        print("^running", flush=True)
        answer = answer.partition("^running\n")[2]
        while Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "T":
            time.sleep(0.01)
        os.kill(int(pid), signal.SIGCONT)
    print(answer, end="", flush=True)
