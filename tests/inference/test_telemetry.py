"""Each runtime runs in a fresh process with an empty home, outside CI, where both would report by default."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

# Python-level connections are recorded and refused, so nothing leaves the machine even if this test fails.
PROGRAM = """
import json, os, sys
seen = {"sockets": []}

def audit(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "urllib.Request"):
        seen["sockets"].append(event)
        raise OSError("refused")
    if event == "import" and arguments[0] == "onnxruntime":
        seen.setdefault("switch_at_import", os.environ.get("ORT_DISABLE_TELEMETRY"))

sys.addaudithook(audit)
import numpy, irdrone
irdrone.Detector(runtime=sys.argv[1])(numpy.zeros((60, 80), "uint8"))
seen["modules"] = sorted({name.split(".")[0] for name, module in sys.modules.items() if module})
print(json.dumps(seen))
"""


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])
def test_detection_reports_nothing_leaves_no_identifier_and_needs_no_torch(runtime, tmp_path):
    if not find_spec(runtime):
        pytest.skip(f"{runtime} is not installed on this platform")
    environment = {key: value for key, value in os.environ.items() if key in ("PATH", "SYSTEMROOT", "LD_LIBRARY_PATH")}
    environment |= dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA", "TMPDIR"), str(tmp_path))
    done = subprocess.run([sys.executable, "-c", PROGRAM, runtime], env=environment, capture_output=True, check=True)
    seen = json.loads(done.stdout)
    assert runtime in seen["modules"]
    assert not {"openvino_telemetry", "torch"} & set(seen["modules"])
    assert seen["sockets"] == []
    assert seen.get("switch_at_import") == ("1" if runtime == "onnxruntime" else None)
    assert list(tmp_path.iterdir()) == []
