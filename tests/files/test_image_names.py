"""One image under its several spellings."""

import pytest

from crowdsweep.reading.image_names import matches, one_name_each

SPELLINGS = [
    "https://example.org/survey/sea%20cave.jpg?signature=a/b.png",
    "s3://bucket/survey/sea cave.jpg",
    "/data/upload/3/0a1b2c3d-sea cave.jpg",
    "/data/local-files/?d=survey/sea%20cave.jpg",
    "survey\\sea cave.JPG",
    "./sea cave.jpg",
    "sea cave",
]


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling_finds_each_other(name):
    for other in SPELLINGS:
        assert matches([name, "reef"], [other, "reef", "dune.jpg"]) == {name: other, "reef": "reef"}


def test_the_files_of_a_folder_get_one_name_for_an_image():
    assert len(set(one_name_each([name] for name in SPELLINGS).values())) == 1
    assert one_name_each([["cafe\u0301"], ["caf\u00e9.png"]])["cafe\u0301"] == "caf\u00e9.png"


@pytest.mark.parametrize(
    "files",
    [
        [["north/1.jpg"], ["south/1.jpg"]],
        [["north/1.jpg"], ["south/1.jpg"], ["1"]],
        [["1.jpg"], ["1.png"]],
        [["plot.north"], ["plot"]],
        [["https://example.org/show?id=1"], ["https://example.org/show?id=2"]],
        [["/data/upload/1/0a1b2c3d-1.jpg", "/data/upload/1/4e5f6a7b-1.jpg"], ["1.jpg"]],
        [["1", "1.jpg"]],
    ],
)
def test_what_may_be_two_images_stays_two(files):
    assert one_name_each(files) == {}


def test_folders_and_suffixes_are_overlooked_only_if_nothing_agrees():
    assert matches(["/home/ann/1.jpg"], ["C:\\bo\\1.jpg", "1.png"]) == {"/home/ann/1.jpg": "C:\\bo\\1.jpg"}
    assert matches(["1.jpg"], ["1.png"]) == {"1.jpg": "1.png"}
    assert matches(["north/1.jpg", "north/2.jpg"], ["south/1.jpg", "north/2.jpg"]) == {"north/2.jpg": "north/2.jpg"}
    assert matches(["north/1.jpg", "south/1.jpg"], ["1.jpg"]) == {}
