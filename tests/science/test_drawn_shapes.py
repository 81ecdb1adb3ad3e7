"""The geometry of outlines, ellipses, rotated boxes and lines."""

import itertools

import numpy as np
import pytest
import shapely

from crowdsweep_common import memory
from crowdsweep_common.arrays import run_of_item
from crowdsweep_common.errors import InputError
from crowdsweep_common.shapes import nearby, region
from crowdsweep_common.shapes.angles import angle_of, direction
from crowdsweep_common.shapes.ellipse import ELLIPSE
from crowdsweep_common.shapes.line import LINE
from crowdsweep_common.shapes.nearby import distance_table
from crowdsweep_common.shapes.polygon import MAX_VERTICES, MOST_VOTERS, POLYGON, covered_by
from crowdsweep_common.shapes.registry import SHAPES
from crowdsweep_common.shapes.rotated_box import ROTATED_BOX
from crowdsweep_common.shapes.shape import Members
from tests.support.drawings import DRAWN, drawn_study


def polygons(*texts):
    return POLYGON.build([np.array(texts, object)])


def scribbles(random, count, grid, offset=0.0):
    """On a coarse grid, so that shared edges, touching corners, holes and several parts abound."""
    corners = random.integers(grid, size=(4 * count, 7, 2)) + offset
    built = polygons(*shapely.to_wkt(shapely.polygons(corners)))
    return built.geometry[~np.any([problem.rows for problem in built.problems], axis=0)][:count]


def mean(shape, *marks, voters=None, **axes):
    geometry = polygons(*marks).geometry if shape.is_text else np.array(marks, float)
    return shape.mean(Members(geometry, np.zeros(len(marks), int), 1, voters), **axes)[0]


def box(*corners):
    return shapely.box(*corners).wkt


def test_angles_and_directions_are_numpy_s():
    degrees = np.append(np.random.default_rng(0).uniform(-180, 180, 200), [0, 90, 180, -90])
    np.testing.assert_allclose(direction(degrees - 720) @ [1, 1j], np.exp(1j * np.radians(degrees)), atol=1e-14)
    np.testing.assert_allclose(angle_of(3 * direction(degrees)), degrees, rtol=0, atol=1e-12)


@pytest.mark.parametrize(("grid", "offset"), [(4, 0), (7, 0.1), (1000, 0), (9, 1e7 + 0.1)])
def test_the_kernel_s_overlaps_are_shapely_s_to_the_bit(grid, offset):
    marks = scribbles(np.random.default_rng(grid), 25, grid, offset)
    firsts, seconds = np.triu_indices(len(marks))
    compiled, plain = (POLYGON.between_marks(marks, firsts, seconds, compiled) for compiled in (True, False))
    one, other = marks[firsts, 0], marks[seconds, 0]
    iou = shapely.area(shapely.intersection(one, other)) / shapely.area(shapely.union(one, other))
    assert compiled.tolist() == plain.tolist() == pytest.approx(1 - iou, abs=1e-8)


@pytest.mark.parametrize("name", DRAWN)
def test_the_table_has_every_pair_within_reach_and_no_other(name):
    shape, table = SHAPES[name], drawn_study(name, images=2)[0]
    marks = shape.build([table[column].to_numpy() for column in shape.columns]).geometry
    images, reach = table.file_rad.factorize()[0], 0.8 if shape.has_area else 25
    found, distances = distance_table(shape, marks, images, reach, True), shape.distances(marks, marks)
    near = np.nonzero((distances <= reach) & (images[:, None] == images) & ~np.eye(len(marks), dtype=bool))
    assert (run_of_item(found.starts).tolist(), found.others.tolist()) == (near[0].tolist(), near[1].tolist())
    assert found.distances == pytest.approx(distances[near], abs=1e-9)


@pytest.mark.parametrize("name", DRAWN)
def test_the_table_is_the_same_in_any_batches_and_under_either_engine(name, monkeypatch):
    shape, table = SHAPES[name], drawn_study(name, images=3)[0]
    marks = shape.build([table[column].to_numpy() for column in shape.columns]).geometry
    images = table.file_rad.factorize()[0]
    whole = distance_table(shape, marks, images, 25, compiled=False)
    monkeypatch.setattr(region, "_MARKS_AT_ONCE", 17)
    monkeypatch.setattr(nearby, "_MARKS_PER_BATCH", 5)
    batched = distance_table(shape, marks, images, 25, compiled=True)
    assert len(whole.others)
    assert [part.tolist() for part in batched] == [part.tolist() for part in whole]


@pytest.mark.parametrize("shape", [ELLIPSE, ROTATED_BOX], ids=str)
@pytest.mark.parametrize("offset", [0, 1e7 + 0.1])
def test_the_kernel_s_overlaps_of_turned_figures_are_shapely_s_to_the_bit(shape, offset):
    """Whole numbers and right angles, so that upright and shared edges abound."""
    marks = np.random.default_rng(0).integers(1, 5, (30, 5)) * [1, 1, 1, 1, 22.5] + [offset, 0, 0, 0, 0]
    firsts, seconds = np.triu_indices(len(marks))
    compiled, plain = (shape.between_marks(marks, firsts, seconds, compiled) for compiled in (True, False))
    assert compiled.tolist() == plain.tolist()


def test_too_many_near_pairs_are_refused_by_the_image_s_name(monkeypatch):
    monkeypatch.setattr(memory, "usable_bytes", lambda: 0)
    marks = np.tile([0.0, 0, 2, 1, 0], (1003, 1))
    with pytest.raises(InputError, match="image 'tutorial' has the most"):
        distance_table(ELLIPSE, marks, np.repeat([0, 1], [3, 1000]), 0.5, True, ["other", "tutorial"])


def test_an_outline_that_thousands_drew_is_a_panel_s_whatever_the_order_of_the_rows():
    """A quarter draw a long box. They come first, and the panel must not be taken from there."""
    voters = np.arange(10 * MOST_VOTERS)
    marks = np.where(voters < len(voters) / 4, box(0, 0, 9, 1), box(0, 0, 2, 1))
    for order in (voters, np.random.default_rng(0).permutation(voters)):
        assert mean(POLYGON, *marks[order], voters=order)[0].area == 2
        assert mean(POLYGON, *marks[order], voters=order, outline_share=0.24)[0].area == 9


@pytest.mark.parametrize(
    ("name", "mark", "area", "bounds"),
    [
        ("point", [5, 4], 0, [5, 4, 5, 4]),
        ("line", [5, 4, 1, 6], 0, [1, 4, 5, 6]),
        ("box", [5, 4, 2, 6], 12, [4, 1, 6, 7]),
        ("circle", [5, 4, 2], 4 * np.pi, [3, 2, 7, 6]),
        ("ellipse", [5, 4, 3, 1, 90], 3 * np.pi, [4, 1, 6, 7]),
        ("rotated-box", [5, 4, 6, 2, 90], 12, [4, 1, 6, 7]),
    ],
)
def test_a_mark_s_area_and_bounds(name, mark, area, bounds):
    shape, marks = SHAPES[name], np.array([mark], float)
    assert shape.areas(marks).tolist() == pytest.approx([area])
    assert shape.bounds(marks)[0] == pytest.approx(bounds, abs=1e-5)
    assert shape.as_shapely(marks)[0].bounds == pytest.approx(bounds)
    assert len(shape.as_shapely(marks[:0])) == len(shape.areas(marks[:0])) == len(shape.bounds(marks[:0])) == 0


@pytest.mark.parametrize(("grid", "offset"), [(3, 0), (5, 0), (7, 0.1), (1000, 0)])
def test_the_covered_region_is_the_union_of_the_intersections(grid, offset):
    random = np.random.default_rng(grid)
    for _ in range(8):
        regions = scribbles(random, 4, grid, offset)[:, 0]
        for least in range(1, 5):
            parts = [shapely.intersection_all(some) for some in itertools.combinations(regions, least)]
            right, found = shapely.union_all(shapely.buffer(parts, 0)), covered_by(least, regions)
            assert found.is_valid
            assert (found.area, found.intersection(right).area) == pytest.approx([right.area] * 2, abs=1e-8 * grid**2)


@pytest.mark.parametrize(("share", "right"), [(0, (0, 0, 14, 10)), (0.5, (2, 0, 12, 10)), (0.7, (4, 0, 10, 10))])
def test_an_outline_is_what_more_than_the_share_drew(share, right):
    [outline] = mean(POLYGON, box(0, 0, 10, 10), box(2, 0, 12, 10), box(4, 0, 14, 10), outline_share=share)
    assert outline == shapely.normalize(shapely.box(*right))


def test_half_is_not_more_than_half_and_a_volunteer_counts_once():
    drawings = box(0, 0, 10, 10), box(0, 0, 11, 10), box(2, 0, 12, 10)
    assert mean(POLYGON, *drawings, voters=np.array([0, 0, 1]))[0].bounds == (2, 0, 11, 10)


@pytest.mark.parametrize("left", [9.5, 11])
def test_the_medoid_stands_for_a_sliver_or_for_nothing(left):
    drawings = box(0, 0, 10, 10), box(4, 0, 15, 10), box(left, 0, 20, 10)
    assert mean(POLYGON, *drawings, outline_share=0.9)[0].wkt == drawings[1]


def test_an_outline_that_crosses_itself_or_is_left_open_is_mended():
    built = polygons("POLYGON ((0 0, 4 4, 4 0, 0 4, 0 0))", "polygon z((0 0 1,4 0 1,4 3 1))", None)
    assert (shapely.area(built.geometry[:2, 0]).tolist(), built.repaired.tolist()) == ([8, 6], [True, False, False])
    assert not any(problem.rows.any() for problem in built.problems)
    assert POLYGON.unpacked(POLYGON.packed(built.geometry[:2])).tolist() == built.geometry[:2].tolist()


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("POLYGON ((0 0, 1 1", "not a polygon in WKT"),
        ("LINESTRING (0 0, 1 1)", "not a polygon in WKT"),
        ("POLYGON ((0 0, 1 1, 2 2, 0 0))", "no area"),
        ("POLYGON EMPTY", "no area"),
        ("POLYGON ((0 0, 1 nan, 2 0, 0 0))", "not a number"),
        ("POLYGON ((0 0, 1 1e300, 2 0, 0 0))", "past the limit"),
        (f"POLYGON (({'0 0, 1 1, ' * MAX_VERTICES}0 0))", "more vertices"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_outlines(text, problem):
    assert problem in next(each.text for each in polygons(text).problems if each.rows[0])


def test_ellipses_overlap_within_0_002():
    marks = np.random.default_rng(0).uniform((0, 0, 0.2, 2, 0), (2, 2, 6, 4, 360), (14, 5))
    circle = shapely.Point(0, 0).buffer(1, quad_segs=128)
    stretched = [shapely.affinity.scale(circle, rx, ry, origin=(0, 0)) for rx, ry in marks[:, 2:4]]
    fine = [
        shapely.affinity.translate(shapely.affinity.rotate(each, angle, (0, 0)), x, y)
        for each, (x, y, _, _, angle) in zip(stretched, marks, strict=True)
    ]
    fine = np.array(fine)[:, None]
    assert ELLIPSE.distances(marks, marks) == pytest.approx(POLYGON.distances(fine, fine), abs=0.002)


@pytest.mark.parametrize("shape", [ELLIPSE, ROTATED_BOX], ids=str)
@pytest.mark.parametrize(
    ("marks", "right"),
    [
        ([(1, 2, 8, 4, 30)], (1, 2, 8, 4, 30)),
        ([(1, 2, 8, 4, 30), (3, 2, 8, 4, 210), (2, 2, 4, 8, -60)], (2, 2, 8, 4, 30)),
        ([(0, 0, 4, 8, 0), (0, 0, 10, 6, -90)], (0, 0, 9, 5, 90)),
        ([(0, 0, 8, 4, 89.999999), (0, 0, 8, 4, -89.999999)], (0, 0, 8, 4, 90)),
    ],
)
def test_a_mean_is_the_same_however_the_marks_are_written(shape, marks, right):
    assert mean(shape, *marks) == pytest.approx(right, abs=1e-12)


def test_a_square_keeps_its_angle_and_crossed_ellipses_make_a_circle():
    assert mean(ROTATED_BOX, (0, 0, 5, 5, 28), (0, 0, 5, 5, 122)).tolist() == [0, 0, 5, 5, 30]
    assert mean(ELLIPSE, (0, 0, 8, 4, 10), (0, 0, 8, 4, 100)) == pytest.approx([0, 0, 6, 6, 0])


def test_a_line_s_ends_are_paired_in_the_nearer_way():
    assert LINE.distances(np.array([[0, 0, 10, 0.0]]), np.array([[10, 3, 0, 1.0], [0, 3, 10, 1]])).tolist() == [[2, 2]]
    assert mean(LINE, (-1, 0, 1, 10), (-1, 10, 1, 0), (0, 10, 0, 0)).tolist() == [0, 0, 0, 10]
