"""The model card that every weight file carries."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from irdrone.core.errors import InputError
from irdrone.core.input_rule import InputRule

CARD_KEY = "irdrone_card"
CARD_VERSION = 2


@dataclass(frozen=True)
class ModelCard:
    """All that is needed to run a model and to say where it came from.

    Attributes:
        architecture: the model's name, such as `scout`.
        classes: the names that `class_id` indexes.
        alert_classes: those of them that call for an alert.
        masks: whether it was taught outlines.
        threshold: the default confidence, chosen for the best F1 on validation frames.
        sources: the data behind the weights, each with its terms.
        commands: the commands that trained it, oldest first; more than one after fine-tuning.
        training: the budget spent and the validation figures.
        input_size: the length that a frame's longer side is resized to, or None if frames keep their size.
        channels: 2 for a model that takes a frame's residual beside its levels, and 1 for one that does not.
    """

    architecture: str
    classes: tuple[str, ...]
    alert_classes: tuple[str, ...] = ()
    masks: bool = True
    input_rule: InputRule = field(default_factory=InputRule)
    threshold: float = 0.5
    sources: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    training: dict[str, Any] = field(default_factory=dict)
    input_size: int | None = None
    channels: int = 1

    def to_json(self) -> str:
        return json.dumps({"version": CARD_VERSION, **asdict(self)}, ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str | None, origin: object) -> "ModelCard":
        """Parse the card found in the file `origin`; `text` is None if the file has none."""
        if text is None:
            raise InputError(f"{origin}: not an irdrone model (it has no model card)")
        try:
            fields = json.loads(text)
            version = fields.pop("version")
            if version in (1, CARD_VERSION):  # Version 1 has no `channels`.
                fields |= {key: tuple(item) for key, item in fields.items() if isinstance(item, list)}
                fields["input_rule"] = InputRule(**fields["input_rule"])
                return cls(**fields)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise InputError(f"{origin}: damaged model card ({error})") from error
        raise InputError(f"{origin}: model card version {version} needs a newer irdrone")
