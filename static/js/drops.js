// The whole page accepts dropped files. Otherwise the browser would open a file that is dropped beside its drop zone.

import { droppedIn } from "./folders.js";

/** Handles dropped files. `zoneOf` gives the element that takes a drop on a target, and `take` gets that element and the files. */
export function takeDrops(zoneOf, take) {
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      const zone = zoneOf(event.target instanceof Element ? event.target : document.body);
      document.querySelector(".dragging")?.classList.remove("dragging");
      if (type === "dragover") zone.classList.add("dragging");
      if (type === "drop" && event.dataTransfer.files.length) droppedIn(event.dataTransfer).then((files) => take(zone, files));
    });
  }
}
