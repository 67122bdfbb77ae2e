"""Classifier networks in torch: built by architecture name, and stored as `.safetensors` with a card."""

from pathlib import Path

import timm
import torch
from efficientnet_pytorch import VALID_MODELS, EfficientNet
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor, nn

from twostep.base.errors import TwostepError, blaming, suggestion
from twostep.base.files import write_file
from twostep.networks.cards import ClassifierCard, read_card


class ClassifierNetwork(nn.Module):
    """Takes float `(N, 3, H, W)` RGB from 0 to 1 and returns probabilities."""

    mean: Tensor
    std: Tensor

    def __init__(self, card: ClassifierCard, body: nn.Module | None = None) -> None:
        """`body` maps normalised images to logits; without one, it is built untrained from the card."""
        super().__init__()
        self.card = card
        self.body = build_body(card.architecture, len(card.labels), card.input_size) if body is None else body
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(getattr(card, name)).view(1, 3, 1, 1), persistent=False)

    def logits(self, images: Tensor) -> Tensor:
        """Before the temperature, as training and calibration want them."""
        return self.body((images - self.mean) / self.std)

    def forward(self, images: Tensor) -> Tensor:
        logits = self.logits(images).float() / self.card.temperature
        return logits.sigmoid() if len(self.card.labels) == 1 else logits.softmax(dim=1)


def build_body(
    architecture: str, class_count: int, input_size: tuple[int, int], pretrained: bool = False
) -> nn.Module:
    """A network from normalised images to logits. Only `pretrained` downloads anything."""
    if architecture in VALID_MODELS:
        build = EfficientNet.from_pretrained if pretrained else EfficientNet.from_name
        with blaming(architecture, "cannot fetch its pretrained weights"):
            body = build(architecture, num_classes=class_count)
        body.set_swish(memory_efficient=False)  # the other kind cannot be exported
        return body
    is_fixed = timm_settings(architecture).fixed_input_size
    sizing = {"img_size": input_size[::-1]} if is_fixed else {}
    with blaming(architecture, "cannot fetch its pretrained weights" if pretrained else "cannot build it"):
        return timm.create_model(architecture, pretrained=pretrained, num_classes=class_count, **sizing)


def unknown_architecture(name: str) -> str | None:
    """The message for any name but a built-in one, such as `hf-hub:...`, which points elsewhere."""
    if name in VALID_MODELS or name.partition(".")[0] in timm.list_models():
        return None
    return f"unknown architecture '{name}'; {suggestion(name, [*VALID_MODELS, *timm.list_models()])}"


def timm_settings(architecture: str) -> timm.models.PretrainedCfg:
    """What timm records about a name."""
    if problem := unknown_architecture(architecture):
        raise TwostepError(problem)
    with blaming(architecture, "timm has no such weights"):
        return timm.get_pretrained_cfg(architecture) or timm.models.PretrainedCfg()


def save_classifier(network: ClassifierNetwork, path: Path) -> None:
    """Kernels are stored as float16, which halves the file; the small vectors keep float32."""
    tensors = {
        name: (tensor.half() if tensor.ndim > 1 and tensor.is_floating_point() else tensor).cpu().contiguous()
        for name, tensor in network.body.state_dict().items()
    }
    write_file(path, save(tensors, network.card.as_metadata()))


def read_classifier(path: Path) -> ClassifierNetwork:
    """A classifier written by `save_classifier`, in evaluation mode."""
    with blaming(path, "cannot use this model"), safe_open(path, "torch") as file:
        if (card := read_card(ClassifierCard, file.metadata() or {}, path)) is None:
            raise TwostepError(f"{path}: not a classifier written by twostep")
        return fill_network(card, {name: file.get_tensor(name) for name in file.keys()}, path)  # noqa: SIM118


def fill_network(card: ClassifierCard, state: dict[str, Tensor], path: Path) -> ClassifierNetwork:
    """The card's network with these weights, in evaluation mode."""
    if problem := unknown_architecture(card.architecture) or mismatch(card, state):
        raise TwostepError(f"{path}: {problem}")
    network = ClassifierNetwork(card)
    network.body.load_state_dict(state, strict=False)
    return network.eval()


def mismatch(card: ClassifierCard, state: dict[str, Tensor]) -> str | None:
    """Why these weights do not fit the card's network, if they do not."""
    with torch.device("meta"):  # without memory, so that a small file cannot ask for a huge network
        needed = ClassifierNetwork(card).body.state_dict()
    for name, tensor in needed.items():
        found = tuple(state[name].shape) if name in state else "nothing"
        if found != tuple(tensor.shape) and not name.endswith("num_batches_tracked"):
            return f"{card.architecture} needs {tuple(tensor.shape)} for {name}, but the file holds {found}"
    if spare := sorted(state.keys() - needed.keys()):
        return f"holds {spare[0]}, which {card.architecture} has no place for"
    return None
