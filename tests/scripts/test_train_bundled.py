"""The retraining script, with synthetic stand-ins for the datasets."""

import csv
import importlib
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import irdrone
from irdrone.curation.synth import write_synthetic
from irdrone.datasets.opening import open_dataset
from irdrone.datasets.synthetic import clutter
from irdrone.media.images import write_image


@pytest.fixture
def script(monkeypatch):
    def negatives(folder):
        folder.mkdir(parents=True)
        write_image(folder / "clutter.png", clutter(0))

    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    monkeypatch.setitem(sys.modules, "make_negatives", SimpleNamespace(main=negatives))
    return importlib.import_module("train_bundled")


def test_runs_follow_one_another_and_an_earlier_result_is_never_passed_off(script, tmp_path, monkeypatch):
    def listed(data):
        return "image,split\n" + "".join(f"{it.name},{it.part}\n" for it in open_dataset(data).samples)

    def run(out, *steps):
        monkeypatch.setattr(sys, "argv", list(map(str, ["train", "bundled", data, out, "--steps", *steps])))
        script.main()

    monkeypatch.setattr(script.thin_clips, "write_split", lambda data, counts, file: file.write(listed(data)))
    monkeypatch.setattr(script, "write_clip_split", lambda clips, out: out.write_text(listed(clips)))
    data = tmp_path / "data"
    for name in ("sidd", "halmstad", "anti-uav410", "anti-uav-stills"):
        write_synthetic(data / name, frames=14, width=96, height=96)
    (data / "hit-uav" / "JPEGImages").mkdir(parents=True)
    write_image(data / "hit-uav" / "JPEGImages" / "a.png", clutter(1))
    run(tmp_path / "out", 1, 1)
    first, second = irdrone.Detector(tmp_path / "out" / "bundled-2").card.commands
    assert "--model scout" in first
    assert "bundled-1" in second and "--negatives" in second
    assert all(it.loose for one in open_dataset(tmp_path / "out" / "stills").samples for it in one.labels)
    with pytest.raises(irdrone.IrdroneError, match="steps"):
        run(tmp_path / "out", 2, 1)
    with pytest.raises(irdrone.IrdroneError, match="inside"):
        run(data / "out", 1)
    assert not (data / "out").exists()


def test_halmstads_parts_are_those_that_the_figures_are_for(script, real_data):
    with (real_data / "splits" / "halmstad.csv").open() as file:
        wanted = {row["clip"]: row["split"] for row in csv.DictReader(file)}
    published = {"AIRPLANE": 74, "BIRD": 79, "DRONE": 157, "HELICOPTER": 55}
    clips = [f"IR_{kind}_{number + 1:03}" for kind, count in published.items() for number in range(count)]
    parts = {clip: script.thin_clips.part_of(clip) for clip in [*clips, "V_DRONE_001"]}
    assert {clip: part for clip, part in parts.items() if part != "unused"} == wanted
