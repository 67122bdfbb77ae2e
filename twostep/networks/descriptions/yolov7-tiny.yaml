# YOLOv7-tiny (Wang, Bochkovskiy and Liao, 2022). A row is [from, repeats, block, arguments].
activation: nn.LeakyReLU(0.1)
anchors:
  - [10, 13, 16, 30, 33, 23]
  - [30, 61, 62, 45, 59, 119]
  - [116, 90, 156, 198, 373, 326]

backbone:
  - [-1, 1, Conv, [32, 3, 2]]
  - [-1, 1, Conv, [64, 3, 2]]
  - [-1, 1, TinyELAN, [64]]
  - [-1, 1, MP, []]
  - [-1, 1, TinyELAN, [128]]  # 4: stride 8
  - [-1, 1, MP, []]
  - [-1, 1, TinyELAN, [256]]  # 6: stride 16
  - [-1, 1, MP, []]
  - [-1, 1, TinyELAN, [512]]  # 8: stride 32

head:
  - [-1, 1, TinySPP, [256]]  # 9

  # From coarse to fine
  - [-1, 1, Conv, [128]]
  - [-1, 1, nn.Upsample, [None, 2]]
  - [6, 1, Conv, [128]]
  - [[-1, -2], 1, Concat, []]
  - [-1, 1, TinyELAN, [128]]  # 14
  - [-1, 1, Conv, [64]]
  - [-1, 1, nn.Upsample, [None, 2]]
  - [4, 1, Conv, [64]]
  - [[-1, -2], 1, Concat, []]
  - [-1, 1, TinyELAN, [64]]  # 19

  # And back
  - [-1, 1, Conv, [128, 3, 2]]
  - [[-1, 14], 1, Concat, []]
  - [-1, 1, TinyELAN, [128]]  # 22
  - [-1, 1, Conv, [256, 3, 2]]
  - [[-1, 9], 1, Concat, []]
  - [-1, 1, TinyELAN, [256]]  # 25

  - [19, 1, Conv, [128, 3]]
  - [22, 1, Conv, [256, 3]]
  - [25, 1, Conv, [512, 3]]
  - [[26, 27, 28], 1, Detect, []]
