"""How per-sample code is compiled, and cached on disk.

Nothing uses fast-math: a sample gives the same bits alone as inside a vectorised block, which is what
makes a live sensor and a whole-log run agree exactly.
"""

import ctypes
import gc
import hashlib
import inspect
import logging
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, update_wrapper
from pathlib import Path
from typing import Any, TypeVar, cast, get_args

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, Flags
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate
from numba.extending import lower_builtin

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so reference counting (_nrt) would only cost time.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
# For closures, array expressions, `literally` and `literal_unroll`.
_NEEDLESS_PASSES = (
    "inline_closure_likes",
    "nopython_rewrites",
    "find_literally",
    "literal_unroll",
    "LiteralPropagation",
)
_ANYTHING = (types.VarArg(types.Any),)
_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^from feeler\.([\w.]+) import (\([^)]*|.*)", re.MULTILINE)

# Numba spells out all arguments' types at each pass over a function, and a record's runs to many pages.
types.Record.__repr__ = cache(types.Record.__repr__)


@cache
def _read(source: Path) -> tuple[bytes, list[Path]]:
    """Return a source file's digest, and the files of feeler that it imports."""
    text, imported = source.read_bytes(), list[Path]()
    for module, names in _IMPORT.findall(text):
        path = _PACKAGE.joinpath(*module.decode().split("."))
        paths = [path / name for name in re.findall(r"\w+", names.decode())] if path.is_dir() else [path]
        imported += filter(Path.exists, (path.with_suffix(".py") for path in paths))
    return hashlib.sha256(text).digest(), imported


class _SourceCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, keyed on every file that a kernel's module imports and not on that module alone."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        sources = [Path(function.__code__.co_filename)]
        for source in sources:
            sources += (path for path in _read(source)[1] if path not in sources)
        self._cache_file._source_stamp = [_read(source)[0] for source in sources]

    def load_overload(self, *key: Any) -> Any:
        if (found := super().load_overload(*key)) is None:
            logging.getLogger(__name__).info("compiling, on the first run only")
        return found


class _Compiler(Compiler):  # type: ignore[misc]
    """Numba's compiler, without the work that kernels have no use for."""

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [own for own in pipeline.passes if own[0].name() not in _NEEDLESS_PASSES]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        # Compiling makes millions of objects, and looking for garbage among them took a tenth of its time.
        usual = gc.get_threshold()
        gc.set_threshold(usual[0] and 200_000, *usual[1:])
        try:
            return super().compile_extra(function)
        finally:
            gc.set_threshold(*usual)


class _Fragment(JITCodeLibrary):  # type: ignore[misc]
    """The code of an inlined function, which is optimised and turned into machine code in a kernel alone.

    Numba would do both for each function, with all that it calls, and so again at each level of calls.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def kernel(function: Function, **options: bool) -> Function:
    """Compile a function for Python to call, and cache it on disk."""
    compiled = numba.njit(nogil=True, pipeline_class=_Compiler, **_OPTIONS, **options)(function)
    with suppress(RuntimeError):  # With no folder to write to, it is compiled anew in each process.
        compiled._cache = _SourceCache(function)
    return cast(Function, compiled)


def _compile_fragment(function: Callable[..., Any], *kinds: Any) -> Any:
    flags, contexts = Flags(), (cpu_target.typing_context, cpu_target.target_context)
    cpu_target.options.parse_as_flags(flags, _OPTIONS | {"nopython": True, "forceinline": True})
    flags.no_compile = flags.no_cpython_wrapper = True
    library = _Fragment(contexts[1].codegen(), function.__qualname__)
    return _Compiler(*contexts, library, kinds, None, flags, {}).compile_extra(function)


def operation(
    function: Any, result_of: Callable[..., Any], emit: Callable[..., Any], *patterns: tuple[Any, ...]
) -> Any:
    """Let compiled code call `function`, and return its Numba type.

    Args:
        function: What is called.
        result_of: Takes the arguments' types, and gives the result's; or None to leave the call to others.
        emit: Writes the call's code, from Numba's context, builder, signature and arguments.
        patterns: The types of arguments that `emit` is for.
    """

    def generic(template: Any, kinds: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        return None if keywords or (result := result_of(*kinds)) is None else result(*kinds)

    for pattern in patterns:
        lower_builtin(function, *pattern)(emit)
    # With a target, it is tried before Numba's own meanings, which are slow to fail.
    members = {"key": function, "generic": generic, "metadata": {"target": "cpu"}}
    return types.Function(type(function.__name__, (AbstractTemplate,), members))


def inlined(function: Function) -> Function:
    """Compile a function into the kernels that call it. Called from Python, it is a kernel of its own."""
    fragment = cache(partial(_compile_fragment, function))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        compiled = fragment(*signature.args)
        context.add_linking_libs([compiled.library])
        return context.call_internal(builder, compiled.fndesc, signature, arguments)

    entry = cache(partial(kernel, function))
    outer = update_wrapper(partial(lambda *arguments: entry()(*arguments)), function)
    kind = operation(function, lambda *kinds: fragment(*kinds).signature.return_type, emit, _ANYTHING)
    vars(outer).update(_numba_type_=kind)
    return cast(Function, outer)


@cache
def _kind_of(hint: Any) -> Any:
    """Return Numba's type for the annotation of a record, or of rows of records."""
    return _kind_of(*get_args(hint))[::1] if get_args(hint) else numba.from_dtype(hint.dtype)


class Deferred:
    """A part of a kernel that many runs never reach. It is compiled and cached apart, on request.

    Its arguments are annotated as records or rows of records, and it returns nothing. Compiled code that
    reaches it before `load` raises `RuntimeError`.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self._function, self._address = function, ctypes.c_void_p()
        self._kernel: Any = kernel(function, no_cpython_wrapper=True)
        # A cached caller finds the address by name, since it differs from process to process.
        self._symbol = f"{function.__module__}.{function.__qualname__}.address"
        binding.add_symbol(self._symbol, ctypes.addressof(self._address))
        self._numba_type_ = operation(function, self._result_of, self._emit, _ANYTHING)

    def __call__(self, *arguments: Any) -> None:
        """Refuse a call from Python."""
        raise TypeError(f"only compiled code can call {self._function.__name__}.")

    def load(self) -> None:
        """Compile it, or read it from the cache, unless that is done."""
        if not self._address:
            compiled = self._kernel.get_compile_result(types.void(*self._kinds()))
            self._address.value = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)

    def _kinds(self) -> tuple[Any, ...]:
        return tuple(
            _kind_of(own.annotation) for own in inspect.signature(self._function).parameters.values()
        )

    def _result_of(self, *kinds: Any) -> Any:
        return types.void if kinds == self._kinds() else None

    def _emit(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        calls = context.call_conv
        pointer = calls.get_function_type(types.void, signature.args).as_pointer()
        slot = builder.module.globals.get(self._symbol) or ir.GlobalVariable(
            builder.module, pointer, self._symbol
        )
        address = builder.load(slot)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, address)):
            calls.return_user_exc(builder, RuntimeError, (f"{self._function.__name__} is not loaded.",))
        status, _ = calls.call_function(builder, address, types.void, signature.args, arguments)
        with cgutils.if_unlikely(builder, status.is_error):
            calls.return_status_propagate(builder, status)


def bound(compiled: Any, *arguments: Any) -> Callable[[], Any]:
    """Return a kernel tied to its arguments, which saves working out their types at each call."""
    return partial(compiled.compile(tuple(map(numba.typeof, arguments))), *arguments)
