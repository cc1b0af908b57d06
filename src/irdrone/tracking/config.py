"""The thresholds that tracking goes by."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrackerConfig:
    """A detection's strength is 1 at its model's threshold and 2 at a confidence of 1, so these suit any model.

    Attributes:
        start_strength: the least that starts a track.
        hold_strength: the least that continues one, where it is expected.
        moving_strength: above this, a detection is evidence for a track that has travelled;
        still_strength: and above this for one that has not.
        keep_strength: a confirmed track is held while its detections are above this, on the whole.
        confirm_evidence: the sum of evidence that confirms a track; one detection gives at most 0.7.
        confirm_hits: the detections that it also takes; one fewer if frames are `slow_frame_s` or more apart.
        coast_s: how long a track that is missed is still looked for.
        lost_s: how long after that a new track may take over its id. A slow camera gets three frames.
        takeover_diagonals: how far from the lost track the new one may be, in frame diagonals;
        reentry_diagonals: and how far if the lost one was leaving the picture.
        same_class: the overlap of class probabilities that it takes to continue a missed track.
        merged_px: two tracks this close, beyond their half lengths, may share one detection as they cross.
        part_overlap: a detection that shares this much of the smaller box with a tracked one starts no track.
        travel_px: a track has travelled once it is this far from its start, beyond a third of its length
            and the most that its box's length has varied.
        pan_error: the share of a pan by which lens distortion and parallax can shift scenery.
        class_memory_s: class scores are averaged over about this long.
        clear_s: full certainty takes this long of clear sight,
        clear_share: and this share of the time for which the track has been seen.
        wing_beat_nats: by how much a fluttering brightness can raise the log odds of the class `bird`.
        caution_s: a travelling track that has this much clear sight, which fades as class scores do, gets a caution,
        caution_share: if the alert classes have this much of its class probability,
        speck_px: or if it is shorter than this, and so has no shape to go by.
    """

    start_strength: float = 0.65
    hold_strength: float = 0.25
    moving_strength: float = 0.6
    still_strength: float = 0.95
    keep_strength: float = 0.35
    confirm_evidence: float = 1.2
    confirm_hits: int = 3
    slow_frame_s: float = 0.19
    coast_s: float = 0.7
    lost_s: float = 4.0
    takeover_diagonals: float = 0.25
    reentry_diagonals: float = 0.05
    same_class: float = 0.25
    merged_px: float = 4.0
    part_overlap: float = 0.5
    travel_px: float = 3.0
    pan_error: float = 0.12
    class_memory_s: float = 3.0
    clear_s: float = 0.65
    clear_share: float = 0.6
    wing_beat_nats: float = 3.0
    caution_s: float = 1.0
    caution_share: float = 0.3
    speck_px: float = 8.0
