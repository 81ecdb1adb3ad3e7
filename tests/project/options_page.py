"""Writes docs/reference/options.md from the declarations: `python -m tests.project.options_page`."""

import inspect

from typer.main import get_command

import crowdsweep
from crowdsweep.cli.main import make_app
from crowdsweep_common.errors import option_name
from tests.support.studies import CHECKOUT

PAGE = CHECKOUT / "docs" / "reference" / "options.md"
OPENING = """# Options

<!-- Written by `python -m tests.project.options_page`. To change it, change the option's declaration. -->

Every command's options, as `crowdsweep COMMAND --help` shows them. In Python, `--min-f1 0.3` is `min_f1=0.3`, a flag is
True, and None is the same as leaving an option out.
"""


def row_of(option, keywords):
    flag = option.opts[0]
    spelled = flag if option.is_flag else f"{flag} {option.metavar or 'VALUE'}"
    keyword = f" (`{option.name}` in Python)" if option.name in keywords and flag != option_name(option.name) else ""
    default = option.show_default if isinstance(option.show_default, str) else option.default or ""
    meaning = option.help + (f" Or set `{option.envvar}`." if option.envvar else "")
    cells = f"`{spelled}`{keyword}", "required" if option.required else str(default), meaning
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def section_of(name, command, first_shown):
    """An option that an earlier command has in the same form is only named."""
    public = {"report": "write_report"}.get(name, name)
    verb = getattr(crowdsweep, public) if public in crowdsweep.__all__ else None
    parameters = inspect.signature(verb).parameters if verb else {}
    keywords = [key for key, each in parameters.items() if each.default is not each.empty]
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    rows, shared = [f"| `{each.metavar}` | required | {each.help} |" for each in arguments], {}
    options = [each for each in command.params if each not in arguments]
    for option in sorted(options, key=lambda each: each.rich_help_panel is not None):
        row = row_of(option, keywords)
        if first_shown.setdefault(row, name) == name:
            rows.append(row)
        else:
            shared.setdefault(first_shown[row], []).append(f"`{option.opts[0]}`")
    parts = [f"## {name}", command.help, "\n".join(["| Option | Default | Meaning |", "|---|---|---|", *rows])]
    parts += [f"As in [{other}](#{other}): {', '.join(flags)}." for other, flags in shared.items()]
    if further := [f"`{key}`" for key in keywords if key not in {each.name for each in command.params}]:
        parts.append(f"Python also takes {' and '.join(further)}; see `help(crowdsweep.{verb.__name__})`.")
    return "\n\n".join(parts)


def page():
    first_shown = {}
    names = get_command(make_app([])).commands
    sections = [
        section_of(name, command, first_shown) for name, command in get_command(make_app(names)).commands.items()
    ]
    return "\n".join([OPENING, "\n\n".join(sections), ""])


if __name__ == "__main__":
    PAGE.write_text(page())
