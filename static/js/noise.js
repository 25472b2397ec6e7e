// Lines that look bad and are harmless, by the diagnosis rules' own patterns.

// A browser's patterns can backtrack, so they see only the start of a line.
const MOST_CHARACTERS = 1000;
const COLOURS = /\x1b\[[0-?]*[ -/]*[@-~]/g;

export class Noise {
  #reasons;
  #any;

  /** Takes pairs of a pattern and why it is harmless. */
  constructor(patterns) {
    this.#reasons = patterns.map(([pattern, why]) => [new RegExp(pattern, "i"), why]);
    this.#any = new RegExp(patterns.map(([pattern]) => pattern).join("|"), "i");
  }

  /** Returns why a line is harmless, or undefined if no pattern matches it. */
  whyHarmless(line) {
    const text = line.slice(0, MOST_CHARACTERS).replace(COLOURS, "");
    return this.#any.test(text) ? this.#reasons.find(([pattern]) => pattern.test(text))?.[1] : undefined;
  }
}
