"""What happens to a track or a camera."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Event:
    """`event` is `alert` or `track_ended`, and `time` is the frame's, in seconds.

    Attributes:
        label: the track's class so far.
        confidence: that the track is real and of that class, 0..1.
        xyxy: its box, as last seen.
    """

    event: str
    time: float
    track_id: int
    frame: int
    label: str
    confidence: float
    xyxy: tuple[float, ...]

    def to_record(self, source: str) -> dict[str, Any]:
        """One line of an events file."""
        return {"event": self.event, "source": source} | asdict(self)
