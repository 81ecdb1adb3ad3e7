"""One review in progress. Each public method answers one kind of request from the page."""

from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from crowdsweep.catalogue.groups import Groups
from crowdsweep.catalogue.verdicts import Ruling, rulings_for_sign_off
from crowdsweep.reading.corrections import Correction, class_named
from crowdsweep.reading.pictures import Pictures
from crowdsweep.review import image_view as scenes
from crowdsweep.review.checking import Verdicts
from crowdsweep.review.image_view import Json, figures_of, from_figures, module_for
from crowdsweep.review.marking import Sheet, Sheets
from crowdsweep.review.requests import DoubtfulQuery, ImagesQuery, SceneQuery, SheetChange, Verdict, Withdrawal
from crowdsweep.sweeps.matches import NONE
from crowdsweep_common.errors import InputError

_IMAGES_AT_ONCE, _QUESTIONS_AT_ONCE = 100, 20
# So many of the latest verdicts tell whether checking still pays.
_RUN = 50


@dataclass(eq=False)
class Desk:
    name: str
    groups: Groups
    verdicts: Verdicts
    sheets: Sheets
    pictures: Pictures | None
    reviewer: str
    blind: bool
    # All the images, in the order in which they are to be marked.
    random_order: list[int]

    def __post_init__(self) -> None:
        members = self.groups.members
        self.names, images = members.marks.names, len(members.marks.names)
        # With a folder of pictures, only the images that have one are checked and marked.
        self.visible = np.array([self.pictures is None or name in self.pictures for name in self.names])
        self._order = [image for image in self.random_order if self.visible[image]]
        self._queue = self.groups.by_doubt[self.visible[members.images[self.groups.by_doubt]]]
        self._doubts = np.bincount(members.images, self.groups.doubt, images)
        self._crowd_counts = np.bincount(members.images[self.groups.kept], minlength=images)
        self._counts = self._crowd_counts.copy()
        signed_off = (image for image, name in enumerate(self.names) if name in self.sheets.signed_off)
        # The images whose count is out of date. It is needed only for the list.
        self._changed = {*self.verdicts.images, *signed_off}

    def name_of(self, image: int) -> str:
        if image >= len(self.names):
            raise InputError(f"The study has no image {image}.")
        return self.names[image]

    def _require_group(self, image: int, group: int | None) -> None:
        own = self.groups.of_image(image)
        if group is not None and not own.start <= group < own.stop:
            raise InputError(f"{self.names[image]!r} has no group {group}.")

    def _rulings(self, image: int) -> list[Ruling]:
        objects = self.sheets.signed_off.get(self.names[image])
        return self.verdicts.on_image(image) if objects is None else rulings_for_sign_off(objects, self.groups, image)

    def _recount(self, image: int) -> None:
        kept = self.groups.kept
        gains = (int(row.verdict == "yes") - int(group != NONE and kept[group]) for row, group in self._rulings(image))
        self._counts[image] = self._crowd_counts[image] + sum(gains)

    def study(self) -> Json:
        shape = self.groups.shape
        return {
            "name": self.name,
            "module": module_for(shape),
            "hasArea": shape.has_area,
            "reach": self.groups.reach,
            "classes": self.groups.members.marks.class_names,
            "hasPictures": self.pictures is not None,
            "lackingPictures": len(self.names) - len(self._order),
            "reviewer": self.reviewer,
            "blind": self.blind,
        }

    def images(self, query: ImagesQuery) -> Json:
        """Those without a picture come last."""
        while self._changed:
            self._recount(self._changed.pop())
        keys = {"doubt": -self._doubts, "most": -self._counts, "fewest": self._counts, "name": self._counts * 0}
        order, text = np.lexsort((keys[query.order], ~self.visible)).tolist(), query.name.strip().casefold()
        found = [image for image in order if text in self.names[image].casefold()] if text else order
        most = float(self._doubts.max()) or 1
        rows = [
            {
                "image": image,
                "name": self.names[image],
                "objects": int(self._counts[image]),
                "doubt": float(self._doubts[image]) / most,
                "signedOff": self.names[image] in self.sheets.signed_off,
                "lacksPicture": not self.visible[image],
            }
            for image in found[query.start : query.start + _IMAGES_AT_ONCE]
        ]
        return {"count": len(found), "images": rows}

    def scene(self, image: int, query: SceneQuery, picture_size: tuple[int, int] | None) -> Json:
        groups, name = self.groups, self.name_of(image)
        self._require_group(image, query.around)
        signed_off = name in self.sheets.signed_off
        shown = scenes.surroundings(groups, image, query.around)
        described = scenes.describe_groups(groups, shown, self._rulings(image), not signed_off) if query.crowd else []
        return {
            "image": image,
            "name": name,
            "viewers": int(groups.members.marks.viewers.counts[image]),
            "signedOff": signed_off,
            "frame": scenes.frame_of(groups, image, picture_size),
            "groups": described,
            "marks": scenes.describe_marks(groups, image, query.around) if query.marks and query.crowd else [],
        }

    def _progress(self) -> Json:
        latest = self.verdicts.latest_changes(_RUN)
        return {"checked": len(self.verdicts.judged), "groups": len(self._queue), "latest": latest, "run": _RUN}

    def doubtful(self, query: DoubtfulQuery) -> Json:
        """The next groups that have no verdict, and are not on a signed-off image."""
        images = self.groups.members.images
        questions = (
            {"rank": rank, "image": int(images[group]), "group": int(group)}
            for rank, group in enumerate(self._queue[query.start :], query.start)
            if group not in self.verdicts.judged and self.names[images[group]] not in self.sheets.signed_off
        )
        return {"questions": list(islice(questions, _QUESTIONS_AT_ONCE)), "progress": self._progress()}

    def verdict(self, said: Verdict) -> Json:
        if self.name_of(said.image) in self.sheets.signed_off:
            raise InputError("This image has been signed off, so a verdict would not count. Change it in Mark.")
        self._require_group(said.image, said.group)
        if said.group is None:
            (geometry,) = from_figures(self.groups.shape, [said.figure])
            row = self.verdicts.judge_place(said.image, geometry, said.verdict, class_named(said.label))
        else:
            row = self.verdicts.judge(said.image, said.group, said.verdict, class_named(said.label))
        self._changed.add(said.image)
        return {"row": row, "progress": self._progress()}

    def withdraw(self, withdrawal: Withdrawal) -> Json:
        if (image := self.verdicts.withdraw(withdrawal.row)) is not None:
            self._changed.add(image)
        return {"progress": self._progress()}

    def _next_unsigned(self, start: int) -> int | None:
        places = chain(range(start, len(self._order)), range(start))
        return next((at for at in places if self.names[self._order[at]] not in self.sheets.signed_off), None)

    def _image_at(self, place: int) -> int:
        if place >= len(self._order):
            raise InputError(f"The random order has no place {place + 1}.")
        return self._order[place]

    def _state_of_sheet(self, place: int) -> Json:
        image = self._image_at(place)
        name, sheets = self.names[image], self.sheets
        state = {"place": place, "image": image, "images": len(self._order), "next": self._next_unsigned(place + 1)}
        state |= {"done": len(sheets.signed_off), "revision": sheets.revisions[name]}
        return state | {"signedOff": name in sheets.signed_off, "hasDraft": sheets.has_draft(name)}

    def sheet(self, place: int | None) -> Json:
        """With no place, the first that is not signed off. An untouched image starts empty, or as corrected so far."""
        place = (self._next_unsigned(0) or 0) if place is None else place
        image = self._image_at(place)
        if sheet := self.sheets.latest(self.names[image]):
            figures = figures_of(self.groups.shape, [each.geometry for each in sheet.objects])
            pairs = [(figure, each.label) for figure, each in zip(figures, sheet.objects, strict=True)]
        else:
            shown = self.scene(image, SceneQuery(marks=False, crowd=not self.blind), None)["groups"]
            objects = (each for each in shown if (each["verdict"] == "yes" if each["verdict"] else each["kept"]))
            pairs = [(each["figure"], each["class"]) for each in objects]
        drawn = [{"figure": figure, "class": label} for figure, label in pairs]
        return self._state_of_sheet(place) | {"objects": drawn, "blind": sheet.blind if sheet else self.blind}

    def change_sheet(self, place: int, change: SheetChange) -> Json:
        image = self._image_at(place)
        name, sheets = self.names[image], self.sheets
        if change.revision != sheets.revisions[name]:
            raise InputError("Another tab has changed this image. Reload the page to see it as it is now.")
        geometry = from_figures(self.groups.shape, [each.figure for each in change.objects])
        drawn = zip(geometry, change.objects, strict=True)
        earlier = sheets.latest(name)
        blind = self.blind and (earlier is None or earlier.blind)
        act = {"draft": sheets.save_draft, "sign-off": sheets.sign_off, "withdraw": sheets.withdraw}[change.action]
        act(name, Sheet([Correction(name, own, "yes", class_named(each.label)) for own, each in drawn], blind))
        if change.action != "draft":
            self._changed.add(image)
        return self._state_of_sheet(place) | {"blind": blind}
