"""What OpenCV 4's darknet reader makes of each cfg and weights in the working folder."""

from pathlib import Path

import cv2
import numpy as np

picture = np.load("picture.npy")
for cfg in Path().glob("*.cfg"):
    network = cv2.dnn.readNetFromDarknet(str(cfg), str(cfg.with_suffix(".weights")))
    network.setInput(cv2.dnn.blobFromImage(picture, 1 / 255))
    np.save(cfg.with_suffix(".npy"), np.concatenate(network.forward(network.getUnconnectedOutLayersNames())))
