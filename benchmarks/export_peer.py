"""Export YOLO26n, with random weights and one class, to OpenVINO in FP32 and INT8. Runs in the peer's environment."""

import os
import sys
from pathlib import Path

folder = Path(sys.argv[1]).resolve()
os.environ |= {"YOLO_OFFLINE": "True", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(folder)}
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None
os.chdir(folder)

import nncf  # noqa: E402
import numpy as np  # noqa: E402
import openvino  # noqa: E402
import ultralytics  # noqa: E402
from ultralytics.nn.tasks import DetectionModel  # noqa: E402

ultralytics.settings.update(sync=False)
peer = ultralytics.YOLO("yolo26n.yaml")
one_class = DetectionModel("yolo26n.yaml", nc=1, verbose=False)
one_class.args, one_class.task = peer.model.args, peer.model.task
peer.model = one_class
exported = next(Path(peer.export(format="openvino", imgsz=(512, 640))).glob("*.xml"))

model = openvino.Core().read_model(exported)
rng = np.random.default_rng(0)
frames = nncf.Dataset([rng.random((1, 3, 512, 640), np.float32) for _ in range(8)])
openvino.save_model(nncf.quantize(model, frames, subset_size=8), "yolo26n-int8.xml", compress_to_fp16=False)
openvino.save_model(model, "yolo26n-float.xml", compress_to_fp16=False)
Path("version.txt").write_text(ultralytics.__version__, encoding="utf-8")
