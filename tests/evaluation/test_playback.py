from dataclasses import replace

import cv2
import numpy as np

from irdrone.core.input_rule import RESIDUAL_ZERO, InputRule
from irdrone.datasets.records import Sample
from irdrone.datasets.synthetic import clutter
from irdrone.evaluation.playback import residuals
from irdrone.media.images import write_image

GROUND = clutter(0, 320, 256) // 2


def with_spot(x, ground=GROUND):
    frame = ground.copy()
    frame[100:104, x : x + 4] += 60
    return frame


def test_numbered_images_are_played_in_order_across_their_parts_folders_where_they_line_up(tmp_path):
    samples = []
    for number in range(14):
        path = tmp_path / ("val2017" if number % 3 else "train2017") / f"{number}.png"
        path.parent.mkdir(exist_ok=True)
        write_image(path, with_spot(20 + 12 * number, GROUND if number < 11 else clutter(number, 320, 256) // 2))
        samples.append(Sample(str(number), path, 320, 256))
    found = {int(sample.name): residual for sample, residual in residuals(samples[::-1], InputRule())}
    assert list(found) == list(range(2, 11))
    for number, residual in found.items():
        assert np.argwhere(residual > RESIDUAL_ZERO + 60).min(0).tolist() == [100, 20 + 12 * number]


def test_a_videos_unlabelled_frames_are_remembered_and_held_out_ones_are_not(tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "a.mkv"), cv2.VideoWriter.fourcc(*"FFV1"), 25, (320, 256), False)
    for index in range(30):
        writer.write(with_spot(20 + 6 * index))
    writer.release()
    last = Sample("a", tmp_path / "a.mkv", 320, 256, frame=29)
    ((sample, residual),) = residuals([last], InputRule())
    assert (sample, np.argwhere(residual > RESIDUAL_ZERO + 60).min(0).tolist()) == (last, [100, 194])
    assert list(residuals([last], InputRule(), barred=[replace(last, frame=index) for index in range(29)])) == []
