// Nothing is answered before it could be seen. Else the second half of a double click would answer the next question.

export class Glance {
  /** Whether what is asked has been on the screen for long enough. */
  isOver = false;
  #milliseconds;
  #changed;
  #frame = null;
  #timer = null;

  constructor(milliseconds, changed) {
    this.#milliseconds = milliseconds;
    this.#changed = changed;
  }

  /** For when what is shown is about to go. */
  interrupt() {
    cancelAnimationFrame(this.#frame);
    clearTimeout(this.#timer);
    this.#setOver(false);
  }

  /** The time counts from the next frame, which a hidden tab does not get. */
  begin() {
    this.interrupt();
    this.#frame = requestAnimationFrame(() => {
      this.#timer = setTimeout(() => this.#setOver(true), this.#milliseconds);
    });
  }

  #setOver(isOver) {
    this.isOver = isOver;
    this.#changed();
  }
}
