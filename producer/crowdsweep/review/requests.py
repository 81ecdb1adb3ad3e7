"""What the page may ask. msgspec checks each request against its class."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

Number = Annotated[int, Meta(ge=0)]
Label = Annotated[str, Meta(max_length=1000)]


class ImagesQuery(Struct):
    name: str = ""
    order: Literal["doubt", "most", "fewest", "name"] = "doubt"
    start: Number = 0


class SceneQuery(Struct):
    around: Number | None = None
    marks: bool = True
    crowd: bool = True


class DoubtfulQuery(Struct):
    start: Number = 0


class Verdict(Struct):
    """On a group or, for an object that the crowd missed, on a figure."""

    image: Number
    verdict: Literal["yes", "no"]
    group: Number | None = None
    figure: Any = None
    label: Label = field(name="class", default="")


class Withdrawal(Struct):
    row: Number


class Drawn(Struct):
    figure: Any
    label: Label = field(name="class", default="")


class SheetChange(Struct):
    action: Literal["draft", "sign-off", "withdraw"]
    revision: Number
    objects: list[Drawn]
