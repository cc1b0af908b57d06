import pytest

from irdrone.core.card import ModelCard
from irdrone.core.errors import InputError
from irdrone.core.input_rule import InputRule

VERSION_1 = """{"version": 1, "architecture": "scout", "classes": ["drone", "鳥"], "alert_classes": ["drone"],
"masks": false, "input_rule": {"min_span_noises": 50.0, "max_span_noises": 900.0}, "threshold": 0.4,
"sources": ["mine: CC0"], "commands": ["irdrone train x"], "training": {"steps": 3}}"""


def test_a_version_1_card_opens_whole_and_round_trips():
    card = ModelCard.from_json(VERSION_1, "m")
    history = (("mine: CC0",), ("irdrone train x",), {"steps": 3})
    assert card == ModelCard("scout", ("drone", "鳥"), ("drone",), False, InputRule(50, 900), 0.4, *history)
    assert card.channels == 1
    assert ModelCard.from_json(card.to_json(), "m") == card


@pytest.mark.parametrize(
    ("text", "cause"), [(None, "no model card"), ("{", "damaged"), ("[]", "damaged"), ('{"version": 3}', "newer")]
)
def test_other_cards_are_refused_by_name(text, cause):
    with pytest.raises(InputError, match=f"m.onnx: .*{cause}"):
        ModelCard.from_json(text, "m.onnx")
