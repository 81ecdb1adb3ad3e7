"""Seeded random walks of real gestures in a real browser, against a simple model of what should then be on disk."""

import json
import math
import random
import re

import numpy as np
import pandas as pd
import pytest

import crowdsweep
from tests.review.reviewer import one_object
from tests.review.small_study import SETTING, crowd
from tests.support.reviews import serving
from tests.support.studies import SHARED, needs_shared

CLASSES = "gull", "skua", "tern"


def on_disk(out):
    """By image, the objects that are signed off, and those of the drafts. Each is its cells and then its class."""
    signed_off = {}
    if (out / "experts.csv").exists():
        for name, rows in pd.read_csv(out / "experts.csv", dtype={"class": str}).groupby("file_rad"):
            signed_off[name] = rows.drop(columns=["file_rad", "user"]).dropna().to_numpy().tolist()
    drafts = {}
    for path in out.glob("drafts/[!.]*.json"):
        draft = json.loads(path.read_text())
        drafts[draft["image"]] = [
            [*cells, label] for cells, label in zip(draft["cells"], draft["classes"], strict=True)
        ]
    return signed_off, drafts


def near(objects):
    return [pytest.approx(list(each), abs=0.3) for each in objects]


class Marker:
    """Makes each gesture in Mark, and keeps what it should have done. A box is its centre, its size and its class."""

    def __init__(self, user, names, seed):
        self.user = user
        self.names = names
        self.random = random.Random(seed)
        # For each image, its boxes, and those that are signed off or None.
        self.states = dict.fromkeys(names, ((), None))
        self.name = names[0]
        self.forget()

    def forget(self):
        self.done = []
        self.undone = []
        self.next_class = CLASSES[0]

    @property
    def boxes(self):
        return self.states[self.name][0]

    @property
    def signed_off(self):
        return self.states[self.name][1]

    def record(self, boxes, signed_off, moves_on=False):
        self.done.append((self.name, self.states[self.name], (tuple(boxes), signed_off), moves_on))
        self.undone = []
        self.states[self.name] = tuple(boxes), signed_off

    def change(self, old, new):
        self.record([new if box is old else box for box in self.boxes if new or box is not old], self.signed_off)

    def move_on(self):
        place = self.names.index(self.name)
        later = self.names[place + 1 :] + self.names[:place]
        self.name = next((name for name in later if self.states[name][1] is None), self.name)

    def drag(self, *points):
        self.random.choice([self.user.drags, self.user.swipes])(*points)

    def select(self):
        """Taps the middle of a box, though others may cross it. None if all have another's middle beside theirs."""
        apart = [box for box in self.boxes if sum(math.dist(box[:2], other[:2]) < 6 for other in self.boxes) == 1]
        if not apart:
            return None
        box = self.random.choice(apart)
        self.user.presses("v", "Escape")
        self.random.choice([self.user.clicks, self.user.swipes])(box[:2])
        return box

    def add(self):
        """Mostly from inside the last box, or from its corner."""
        left = self.random.uniform(5, 150)
        top = self.random.uniform(5, 60)
        if self.boxes and self.random.random() < 0.7:
            x, y, width, height, _ = self.boxes[-1]
            along = self.random.choice([0.5, self.random.uniform(-0.5, 0.5)])
            left = min(x + along * width, 170)
            top = min(y - along * height, 70)
        width = self.random.uniform(14, 24)
        height = self.random.uniform(14, 24)
        self.user.presses("a")
        if self.random.random() < 0.6:
            self.next_class = self.random.choice(CLASSES)
            self.user.presses(str(CLASSES.index(self.next_class) + 1))
        self.drag((left, top), (left + width, top + height))
        box = left + width / 2, top + height / 2, width, height, self.next_class
        self.record([*self.boxes, box], self.signed_off)

    def move(self):
        if box := self.select():
            to = self.random.uniform(20, 180), self.random.uniform(20, 80)
            if math.dist(to, box[:2]) > 10:
                self.drag(box[:2], to)
                self.change(box, (*to, *box[2:]))

    def resize(self):
        if (box := self.select()) and box[2] < 25:
            x, y, width, height, label = box
            self.user.drags((x + width / 2, y + height / 2), (x + width / 2 + 4, y + height / 2 + 2))
            self.change(box, (x + 2, y + 1, width + 4, height + 2, label))

    def reclassify(self):
        if box := self.select():
            label = self.random.choice([each for each in CLASSES if each != box[4]])
            self.user.presses(str(CLASSES.index(label) + 1))
            self.change(box, (*box[:4], label))

    def delete(self):
        if box := self.select():
            self.user.presses(self.random.choice(["x", "Delete", "Backspace"]))
            self.change(box, None)

    def undo(self):
        self.user.presses(self.random.choice(["u", "Control+z"]))
        if self.done:
            self.undone.append(self.done.pop())
            self.name, before, _, _ = self.undone[-1]
            self.states[self.name] = before

    def redo(self):
        self.user.presses(self.random.choice(["Shift+U", "Control+y"]))
        if self.undone:
            self.done.append(self.undone.pop())
            self.name, _, after, moves_on = self.done[-1]
            self.states[self.name] = after
            if moves_on:
                self.move_on()

    def undo_and_redo(self):
        for gesture in self.undo, self.undo, self.redo:
            gesture()
            self.wait()

    def sign_off_twice(self):
        if self.boxes != self.signed_off:
            self.user.looks()
            self.user.page.dblclick("#mark-sign")
            self.user.presses("Space")
            self.record(self.boxes, self.boxes, moves_on=True)
            self.move_on()

    def withdraw(self):
        if self.signed_off is not None:
            self.user.page.click("#mark-withdraw")
            self.record(self.boxes, None)

    def turn(self):
        step = self.random.choice([-1, 1])
        self.user.presses("j" if step == 1 else "k")
        self.name = self.names[min(max(self.names.index(self.name) + step, 0), len(self.names) - 1)]

    def fumble(self):
        """None of this may change anything."""
        if box := self.select():
            self.user.drags(box[:2], (box[0] + 10, box[1]), meanwhile=["x", "Escape"])
            self.user.drags(box[:2], (box[0] + 1, box[1]))
            self.user.presses("Escape")
            self.user.swipes(box[:2], (box[0] + 15, box[1] + 5))
            self.user.presses("0")
        self.user.presses("a", "x", "Backspace")
        self.user.clicks((100, 50))
        self.user.drags((50, 50), (80, 70), meanwhile=["Escape"])
        self.user.drags((20, -14), (60, -4))
        self.user.touches([(200, 200), (260, 200)], [(190, 210), (290, 210)])
        self.user.presses("0")

    def reload(self):
        self.user.page.reload()
        self.forget()

    def wait(self):
        self.user.sees(mark_name=self.name, mark_facts=re.compile(f"^{len(self.boxes)} object"))
        self.user.page.wait_for_selector("#select:enabled")

    def check(self, out):
        self.wait()
        signed_off, drafts = on_disk(out)
        for name, (boxes, signed) in self.states.items():
            assert signed_off.get(name) == (None if signed is None else near(signed))
            assert drafts.get(name, signed_off.get(name, [])) == near(boxes)
            assert signed is None or (name in drafts) == (boxes != signed)
        is_changed = self.signed_off not in (None, self.boxes)
        assert self.user.page.is_visible("#mark-changed") == is_changed


GESTURES = {"add": 8, "move": 2, "resize": 2, "reclassify": 2, "delete": 1, "undo": 2, "redo": 1, "undo_and_redo": 2}
GESTURES |= {"sign_off_twice": 2, "withdraw": 2, "turn": 2, "fumble": 1, "reload": 0.3}


@pytest.mark.parametrize("seed", [0])
def test_whatever_is_done_in_mark_the_disk_has_exactly_that(seed, user, tmp_path):
    with serving(**one_object("box", [40, 40, 40, 40], tmp_path, "abc", CLASSES)) as ask:
        marker = Marker(user, ["abc"[ask(f"marking/{place}")["image"]] for place in range(3)], seed)
        user.page.goto(ask.url)
        marker.wait()
        for step, gesture in enumerate(marker.random.choices([*GESTURES], [*GESTURES.values()], k=60)):
            print(step, gesture)
            getattr(marker, gesture)()
            marker.check(tmp_path / "run")
        assert not user.page.is_visible("#problem")


@pytest.mark.parametrize("seed", [0])
def test_whatever_is_said_in_browse_the_catalogue_has_exactly_that(seed, user, out):
    """The keys come as fast as they can, with no wait for the server."""
    marks = pd.concat([crowd(10, 30, lone=[50]), crowd(70, label="tern")])
    crowds = {10: "gull", 30: "gull", 50: "gull", 70: "tern"}
    choose = random.Random(seed).choice
    # Each state has the verdict and the class of the groups that were judged.
    past = [{}]
    future = []

    def catalogue_by_model():
        verdicts = {x: ("" if x == 50 else "kept", label) for x, label in crowds.items()} | past[-1]
        return sorted((x, label) for x, (verdict, label) in verdicts.items() if verdict in ("kept", "yes"))

    def catalogue_on_disk():
        found = crowdsweep.apply(marks, corrections=out, despite_doubts=True, **SETTING)
        return sorted(zip(found.x, found["class"], strict=True))

    with serving(marks, out, **SETTING) as ask:
        user.page.goto(ask.url + "#browse/0")
        user.sees(browse_objects="3")
        for _ in range(15):
            x = choose(list(crowds))
            user.clicks((x, 0))
            for _ in range(4):
                key = choose(["y", "n", "1", "2", "Delete", "u", "Shift+U"])
                user.presses(key)
                state = dict(past[-1])
                _, label = state.pop(x, ("", crowds[x]))
                said = {"y": ("yes", label), "n": ("no", label), "1": ("yes", "gull"), "2": ("yes", "tern")}
                if key in said:
                    state[x] = said[key]
                if key == "u":
                    future += [past.pop()] if len(past) > 1 else []
                elif key == "Shift+U":
                    past += [future.pop()] if future else []
                elif state != past[-1]:
                    past.append(state)
                    future = []
            user.page.evaluate("import('./views/browse.js').then(({ browse }) => browse.history.inTurn(() => {}))")
            assert catalogue_on_disk() == catalogue_by_model()
        assert not user.page.is_visible("#problem")


@needs_shared
def test_three_images_of_touching_cells_are_drawn_blind_neighbour_by_neighbour(user, out, tmp_path):
    from PIL import Image

    experts = pd.read_csv(SHARED / "data" / "cell_boxes" / "experts.csv", dtype={"class": str})
    for name, cells in experts.groupby("file_rad"):
        size = np.ceil([(cells.x + cells.width / 2).max(), (cells.y + cells.height / 2).max()]).astype(int)
        Image.new("L", tuple(size.tolist()), 128).save(tmp_path / f"{name}.png")
    drawn = {}
    with serving(SHARED / "data" / "cell_boxes" / "volunteers.csv", out, images=tmp_path) as ask:
        classes = ask("study")["classes"]
        user.page.goto(ask.url)
        user.sees(mark_facts="0 objects · marked blind")
        user.presses("a")
        for done in "123":
            name = user.page.inner_text("#mark-name")
            left = experts.loc[experts.file_rad == name, ["x", "y", "width", "height", "class"]].to_numpy().tolist()
            drawn[name] = []
            last = left[0]
            while left:
                last = min(left, key=lambda cell: math.dist(cell[:2], last[:2]))
                left.remove(last)
                x, y, width, height, label = last
                user.presses(str(classes.index(label) + 1))
                user.drags((x - width / 2, y - height / 2), (x + width / 2, y + height / 2))
                drawn[name].append(last)
            user.answers("o")
            user.sees(mark_done=done, mark_facts="0 objects · marked blind")
    print({name: len(cells) for name, cells in drawn.items()})
    assert on_disk(out) == ({name: near(cells) for name, cells in drawn.items()}, {})
