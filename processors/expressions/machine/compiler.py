"""Compiles LLVM's language for this processor, and keeps the result in memory and on disk."""

import ctypes
import hashlib
import os
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from .code import FUNCTION

CACHE_VARIABLE = "RAREFIND_CACHE"
Function = Callable[[bytes], int]
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p)
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_LOCK = threading.Lock()
_FUNCTIONS: dict[str, Function] = {}


class _Compiler:
    """Has its own context and engine, so that numba's are left as they are."""

    def __init__(self) -> None:
        import llvmlite.binding as llvm  # noqa: PLC0415

        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        self._llvm, self._context = llvm, llvm.create_context()
        triple, cpu, features = llvm.get_process_triple(), llvm.get_host_cpu_name(), ""
        with suppress(RuntimeError):  # Not every system tells them.
            features = llvm.get_host_cpu_features().flatten()
        self.target = f"{llvm.llvm_version_info} {triple} {cpu} {features}"
        self._machine, for_engine = (
            llvm.Target.from_triple(triple).create_target_machine(cpu, features, opt=2, jit=True)
            for _ in range(2)
        )
        self._engine = llvm.create_mcjit_compiler(self._module(""), for_engine)

    def _module(self, text: str) -> Any:
        module = self._llvm.parse_assembly(text, self._context)
        module.triple, module.data_layout = self._machine.triple, str(self._machine.target_data)
        return module

    def translate(self, text: str) -> bytes:
        """Return an object file."""
        # An event's lists are too short to gain from unrolled or vectorised loops.
        options = self._llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_unrolling = options.loop_vectorization = options.loop_interleaving = False
        passes = self._llvm.create_pass_builder(self._machine, options)
        with self._module(text) as module:
            module.verify()
            passes.getModulePassManager().run(module, passes)
            return bytes(self._machine.emit_object(module))

    def load(self, machine_code: bytes, name: str) -> Function:
        """Return a function of an object file."""
        self._engine.add_object_file(self._llvm.ObjectFileRef.from_data(machine_code))
        self._engine.finalize_object()
        return _SIGNATURE(self._engine.get_function_address(name))


_compiler = cache(_Compiler)


def compiled(text: str) -> Function:
    """Return the function of a module, which takes its packed arguments and releases the GIL."""
    with _LOCK:
        compiler = _compiler()
        name = "k" + hashlib.sha256(f"{compiler.target}\n{text}".encode()).hexdigest()[:40]
        if name not in _FUNCTIONS:
            machine_code = _read(name)
            if machine_code is None:
                machine_code = compiler.translate(text.replace(FUNCTION, name))
                _write(name, machine_code)
            _FUNCTIONS[name] = compiler.load(machine_code, name)
        return _FUNCTIONS[name]


def _folder() -> Path:
    if chosen := os.environ.get(CACHE_VARIABLE):
        return Path(chosen).expanduser() / "kernels"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rarefind" / "kernels"


def _checksum(name: str, machine_code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + machine_code).digest()


def _read(name: str) -> bytes | None:
    """Return stored code, unless it is damaged or another user could have written it."""
    with suppress(OSError, RuntimeError), (_folder() / name).open("rb") as file:
        status, content = os.fstat(file.fileno()), file.read()
        checksum, machine_code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        is_private = status.st_uid == os.getuid() and not status.st_mode & 0o022
        if is_private and checksum == _checksum(name, machine_code):
            return machine_code
    return None


def _write(name: str, machine_code: bytes) -> None:
    """Store code if that is possible. Path.home() raises a RuntimeError if there is no home."""
    with suppress(OSError, RuntimeError):
        folder = _folder()
        folder.mkdir(parents=True, exist_ok=True)
        handle, temporary = tempfile.mkstemp(dir=folder, suffix=".part")
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(_checksum(name, machine_code) + machine_code)
            Path(temporary).replace(folder / name)
        finally:
            Path(temporary).unlink(missing_ok=True)
