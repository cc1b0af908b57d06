import numpy as np
import pytest

from irdrone.core.errors import InputError
from irdrone.core.masks import Mask

BOX = ("drone", 10, 20, 30, 40)
OBJECT = """<object>
<name>UAV</name><difficult>0</difficult>
<bndbox><xmin>10</xmin><ymin> 20 </ymin><xmax>30.0</xmax><ymax>40</ymax></bndbox>
</object>
"""


def xml(objects=OBJECT, width=100):
    size = f"<size><width>{width}</width><height>80</height></size>"
    return f'<?xml version="1.0"?>\n<annotation>{size}\n{objects}</annotation>\n'


def two_targets():
    """The first target's two pixels touch only at a corner."""
    mask = np.zeros((80, 100), np.uint8)
    mask[5, 5] = mask[6, 6] = mask[20:40, 10:30] = 255
    return mask


def test_tib_net_layout(files, saved):
    for name, part in (("1", "train"), ("2", "val"), ("3", "test"), ("4", None)):
        files.images(f"JPEGImages/{name}.jpg")
        files.text(f"Annotations/{name}.XML", saved(xml()))
        if part:
            files.text(f"{part}.txt", saved(f"{name}\n"))
    files.text("trainval.txt", "1\n2\n")
    assert files.parts() == {"JPEGImages/1.jpg": "train", "JPEGImages/2.jpg": "val", "JPEGImages/3.jpg": "test"}
    assert list(files.boxes().values()) == [[BOX]] * 3
    assert "no list names them: 1" in files.notes()


def test_list_means_the_images_nearest_to_it(files):
    for folder, part in (("a", "train"), ("b", "test"), ("b-2", "val")):
        files.images(f"{folder}/1.jpg")
        files.text(f"{folder}/1.xml", xml())
        files.text(f"{folder}/{part}.txt", "1")
    assert files.parts() == {"a/1.jpg": "train", "b/1.jpg": "test", "b-2/1.jpg": "val"}
    files.text("train.txt", "1")
    with pytest.raises(InputError, match=r"train\.txt, line 1: '1' may mean a/1\.jpg or b/1\.jpg"):
        files.open()


def test_det_fly_layout_with_missing_pairs(files):
    files.images("JPEGImages/010/1.jpg", "JPEGImages/020/1.jpg", "JPEGImages/020/2.jpg")
    files.text("Annotations/010/1.xml", xml())
    files.text("Annotations/010/2.xml", xml())
    files.text("Annotations/020/1.xml", xml(""))
    assert files.boxes() == {"JPEGImages/010/1.jpg": [BOX], "JPEGImages/020/1.jpg": []}
    assert "have no image: 1 (first: Annotations/010/2.xml)" in files.notes()
    assert "have no XML file: 1 (first: JPEGImages/020/2.jpg)" in files.notes()


def test_dut_layout_with_a_difficult_object(files):
    for part in ("train", "val", "test"):
        files.images(f"{part}/img/1.jpg")
        files.text(f"{part}/xml/1.xml", xml(OBJECT.replace(">0<", ">1<") + OBJECT.replace("UAV", "Bird")))
    dataset = files.open()
    assert (dataset.layout, dataset.classes) == ("voc", ("bird", "drone"))
    assert [sample.part for sample in dataset.samples] == ["test", "train", "val"]
    assert [(label.class_id, label.crowd) for label in dataset.samples[0].labels] == [(1, True), (0, False)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (xml(OBJECT.replace("30.0", "5")), ", line 3: the box is -5×20"),
        (xml(OBJECT.replace("<xmin>10</xmin>", "")), ", line 3: <xmin> '' is not a number"),
        (xml(OBJECT.replace("UAV", " ")), ", line 3: the class has no name"),
        (xml(width=200), ": is for a 200×80 image"),
        (xml()[:-8], ", line 7: is not valid XML"),
        ("<svg/>", ": is not Pascal VOC"),
    ],
)
def test_bad_xml(files, text, cause):
    files.images("a.png")
    files.text("a.xml", text)
    with pytest.raises(InputError, match=rf"a\.xml{cause}"):
        files.open()


def test_sirst_v2_layout_takes_the_masks_over_the_xml(files):
    for name, mode in (("Misc_1", "L"), ("Misc_2", "RGB"), ("Misc_3", "RGBA"), ("Misc_4", "P")):
        files.pixels(f"mixed/{name}.png", np.zeros((80, 100), np.uint8), mode)
        files.pixels(f"annotations/masks/{name}_pixels0.png", two_targets() * (name != "Misc_4"), mode)
        files.text(f"annotations/bboxes/{name}.xml", xml())
    files.images("mixed/sky.png")
    files.text("annotations/bboxes/sky.xml", xml(""))
    lists = {"train_full": "Misc_1\nMisc_4\nsky", "val_full": "Misc_2", "test_full": "Misc_3", "mini_test": "Misc_1"}
    for name, text in lists.items():
        files.text(f"splits/{name}.txt", text)
    assert list(files.parts().values()) == ["train", "val", "test", "train", "train"]
    assert list(files.boxes().values()) == [[("drone", 5, 5, 7, 7), BOX]] * 3 + [[], []]
    assert "not read: voc" in files.notes()


@pytest.mark.parametrize(
    ("images", "masks", "lists"),
    [("images", "masks", "img_idx/{}_NUDT-SIRST.txt"), ("IRSTD1k_Img", "IRSTD1k_Label", "{}.txt")],
)
def test_nudt_and_irstd_layouts(files, images, masks, lists):
    for name, part, level in (("1", "train", 255), ("2", "test", 1)):
        files.images(f"{images}/{name}.png")
        files.pixels(f"{masks}/{name}.png", two_targets() // 255 * level)
        files.text(lists.format(part), f"{name}.png\n")
    files.images(f"{images}/3.png")
    assert [(sample.part, len(sample.labels)) for sample in files.open().samples] == [("train", 2), ("test", 2)]
    assert "have no mask: 1" in files.notes()


@pytest.mark.parametrize("seed", range(3))
def test_regions_add_up_to_the_mask(files, seed):
    full = np.random.default_rng(seed).random((80, 100)) < 0.02
    files.images("a.png")
    files.pixels("a_mask.png", full)
    masks = [Mask.from_rle(label.mask).to_full(80, 100) for label in files.open().samples[0].labels]
    assert np.array_equal(np.sum(masks, 0), full)


def test_jpeg_fringe_is_not_a_target(files):
    files.images("images/a.png")
    files.pixels("masks/a.jpg", np.pad(np.full((20, 20), 255, np.uint8), ((20, 40), (10, 70))))
    assert files.boxes() == {"images/a.png": [BOX]}


def test_mask_of_another_size(files):
    files.images("images/a.png")
    files.pixels("masks/a.png", two_targets()[:40])
    with pytest.raises(InputError, match=r"a\.png: is 100×40, but images/a\.png is 100×80"):
        files.open()


@pytest.mark.parametrize("suffix", ["", ".png"])
def test_lists_of_names_that_look_like_numbers(files, suffix):
    for name, part in (("2024-05-01_12-00", "train"), ("2024.05.02", "test")):
        files.images(f"JPEGImages/{name}.png")
        files.text(f"Annotations/{name}.xml", xml())
        files.text(f"{part}.txt", f"{name}{suffix}\n")
    assert list(files.parts().values()) == ["train", "test"]


def test_parts_inside_a_folder_named_for_training(files):
    for part in ("train", "val", "test"):
        files.images(f"training_data/{part}/a.png")
        files.text(f"training_data/{part}/a.xml", xml())
    assert list(files.parts().values()) == ["test", "train", "val"]


@pytest.mark.parametrize(("bright", "dark"), [((250, 50, 83), (0, 100, 0)), (255, 1)])
def test_a_dark_region_beside_a_bright_one_is_a_target(files, bright, dark):
    mask = np.zeros((80, 100, 3), np.uint8)
    mask[5:7, 5:7], mask[20:40, 10:30] = bright, dark
    files.images("images/a.png")
    files.pixels("masks/a.png", mask)
    assert files.boxes() == {"images/a.png": [("drone", 5, 5, 7, 7), BOX]}
