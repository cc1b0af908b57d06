import pytest

from irdrone.curation.synth import write_synthetic


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return write_synthetic(tmp_path_factory.mktemp("synthetic") / "data", frames=40, width=160, height=128)


@pytest.fixture
def no_export(monkeypatch):
    """Most of a short run's time is its export, which tests of the loop do not need."""
    monkeypatch.setattr("irdrone.training.run.release", lambda network, card, material, out: card)
