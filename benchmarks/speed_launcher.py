"""Runs a command and writes its cost to a file: speed_launcher.py FILE CORES COMMAND...

A child's peak memory starts at its parent's, so the parent has to be this small process.
"""

import json
import os
import sys
import time

report, cores, *command = sys.argv[1:]
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(cores)])
for library in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "ITK_GLOBAL_DEFAULT_NUMBER_OF"):
    # On all cores, each program chooses its threads as it would for a user.
    os.environ.pop(f"{library}_THREADS", None)
    if cores == "1":
        os.environ[f"{library}_THREADS"] = "1"

started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
wall = time.perf_counter() - started
megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
with open(report, "w") as file:  # noqa: PTH123 - pathlib would add to every peak
    json.dump([wall, usage.ru_utime + usage.ru_stime, megabytes], file)
sys.exit(os.waitstatus_to_exitcode(status))
