"""An ONNX model in int8, by NNCF."""

import io
import logging
from collections.abc import Sequence
from contextlib import redirect_stdout

import onnx

from twostep.base.images import Pixels

CALIBRATION_IMAGES = 128


def quantised(model: onnx.ModelProto, images: Sequence[Pixels]) -> onnx.ModelProto:
    """Its ranges are calibrated on `images`, each as the model takes it."""
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # NNCF looks for a CUDA compiler
    import nncf

    nncf.set_log_level(logging.ERROR)
    inputs = nncf.Dataset(images, lambda image: {model.graph.input[0].name: image[None]})
    # Weights of 7 bits keep a CPU without VNNI from overflowing, so that every CPU gives the checked result.
    advanced = nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE)
    with redirect_stdout(io.StringIO()):
        result = nncf.quantize(
            model,
            inputs,
            preset=nncf.QuantizationPreset.MIXED,
            subset_size=len(images),
            advanced_parameters=advanced,
        )
    onnx.helper.set_model_props(result, {entry.key: entry.value for entry in model.metadata_props})
    return result
