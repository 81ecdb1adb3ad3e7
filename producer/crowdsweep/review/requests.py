"""What the page may ask. msgspec checks each request against its class.

Images and groups go by their numbers in this session, a verdict by its row's, and an image in Mark by its place in
the random order.
"""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

Number = Annotated[int, Meta(ge=0)]
Label = Annotated[str, Meta(max_length=1000)]


class ImagesQuery(Struct):
    name: str = ""
    order: Literal["doubt", "most", "fewest", "name"] = "doubt"
    start: Number = 0


class ImageQuery(Struct):
    # Only the surroundings of this group.
    around: Number | None = None
    marks: bool = True
    # False leaves out all that the volunteers marked.
    crowd: bool = True


class QuestionsQuery(Struct):
    start: Number = 0


class Verdict(Struct):
    image: Number
    group: Number
    verdict: Literal["yes", "no"]
    # Blank leaves the class as it is.
    label: Label = field(name="class", default="")


class Drawn(Struct):
    """An object of the expert's."""

    figure: Any
    label: Label = field(name="class", default="")


class Addition(Struct):
    image: Number
    figure: Any
    label: Label = field(name="class", default="")


class Reclassification(Struct):
    """Of an added object."""

    image: Number
    row: Number
    label: Label = field(name="class")


class Clearing(Struct):
    image: Number
    row: Number


class Replay(Struct):
    """An undo or a redo, by the number that its action was answered with."""

    change: Number


class MarkedImage(Struct, rename="camel"):
    """An image as it is to be from now on."""

    revision: Number
    objects: list[Drawn]
    # Those that experts.csv is to have. None withdraws a sign-off, and left out it stays as it is.
    signed_off: list[Drawn] | UnsetType | None = UNSET
