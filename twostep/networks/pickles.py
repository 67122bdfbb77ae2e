"""Read files written by `torch.save` without torch and without running anything that they name.

A pickle may name any callable. Here a name is never imported: the few that rebuild tensors and containers
are answered with this module's own functions, and every other becomes an `Inert` that only records.
"""

import io
import math
import pickle
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from twostep.base.errors import TwostepError, blaming
from twostep.base.files import MAX_MODEL_BYTES, refuse_oversized
from twostep.networks.pickle_limits import check_expansion, check_opcodes

MAX_PACKING = 100  # times smaller than its content that a file may be
_LEGACY_START = pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2)[2:-1]  # torch's magic number
_MAX_REPEATED = 2**22  # elements by which `expand` may make a tensor larger than its storage
_STORAGE_TYPES = {
    "BFloat16Storage": "<u2",
    "BoolStorage": "?",
    "ByteStorage": "u1",
    "CharStorage": "i1",
    "DoubleStorage": "<f8",
    "FloatStorage": "<f4",
    "HalfStorage": "<f2",
    "IntStorage": "<i4",
    "LongStorage": "<i8",
    "ShortStorage": "<i2",
}


class Inert:
    """Stands in for any pickled object. `kind` is its class's name and `state` its attributes."""

    kind = ""
    state: Any = None

    def __init__(self, *_arguments: Any, **_keywords: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, _key: Any, _value: Any) -> None:
        """Subclasses of dict are filled this way."""

    def extend(self, _items: Any) -> None:
        """Subclasses of list are filled this way."""

    def get(self, attribute: str) -> Any:
        """A torch module's attribute, parameter, buffer or child, or None."""
        state = self.state if isinstance(self.state, dict) else {}
        tables = [state, *(state.get(table, {}) for table in ("_parameters", "_buffers", "_modules"))]
        return next((table[attribute] for table in tables if attribute in table), None)

    def at(self, path: str) -> Any:
        """The part at a dotted path such as `model.3.conv.weight`."""
        part = self
        for attribute in path.split("."):
            if not isinstance(part, Inert) or (part := part.get(attribute)) is None:
                raise ValueError(f"it has no {path}")
        return part

    def array(self, path: str, *shape: int) -> np.ndarray:
        """The tensor at a dotted path, which must have this shape."""
        found = part.shape if isinstance(part := self.at(path), np.ndarray) else "no tensor"
        if found != shape:
            raise ValueError(f"{path} should have the shape {shape}, but the file holds {found}")
        return part

    def tensors(self, prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
        """A torch module's state dict."""
        for table in ("_parameters", "_buffers", "_modules"):
            for name, part in (self.get(table) or {}).items():
                if isinstance(part, Inert):
                    yield from part.tensors(f"{prefix}{name}.")
                elif part is not None:
                    yield prefix + name, part


def read_torch_file(path: Path) -> Any:
    """The saved object, with NumPy arrays for tensors and `Inert` for everything but plain data."""
    refuse_oversized(path)
    with path.open("rb") as file:
        start = file.read(32)
    with blaming(path, "the checkpoint is damaged or cut short"):
        if start.startswith(b"PK"):
            return _read_zipped(path)
        if _LEGACY_START in start:
            return _read_legacy(path)
    raise TwostepError(f"{path}: not a PyTorch checkpoint")


def _read_zipped(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > min(MAX_MODEL_BYTES, MAX_PACKING * path.stat().st_size):
            raise ValueError(f"it would unpack to {unpacked:,} bytes")
        folder = archive.namelist()[0].partition("/")[0]
        storages = _Storages(unpacked)
        content = _unpickle(io.BytesIO(archive.read(f"{folder}/data.pkl")), storages)
        for key in storages.arrays:
            storages.fill(key, archive.read(f"{folder}/data/{key}"))
    return content


def _read_legacy(path: Path) -> Any:
    """The layout before torch 1.6: three header pickles, the content, the storages' keys, then their data."""
    stream, storages = io.BytesIO(path.read_bytes()), _Storages(path.stat().st_size)
    *_headers, content, keys = (_unpickle(stream, storages) for _ in range(5))
    for key in keys:
        stream.read(8)  # the element count, known already
        storages.fill(key, stream.read(storages.sizes[key]))
    return content


class _Storages:
    """Flat arrays that tensors are views of. They are made when named, and filled after unpickling."""

    def __init__(self, byte_limit: int) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.sizes: dict[str, int] = {}
        self._bytes_left = byte_limit
        self._bfloat16: set[str] = set()

    def declare(self, kind: str, key: str, length: int) -> np.ndarray:
        if key not in self.arrays:
            dtype = np.dtype(_STORAGE_TYPES[kind])
            self.sizes[key] = length * dtype.itemsize
            self._bytes_left -= self.sizes[key]
            if self._bytes_left < 0:
                raise ValueError("its tensors are larger than the file")
            if kind == "BFloat16Storage":
                self._bfloat16.add(key)
                dtype = np.dtype("<f4")
            self.arrays[key] = np.zeros(length, dtype)
        return self.arrays[key]

    def fill(self, key: str, data: bytes) -> None:
        array = self.arrays[key]
        if len(data) != self.sizes[key]:
            raise ValueError(f"tensor {key} has {len(data):,} of its {self.sizes[key]:,} bytes")
        if key in self._bfloat16:  # the upper half of a float32
            array.view("<u2")[1::2] = np.frombuffer(data, "<u2")
        else:
            array[:] = np.frombuffer(data, array.dtype)


class _Mapping(dict[Any, Any]):
    """An OrderedDict, whose pickled attributes are not needed."""

    def __setstate__(self, _state: Any) -> None:
        pass


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, storages: _Storages) -> None:
        super().__init__(stream, encoding="latin1")
        self._storages = storages

    def find_class(self, module: str, name: str) -> Any:
        # Each answer is a new object, since a pickle can also set attributes on what it is given.
        match module, name:
            case "collections", "OrderedDict":
                return lambda *items: _Mapping(*items)
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda storage, offset, shape, strides, *_: _view(storage, offset, shape, strides)
            case "torch._utils", "_rebuild_parameter" | "_rebuild_parameter_with_state":
                return lambda tensor, *_: tensor
        return type("Inert", (Inert,), {"kind": name})

    def persistent_load(self, reference: Any) -> Any:
        if reference[0] == "module":  # old files store a class's source beside it
            return reference[1]
        _, storage_type, key, _device, length, *_ = reference
        return self._storages.declare(storage_type.kind, key, length)


def _view(storage: np.ndarray, offset: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> np.ndarray:
    """Unlike `as_strided`, this constructor checks that the view stays inside its storage."""
    if math.prod(map(float, shape)) > storage.size + _MAX_REPEATED:
        raise ValueError("a tensor is far larger than its data")
    size = storage.itemsize
    return np.ndarray(shape, storage.dtype, storage, offset * size, [step * size for step in strides])


def _unpickle(stream: io.BytesIO, storages: _Storages) -> Any:
    start = stream.tell()
    check_opcodes(stream)
    content = _Unpickler(io.BytesIO(stream.getbuffer()[start : stream.tell()]), storages).load()
    check_expansion(content, Inert)
    return content
