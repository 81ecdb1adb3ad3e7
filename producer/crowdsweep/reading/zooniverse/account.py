"""The count of every row and mark."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Account:
    """Rows and marks read, kept and dropped. In each unit, what was read is the sum of the rest."""

    workflow: str = ""
    task: str = ""
    rows: int = 0
    marks: int = 0
    volunteer_rows: int = 0
    volunteer_marks: int = 0
    expert_rows: int = 0
    expert_marks: int = 0
    dropped_rows: Counter[str] = field(default_factory=Counter)
    dropped_marks: Counter[str] = field(default_factory=Counter)
    # Among what was kept: rows that never reached the task, marks beyond the image, and marks by their tool's label.
    unreached_rows: int = 0
    outside_marks: int = 0
    labels: Counter[str] = field(default_factory=Counter)

    def drop(self, reason: str, rows: int, marks: int) -> None:
        if rows:
            self.dropped_rows[reason] += rows
        if marks:
            self.dropped_marks[reason] += marks

    def __str__(self) -> str:
        lines = [f"Workflow {self.workflow or '(unnamed)'}, task {self.task}", f"{'rows':>10} {'marks':>10}"]
        entries = [
            (self.rows, self.marks, "read"),
            (self.volunteer_rows, self.volunteer_marks, "kept, by volunteers"),
            (self.expert_rows, self.expert_marks, "kept, by experts"),
        ]
        for reason in self.dropped_rows + self.dropped_marks:
            entries.append((self.dropped_rows[reason], self.dropped_marks[reason], f"dropped: {reason}"))
        return "\n".join(lines + [f"{rows:>10,} {marks:>10,}  {what}" for rows, marks, what in entries])
