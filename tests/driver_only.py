"""A preload that keeps a Dask worker out of every folder named ``driver-only``, even as root."""

import os
import sys

EVENTS = {"open", "os.mkdir", "os.rename", "os.remove", "os.symlink", "os.listdir", "os.scandir"}


def refuse(event, arguments):
    for each in arguments if event in EVENTS else ():
        if isinstance(each, str | bytes | os.PathLike) and "/driver-only" in os.fsdecode(each):
            raise PermissionError(f"A worker may not touch {each}")


def dask_setup(_worker):
    sys.addaudithook(refuse)
