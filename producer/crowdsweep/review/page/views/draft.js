// One image's objects while they are marked. Every change is sent at once; one that is refused is taken back.
import { save } from "../api.js";
import { itemOf } from "../image.js";

export class Sheet {
  // The objects as the server last had them, the earlier states for undoing, and the requests under way.
  #saved;
  #earlier = [];
  #sending = Promise.resolve();

  /** `changed` is called whenever the objects, or the state of the sheet, are others than before. */
  constructor({ objects, ...state }, changed) {
    Object.assign(this, state, { changed });
    this.objects = this.#saved = objects.map(itemOf);
  }

  get canUndo() {
    return this.#earlier.length > 0;
  }

  set(objects) {
    this.#earlier.push(this.objects);
    this.#show(objects);
  }

  undo() {
    this.#show(this.#earlier.pop());
  }

  #show(objects) {
    this.objects = objects;
    this.changed();
    this.#inTurn(async () => this.objects === this.#saved || this.#send("draft"));
  }

  /** Gives whether it was saved. A change that was refused just before it stops it too. */
  signOff() {
    const meant = this.objects;
    return this.#inTurn(async () => this.objects === meant && this.#send("sign-off"));
  }

  withdraw() {
    return this.#inTurn(() => this.#send("withdraw"));
  }

  /** Resolves when nothing is left to send. */
  settled() {
    return this.#sending;
  }

  #inTurn(work) {
    return (this.#sending = this.#sending.then(work));
  }

  async #send(action) {
    const sent = this.objects;
    const objects = sent.map((each) => ({ figure: each.figure, class: each.class }));
    const state = await save(`sheet/${this.place}`, { action, revision: this.revision, objects });
    if (state) {
      Object.assign(this, state);
      this.#saved = sent;
    } else {
      this.objects = this.#saved;
      const place = this.#earlier.lastIndexOf(this.#saved);
      if (place >= 0) this.#earlier.length = place;
    }
    this.changed();
    return Boolean(state);
  }
}
