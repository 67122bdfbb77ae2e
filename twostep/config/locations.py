"""Where the files that a user names, or leaves out, are."""

import re
from pathlib import Path

from twostep.base.errors import TwostepError
from twostep.config.schema import MODELS_FILE
from twostep.engines.runtime import Runtime

BUNDLED = Path(__file__).parents[1] / "bundled"
DEFAULT_SECOND_STAGE = Path("cfg/second_stage")

DETECTOR_FILE = "detector.safetensors"
INT8_DETECTOR_FILE = "detector.int8.onnx"


def locate_detector(weights: Path, runtime: Runtime) -> Path:
    """The model file itself, or the one in a folder written by `fit` that suits the runtime."""
    if not weights.exists():
        raise TwostepError(f"{weights}: no such file or folder")
    if not weights.is_dir():
        return weights
    names = [DETECTOR_FILE, "detector.onnx"]
    if runtime.engine == "openvino" and runtime.precision in ("auto", "int8"):
        names.insert(0, INT8_DETECTOR_FILE)
    for name in names:
        if (weights / name).is_file():
            return weights / name
    raise TwostepError(
        f"{weights}: holds no {DETECTOR_FILE}; name the model file itself, "
        "or add '--detector saved' for a folder of saved YOLO labels"
    )


def locate_source(weights: Path) -> Path:
    """The detector to train from or export, which a folder's int8 copy cannot be."""
    return locate_detector(weights, Runtime(precision="fp32"))


def second_stage_beside(weights: Path) -> Path | None:
    folder = weights if weights.is_dir() else weights.parent
    return folder if (folder / MODELS_FILE).is_file() else None


def locate_second_stage(weights: Path) -> Path:
    """The second stage to use when none is named."""
    folder = weights if weights.is_dir() else weights.parent
    places = [folder, DEFAULT_SECOND_STAGE, folder / DEFAULT_SECOND_STAGE]
    for place in places:
        if (place / MODELS_FILE).is_file():
            return place
    tried = ", ".join(dict.fromkeys(str(place.absolute()) for place in places))
    raise TwostepError(f"found no {MODELS_FILE} in {tried}; name its folder with --second-stage")


def locate_classifier(model: str, folder: Path, where: str, may_be_a_name: bool = False) -> Path | str:
    """A file named in `models.yml`. For a named plugin, text that is no file name is passed on as it is."""
    relative = Path(model.replace("\\", "/")).expanduser()
    places = [folder / relative, folder.resolve().parent.parent / "models" / "imgclassifiers" / relative]
    for place in places:
        if place.exists():
            return place
    is_file_name = re.search(
        r"\.(tflite|onnx|keras|h5|hdf5|pth?|safetensors|npz|npy|pkl)$", model, re.IGNORECASE
    )
    if may_be_a_name and not is_file_name:
        return model
    raise TwostepError(f"{where}: {model} not found; tried {' and '.join(map(str, dict.fromkeys(places)))}")
