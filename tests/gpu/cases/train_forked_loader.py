# Data-loader workers are forked while another thread holds the data set's lock, so their copy is never released.
# The GPU is idle. The function bears the file's name, so that the culprit may give the user's frame by either.
# expect: host_stall train_forked_loader
# needs: torch
# env: CUHANG_IDLE_TIMEOUT=10
# shows-line: for batch in
import signal
import threading

import torch

index_lock = threading.Lock()
refreshing, forked = threading.Event(), threading.Event()


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 64

    def __getitem__(self, index):
        signal.alarm(100)  # A worker does not inherit its parent's.
        with index_lock:
            return torch.full((16,), float(index))


def refresh_index():
    with index_lock:
        refreshing.set()
        forked.wait()


def train_forked_loader(weights):
    threading.Thread(target=refresh_index).start()
    refreshing.wait()
    batches = iter(torch.utils.data.DataLoader(Samples(), 8, num_workers=2, multiprocessing_context="fork"))
    forked.set()
    for batch in batches:
        weights += batch.cuda().mean(0)


signal.alarm(90)
weights = torch.ones(16, device="cuda")
print(weights.sum().item(), flush=True)
train_forked_loader(weights)
