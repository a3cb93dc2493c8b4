"""The extension module. Contexts, models and pools are opaque objects."""

from typing import Any

from ._tensors import Array, NativeInfo

_Plan = tuple[list[tuple[str, str, str, str, int, int, float, float]], int]
_Port = tuple[NativeInfo, str, list[int] | None, list[str | None], int]
_Call = tuple[int, bytes, list[NativeInfo], list[NativeInfo]]

VERSION: str
TYPE_NAMES: tuple[str, ...]

def context(device: str, threads: int, isa: str | None, /) -> object:
    """Makes a context."""

def describe_context(context: object, /) -> tuple[int, str]:
    """A context's thread count and instruction set."""

def load(context: object, source: bytes, is_path: bool, optimize: bool, fast_math: bool, resizable: bool, /) -> object:
    """Loads a model."""

def signatures(model: object, /) -> list[tuple[str, list[_Port], list[_Port]]]:
    """Each signature's name, inputs and outputs. The first is the main graph."""

def metadata(model: object, /) -> list[tuple[str, bytes]]:
    """A model's named bytes."""

def file(model: object, /) -> bytes | None:
    """The bytes that a model was loaded from, if it has them."""

def pool(model: object, /) -> object:
    """Makes a pool of sessions with one state."""

def operators() -> list[tuple[Any, ...]]:
    """The fields of each tg_op_info."""

def validate(kind: int, parameters: bytes, inputs: list[NativeInfo], outputs: list[NativeInfo], /) -> list[NativeInfo]:
    """Checks an operator, and describes its outputs."""

def configure(context: object, call: _Call, constants: list[Array | None], /) -> object:
    """Makes a model of one operator."""

class Runner:
    def run(self, /, *inputs: Any, **named: Any) -> list[Array]:
        """Runs the model on inputs given in order, by name, or as one dict of names.

        Returns a list of new arrays, in the order of `outputs`.
        """

    def cancel(self) -> None:
        """Ends with an error the runs that other threads have in progress. Later runs are spared."""

    def reset_state(self) -> None:
        """Gives the model's variables their initial values again."""

    def save_state(self) -> bytes:
        """The model's variables, as bytes."""

    def restore_state(self, state: bytes, /) -> None:
        """Takes back what `save_state` gave, on any model of the same file."""

    def _attach(self, pool: object, signature: int, resizable: bool, timeout: float, /) -> None: ...
    def _plan(self) -> _Plan: ...
    def _run_and_describe(self, /, *inputs: Any) -> tuple[list[Array], list[NativeInfo]]: ...
    def _prepare(self, /, *inputs: Any, **named: Any) -> list[NativeInfo]: ...
    def _profile(self, /, *inputs: Any, **named: Any) -> _Plan: ...
