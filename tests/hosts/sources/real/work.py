import os
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

signal.signal(signal.SIGUSR1, lambda *_: print("signal", file=sys.stderr))
os.kill(os.getpid(), signal.SIGUSR1)
with ProcessPoolExecutor(2) as pool:
    print(sum(pool.map(abs, range(100))), subprocess.getoutput("echo child"))
sys.exit(3)
