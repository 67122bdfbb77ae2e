"""Reading a SavedModel. Its graph could read and write files, so it is checked before TensorFlow loads it."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.python.framework import op_def_registry

from twostep.base.errors import TwostepError, listing

# Operations with effects are refused, but for those that only touch variables, random numbers or control.
_HARMLESS_EFFECTS = {
    *("Assert", "Case", "CheckNumerics", "If", "StatefulPartitionedCall", "While"),
    *("AssignAddVariableOp", "AssignSubVariableOp", "AssignVariableOp", "DisableCopyOnRead"),
    *("ReadVariableOp", "ResourceGather", "VarHandleOp", "VarIsInitializedOp", "VariableShape"),
    *("RandomStandardNormal", "RandomUniform", "RandomUniformInt", "RngReadAndSkip", "TruncatedNormal"),
}
# TensorFlow marks these as free of effects, although they open files or run Python.
_HIDDEN_EFFECTS = ("Dataset", "Debug", "ImmutableConst", "PyFunc")


def read(folder: Path) -> tuple[Callable[..., Any], tf.TensorSpec]:
    if not (folder / "saved_model.pb").is_file():
        raise TwostepError(f"{folder}: not a SavedModel: it holds no saved_model.pb")
    graphs = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs
    if len(graphs) != 1 or not graphs[0].HasField("object_graph_def"):
        raise TwostepError(f"{folder}: a TensorFlow 1 model; convert it to TFLite or ONNX")
    if refused := sorted(filter(_may_reach_outside, set(_operations(graphs[0])))):
        raise TwostepError(
            f"{folder}: refused, as it uses {listing(refused)}, which a classifier has no need of"
        )

    loaded = tf.saved_model.load(str(folder))
    if not (names := sorted(loaded.signatures, key=lambda name: name != "serving_default")):
        raise TwostepError(f"{folder}: was saved without a serving signature")
    inputs = loaded.signatures[names[0]].structured_input_signature[1]
    if len(inputs) != 1:
        raise TwostepError(f"{folder}: takes {len(inputs)} inputs, not one batch of images")
    [(keyword, spec)] = inputs.items()
    # The variables live only as long as `loaded` does.
    return lambda batch: loaded.signatures[names[0]](**{keyword: batch}), spec


def _operations(graph: Any) -> Iterator[str]:
    """Every operation that the loaded object can reach. The file's own saver is not part of that."""
    library = graph.graph_def.library.function
    waiting, seen = list(_object_functions(graph.object_graph_def)), set()
    bodies: dict[str, list[Any]] = {}
    for function in library:
        bodies.setdefault(function.signature.name, []).extend(function.node_def)
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        for node in bodies.get(name, ()):
            waiting += [node.op, *_functions_in(node.attr)]
            if node.op not in bodies or op_def_registry.get(node.op):
                yield node.op


def _object_functions(objects: Any) -> Iterator[str]:
    for node in objects.nodes:
        yield from node.function.concrete_functions
        yield node.bare_concrete_function.concrete_function_name
        yield node.captured_tensor.concrete_function


def _functions_in(attributes: Any) -> Iterator[str]:
    for value in attributes.values():
        for function in (value.func, *value.list.func):
            yield function.name
            yield from _functions_in(function.attr)


def _may_reach_outside(name: str) -> bool:
    definition = op_def_registry.get(name)
    if definition is None or any(part in name for part in _HIDDEN_EFFECTS):
        return True
    takes_a_path = any(argument.type == tf.string.as_datatype_enum for argument in definition.input_arg)
    return takes_a_path or (definition.is_stateful and name not in _HARMLESS_EFFECTS)
