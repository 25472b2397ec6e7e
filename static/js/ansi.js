// Turns terminal output into text nodes and spans. Nothing in it is ever parsed as markup.

const CONTROL = new RegExp(
  [
    /(?:\x1b\[|\x9b)([0-?]*)[ -/]*([@-~]?)/, // A control sequence. Those that end in "m" set the style.
    /\x1b[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)?/, // A string, such as a window's title or a link's address.
    /\x1b[ -/]*[0-~]?/,
    /[\x00-\x08\x0a-\x1f\x7f-\x9f]/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);
const EFFECTS_ON = { 1: "bold", 2: "dim", 3: "italic", 4: "underline" };
const EFFECTS_OFF = { 22: ["bold", "dim"], 23: ["italic"], 24: ["underline"], 39: ["color"], 49: ["background"] };
const EXTENDED_COLOURS = { 38: "color", 48: "background", 58: null };
const COLOUR_RANGES = [
  [30, "color", 0],
  [40, "background", 0],
  [90, "color", 8],
  [100, "background", 8],
];

/** One program's output. As in a terminal, a style lasts from line to line until it is reset. */
export class AnsiRenderer {
  #style = {};

  render(line, parent) {
    let position = 0;
    for (const match of line.matchAll(CONTROL)) {
      this.#write(line.slice(position, match.index), parent);
      position = match.index + match[0].length;
      if (match[2] === "m" && /^[\d;:]*$/.test(match[1])) this.#restyle(match[1].split(";"));
    }
    this.#write(line.slice(position), parent);
  }

  #write(text, parent) {
    if (!text) return;
    if (!Object.keys(this.#style).length) return parent.append(text);
    const span = document.createElement("span");
    span.textContent = text;
    for (const [name, value] of Object.entries(this.#style)) {
      if (value === true) span.classList.add(`ansi-${name}`);
      else span.style[name] = value;
    }
    parent.append(span);
  }

  #restyle(parameters) {
    while (parameters.length) {
      const [code, ...details] = parameters.shift().split(":").map(Number);
      const range = COLOUR_RANGES.find(([first]) => code >= first && code < first + 8);
      if (code === 0) this.#style = {};
      else if (code in EFFECTS_ON) this.#style[EFFECTS_ON[code]] = true;
      else if (code in EFFECTS_OFF) for (const name of EFFECTS_OFF[code]) delete this.#style[name];
      else if (range) this.#style[range[1]] = paletteColour(code - range[0] + range[2]);
      else if (code in EXTENDED_COLOURS) {
        const [mode, ...values] = details.length ? details : parameters.splice(0, parameters[0] === "2" ? 4 : 2);
        const colour = Number(mode) === 2 ? rgb(values.slice(-3)) : paletteColour(Number(values[0]));
        if (EXTENDED_COLOURS[code]) this.#style[EXTENDED_COLOURS[code]] = colour;
      }
    }
  }
}

function paletteColour(index) {
  if (index < 16) return `var(--ansi-${index})`;
  if (index >= 232) return rgb(Array(3).fill(8 + 10 * (index - 232)));
  const levels = [36, 6, 1].map((step) => Math.floor((index - 16) / step) % 6);
  return rgb(levels.map((level) => level && 55 + 40 * level));
}

const rgb = (channels) => `rgb(${channels.map(Number).join(" ")})`;
