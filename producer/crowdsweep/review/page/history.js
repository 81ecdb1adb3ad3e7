// Undo and redo. An action is an object with undo() and redo(), either of which may wait, and gives false if it fails.

export class History {
  #done = [];
  #undone = [];
  #turn = Promise.resolve();
  #waiting = 0;
  #changed;

  /** `changed` is called whenever `canUndo` or `canRedo` may be other than before. */
  constructor(changed) {
    this.#changed = changed;
  }

  /** Also while work is under way, so that a quick key is not lost. */
  get canUndo() {
    return this.#done.length > 0 || this.#waiting > 0;
  }

  get canRedo() {
    return this.#undone.length > 0 || this.#waiting > 0;
  }

  record(action) {
    this.#done.push(action);
    this.#undone = [];
    this.#changed();
  }

  forget(isObsolete) {
    this.#done = this.#done.filter((action) => !isObsolete(action));
    this.#undone = this.#undone.filter((action) => !isObsolete(action));
    this.#changed();
  }

  /** Runs work after all that was asked for earlier, so that quick keys act in their order. */
  async inTurn(work) {
    this.#waiting++;
    this.#changed();
    const result = this.#turn.then(work);
    this.#turn = result.catch(() => {});
    try {
      return await result;
    } finally {
      this.#waiting--;
      this.#changed();
    }
  }

  undo() {
    return this.inTurn(async () => {
      const action = this.#done.at(-1);
      if (action && (await action.undo()) !== false) moveOver(action, this.#done, this.#undone);
    });
  }

  redo() {
    return this.inTurn(async () => {
      const action = this.#undone.at(-1);
      if (action && (await action.redo()) !== false) moveOver(action, this.#undone, this.#done);
    });
  }
}

/** Unless the action has been forgotten meanwhile. */
function moveOver(action, from, to) {
  const place = from.lastIndexOf(action);
  if (place >= 0) to.push(...from.splice(place, 1));
}
