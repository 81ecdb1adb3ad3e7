"""Who is one person, what is one image, and what is one object, for the files of every labelling tool.

An adapter says only what its file says. That is not always enough: two installs of a tool both have a user 1, two dives
both have an `IMG_0001.JPG`, and a seal behind a rock is drawn in two parts. The spellings of an image's name are a
further matter, which `reading.image_names` settles for plain tables too.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from crowdsweep.reading.image_names import Spelling
from crowdsweep.reading.notes import Notes
from crowdsweep.reading.sheets import as_text
from crowdsweep.reading.tools.drawings import Drawing, Look, box_around, outline_of
from crowdsweep_common.errors import InputError

# A box that covers more than this share of an outline in its group is the same object again, and no further part.
_SHARE_THAT_A_BOUNDING_BOX_COVERS = 0.9


# One person


def without_copies(looks: list[Look], file_name: str, notes: Notes) -> list[Look]:
    """Two exports of one project hold the same work, which must not count as two people who agree."""
    kept = []
    for look in looks:
        if look.serial:
            key = (str(look.image), str(look.user), look.serial)
            first_file, revision = notes.serials.setdefault(key, (file_name, look.revision))
            if first_file != file_name:
                if revision != look.revision:
                    raise InputError(
                        f"{file_name}, {look.place}, is another version of work in {first_file}. Keep one."
                    )
                notes.dropped["annotations that an earlier file has too"] += 1
                continue
        kept.append(look)
    return kept


def with_people_apart(looks: list[Look], owner: str | None, path_in_folder: str, notes: Notes) -> list[Look]:
    """For tools whose users' ids mean something only within one install, and whose every look is listed.

    A file in a folder that has a single id is the work of its `owner`, for whom it or its subfolder is named. Otherwise
    the ids stand. But nobody looks at an image twice: if an earlier file has the same person on the same image, this
    one's people are others, and are named after its path.
    """
    if not owner:
        return _with_shared_logins_apart(looks, notes)
    stems = [Spelling.of(str(look.image)).stem for look in looks]
    is_of_one_person = len({str(look.user) for look in looks}) == 1
    people = [owner if is_of_one_person else str(look.user) for look in looks]
    if not notes.people_of_images.isdisjoint(zip(stems, people, strict=True)):
        people = [path_in_folder if is_of_one_person else f"{path_in_folder} {person}" for person in people]
    notes.people_of_images.update(zip(stems, people, strict=True))
    named = [look._replace(user=person) for look, person in zip(looks, people, strict=True)]
    return _with_shared_logins_apart(named, notes)


def _with_shared_logins_apart(looks: list[Look], notes: Notes) -> list[Look]:
    """As one viewer's, the marks of two looks at an image would be taken for twice as many objects."""
    times_seen: Counter[tuple[str, str]] = Counter()
    apart = []
    for look in looks:
        key = (str(look.image), str(look.user))
        times_seen[key] += 1
        if times_seen[key] > 1:
            look = look._replace(user=f"{look.user} ({times_seen[key]})")
            notes.warnings.add(
                "has several annotations of one image by the same user, as when people share a login. Each counts "
                "as a viewer of its own."
            )
        apart.append(look)
    return apart


# One image


def with_namesakes_apart(looks: list[Look], subfolder: str, file_stem: str, notes: Notes) -> list[Look]:
    """Images that a tool numbers apart are different, though they have one name. Each gets its file's name in front.

    The first keeps the short name until `Notes.new_names` shows that there were others. Each person's subfolder has
    its own numbers, as they may have worked on copies.
    """
    apart = []
    for look in looks:
        if look.image_id:
            longer_names = notes.namesakes[subfolder, str(look.image)]
            if look.image_id not in longer_names:
                longer = f"{file_stem}/{look.image}"
                is_taken = longer in longer_names.values()
                longer_names[look.image_id] = f"{look.image_id}/{look.image}" if is_taken else longer
            if look.image_id != next(iter(longer_names)):
                look = look._replace(image=longer_names[look.image_id])
        apart.append(look)
    return apart


def require_one_file(image: str, subfolder: str, file_name: str, notes: Notes) -> None:
    """For formats with a file for each image. A copied file may still name the image that it was made for."""
    first = notes.file_of_look.setdefault((image, subfolder), file_name)
    if first != file_name:
        raise InputError(
            f"{first} and {file_name} are both of the image {image!r}. Give each person a subfolder, with one "
            "file for each image, and see that each file names its own."
        )


# One object


def with_parts_joined(drawings: list[Drawing], shape: str) -> list[Drawing]:
    """The drawings of a look that have the same group and label are one object, in the place of the first.

    Only areas are joined. Points in a group are its landmarks, and each stays a mark.
    """
    places_of_parts: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for place, drawing in enumerate(drawings):
        if drawing.group is not None and _is_a_part(drawing, shape):
            places_of_parts[as_text(drawing.group), as_text(drawing.label).strip()].append(place)
    if not places_of_parts:
        return drawings
    joined = dict(enumerate(drawings))
    for places in places_of_parts.values():
        if len(places) > 1:
            parts = [drawings[place] for place in places]
            whole = _union_of(parts) if shape == "polygon" else _box_around(parts)
            joined[places[0]] = whole.named(parts[0].label, parts[0].fields)
            for place in places[1:]:
                del joined[place]
    return list(joined.values())


def _is_a_part(drawing: Drawing, shape: str) -> bool:
    if shape == "polygon":
        return drawing.has_area
    return drawing.kind == "box" and shape in ("box", "rotated-box")


def _box_around(boxes: Sequence[Drawing]) -> Drawing:
    corners = []
    for part in boxes:
        x, y, width, height = part.cells.values()
        corners += [(x - width / 2, y - height / 2), (x + width / 2, y + height / 2)]
    return box_around(corners)


def _union_of(parts: Sequence[Drawing]) -> Drawing:
    import shapely

    outlines: list[Any] = []
    others: list[Any] = []
    try:
        for part in parts:
            region = shapely.from_wkt(outline_of(part).cells["polygon"])
            region = shapely.make_valid(region, method="structure", keep_collapsed=False)
            if part.kind == "polygon":
                outlines.append(region)
            else:
                others.append(region)
        drawn = shapely.union_all(outlines)
        if outlines:
            most = _SHARE_THAT_A_BOUNDING_BOX_COVERS * drawn.area
            others = [region for region in others if region.intersection(drawn).area <= most]
        whole = shapely.union_all([drawn, *others])
    except shapely.errors.GEOSException as error:
        raise ValueError(f"a part of a group is no outline: {error}") from None
    return Drawing("polygon", {"polygon": shapely.to_wkt(whole, rounding_precision=-1)})
