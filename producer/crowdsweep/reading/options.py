"""Everything that decides which study a pair of tables is read as."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """Each field is an option of the same name. A sweep stores them, and `apply` takes them from it."""

    image_column: str | None = None
    x_column: str | None = None
    y_column: str | None = None
    user_column: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    skip_bad_rows: bool = False
    shape: str = "point"
    width_column: str | None = None
    height_column: str | None = None
    r_column: str | None = None
    class_column: str | None = None
    only_class: str | None = None
    viewers_column: str | None = None
    # Added to every volunteer's mark.
    shift: tuple[float, float] | None = None
    # These concern the expert table alone.
    count_column: str | None = None
    pool_experts: bool = False
    group_by: str | None = None

    @property
    def renamed(self) -> dict[str, str | None]:
        """The name that the user gave, if any, for each standard column that a table must have."""
        return {"file_rad": self.image_column, "x": self.x_column, "y": self.y_column}
