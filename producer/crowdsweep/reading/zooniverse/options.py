"""The options of `extract`, and the `Choices` that they make, which extract.json records."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated

from crowdsweep.options import Option, Options, Repeated, arguments, group
from crowdsweep.reading.options import TextOptions
from crowdsweep.reading.tables import header_key
from crowdsweep.reading.zooniverse.values import parse_version
from crowdsweep.shared_options import ProgressOptions
from crowdsweep.writing.files import PathLike
from crowdsweep_common.errors import InputError
from crowdsweep_common.shapes.point import POINT
from crowdsweep_common.shapes.registry import SHAPES, find_shape
from crowdsweep_common.shapes.shape import Shape

if TYPE_CHECKING:
    from crowdsweep.reading.tables import Source


@group("Which marks")
class WhichMarks:
    workflow: Annotated[int | str | None, Option("The workflow's id; needed if several hold marks.", "ID")] = None
    min_version: Annotated[str | None, Option("Drop the workflow's versions before this one.", "M.N")] = None
    task: Annotated[Repeated, Option("Such as T2; needed if several hold marks.", "KEY")] = ()
    tool: Annotated[Repeated, Option("Keep this tool only, by number or by label.", "N|LABEL")] = ()
    shape: Annotated[
        str | None, Option("Take the marks of this shape.", choices=SHAPES, otherwise="that of the drawings")
    ] = None
    centres: Annotated[bool, Option("Take circles, ellipses and rectangles, or else --shape, as points.")] = False
    drop_outside: Annotated[bool, Option("Drop the marks whose centre is outside the image.")] = False


@group("Whose marks")
class WhoseMarks:
    expert: Annotated[Repeated, Option("An expert's name or id, in place of the gold-standard rows.", "USER")] = ()
    keep_repeats: Annotated[bool, Option("Keep repeat classifications, and exact copies of a mark.")] = False
    drop_unreached: Annotated[
        bool, Option("Drop classifications that never reached the task, which otherwise looked and marked nothing.")
    ] = False
    drop_answer: Annotated[
        Repeated, Option("Drop classifications with this answer to a question, as in 'T1=Too many'.", "KEY=TEXT")
    ] = ()
    anonymous_by_session: Annotated[bool, Option("Tell those not logged in apart by browser session too.")] = False


@group("Images and columns")
class WhichColumns:
    image_field: Annotated[
        str | None, Option("The subject field that names the images.", "FIELD", otherwise="the subject's id")
    ] = None
    separate_frames: Annotated[bool, Option("Make each frame of a subject an image.")] = False
    classes: Annotated[bool, Option("Add the column class, the tool's label, even if there is only one.")] = False
    ignore_classes: Annotated[bool, Option("Leave out the column class, though the tools have several labels.")] = False
    field: Annotated[Repeated, Option("Add this subject field as a column.")] = ()
    question: Annotated[Repeated, Option("Add the answer to this task as a column.", "KEY")] = ()
    answers: Annotated[bool, Option("Add a column answer_N for each sub-task of a mark.")] = False


@arguments
class OnExport(Options):
    export: Annotated["Source", Option("A classification export, or a panoptes_aggregation extract.")]


@group()
class ExtractOptions(OnExport, WhichMarks, WhoseMarks, WhichColumns, TextOptions, ProgressOptions):
    out: Annotated[PathLike | None, Option("The folder for the tables and extract.json.", "DIR")] = None
    user_key: Annotated[PathLike | None, Option("Also write each volunteer's number and name.", "FILE")] = None
    list: Annotated[bool, Option("Only show what the export holds, and write nothing.")] = False


@dataclass(frozen=True, kw_only=True)
class Choices(TextOptions, WhichColumns, WhoseMarks, WhichMarks):
    """The options that decide what is in the tables, checked."""

    workflow: str | None = None
    shape: str = POINT.name

    def __post_init__(self) -> None:
        find_shape(self.shape)
        if self.classes and self.ignore_classes:
            raise InputError("Give --classes or --ignore-classes, not both.")
        self.columns(int, has_classes=self.classes)

    @cached_property
    def oldest_version(self) -> tuple[int, ...]:
        if self.min_version is None:
            return ()
        try:
            return parse_version(self.min_version)
        except ValueError as error:
            raise InputError(f"--min-version {self.min_version}: {error}.") from None

    @cached_property
    def table_shape(self) -> Shape:
        """The shape that is written, which may be only the centre of the one that was drawn."""
        return POINT if self.centres else find_shape(self.shape)

    @cached_property
    def unwanted_answers(self) -> dict[tuple[str, str], str]:
        """For each --drop-answer, the reason in the account, by its task and its text in lower case."""
        reasons = {}
        for given in self.drop_answer:
            task, _, text = map(str.strip, given.partition("="))
            if not (task and text):
                raise InputError(f"--drop-answer takes a task and an answer, as in 'T1=Too many'; got {given!r}.")
            reasons[task, text.casefold()] = f"answer {text!r} to task {task}"
        return reasons

    def columns(
        self, user: type | None, *, has_classes: bool, has_frames: bool = False, sub_tasks: int = 0
    ) -> dict[str, type]:
        """The columns of a table of marks, with their types. `user` is None for a table without users."""
        shape = self.table_shape
        columns: dict[str, type] = {"file_rad": str}
        columns |= dict.fromkeys(shape.columns, str if shape.is_text else float)
        if user:
            columns["user"] = user
        if has_classes:
            columns["class"] = str
        if has_frames:
            columns["frame"] = int
        answers = [f"answer_{number}" for number in range(sub_tasks)]
        for name in (*self.field, *self.question, *answers):
            if header_key(name) in map(header_key, columns):
                raise InputError(
                    f"The tables would have two columns named {name!r}. Leave out a --field or --question."
                )
            columns[name] = str
        return columns
