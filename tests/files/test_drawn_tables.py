"""Tables of polygons, ellipses, rotated boxes and lines, and catalogues of every shape read back."""

import numpy as np
import pandas as pd
import pytest

import crowdsweep
from crowdsweep import InputError
from crowdsweep.reading.marks import read_marks
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import read_volunteers

POLYGONS = ReadOptions(shape="polygon")
TRIANGLE = "POLYGON ((0 0, 4 0, 4 3, 0 0))"
MARKS = {
    "point": {"x": [40.5], "y": [30]},
    "box": {"x": [40.5], "y": [30], "width": [20], "height": [10]},
    "circle": {"x": [40.5], "y": [30], "r": [5]},
    "ellipse": {"x": [40.5], "y": [30], "rx": [20], "ry": [10], "angle": [30]},
    "rotated-box": {"x": [40.5], "y": [30], "width": [20], "height": [10], "angle": [-30]},
    "line": {"x1": [10], "y1": [90], "x2": [50], "y2": [80]},
    "polygon": {
        "polygon": [
            "POLYGON ((0 0, 9 0, 9 9, 0 9, 0 0), (2 2, 4 2, 4 4, 2 2))",
            "MULTIPOLYGON (((20 0, 24 0, 24 3, 20 0)), ((30 0, 34 0, 34 3, 30 0)))",
            "POLYGON ((50 0, 59 0, 59 9, 50 9, 50 0))",
        ]
    },
}


def outlines(*cells):
    return "file_rad,user,polygon\n" + "".join(f'a,u{number},"{cell}"\n' for number, cell in enumerate(cells))


def circle(vertices):
    turns = np.linspace(0, 2 * np.pi, vertices)[:-1]
    return f"POLYGON (({', '.join(f'{np.cos(turn):.9f} {np.sin(turn):.9f}' for turn in [*turns, 0])}))"


def test_outlines_may_be_long_blank_or_crossed(saved, caplog):
    caplog.set_level("INFO", "crowdsweep")
    path = saved({"a.csv": outlines(circle(10_000), "", "NA", "POLYGON ((0 0, 2 2, 2 0, 0 2, 0 0))")})
    marks = read_marks(path, POLYGONS).by_image()
    assert [each.area for each in marks.geometry[:, 0]] == pytest.approx([np.pi, 2])
    assert marks.viewers.counts.tolist() == [4]
    assert "Repaired 1 self-crossing outline. The first is in a.csv, line 5." in caplog.messages


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("POLYGON ((0 0, 4", "is not a polygon in WKT"),
        ("POLYGON ((0 0, 1 1, 2 2, 0 0))", "no area"),
        (f"POLYGON (({'0 0, ' * 50_001}0 0))", "more vertices than the limit"),
    ],
    ids=["text", "area", "vertices"],
)
def test_a_bad_outline_is_a_bad_row(saved, cell, cause):
    path = saved({"a.csv": outlines(TRIANGLE, cell)})
    with pytest.raises(InputError, match=f"line 3, column 'polygon'.*{cause}"):
        read_marks(path, POLYGONS)
    assert read_marks(path, ReadOptions(shape="polygon", skip_bad_rows=True)).user_names == ("u0",)


@pytest.mark.parametrize("shape", MARKS)
def test_a_shift_moves_every_shape_and_spares_blank_rows(shape):
    frame = pd.concat([pd.DataFrame(MARKS[shape]).assign(file_rad="a"), pd.DataFrame({"file_rad": ["b"]})])
    before, after = (read_volunteers(frame, ReadOptions(shape=shape, shift=by)).by_image() for by in (None, "2,-1"))
    np.testing.assert_allclose(
        after.shape.bounds(after.geometry) - before.shape.bounds(before.geometry), [[2, -1] * 2] * len(before)
    )


@pytest.mark.parametrize(
    ("out", "form"), [("c.csv", "table"), ("c.parquet", "table"), ("c.json", "coco"), ("c.geojson", "geojson")]
)
@pytest.mark.parametrize("shape", MARKS)
def test_a_catalogue_reads_back(tmp_path, shape, out, form):
    frame, options = pd.DataFrame(MARKS[shape]).assign(file_rad="a", kind="gull"), {"shape": shape}
    crowdsweep.apply(
        frame,
        class_column="kind",
        min_samples=1,
        epsilon=0.5,
        engine="sklearn",
        format=form,
        out=tmp_path / out,
        **options,
    )
    right = read_marks(frame, ReadOptions(**options)).by_image()
    found = read_marks(tmp_path / out, ReadOptions(class_column="class", **options)).by_image()
    assert (found.names, found.class_names) == (("a",), ("gull",))
    np.testing.assert_allclose(found.shape.distance(found.geometry, right.geometry), 0, atol=1e-9)
