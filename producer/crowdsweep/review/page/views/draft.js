// One image's objects while they are marked. Every change is sent at once, and one that is refused is taken back.
import { save } from "../api.js";
import { itemOf } from "../image.js";

const plain = (objects) => objects.map((each) => ({ figure: each.figure, class: each.class }));

export class Draft {
  /** What the server last said of the image and of the review. */
  status;
  /** Its `objects`, and those that are `signedOff`, or null. A state is never changed, so the history can keep it. */
  state;
  #saved;
  #sending = Promise.resolve();
  #refusals = 0;
  #owner;

  /** The owner has changed(draft), for a new state or status, and refused(draft). */
  constructor({ objects, signedOff, ...status }, owner) {
    this.status = status;
    this.state = { objects: objects.map(itemOf), signedOff: signedOff?.map(itemOf) ?? null };
    this.#saved = this.state;
    this.#owner = owner;
  }

  /** Whether experts.csv has the objects as they are now. */
  get isSignedOff() {
    const { objects, signedOff } = this.state;
    if (signedOff?.length !== objects.length) return false;
    return objects === signedOff || JSON.stringify(plain(objects)) === JSON.stringify(plain(signedOff));
  }

  get hasChangedSinceSignOff() {
    return this.state.signedOff !== null && !this.isSignedOff;
  }

  /** Gives whether it was saved. A refusal of an earlier change takes this one back too. */
  async set(state) {
    const refusals = this.#refusals;
    this.state = state;
    this.#owner.changed(this);
    this.#sending = this.#sending.then(() => this.#send());
    await this.#sending;
    return refusals === this.#refusals;
  }

  /** Resolves when nothing is left to send. */
  settled() {
    return this.#sending;
  }

  /** Sends the latest state, so changes that were made while the server was busy go as one. */
  async #send() {
    const sent = this.state;
    if (sent === this.#saved) return;
    const change = { revision: this.status.revision, objects: plain(sent.objects) };
    if (sent.signedOff !== this.#saved.signedOff) change.signedOff = sent.signedOff && plain(sent.signedOff);
    const status = await save(`marking/${this.status.place}`, change);
    if (status) {
      this.status = status;
      this.#saved = sent;
    } else {
      this.#refusals++;
      this.state = this.#saved;
      this.#owner.refused(this);
    }
    this.#owner.changed(this);
  }
}
