"""Writes docs/reference/options.md from the declarations: `python -m tests.project.options_page`."""

import inspect

import crowdsweep
from crowdsweep.cli.commands import flag_of, meaning, spelling
from crowdsweep.cli.main import COMMANDS
from crowdsweep_common.errors import option_name
from tests.support.studies import CHECKOUT

PAGE = CHECKOUT / "docs" / "reference" / "options.md"
OPENING = """# Options

<!-- Written by `python -m tests.project.options_page`. To change it, change the option's declaration. -->

Every command's options, as `crowdsweep COMMAND --help-all` shows them. In Python, `--min-f1 0.3` is `min_f1=0.3`,
a flag is True, and None is the same as leaving an option out.
"""


def row_of(name, option, keywords):
    is_renamed = name in keywords and not option.positional and flag_of(name, option) != option_name(name)
    keyword = f" (`{name}` in Python)" if is_renamed else ""
    is_required = option.required or (option.positional and option.default is not None)
    cells = (
        f"`{spelling(name, option)}`{keyword}",
        "required" if is_required else option.shown_default or "",
        meaning(option),
    )
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def section_of(name, command, first_shown):
    """An option that an earlier command has in the same form is only named."""
    public = {"report": "write_report"}.get(name, name)
    verb = getattr(crowdsweep, public) if public in crowdsweep.__all__ else None
    parameters = inspect.signature(verb).parameters if verb else {}
    keywords = [key for key, each in parameters.items() if each.default is not each.empty]
    rows, shared = [], {}
    for key, option in sorted(command.options.items(), key=lambda each: each[1].heading is not None):
        row = row_of(key, option, keywords)
        if option.positional or first_shown.setdefault(row, name) == name:
            rows.append(row)
        else:
            shared.setdefault(first_shown[row], []).append(f"`{flag_of(key, option)}`")
    parts = [f"## {name}", command.help, "\n".join(["| Option | Default | Meaning |", "|---|---|---|", *rows])]
    parts += [f"As in [{other}](#{other}): {', '.join(flags)}." for other, flags in shared.items()]
    if further := [f"`{key}`" for key in keywords if key not in command.options]:
        parts.append(f"Python also takes {' and '.join(further)}; see `help(crowdsweep.{verb.__name__})`.")
    return "\n\n".join(parts)


def page():
    first_shown = {}
    sections = [section_of(name, command, first_shown) for name, command in COMMANDS.items()]
    return "\n".join([OPENING, "\n\n".join(sections), ""])


if __name__ == "__main__":
    PAGE.write_text(page())
