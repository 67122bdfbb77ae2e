# The least that is still a YOLO: a 128×128 input, an 8×8 grid and one anchor.
# A row is [from, repeats, block, arguments].
input_size: 128
activation: nn.LeakyReLU(0.1)
anchors:
  - [32, 32]

backbone:
  - [-1, 1, Conv, [16, 3, 2]]
  - [-1, 1, Conv, [24, 3, 2]]
  - [-1, 1, Conv, [32, 3, 2]]
  - [-1, 1, Conv, [64, 3, 2]]

head:
  - [-1, 2, Conv, [64, 3]]
  - [[-1], 1, Detect, []]
