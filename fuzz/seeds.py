"""Small valid files of each kind, for the fuzzer to start from."""

import io
import json
import zipfile
from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

import torch

from twostep.networks.layer_list import build_graph

STORAGE = torch.ones(20_000, dtype=torch.half)
"""Every tensor is a view of this, so that a checkpoint's pickle can change while its data stays."""

CFG = """[net]
width=64
height=32
letter_box=1
[convolutional]
batch_normalize=1
filters=8
size=3
stride=2
pad=1
activation=mish
[maxpool]
size=2
stride=2
[route]
layers=-1
groups=2
group_id=1
[shortcut]
from=-1
[upsample]
stride=2
[route]
layers=-1, 0
[dropout]
[convolutional]
filters=12
groups=2
activation=logistic
[yolo]
mask=0,2
anchors=5,8, 11,9, 20,31
classes=1
num=3
scale_x_y=1.05
new_coords=1
"""

DATASET = {
    "data.yaml": "base: &b {nc: 2}\n<<: *b\npath: .\ntrain: [../images]\nval: val.txt\ntest: test/images\n"
    'names: {0: no, 1: "Car/Taxi"}\n',
    "val.txt": "./images/a.png\n",
    "labels/a.txt": "\ufeff0 0.5 0.5 0.2 0.3\r\n1.0,0.9,0.9,0.2004,0.1,0.75\n\n1 .1 .1 .9 .1 .5 .8",
}

_COCO_BOX = {"image_id": 1, "category_id": 1, "bbox": [4, 5, 20, 10.5]}
ANNOTATIONS = {
    "coco/train.json": json.dumps(
        {
            "images": [{"id": 1, "file_name": "a.png", "width": 64, "height": 48}],
            "categories": [{"id": 1, "name": "cat", "supercategory": "none"}],
            "annotations": [_COCO_BOX | {"iscrowd": 0}],
        }
    ),
    "corners/a.txt": "big cat 4 5 24 15\n1,4,5,24,15.5\n",
    "corners/classes.txt": "cat\ndog\n",
    "createml/val.json": '[{"image": "a.png", "annotations": '
    '[{"label": "cat", "coordinates": {"x": 14, "y": 10, "width": 20, "height": 10}}]}]',
    "csv/test.csv": 'filename,width,height,class,xmin,ymin,xmax,ymax\na.png,128,96,"\'=cat",4,5,24,15\n',
    "cub/bounding_boxes.txt": "1 4.0 5.0 20.0 10.0\n",
    "cub/images.txt": "1 images/a.png\n",
    "cub/classes.txt": "1 001.Albatross\n",
    "cub/image_class_labels.txt": "1 1\n",
    "cub/train_test_split.txt": "1 0\n",
    "dataloop/a.json": '{"filename": "/a.png", "metadata": {"system": {"width": 64, "height": 48}}, '
    '"annotations": [{"type": "box", "label": "cat", "coordinates": [{"x": 4, "y": 5}, {"x": 24, "y": 9}]}]}',
    "open-images/boxes.csv": "ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf\na,/m/1,0.1,0.5,0.2,0.6,0\n",
    "open-images/class-descriptions.csv": "/m/1,Cat\n/m/2,Dog\n",
    "voc/Annotations/a.xml": '<?xml version="1.0" encoding="utf-8"?><annotation><filename>a.png</filename>'
    "<size><width>64</width><height>48</height></size><object><name>cat</name><bndbox><xmin>4</xmin>"
    "<ymin>5</ymin><xmax>24</xmax><ymax>15</ymax></bndbox></object></annotation>",
    "voc/ImageSets/Main/val.txt": "a\n",
    "saved/results.jsonl": '{"image": "a.png", "width": 64, "height": 48, "error": null, "detections": '
    '[{"xyxy": [4, 5, 24, 15], "class_id": 1, "class_name": "cat", "confidence": 0.5}]}\n',
    "saved/coco.json": json.dumps([_COCO_BOX | {"image_id": "a", "score": 0.5}]),
}

_ROWS = [
    [-1, 1, "Conv", [8, 3, 2, "None", 1, "nn.LeakyReLU(0.1)"]],
    [-1, 1, "Focus", [8, 3]],
    [-1, 1, "RepConv", [8, 3, 1]],
    [-1, 2, "C3", [8, False]],
    [-1, 1, "BottleneckCSP", [8]],
    [-1, 1, "SPP", [8, [3, 5]]],
    [-1, 1, "SPPF", [8, 5]],
    [-1, 1, "MP", []],
    [-1, 1, "nn.Upsample", [None, 2, "nearest"]],
    [[-1, 0], 1, "Concat", [1]],
]


class Module:
    """Pickles as a torch module does, without the hooks that would make up most of the file."""

    def __init__(self, **attributes: Any) -> None:
        self._modules: dict[str, Module] = OrderedDict()
        vars(self).update(attributes)

    def part(self, path: str) -> Module:
        name, _, rest = path.partition(".")
        return self._modules.setdefault(name, Module()).part(rest) if name else self


class SiLU(Module): ...


class Focus(Module): ...


class RepConv(Module): ...


class BottleneckCSP(Module): ...


def _tensor(*shape: int) -> torch.Tensor:
    return STORAGE[: torch.Size(shape).numel()].view(shape)


def _norm(channels: int) -> Module:
    vector = _tensor(channels)
    return Module(weight=vector, bias=vector, running_mean=vector, running_var=vector, eps=1e-3)


def _model(row: list[Any]) -> Module:
    description = {"backbone": [[-1, 1, "Conv", [8, 3, 2]], row], "head": [[[1], 1, "IDetect", ["nc"]]]}
    graph = build_graph(description, 1, 2)
    shapes = graph.weight_shapes()
    model = Module(yaml=description | {"width_multiple": 1.0}, names=["a", "b"], hyp={"fliplr": 0.5})
    for index, node in enumerate(graph.nodes):
        if node.op == "conv":
            kernel = _tensor(*shapes[f"{index}.conv.weight"])
            conv = Module(weight=kernel, bias=_tensor(node.channels), dilation=(1, 1))
            vars(model.part(node.origin)).update(vars(conv), conv=conv, bn=_norm(node.channels), act=SiLU())
    layer = model.part("model.1")
    if row[2] == "Focus":
        layer.__class__ = Focus
        vars(vars(layer.part("conv"))["conv"]).update(weight=_tensor(8, 32, 3, 3))
    if row[2] == "RepConv":
        layer.__class__ = RepConv
        for name, side in ("rbr_dense", 3), ("rbr_1x1", 1):
            layer.part(name)._modules = {"0": Module(weight=_tensor(8, 8, side, side)), "1": _norm(8)}
        vars(layer).update(rbr_identity=_norm(8))
    if row[2] == "BottleneckCSP":
        layer.__class__ = BottleneckCSP
        vars(layer).update(bn=_norm(8), act=SiLU())
    layers = model.part("model")._modules
    head = layers["2"] = layers.pop("2")
    vars(head).update(na=1, nc=2, anchors=_tensor(1, 1, 2))
    vars(head.part("ia.0")).update(implicit=_tensor(1, graph.nodes[-2].channels, 1, 1))
    vars(head.part("im.0")).update(implicit=_tensor(1, 7, 1, 1))
    return model


def _saved(content: Any, zipped: bool = True) -> bytes:
    torch.save(content, file := io.BytesIO(), _use_new_zipfile_serialization=zipped)
    return file.getvalue()


def checkpoints() -> Iterator[bytes]:
    """A detector's pickle for each block, then a whole file in each of torch's two layouts."""
    for row in _ROWS:
        yield zipfile.ZipFile(io.BytesIO(_saved({"model": _model(row)}))).read("archive/data.pkl")
    for zipped in True, False:
        yield _saved(torch.nn.Linear(2, 2).bfloat16(), zipped)
