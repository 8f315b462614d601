"""What a program could change in the libraries that it shares with its user."""

import gc
import logging
import os
import sys
import warnings

import awkward as ak
import dask
import fsspec
import matplotlib as mpl
import numpy as np
import pyhf
import requests  # noqa: F401 - Its import adds warning filters, and a library imports it late.
import threadpoolctl

LIBRARIES = ("awkward", "coffea", "fsspec", "hist", "matplotlib", "numba", "pyhf", "uproot")


def _definitions():
    """Return the libraries' functions and classes, and those classes' methods and settings."""
    definitions = {}
    for module_name, module in list(sys.modules.items()):
        if module_name.partition(".")[0] not in LIBRARIES:
            continue
        for name, value in list(vars(module).items()):
            if callable(value):
                definitions[module_name, name] = id(value)
            if isinstance(value, type) and value.__module__ == module_name:
                for attribute, member in vars(value).items():
                    if callable(member) or isinstance(member, str):
                        definitions[module_name, name, attribute] = id(member)
    return definitions


def state():
    return _definitions() | {
        "behaviours": dict(ak.behavior),
        **{("rcParams", key): value for key, value in mpl.rcParams.items()},
        "pyhf": tuple(part.name for part in pyhf.get_backend()),
        "dask": repr(dask.config.config),
        "fsspec": repr(fsspec.config.conf),
        "numpy": (np.geterr(), np.get_printoptions()),
        "garbage": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "warnings": list(warnings.filters),
        "logging": (logging.root.level, list(logging.root.handlers)),
        "environment": set(os.environ.items()),
        **{pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()},
    }


def changes(before):
    after = state()
    return {
        key: (value, after.get(key)) for key, value in before.items() if after.get(key) != value
    }
