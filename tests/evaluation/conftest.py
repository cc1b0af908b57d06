from pathlib import Path

import numpy as np

from irdrone.core.detections import Detections
from irdrone.core.masks import Mask
from irdrone.datasets.records import Label, Sample

BOX = (10, 10, 20, 20)
WIDTH, HEIGHT = 300, 200


def filled(box):
    return Mask(box[0], box[1], np.ones((box[3] - box[1], box[2] - box[0]), bool))


def outlined(box, class_id=0, crowd=False):
    return Label(box, class_id, filled(box).to_rle(HEIGHT, WIDTH), crowd)


def sample(*labels, name="a", recording=None):
    return Sample(name, Path(name), WIDTH, HEIGHT, labels, recording=recording)


def found(*rows):
    """Rows of box, confidence and class."""
    xyxy, confidence, class_id = zip(*rows, strict=True) if rows else ((), (), ())
    arrays = np.array(xyxy, float).reshape(-1, 4), np.array(confidence, np.float32), np.array(class_id, int)
    return Detections(*arrays, tuple(filled(box) for box in xyxy), ("a", "b"), HEIGHT, WIDTH)
