"""A user's own algorithm: an estimator with `fit_predict`, or a function of one image's marks.

It is called once for each image that has marks. Its faults are reported with the image and the combination, and it is
seeded and kept to one thread, so that its labels are the same wherever it runs.
"""

import copy
import inspect
import itertools
import random
import re
import sys
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import cache, partial
from numbers import Integral, Real
from typing import Any

import numpy as np

from crowdsweep_common.arrays import Integers
from crowdsweep_common.clustering import own_code
from crowdsweep_common.clustering.algorithm import Algorithm, Axes, Labeller, image_distances, require_matrices
from crowdsweep_common.clustering.own_code import OwnCode
from crowdsweep_common.errors import IncompleteSweepError, InputError, counted
from crowdsweep_common.grid import MAX_COMBINATIONS, MAX_LENGTH, Axis, Combination, Ranges, describe
from crowdsweep_common.scoring.objects import NOISE
from crowdsweep_common.shapes.shape import Shape
from crowdsweep_common.study.marks import Marks

# Tables and JSON have no form for these, so a grid holds the word, and the algorithm is given the value.
_MEANINGS = {"None": None, "inf": np.inf, "-inf": -np.inf}
_TRUTHS = {"true": True, "false": False}
_SEED_PARAMETERS = ("random_state", "seed")
# The parameters by which scikit-learn, and estimators that follow it, ask for a number of samples.
_COUNTS_OF_MARKS = re.compile(r"min_\w+|n_(clusters|components|neighbors)|k")
# Users' code need not be safe for threads, and Python's and NumPy's random numbers belong to the whole process.
_one_at_a_time = threading.RLock()


class AlgorithmError(IncompleteSweepError):
    """A user's algorithm raised an exception. The message has the image, the combination and the traceback."""


class LabelsError(InputError):
    """A user's algorithm did not return labels, so no other combination is worth trying."""


def own_algorithm(name: str) -> Algorithm:
    """All that can be known of it without its code. Its axes are whatever the user gives."""
    return Algorithm(
        name=name,
        title=name,
        method=name,
        axes=Axes((), ()),
        prepare=partial(_prepare, name),
    )


# Axes


@dataclass(frozen=True)
class OwnAxis(Axis):
    """A parameter of a user's algorithm. Its values are numbers, words, True or False."""

    meaning: str = "A parameter of your own algorithm"
    above: int = -MAX_LENGTH
    below: int = MAX_LENGTH

    def parse(self, given: Any) -> tuple[Any, ...]:
        """The distinct values: numbers rising, then the rest as given. Only text that stands alone is a comma list."""
        if isinstance(given, str):
            values = [value for text in given.split(",") for value in self._parse_text(text.strip())]
        elif isinstance(given, Iterable):
            values = [self._plain(value) for value in itertools.islice(given, MAX_COMBINATIONS + 1)]
        else:
            values = [self._plain(given)]
        if not values:
            raise self._error("has no values")
        distinct = dict.fromkeys(values)
        if len({(value, isinstance(value, bool)) for value in values}) > len(distinct):
            raise self._error("cannot have both True and 1, or both False and 0")
        numbers = sorted(value for value in distinct if is_number(value))
        return (*numbers, *(value for value in distinct if not is_number(value)))

    def _parse_text(self, text: str) -> Iterable[Any]:
        if text.lower() in _TRUTHS:  # As a word, R's FALSE would count as true.
            return [_TRUTHS[text.lower()]]
        if text and not re.fullmatch(r"[-+]?[.\d][-+.:\deE]*", text):
            return [text]
        # Estimators tell 1.0 from 1, as a share from a count.
        kind = float if "." in text else _int_if_whole
        return map(kind, super().parse(text))

    def _plain(self, value: object) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        for word, meaning in _MEANINGS.items():
            if isinstance(value, float | None) and value == meaning:
                return word
        if isinstance(value, str | bool) or (isinstance(value, int | float) and self.allows(value)):
            return value
        raise self._error(f"takes numbers, words, True, False or None; got {value!r}")

    @property
    def option(self) -> str:
        return f"--axis {self.name}"

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self.option} {problem}.")


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _int_if_whole(number: float) -> float:
    return int(number) if float(number).is_integer() else number


def split_parameters(algorithm: Any) -> tuple[Any, dict[str, Any]]:
    """OPTICS(xi=0.1) or partial(merge, reach=3), as its class or function and an axis for each parameter that is set.

    In that form a fleet can run it, and a folder can be used without it. Anything else is returned as it is.
    """
    if isinstance(algorithm, partial) and not algorithm.args:
        target = algorithm.func
        parameters = algorithm.keywords
    elif hasattr(algorithm, "get_params") and not inspect.isclass(algorithm):
        target = type(algorithm)
        parameters = algorithm.get_params(deep=False)
    else:
        return algorithm, {}
    defaults = _parameters_of(target)
    axes = {}
    for name, value in parameters.items():
        if name in defaults and repr(value) == repr(defaults[name]):
            continue
        if not isinstance(value, str | Real | None):
            return algorithm, {}
        axes[name] = [value]
    return target, axes


def check_call(code: OwnCode, shape: Shape, axes: Collection[str], taken: Collection[str]) -> None:
    """Refuse, before any marks are read, axes that the algorithm cannot be called with.

    `taken` are the names of those that were given too, but are crowdsweep's own, such as the filters.
    """
    parameters = _parameters_of(code.target)
    for name in taken:
        if name in parameters:
            raise InputError(f"{name} is an axis of crowdsweep's own, so {code.name} cannot be given it. Rename it.")
    for name in axes:
        if name not in parameters and "**" not in parameters:
            known = ", ".join(parameters) or "none"
            raise InputError(f"{code.name} has no parameter {name}. Its parameters are: {known}.")
    supplied = {*axes, *_SEED_PARAMETERS}
    if _is_estimator(code.target) and not shape.is_position:
        supplied.add("metric")
        if "metric" not in parameters or "metric" in axes:
            raise InputError(
                f"For {shape.plural}, an estimator is given their distances, with metric='precomputed'. "
                f"{code.name} must take that, and metric cannot be an axis. A function is given the {shape.plural}."
            )
    for name, default in parameters.items():
        if default is inspect.Parameter.empty and name not in supplied:
            raise InputError(f"{code.name} needs a value for {name}. Give it with --axis {name}=VALUES.")


def _is_estimator(target: Any) -> bool:
    return hasattr(target, "fit_predict")


def _parameters_of(target: Any) -> dict[str, Any]:
    """What may be given by name, each with its default. "**" is there if any name may."""
    is_instance = _is_estimator(target) and not inspect.isclass(target)
    if is_instance:
        return dict(target.get_params() if hasattr(target, "get_params") else vars(target))
    declared = list(inspect.signature(target).parameters.values())
    if not _is_estimator(target):
        declared = declared[1:]  # The first is for the marks.
    parameters: dict[str, Any] = {}
    for parameter in declared:
        if parameter.kind is parameter.VAR_KEYWORD:
            parameters["**"] = None
        elif parameter.kind is not parameter.VAR_POSITIONAL:
            parameters[parameter.name] = parameter.default
    return parameters


# Labelling


def _prepare(name: str, marks: Marks, ranges: Ranges, digest: str | None, seed: int) -> Labeller:
    """The code is looked for only when labels are needed: a finished folder has them already."""

    @cache
    def caller() -> _Caller:
        code = own_code.find(name, digest)
        kind = _EstimatorCaller if _is_estimator(code.target) else _FunctionCaller
        return kind(code, marks, seed % 2**32)

    return lambda combination: caller().label(combination)


class _Caller:
    """Calls a user's algorithm on each image of some marks."""

    def __init__(self, code: OwnCode, marks: Marks, seed: int) -> None:
        self._code = code
        self._marks = marks
        self._seed = seed
        self._defaults = _parameters_of(code.target)

    def _call(self, image: int, parameters: Mapping[str, Any]) -> object:
        raise NotImplementedError

    def label(self, combination: Combination) -> Integers:
        parameters = self._parameters(combination)
        labels = np.empty(len(self._marks), np.int64)
        # What it prints must not land in a table on standard output.
        with _repeatable(), redirect_stdout(sys.stderr):
            for image in np.flatnonzero(self._marks.sizes).tolist():
                labels[self._marks.rows(image)] = self._label_image(image, parameters, combination)
        return labels

    def _parameters(self, combination: Mapping[str, Any]) -> dict[str, Any]:
        unseeded = (None, inspect.Parameter.empty)
        seeds = {name: self._seed for name in _SEED_PARAMETERS if self._defaults.get(name, 0) in unseeded}
        return seeds | {name: _MEANINGS.get(value, value) for name, value in combination.items()}

    def _label_image(self, image: int, parameters: Mapping[str, Any], combination: Combination) -> Integers:
        place = f"on image {self._marks.names[image]!r}, with {describe(combination)}"
        # Anew for each image, whose labels then do not depend on which others are in the study or the batch.
        random.seed(self._seed)
        np.random.seed(self._seed)
        try:
            returned = self._call(image, parameters)
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            raise AlgorithmError(
                f"{self._code.name} raised {type(error).__name__} {place}\n{own_code.traceback_of(error)}"
            ) from error
        count = int(self._marks.sizes[image])
        try:
            return _as_labels(returned, count)
        except ValueError as error:
            raise LabelsError(
                f"{self._code.name} returned {error} for {counted(count, 'mark')} {place}. It must return one whole "
                "number for each mark, in their order: the same for the marks of one object, and -1 for noise."
            ) from None


class _FunctionCaller(_Caller):
    def __init__(self, code: OwnCode, marks: Marks, seed: int) -> None:
        import pandas as pd

        super().__init__(code, marks, seed)
        columns = dict(marks.shape.cells(marks.geometry))
        # The last name is for the code -1, which a blank cell has.
        if marks.user_names:
            columns["user"] = np.array([*marks.user_names, None], object)[marks.users]
        if marks.classes is not None:
            columns["class"] = np.array([*marks.class_names, None], object)[marks.classes]
        self._table = pd.DataFrame(columns)

    def _call(self, image: int, parameters: Mapping[str, Any]) -> object:
        import pandas as pd

        # A copy, which the function is free to change.
        marks = self._table.iloc[self._marks.rows(image)].copy().reset_index(drop=True)
        labels = self._code.target(marks, **parameters)
        if isinstance(labels, pd.Series) and set(labels.index) == set(range(len(labels))):
            return labels.sort_index()  # The function may have sorted or grouped the marks.
        return labels


class _EstimatorCaller(_Caller):
    def __init__(self, code: OwnCode, marks: Marks, seed: int) -> None:
        super().__init__(code, marks, seed)
        self._distances: Callable[[int, float], Any] | None = None

    def _call(self, image: int, parameters: Mapping[str, Any]) -> object:
        if not self._marks.shape.is_position:
            parameters = {**parameters, "metric": "precomputed"}
        settings = {**self._defaults, **parameters}
        if settings.get("metric") == "precomputed":
            samples = self._distances_on(image)
        else:
            samples = np.array(self._marks.of_image(image), np.float64)
        estimator = self._new_estimator(parameters)
        try:
            return estimator.fit_predict(samples)
        except ValueError as error:
            if _has_too_few(len(samples), settings, error):
                return np.full(len(samples), NOISE)
            raise

    def _distances_on(self, image: int) -> Any:
        if self._distances is None:
            require_matrices(self._marks)
            self._distances = image_distances(self._marks)
        distances = self._distances(image, 1.0)
        np.fill_diagonal(distances, 0)  # Rounding can leave a shape a hair away from itself.
        return distances

    def _new_estimator(self, parameters: Mapping[str, Any]) -> Any:
        target = self._code.target
        if inspect.isclass(target):
            return target(**parameters)
        estimator = copy.deepcopy(target)
        if hasattr(estimator, "set_params"):
            estimator.set_params(**parameters)
        else:
            vars(estimator).update(parameters)
        return estimator


def _has_too_few(count: int, settings: Mapping[str, Any], error: ValueError) -> bool:
    """Whether an estimator failed for want of marks: it has just one, or no more than a parameter asks for."""
    if isinstance(error, TypeError):  # scikit-learn's error for a bad parameter is both.
        return False
    asked = [value for name, value in settings.items() if _COUNTS_OF_MARKS.fullmatch(name.rpartition("__")[2])]
    most = max((int(value) for value in asked if isinstance(value, Integral)), default=1)
    return count <= most or bool(re.search(rf"\b{count} sample\(s\).*minimum of", str(error)))


def _as_labels(returned: object, count: int) -> Integers:
    """Labels from 0, and NOISE for any that is negative. The ValueError says what was returned instead."""
    try:
        labels = np.asarray(returned)
    except ValueError:
        raise ValueError("parts of unlike lengths") from None
    if labels.ndim == 0:
        raise ValueError("None" if returned is None else f"one {type(returned).__name__}")
    if labels.ndim > 1:
        raise ValueError(f"an array of shape {labels.shape}")
    if len(labels) != count:
        raise ValueError(counted(len(labels), "label"))
    if labels.dtype.kind not in "iu":
        for label in labels.tolist():
            if not (is_number(label) and float(label).is_integer()):
                raise ValueError(f"the label {label!r}")
    _, ranks = np.unique(labels, return_inverse=True)
    return np.where(labels < 0, NOISE, ranks)


@contextmanager
def _repeatable() -> Iterator[None]:
    """Keep libraries to one thread, as their sums vary with the number. Leave the caller's random numbers unspent."""
    from threadpoolctl import threadpool_limits

    with _one_at_a_time, threadpool_limits(1):
        python_state = random.getstate()
        numpy_state = np.random.get_state()
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
