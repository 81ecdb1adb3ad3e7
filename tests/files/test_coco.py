"""COCO JSON, in and out, with pycocotools as the oracle."""

import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import crowdsweep
from crowdsweep import InputError
from crowdsweep.reading import sheets
from crowdsweep.reading.marks import read_marks
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import read_study
from tests.support.studies import simulated, table

BOXES = ReadOptions(shape="box", class_column="species")
DOCUMENT = {
    "images": [
        {"id": 7, "file_name": "b.jpg", "width": 640, "height": 480, "site": "north"},
        {"id": 0, "file_name": "a.jpg", "width": 640, "height": 480, "site": "south"},
        {"id": 3, "file_name": "empty.jpg", "width": 640, "height": 480, "site": "south"},
    ],
    "categories": [{"id": 2, "name": "gull"}, {"id": 0, "name": "tern"}],
    "annotations": [
        {"id": 1, "image_id": 7, "category_id": 0, "bbox": [10, 20, 30, 41], "attributes": {"age": "chick"}},
        {"id": 2, "image_id": 0, "category_id": 2, "bbox": [0.1, 1.125, 0.2, 5], "attributes": {"age": "adult"}},
        {"id": 3, "image_id": 7, "category_id": 2, "bbox": [1, 2, 3, 4], "attributes": {"age": "adult"}},
    ],
}


def save(path, **changes):
    path.write_text(json.dumps(DOCUMENT | changes))
    return path


def objects_by_pycocotools(path):
    coco, found = COCO(path), {}
    for number, image in coco.imgs.items():
        annotations = coco.loadAnns(coco.getAnnIds(imgIds=[number]))
        boxes = [(each["bbox"], coco.cats[each["category_id"]]["name"]) for each in annotations]
        found[image["file_name"]] = [(x + w / 2, y + h / 2, w, h, name) for (x, y, w, h), name in boxes]
    return found


def test_boxes_classes_and_empty_images_are_read(tmp_path):
    path = save(tmp_path / "marks.json")
    marks = read_marks(path, BOXES).by_image()
    rows = [
        (*box, marks.class_names[number]) for box, number in zip(marks.geometry.tolist(), marks.classes, strict=True)
    ]
    assert {name: rows[marks.rows(image)] for image, name in enumerate(marks.names)} == objects_by_pycocotools(path)
    assert read_marks(path, ReadOptions(decimal=",")).by_image().geometry.tolist() == marks.xy.tolist()


def test_fields_of_images_and_annotations_are_columns(tmp_path):
    read = read_marks(save(tmp_path / "marks.json"), ReadOptions(class_column="age", group_by="site"), of_experts=True)
    assert (read.class_names, read.groups) == (("adult", "chick"), ("south", "north", "south"))


def test_other_fields_can_be_kept(tmp_path):
    path = save(tmp_path / "marks.json")
    labels = crowdsweep.apply(path, min_samples=1, epsilon=1, returns="labels", keep_columns=True)
    first = {"width": 30, "class": "tern", "id": 1, "age": "chick", "image_id": 7, "image_width": 640, "site": "north"}
    assert labels.iloc[0].to_dict().items() >= first.items()


def test_a_folder_has_a_file_for_each_volunteer(tmp_path):
    save(tmp_path / "ann.json")
    save(tmp_path / "bo.json", images=[{"id": 1, "file_name": "b.jpg"}], annotations=[])
    marks = read_marks(tmp_path, BOXES).by_image()
    assert (marks.user_names, marks.users.tolist(), marks.viewers.counts.tolist()) == (
        ("ann", "bo"),
        [0] * 3,
        [1, 2, 1],
    )


def annotated(**fields):
    return {"annotations": [*DOCUMENT["annotations"], DOCUMENT["annotations"][0] | fields]}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (annotated(image_id=9), "annotation number 4: no image has the id 9"),
        *((annotated(bbox=box), "number 4: 'bbox' must be four numbers") for box in (None, [1], "1234", [1e999] * 4)),
        (annotated(bbox=[1, 1, 0, 1]), "annotation number 4, column 'width': '0' is not above 0"),
        ({"images": [*DOCUMENT["images"], {"id": 7, "file_name": "c.jpg"}]}, "also has the id 7"),
        ({"images": [*DOCUMENT["images"], {"id": 8, "file_name": "a.jpg"}]}, "two images named 'a.jpg'"),
        ({"images": [{"id": 7}]}, "image number 1: it must have an 'id' and a 'file_name'"),
        ({"images": [{"id": 7, "file_name": "\ud800"}]}, "image number 1: it must have"),
        ({"annotations": {"1": {}}}, "'annotations' must be a list"),
        ({"images": [], "annotations": []}, "is empty"),
    ],
)
def test_what_is_wrong_in_a_coco_file_is_named(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        read_marks(save(tmp_path / "marks.json", **changes), BOXES)


@pytest.mark.parametrize(("text", "cause"), [("[]", "not COCO JSON.*CSV"), ('{"images": [', "not valid JSON")])
def test_other_json_is_refused(tmp_path, text, cause):
    (tmp_path / "marks.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_marks(tmp_path / "marks.json")


@pytest.mark.parametrize("limit", ["MAX_JSON_BYTES", "MAX_FIELDS", "MAX_ROWS"])
def test_a_file_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(sheets, limit, 2)
    with pytest.raises(InputError, match="past the limit of 2 "):
        read_marks(save(tmp_path / "marks.json"))


def test_a_crowd_is_one_mark_with_a_warning(tmp_path, caplog):
    assert len(read_marks(save(tmp_path / "marks.json", **annotated(iscrowd=1))).by_image()) == 4
    assert "(iscrowd)" in caplog.text


def test_boxes_are_written_as_they_were_read_and_can_be_scored(cli, tmp_path):
    truth = save(
        tmp_path / "truth.json", annotations=[each | {"area": 1, "iscrowd": 0} for each in DOCUMENT["annotations"]]
    )
    options = "--shape", "box", "--class-column", "class", "--min-samples", 1, "--epsilon", 0.5
    cli("apply", truth, *options, "--format", "coco", "--out", tmp_path / "found.json")
    assert objects_by_pycocotools(tmp_path / "found.json") == objects_by_pycocotools(truth)
    found = COCO(tmp_path / "found.json")
    scoring = COCOeval(found, found.loadRes(json.loads((tmp_path / "found.json").read_text())["annotations"]), "bbox")
    for step in (scoring.evaluate, scoring.accumulate, scoring.summarize):
        step()
    assert scoring.stats[0] == pytest.approx(1)


@pytest.mark.parametrize(("shape", "epsilon"), [("point", 12), ("box", 0.5), ("circle", 0.5)])
def test_a_written_catalogue_reads_back(tmp_path, shape, epsilon):
    out, volunteers = tmp_path / "found.json", simulated(3, shape=shape)[0]
    catalogue = crowdsweep.apply(volunteers, shape=shape, min_samples=4, epsilon=epsilon, format="coco", out=out)
    read = read_marks(out, ReadOptions(shape=shape))
    np.testing.assert_allclose(read.geometry, catalogue[list(read.shape.columns)], rtol=1e-14)
    assert [each["score"] for each in COCO(out).anns.values()] == catalogue.fraction.tolist()


def test_images_without_objects_are_listed(tmp_path):
    crowdsweep.apply(table(a=[0], b=[]), min_samples=2, epsilon=1, format="coco", out=tmp_path / "found.json")
    assert objects_by_pycocotools(tmp_path / "found.json") == {"a": [], "b": []}


def annotated_only(**fields):
    return {"annotations": [{"id": 1, "image_id": 7, "category_id": 2, "bbox": [20, 30, 40, 20]} | fields]}


def test_keypoints_are_the_points(tmp_path):
    categories = [{"id": 2, "name": "gull", "keypoints": ["beak", "tail", "foot"]}]
    path = save(tmp_path / "a.json", categories=categories, **annotated_only(keypoints=[25, 35, 2, 55, 45, 1, 0, 0, 0]))
    marks = read_marks(path, ReadOptions(class_column="class")).by_image()
    assert (marks.geometry.tolist(), marks.class_names) == ([[25, 35], [55, 45]], ("beak", "tail"))
    assert read_marks(path, BOXES).by_image().geometry.tolist() == [[40, 40, 40, 20]]


@pytest.mark.parametrize("rotation", [30, "30.0"])
def test_a_box_is_turned_by_its_rotation(tmp_path, caplog, rotation):
    path = save(tmp_path / "a.json", **annotated_only(attributes={"rotation": rotation}))
    assert read_marks(path, ReadOptions(shape="rotated-box")).geometry[0].tolist() == [40, 40, 40, 20, 30]
    assert read_marks(path, BOXES).geometry[0].tolist() == pytest.approx([40, 40, 44.641, 37.321], abs=1e-3)
    assert "--shape rotated-box" in caplog.text


def test_a_segmentation_is_a_polygon_and_a_mask_is_counted(tmp_path, caplog):
    outlines = [[[0, 0, 4, 0, 4, 3], [10, 0, 14, 0, 14, 3]], {"counts": [0], "size": [1, 1]}, []]
    annotations = [each | {"segmentation": own} for each, own in zip(DOCUMENT["annotations"], outlines, strict=True)]
    marks = read_marks(save(tmp_path / "a.json", annotations=annotations), ReadOptions(shape="polygon")).by_image()
    assert [each.area for each in marks.geometry[:, 0]] == [12, 12]
    assert "dropped: mask (1)." in caplog.text


def test_label_studio_lists_an_image_for_each_viewer(tmp_path):
    images = [{"id": number, "file_name": "a.png"} for number in range(3)]
    annotations = [{"image_id": number, "bbox": [20 + 2 * number, 30, 40, 20]} for number in range(2)]
    path = save(tmp_path / "a.json", images=images, annotations=annotations, info={"contributor": "Label Studio"})
    catalogue = crowdsweep.apply(path, shape="box", min_samples=1, epsilon=0.5)
    assert catalogue[["x", "fraction"]].to_numpy().tolist() == [[41, 2 / 3]]


def test_a_detectors_results_have_the_ids_of_the_experts_file(tmp_path):
    (tmp_path / "found.json").write_text(
        json.dumps([{"image_id": 7, "category_id": 0, "bbox": [1, 2, 4, 4], "score": 1}])
    )
    marks = read_study(tmp_path / "found.json", save(tmp_path / "truth.json"), BOXES).volunteers
    assert (marks.names, marks.sizes.tolist(), marks.class_names) == (
        ("a.jpg", "b.jpg", "empty.jpg"),
        [0, 1, 0],
        ("tern",),
    )


def written(tmp_path, source, **options):
    setting = {"shape": "box", "min_samples": 1, "epsilon": 0.5}
    crowdsweep.apply(source, format="coco", out=tmp_path / "found.json", **setting, **options)
    return json.loads((tmp_path / "found.json").read_text())


@pytest.mark.parametrize("options", [{"class_column": "class"}, {}])
def test_a_catalogue_keeps_the_ids_and_scores_against_what_was_read(tmp_path, options):
    changes = annotated_only(area=800, iscrowd=0) | {"info": {}}
    found = written(tmp_path, save(tmp_path / "truth.json", **changes), **options)
    assert found["images"] == [{key: each[key] for key in each if key != "site"} for each in DOCUMENT["images"]]
    assert found["categories"] == DOCUMENT["categories"]
    truth = COCO(tmp_path / "truth.json")
    scoring = COCOeval(truth, truth.loadRes(found["annotations"]), "bbox")
    for step in (scoring.evaluate, scoring.accumulate, scoring.summarize):
        step()
    assert scoring.stats[0] == pytest.approx(1)


def test_files_that_disagree_on_ids_give_new_ones(tmp_path, caplog):
    (folder := tmp_path / "marks").mkdir()
    save(folder / "ann.json")
    save(folder / "bo.json", images=[{"id": 1, "file_name": "b.jpg"}], annotations=[])
    found = written(tmp_path, folder, class_column="class")
    assert [(each["id"], each["file_name"]) for each in found["images"]] == [
        (1, "a.jpg"),
        (2, "b.jpg"),
        (3, "empty.jpg"),
    ]
    assert found["categories"] == DOCUMENT["categories"]
    assert "does not agree on the ids of its images" in caplog.text
    assert "have no annotations at all: 'bo.json'" in caplog.text
