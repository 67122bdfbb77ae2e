# MobileNetV4-Conv-Small (Qin and others, 2024) under a slim form of YOLOv7-tiny's neck.
# A row is [from, repeats, block, arguments].
pretrained: mobilenetv4_conv_small.e2400_r224_in1k  # the timm weights that the backbone starts from
activation: nn.ReLU()
anchors:
  - [10, 13, 16, 30, 33, 23]
  - [30, 61, 62, 45, 59, 119]
  - [116, 90, 156, 198, 373, 326]

backbone:
  - [-1, 1, Conv, [32, 3, 2]]
  - [-1, 1, Conv, [32, 3, 2]]
  - [-1, 1, Conv, [32]]
  - [-1, 1, Conv, [96, 3, 2]]
  - [-1, 1, Conv, [64]]  # 4: stride 8
  # Channels, expansion, the depthwise kernels before and after expanding, step
  - [-1, 1, InvertedBottleneck, [96, 3, 5, 5, 2]]
  - [-1, 4, InvertedBottleneck, [96, 2, 0, 3]]
  - [-1, 1, InvertedBottleneck, [96, 4, 3, 0]]  # 7: stride 16
  - [-1, 1, InvertedBottleneck, [128, 6, 3, 3, 2]]
  - [-1, 1, InvertedBottleneck, [128, 4, 5, 5]]
  - [-1, 1, InvertedBottleneck, [128, 4, 0, 5]]
  - [-1, 1, InvertedBottleneck, [128, 3, 0, 5]]
  - [-1, 2, InvertedBottleneck, [128, 4, 0, 3]]  # 12: stride 32

head:
  - [-1, 1, TinySPP, [128]]  # 13

  # From coarse to fine
  - [-1, 1, nn.Upsample, [None, 2]]
  - [[-1, 7], 1, Concat, []]
  - [-1, 1, TinyELAN, [96]]  # 16
  - [-1, 1, Conv, [48]]
  - [-1, 1, nn.Upsample, [None, 2]]
  - [[-1, 4], 1, Concat, []]
  - [-1, 1, TinyELAN, [64]]  # 20

  # And back
  - [-1, 1, Conv, [64, 3, 2]]
  - [[-1, 16], 1, Concat, []]
  - [-1, 1, TinyELAN, [128]]  # 23
  - [-1, 1, Conv, [96, 3, 2]]
  - [[-1, 13], 1, Concat, []]
  - [-1, 1, TinyELAN, [192]]  # 26

  - [[20, 23, 26], 1, Detect, []]
