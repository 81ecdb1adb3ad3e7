"""One sitting of a review. Each public method answers one kind of request from the page."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice

import numpy as np
from msgspec import UnsetType

from crowdsweep.catalogue.groups import Groups
from crowdsweep.catalogue.tiles import Tiles
from crowdsweep.catalogue.verdicts import Ruling
from crowdsweep.reading.corrections import Correction, class_named
from crowdsweep.reading.pictures import Pictures
from crowdsweep.report.image import Frame
from crowdsweep.review import image_view, requests, scene_map
from crowdsweep.review.checking import Change, Checking
from crowdsweep.review.image_view import Json
from crowdsweep.review.marking import Marking, Work
from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.errors import InputError
from crowdsweep_common.findings import Finding

_IMAGES_AT_ONCE = 100
_QUESTIONS_AT_ONCE = 3
# So many of the latest verdicts tell whether checking still pays.
_RUN = 50
_PICTURE_SUFFIX = re.compile(r"(\.ome)?\.(jpe?g|png|tiff?|gif|bmp|webp|fits?)$")
_DIGITS = re.compile(r"[0-9]+")


@dataclass(eq=False)
class Session:
    """The crowd's groups, the expert's work on them, and what the page's three views need of both."""

    # Of the volunteers' table.
    name: str
    groups: Groups
    checking: Checking
    marking: Marking
    pictures: Pictures | None
    reviewer: str
    blind: bool
    # All the images, in the order in which they are to be marked.
    random_order: list[int]
    tiles: Tiles | None = None
    findings: Sequence[Finding] = ()
    # The commands that use the finished review, by what each is for.
    next_steps: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.names = self.groups.members.marks.names
        # With a folder of pictures, only the images that have one are checked and marked.
        self._is_offered = np.array([self.pictures is None or name in self.pictures for name in self.names])
        self._order = [image for image in self.random_order if self._is_offered[image]]
        self._asked_again = self.checking.to_ask_again()
        # Each action in Browse and Check, so that the page can undo and redo it by its number.
        self._changes: list[Change] = []
        # The images whose number of objects is out of date. That is needed only for the list.
        self._uncounted = self._corrected_images()

    def _corrected_images(self) -> set[int]:
        signed_off = (image for image, name in enumerate(self.names) if name in self.marking.signed_off)
        return {*self.checking.images, *signed_off}

    def name_of(self, image: int) -> str:
        if image >= len(self.names):
            raise InputError(f"The study has no image {image}.")
        return self.names[image]

    def lose_picture(self, image: int) -> None:
        """Ask nothing more about an image whose picture cannot be read."""
        if self.pictures is not None:
            self._is_offered[image] = False

    def study(self) -> Json:
        shape = self.groups.shape
        classes = list(self.groups.members.marks.class_names)
        if classes:
            classes += sorted((self.checking.class_names | self.marking.class_names) - {"", *classes})
        return {
            "name": self.name,
            "module": image_view.module_for(shape),
            "hasArea": shape.has_area,
            "reach": self.groups.reach,
            "classes": classes,
            "hasPictures": self.pictures is not None,
            "lackingPictures": len(self.names) - len(self._order),
            "reviewer": self.reviewer,
            "blind": self.blind,
            "scenes": self.tiles.scene_names if self.tiles else [],
            "findings": [{"severity": each.severity, "text": each.text} for each in self.findings],
            "nextSteps": self.next_steps,
        }

    # Browse

    def _rulings(self, image: int) -> list[Ruling]:
        objects = self.marking.in_catalogue(self.names[image])
        if objects is None:
            return self.checking.on_image(image)
        return self.checking.for_sign_off(image, objects)

    @cached_property
    def _counts(self) -> Integers:
        """The objects that each image counts, unless it is `_uncounted`."""
        is_counted = self.groups.kept
        if self.groups.owned is not None:
            is_counted = is_counted & self.groups.owned
        return np.bincount(self.groups.members.images[is_counted], minlength=len(self.names))

    def _recount(self) -> None:
        rulings = {image: self._rulings(image) for image in self._uncounted}
        rows = np.flatnonzero(np.isin(self.groups.members.images, list(rulings), kind="table"))
        images, geometry, _ = image_view.corrected_objects(self.groups, rows, rulings)
        if self.tiles:
            images = images[self.tiles.owns(images, self.groups.shape.centres(geometry))]
        self._counts[list(rulings)] = 0
        np.add.at(self._counts, images, 1)
        self._uncounted.clear()

    @cached_property
    def _doubts(self) -> Floats:
        """Each image's, as a share of the greatest."""
        doubts = np.bincount(self.groups.members.images, self.groups.doubt, len(self.names))
        return np.asarray(doubts / (doubts.max() or 1))

    @cached_property
    def _by_name(self) -> Integers:
        """The images as people count, with img9 before img10."""
        keys = [_DIGITS.sub(lambda digits: digits[0].zfill(20), name.casefold()) for name in self.names]
        return np.array(sorted(range(len(keys)), key=keys.__getitem__))

    def images(self, query: requests.ImagesQuery) -> Json:
        """A page of the list of images. Those without a picture come last."""
        if self._uncounted:
            self._recount()
        order = self._by_name
        keys = {"doubt": -self._doubts, "most": -self._counts, "fewest": self._counts}
        if query.order in keys:
            order = order[np.argsort(keys[query.order][order], kind="stable")]
        order = order[np.argsort(~self._is_offered[order], kind="stable")]
        found = self._named(query.name, order.tolist())
        shown = found[query.start : query.start + _IMAGES_AT_ONCE]
        return {"count": len(found), "images": [self._listed(image) for image in shown]}

    def _named(self, text: str, images: list[int]) -> list[int]:
        """Those whose names hold the text, with or without a picture's suffix. One of that very name is first."""
        text = text.strip().casefold()
        if not text:
            return images
        stem = _PICTURE_SUFFIX.sub("", text) or text

        def unlikeness(image: int) -> tuple[bool, bool]:
            name = self.names[image].casefold()
            last_part = name.rpartition("/")[2]
            return name != text, _PICTURE_SUFFIX.sub("", last_part) != stem

        return sorted((image for image in images if stem in self.names[image].casefold()), key=unlikeness)

    def _listed(self, image: int) -> Json:
        return {
            "image": image,
            "name": self.names[image],
            "objects": int(self._counts[image]),
            "doubt": float(self._doubts[image]),
            "signedOff": self.names[image] in self.marking.signed_off,
            "lacksPicture": not self._is_offered[image],
        }

    def image(self, image: int, query: requests.ImageQuery, picture_size: tuple[int, int] | None) -> Json:
        name = self.name_of(image)
        groups = []
        marks = []
        if query.around is not None:
            self._require_group(image, query.around)
        tile_size = tuple(self.tiles.sizes[image].tolist()) if self.tiles else None
        frame = image_view.frame_of(self.groups, image, picture_size or tile_size)
        if picture_size and not query.crowd:  # Room for marks beyond the picture would give them away.
            frame = Frame(0, 0, *picture_size)
        if query.crowd:
            shown = image_view.surroundings(self.groups, image, query.around)
            groups = image_view.describe_groups(self.groups, shown, self._rulings(image))
        if query.crowd and query.marks:
            marks = image_view.describe_marks(self.groups, image, query.around)
        return {
            "number": image,
            "name": name,
            "viewers": int(self.groups.members.marks.viewers.counts[image]),
            "signedOff": name in self.marking.signed_off,
            "frame": frame,
            "groups": groups,
            "marks": marks,
            "scene": int(self.tiles.scenes[image]) if self.tiles else None,
            "tileSize": tile_size,
            "ownedByOthers": scene_map.owned_by_others(self.tiles, image) if self.tiles else [],
        }

    def scene(self, scene: int) -> Json:
        tiles = self.tiles
        if tiles is None or scene >= len(tiles.scene_names):
            raise InputError(f"The study has no scene {scene}.")
        rulings = {image: self._rulings(image) for image in self._corrected_images() if tiles.scenes[image] == scene}
        return scene_map.describe_scene(tiles, scene, self.groups, rulings, self.marking.signed_off)

    # Check, and the verdicts that Browse gives too

    @cached_property
    def _queue(self) -> Integers:
        """The groups in the order in which they are asked about: any to ask again, and then the most doubtful."""
        by_doubt = self.groups.by_doubt
        if not self._is_offered.all():
            by_doubt = by_doubt[self._is_offered[self.groups.members.images][by_doubt]]
        return np.concatenate([np.array(self._asked_again, np.int64), by_doubt])

    def _open_questions(self, start: int) -> Iterator[Json]:
        for rank in range(start, len(self._queue)):
            group = int(self._queue[rank])
            image = int(self.groups.members.images[group])
            is_answered = group in self.checking.judged or self.names[image] in self.marking.signed_off
            if self._is_offered[image] and not is_answered:
                yield {"rank": rank, "image": image, "group": group, "isAskedAgain": group in self._asked_again}

    def questions(self, query: requests.QuestionsQuery) -> Json:
        """The next groups that have no verdict, and are not on a signed-off image."""
        return {
            "questions": list(islice(self._open_questions(query.start), _QUESTIONS_AT_ONCE)),
            "checked": len(self.checking.judged),
            "groups": len(self._queue) - len(self._asked_again),
            "setAside": sum(group not in self.checking.judged for group in self._asked_again),
            "latest": self.checking.latest_changes(_RUN),
            "run": _RUN,
        }

    def _require_group(self, image: int, group: int) -> None:
        own = self.groups.of_image(image)
        if not own.start <= group < own.stop:
            raise InputError(f"{self.names[image]!r} has no group {group}.")

    def _require_open(self, image: int) -> None:
        if self.name_of(image) in self.marking.signed_off:
            raise InputError("This image has been signed off, so a verdict would not count. Change it in Mark.")

    def _remember(self, change: Change) -> Json:
        """An action that changed nothing has no number."""
        if not change.added and not change.removed:
            return {"change": None, "row": None}
        self._changes.append(change)
        self._uncounted.add(change.image)
        return {"change": len(self._changes) - 1, "row": change.added[0].number if change.added else None}

    def verdict(self, said: requests.Verdict) -> Json:
        self._require_open(said.image)
        self._require_group(said.image, said.group)
        return self._remember(self.checking.judge(said.image, said.group, said.verdict, class_named(said.label)))

    def add(self, said: requests.Addition) -> Json:
        self._require_open(said.image)
        (geometry,) = image_view.from_figures(self.groups.shape, [said.figure])
        return self._remember(self.checking.add(said.image, geometry, class_named(said.label)))

    def reclassify(self, said: requests.Reclassification) -> Json:
        self._require_open(said.image)
        return self._remember(self.checking.reclassify(said.image, said.row, class_named(said.label)))

    def clear(self, said: requests.Clearing) -> Json:
        self._require_open(said.image)
        return self._remember(self.checking.clear(said.image, said.row))

    def undo(self, said: requests.Replay) -> Json:
        return self._replay(self._change_numbered(said.change).reverse())

    def redo(self, said: requests.Replay) -> Json:
        return self._replay(self._change_numbered(said.change))

    def _change_numbered(self, number: int) -> Change:
        if number >= len(self._changes):
            raise InputError(f"There was no action {number}.")
        return self._changes[number]

    def _replay(self, change: Change) -> Json:
        self.checking.make(change)
        self._uncounted.add(change.image)
        return {}

    # Mark

    def image_at(self, place: int) -> int:
        if place >= len(self._order):
            raise InputError(f"The random order has no place {place + 1}.")
        return self._order[place]

    def _next_unsigned(self, start: int) -> int | None:
        """The first place from here on, going round, whose image nobody has signed off."""
        for place in chain(range(start, len(self._order)), range(start)):
            image = self._order[place]
            if self._is_offered[image] and self.names[image] not in self.marking.signed_off:
                return place
        return None

    @cached_property
    def _place_of(self) -> dict[str, int]:
        return {self.names[image]: place for place, image in enumerate(self._order)}

    def _state_of_marking(self, place: int) -> Json:
        image = self.image_at(place)
        name = self.names[image]
        work = self.marking.latest(name)
        changed = [each for each in self.marking.changed if each in self._place_of]
        return {
            "place": place,
            "image": image,
            "revision": self.marking.revisions[name],
            "blind": self.blind and (work is None or work.blind),
            "otherExperts": self.marking.other_experts(name),
            "images": len(self._order),
            "done": len(self.marking.signed_off),
            "next": self._next_unsigned(place + 1),
            "changed": [{"name": each, "place": self._place_of[each]} for each in changed],
        }

    def _drawn(self, objects: list[Correction]) -> list[Json]:
        figures = image_view.figures_of(self.groups.shape, [each.geometry for each in objects])
        return [{"figure": figure, "class": each.label} for figure, each in zip(figures, objects, strict=True)]

    def marked_image(self, place: int | None) -> Json:
        """With no place, the first that is not signed off. An untouched image starts empty, or as corrected so far."""
        if place is None:
            place = self._next_unsigned(0) or 0
        image = self.image_at(place)
        work = self.marking.latest(self.names[image])
        signed_off = self.marking.own_sign_off(self.names[image])
        if work:
            objects = self._drawn(work.objects)
        else:
            groups = self.image(image, requests.ImageQuery(marks=False, crowd=not self.blind), None)["groups"]
            objects = [
                {"figure": each["figure"], "class": each["class"]} for each in groups if image_view.is_object(each)
            ]
        drawn = {"objects": objects, "signedOff": None if signed_off is None else self._drawn(signed_off)}
        return self._state_of_marking(place) | drawn

    def _objects(self, name: str, drawn: list[requests.Drawn]) -> list[Correction]:
        geometry = image_view.from_figures(self.groups.shape, [each.figure for each in drawn])
        return [
            Correction(name, own, "yes", class_named(each.label)) for own, each in zip(geometry, drawn, strict=True)
        ]

    def save_marked_image(self, place: int, said: requests.MarkedImage) -> Json:
        image = self.image_at(place)
        name = self.names[image]
        if said.revision != self.marking.revisions[name]:
            raise InputError("Another tab has changed this image. It is now shown as that left it.")
        if isinstance(said.signed_off, UnsetType):
            signed_off = self.marking.own_sign_off(name)
        elif said.signed_off is None:
            signed_off = None
        elif self.blind and self.pictures is None:
            raise InputError("An image cannot be marked blind without its picture. Give their folder with --images.")
        else:
            signed_off = self._objects(name, said.signed_off)
        earlier = self.marking.latest(name)
        blind = self.blind and (earlier is None or earlier.blind)
        self.marking.save(name, Work(self._objects(name, said.objects), blind), signed_off)
        self._uncounted.add(image)
        return self._state_of_marking(place)
