"""An ONNX model in int8, by NNCF."""

import io
import logging
from collections.abc import Sequence
from contextlib import redirect_stdout

import onnx

from twostep.base.images import Pixels

CALIBRATION_IMAGES = 128


def quantised(model: onnx.ModelProto, images: Sequence[Pixels], is_rounded: bool = False) -> onnx.ModelProto:
    """Its ranges are calibrated on `images`, each as the model takes it.

    Kernels that are rounded already need no correction of their biases.
    """
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # NNCF looks for a CUDA compiler
    import nncf
    from nncf.quantization.range_estimator import RangeEstimatorParametersSet

    nncf.set_log_level(logging.ERROR)
    inputs = nncf.Dataset(images, lambda image: {model.graph.input[0].name: image[None]})
    advanced = nncf.AdvancedQuantizationParameters(
        # Weights of 7 bits keep a CPU without VNNI from overflowing.
        overflow_fix=nncf.OverflowFix.ENABLE,
        # The mean of each image's range, NNCF's default, would clip the responses to rare objects.
        activations_range_estimator_params=RangeEstimatorParametersSet.MINMAX,
        disable_bias_correction=is_rounded,
    )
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
