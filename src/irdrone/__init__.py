"""Find and outline small drones in thermal images and video.

Names are imported on first use, so that `import irdrone` is quick and needs no torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from irdrone.core.card import ModelCard as ModelCard
    from irdrone.core.detections import Detections as Detections
    from irdrone.core.errors import ExportError as ExportError
    from irdrone.core.errors import InputError as InputError
    from irdrone.core.errors import IrdroneError as IrdroneError
    from irdrone.core.errors import UsageError as UsageError
    from irdrone.evaluation.evaluate import evaluate as evaluate
    from irdrone.exporting.export import export as export
    from irdrone.inference.detector import Detector as Detector
    from irdrone.models.catalogue import list_models as list_models
    from irdrone.pipeline.demo import demo as demo
    from irdrone.pipeline.files import detect as detect
    from irdrone.pipeline.track_files import track as track
    from irdrone.pipeline.tracker import Tracker as Tracker
    from irdrone.research.bench import bench as bench
    from irdrone.research.citations import cite as cite
    from irdrone.research.explain import explain as explain
    from irdrone.research.folds import cross_validate as cross_validate
    from irdrone.research.grad_cam import GradCam as GradCam
    from irdrone.research.reproduce import reproduce as reproduce
    from irdrone.research.study import Training as Training
    from irdrone.service.check import check_site as check_site
    from irdrone.service.run import watch as watch
    from irdrone.training.run import train as train

_HOMES = {
    "Detections": "core.detections",
    "Detector": "inference.detector",
    "ExportError": "core.errors",
    "GradCam": "research.grad_cam",
    "InputError": "core.errors",
    "IrdroneError": "core.errors",
    "ModelCard": "core.card",
    "Tracker": "pipeline.tracker",
    "Training": "research.study",
    "UsageError": "core.errors",
    "bench": "research.bench",
    "check_site": "service.check",
    "cite": "research.citations",
    "cross_validate": "research.folds",
    "demo": "pipeline.demo",
    "detect": "pipeline.files",
    "evaluate": "evaluation.evaluate",
    "explain": "research.explain",
    "export": "exporting.export",
    "list_models": "models.catalogue",
    "reproduce": "research.reproduce",
    "track": "pipeline.track_files",
    "train": "training.run",
    "watch": "service.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'irdrone' has no attribute {name!r}")
    return getattr(import_module(f"irdrone.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)
