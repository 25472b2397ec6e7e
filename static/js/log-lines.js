// The log lines on the page: a whole log grouped by stage, or one part of a long log in its original order.

import { AnsiRenderer } from "./ansi.js";
import { Noise } from "./noise.js";

const LINE = /^(\d\d:\d\d:\d\d\.\d{3}) \[([^\]]+)\] ?(.*)$/s;
const JOB_LABEL = "job";
// The browser lays out only the blocks that are in view.
const BLOCK_LINES = 200;
const encoder = new TextEncoder();

const element = (tag, className) => Object.assign(document.createElement(tag), { className });

class Section {
  #ansi = new AnsiRenderer();
  #block;
  #count = 0;

  constructor(root) {
    this.root = root;
  }

  add(time, text, whyHarmless) {
    if (this.#count++ % BLOCK_LINES === 0) this.#block = this.root.appendChild(element("div", "log-block"));
    const line = element("div", "log-line");
    line.dataset.time = time;
    this.#ansi.render(text, line);
    if (whyHarmless) Object.assign(line, { className: "log-line log-noise", title: `Harmless. ${whyHarmless}` });
    return this.#block.appendChild(line);
  }

  recount() {
    const label = `${this.#count.toLocaleString("en")} ${this.#count === 1 ? "line" : "lines"}`;
    this.root.querySelector("summary > span")?.replaceChildren(label);
  }
}

/** A line is known by the offset of its first byte, as on the server. */
export class LogLines {
  start = 0;
  end = 0;
  isPart = false;
  #offsets = [];
  #elements = [];
  #marked = [];
  #sections = new Map();
  #folded = false;
  #root;
  #noise;
  #numbered;

  /** `numbered` is for a log from another tool, which shows line numbers instead of times and stages. */
  constructor(root, numbered) {
    this.#root = root;
    this.#numbered = numbered;
    this.#noise = new Noise(JSON.parse(root.querySelector("#noise").textContent));
    this.content = root.querySelector(".log-content");
  }

  /** Adds whole lines, each with its newline. */
  append(lines) {
    const grown = new Set();
    for (const line of lines.split("\n").slice(0, -1)) {
      const unstamped = [line, this.#numbered ? this.#elements.length + 1 : "", JOB_LABEL, line];
      const [, time, label, text] = (!this.#numbered && LINE.exec(line)) || unstamped;
      const section = this.#sectionFor(label);
      this.#elements.push(section.add(time, text, this.#noise.whyHarmless(text)));
      this.#offsets.push(this.end);
      this.end += (/[^\0-\x7f]/.test(line) ? encoder.encode(line) : line).length + 1;
      grown.add(section);
    }
    if (!this.isPart) for (const section of grown) section.recount();
  }

  replace(start, lines) {
    this.start = this.end = start;
    [this.#offsets, this.#elements, this.#folded, this.isPart] = [[], [], false, true];
    this.#sections.clear();
    this.#root.classList.add("log-part");
    this.content.replaceChildren();
    this.append(lines);
    this.mark(this.#marked);
  }

  holds(offset) {
    return offset >= this.start && offset < this.end;
  }

  /** The line that has this byte, or else the nearest. */
  at(offset) {
    return this.#elements[Math.max(this.#offsets.findLastIndex((start) => start <= offset), 0)];
  }

  offsetsOf(numbers) {
    return numbers.map((number) => this.#offsets[number - 1]).filter((offset) => offset !== undefined);
  }

  /** The offset of the first line that reaches below this height in the window. */
  firstBelow(y) {
    const isBelow = (each) => each.getBoundingClientRect().bottom > y;
    const block = [...this.content.querySelectorAll(":is([open], .log-job) > .log-block")].find(isBelow);
    return this.#offsets[this.#elements.indexOf([...(block?.children ?? [])].find(isBelow))] ?? this.end;
  }

  mark(offsets) {
    this.#marked = offsets;
    for (const line of this.content.querySelectorAll(".log-marked")) line.classList.remove("log-marked");
    for (const offset of offsets.filter((each) => this.holds(each))) {
      this.at(offset).classList.add("log-marked");
      this.at(offset).closest("details")?.toggleAttribute("open", true);
    }
  }

  toggleFolding() {
    this.#folded = !this.#folded;
    for (const stage of this.content.querySelectorAll("details")) stage.open = !this.#folded;
    return this.#folded;
  }

  /** The element of the last of these stages, if it is still open to more lines. */
  sectionOf(stages) {
    return [...this.#sections].findLast(([label]) => stages.includes(label))?.[1].root;
  }

  // Stages that run side by side keep a section each. The job's own lines stand between sections, so that a second
  // attempt reads after the first.
  #sectionFor(label) {
    if (this.#sections.has(label)) return this.#sections.get(label);
    if (label === JOB_LABEL || this.isPart) this.#sections.clear();
    let root = element("div", "log-job");
    if (label !== JOB_LABEL) {
      this.#sections.delete(JOB_LABEL);
      root = this.#root.querySelector("template").content.firstElementChild.cloneNode(true);
      root.dataset.stage = root.querySelector("strong").textContent = label;
      root.open = !this.#folded;
    }
    this.#sections.set(label, new Section(this.content.appendChild(root)));
    return this.#sections.get(label);
  }
}
