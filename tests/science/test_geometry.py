import numpy as np
import pytest
import shapely
from numba import njit

from crowdsweep_common.shapes.box import BOX
from crowdsweep_common.shapes.circle import CIRCLE
from crowdsweep_common.shapes.registry import SHAPES
from crowdsweep_common.shapes.search_kernels import distance


def random_marks(shape, count=40):
    """Whole numbers, so that touching, nested and identical shapes abound; then fractions."""
    random = np.random.default_rng(0)
    size = count, len(shape.columns)
    return np.concatenate([random.integers(1, 6, size), random.uniform(0.5, 6, size)])


def one_minus_iou(outlines):
    overlap, areas = shapely.area(shapely.intersection(outlines[:, None], outlines)), shapely.area(outlines)
    return 1 - overlap / (areas[:, None] + areas - overlap)


def test_boxes_overlap_as_shapely_s_do():
    x, y, width, height = (boxes := random_marks(BOX)).T
    outlines = shapely.box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    np.testing.assert_allclose(BOX.distances(boxes, boxes), one_minus_iou(outlines), rtol=0, atol=1e-14)


def test_circles_overlap_as_shapely_s_do():
    circles = random_marks(CIRCLE, 8)
    outlines = shapely.buffer(shapely.points(circles[:, :2]), circles[:, 2], quad_segs=512)
    np.testing.assert_allclose(CIRCLE.distances(circles, circles), one_minus_iou(outlines), rtol=0, atol=2e-6)


def test_circles_with_a_known_lens():
    others = np.array([(0, 0, 1), (0, 0, 2), (1, 0, 2), (2, 0, 1), (9, 9, 1), (1, 0, 1)], float)
    *exact, crossing = CIRCLE.distances(others[:1], others)[0]
    lens = 2 * np.pi / 3 - np.sqrt(3) / 2
    assert exact == [0, 0.75, 0.75, 1, 1]
    assert crossing == pytest.approx(1 - lens / (2 * np.pi - lens), abs=1e-15)


@pytest.mark.parametrize("shape", [shape for shape in SHAPES.values() if shape.formulas], ids=str)
def test_distances_are_symmetric_and_the_same_in_a_kernel(shape):
    @njit
    def fill(marks, found):
        for i in range(len(marks)):
            for j in range(len(marks)):
                found[i, j] = distance(marks[i], marks[j], 1.0)

    marks = random_marks(shape)
    compiled = np.empty((len(marks), len(marks)))
    fill(shape.formulas.records(marks), compiled)
    assert compiled.tolist() == compiled.T.tolist() == shape.distances(marks, marks).tolist()
