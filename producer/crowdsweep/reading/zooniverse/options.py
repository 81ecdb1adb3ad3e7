"""The options of `extract`, checked."""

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

# The options of `extract`. Together the groups are `Choices`, which extract.json records.

if TYPE_CHECKING:
    from crowdsweep.reading.tables import Source


@group("Which marks")
class WhichMarks:
    workflow: Annotated[int | str | None, Option("The workflow's id; needed if several hold marks.", "ID")] = None
    min_version: Annotated[str | None, Option("Drop the workflow's versions before this one.", "M.N")] = None
    task: Annotated[Repeated, Option("Such as T2; needed if several hold marks.", "KEY")] = ()
    tool: Annotated[Repeated, Option("Keep this tool only, by number or by label.", "N|LABEL")] = ()
    shape: Annotated[str, Option("Take the marks of this shape.", choices=SHAPES)] = POINT.name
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
    classes: Annotated[bool, Option("Add the column class, from the tool's label.")] = False
    field: Annotated[Repeated, Option("Add this subject field as a column.")] = ()
    question: Annotated[Repeated, Option("Add the answer to this task as a column.", "KEY")] = ()
    answers: Annotated[bool, Option("Add a column answer_N for each sub-task of a mark.")] = False


@arguments
class OnExport(Options):
    export: Annotated["Source", Option("A classification export, or a panoptes_aggregation extract.")]


@group()
class ExtractOptions(OnExport, WhichMarks, WhoseMarks, WhichColumns, TextOptions, ProgressOptions):
    out: Annotated[PathLike | None, Option("The folder for volunteers.csv, experts.csv and extract.json.", "DIR")] = (
        None
    )
    user_key: Annotated[PathLike | None, Option("Also write each volunteer's number and name.", "FILE")] = None
    list: Annotated[bool, Option("Only show what the export holds, and write nothing.")] = False


@dataclass(frozen=True, kw_only=True)
class Choices(TextOptions, WhichColumns, WhoseMarks, WhichMarks):
    workflow: str | None = None

    def __post_init__(self) -> None:
        find_shape(self.shape)
        self.columns(user=int)

    @cached_property
    def oldest_version(self) -> tuple[int, ...]:
        try:
            return () if self.min_version is None else parse_version(self.min_version)
        except ValueError as error:
            raise InputError(f"--min-version {self.min_version}: {error}.") from None

    @cached_property
    def table_shape(self) -> Shape:
        return POINT if self.centres else find_shape(self.shape)

    @cached_property
    def unwanted_answers(self) -> dict[tuple[str, str], str]:
        """For each --drop-answer, the reason in the account, by its task and its text in lower case."""
        found = {}
        for given in self.drop_answer:
            task, _, text = map(str.strip, given.partition("="))
            if not (task and text):
                raise InputError(f"--drop-answer takes a task and an answer, as in 'T1=Too many'; got {given!r}.")
            found[task, text.casefold()] = f"answer {text!r} to task {task}"
        return found

    def columns(self, user: type | None, sub_tasks: int = 0) -> dict[str, type]:
        """A table's columns, with their types. `user` is None for a table without users."""
        shape = self.table_shape
        kinds = {"file_rad": str, **dict.fromkeys(shape.columns, str if shape.is_text else float), "user": user}
        columns = {name: kind for name, kind in kinds.items() if kind} | ({"class": str} if self.classes else {})
        for name in (*self.field, *self.question, *(f"answer_{number}" for number in range(sub_tasks))):
            if header_key(name) in map(header_key, columns):
                raise InputError(
                    f"The tables would have two columns named {name!r}. Leave out a --field or --question."
                )
            columns[name] = str
        return columns
