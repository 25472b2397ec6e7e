// The log view, which follows the tail until the reader scrolls away, and leads to the lines that a link names.

import { call } from "./api.js";
import { LogLines } from "./log-lines.js";
import { offerSearch } from "./log-search.js";
import { LogWindow } from "./log-window.js";

const LINK = /^#L(\d+(?:,\d+)*)$/;
const NEAR_PIXELS = 24;
const UPWARD_KEYS = ["Home", "PageUp", "ArrowUp"];

export class LogView {
  #runningStages = [];
  #following;
  #pinnedAt = 0;
  #begun = false;
  #root;
  #view;
  #lines;
  #window;

  /** Shows a job's log, or else `text`, which is from elsewhere and does not grow. */
  constructor(root, text) {
    const isOfJob = text === undefined;
    this.#root = root;
    this.#following = isOfJob;
    this.#view = root.querySelector(".log-view");
    this.#lines = new LogLines(root, !isOfJob);
    this.#window = new LogWindow(this.#view, this.#lines, {
      read: (around) => this.#ask("window", { around }),
      isFollowing: () => this.#following,
      onChange: () => this.#pin(),
    });
    this.#watchTheReader();
    if (isOfJob) {
      const find = (text) => this.#ask("offsets", { text });
      offerSearch(root.querySelector(".log-search"), find, (offsets) => this.#showFound(offsets));
    } else {
      this.#lines.append(text);
      this.begin();
    }
  }

  /** Takes whole lines from the stream, and the offset at which they end. */
  receive(lines, end) {
    this.#window.receive(lines, end);
  }

  /** Starts following links to lines. Call it once the existing lines have arrived. */
  begin() {
    if (this.#begun) return;
    this.#begun = true;
    addEventListener("hashchange", () => this.#followLink());
    // A second click on the same link changes no hash.
    addEventListener("click", ({ target }) => target.closest("a")?.href === location.href && this.#followLink());
    this.#followLink();
  }

  setRunningStages(names) {
    this.#runningStages = names;
    this.#pin();
  }

  showConnection(text) {
    this.#root.querySelector(".log-connection").textContent = text;
  }

  #watchTheReader() {
    new ResizeObserver(() => this.#pin()).observe(this.#lines.content, { box: "border-box" });
    this.#view.addEventListener("scroll", () => this.#noticeScroll());
    // A scroll event comes a frame late, and by then new lines may have pulled the view back down.
    this.#view.addEventListener("keydown", (event) => {
      if (UPWARD_KEYS.includes(event.key)) this.#follow(false);
      // Smooth scrolling through a long log would fetch every part on the way.
      if (!this.#lines.isPart || !["Home", "End"].includes(event.key)) return;
      event.preventDefault();
      if (event.key === "Home") this.#view.scrollTop = 0;
      else this.#follow(true);
    });
    this.#view.addEventListener("wheel", ({ deltaY }) => deltaY < 0 && this.#follow(false), { passive: true });
    this.#lines.content.addEventListener("click", (event) => {
      if (!event.target.closest("summary")) return;
      // Whoever opens a stage wants to read it, not to be taken to the end. Part of a stage cannot be folded.
      if (this.#lines.isPart) event.preventDefault();
      else this.#follow(false);
    });
    this.#root.querySelector(".log-follow").onclick = () => this.#follow(!this.#following);
    this.#root.querySelector(".log-fold").onclick = ({ target }) => {
      target.textContent = this.#lines.toggleFolding() ? "Unfold all" : "Fold all";
    };
  }

  #ask(route, query) {
    return call("GET", `jobs/${this.#root.dataset.job}/log/${route}?${new URLSearchParams(query)}`);
  }

  async #followLink() {
    const numbers = LINK.exec(location.hash)?.[1].split(",").map(Number);
    if (!numbers) return;
    let offsets = this.#lines.start ? [] : this.#lines.offsetsOf(numbers);
    if (offsets.length < numbers.length && this.#root.dataset.job) {
      ({ offsets } = await this.#ask("offsets", numbers.filter(Boolean).map((number) => ["line", number])));
    }
    const line = await this.#mark(offsets);
    line?.scrollIntoView({ block: "center" });
    if (line) this.#view.focus({ preventScroll: true });
  }

  async #showFound(offsets) {
    const line = await this.#mark(offsets);
    // Only the log may scroll. Scrolling the page would move the search box out of view.
    const { scrollX, scrollY } = window;
    line?.scrollIntoView({ block: "center" });
    scrollTo(scrollX, scrollY);
  }

  async #mark(offsets) {
    if (offsets.length) {
      this.#follow(false);
      await this.#window.bring(offsets[0]);
      this.#follow(false);
    }
    this.#lines.mark(offsets);
    return offsets.length ? this.#lines.at(offsets[0]) : undefined;
  }

  // The tail is where lines are arriving, which may be above a stage that has already ended.
  #tailPosition() {
    const growing = this.#lines.isPart ? undefined : this.#lines.sectionOf(this.#runningStages);
    const tail = growing ?? this.#lines.content;
    return Math.max(tail.offsetTop + tail.offsetHeight - this.#view.clientHeight, 0);
  }

  #pin() {
    if (!this.#following) return;
    this.#view.scrollTop = this.#tailPosition();
    this.#pinnedAt = this.#view.scrollTop;
  }

  #noticeScroll() {
    const { scrollTop } = this.#view;
    if (this.#following && scrollTop === this.#pinnedAt) return;
    const down = scrollTop > this.#pinnedAt;
    const distance = Math.abs(scrollTop - this.#tailPosition());
    this.#pinnedAt = scrollTop;
    // A smooth scroll upwards begins with a step too small to tell by distance alone.
    this.#follow(down ? distance < NEAR_PIXELS : this.#following && distance < 2);
  }

  #follow(following) {
    this.#following = following;
    this.#root.querySelector(".log-follow").setAttribute("aria-pressed", following);
    this.#pin();
    this.#window.fill();
  }
}
