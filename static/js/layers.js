// Plots the error at each layer: the accumulated error as a line, and the layer's own error as bars.

import { drawChart } from "./chart.js";

const MOST_DOTS = 60;
const SMALLEST = 1e-9;
const OWN_PART = { target: ["added", "Added by the layer"], precision: ["harm", "Its harm to the outputs"] };

export async function plotLayers(canvas) {
  const card = canvas.closest(".card");
  // The table scrolls, and opens at the layer that matters.
  const [table, culprit] = [".layer-table", "[data-culprit]"].map((selector) => card.querySelector(selector));
  if (culprit) table.scrollTop = culprit.offsetTop - table.clientHeight / 2;
  try {
    const layers = JSON.parse(canvas.closest("[data-trace]").dataset.trace);
    await drawChart(canvas, (theme) => configuration(layers, canvas.dataset.layers, theme, getComputedStyle(canvas).outlineColor));
    canvas.dataset.plotted = layers.length;
  } catch {
    canvas.replaceWith("The plot could not be loaded. The table below has its figures.");
  }
}

const percent = (error) => `${(error * 100).toLocaleString("en", { maximumSignificantDigits: 2 })}%`;

function configuration(layers, side, { text, accent, grid, warm, font, ticks }, bad) {
  const [own, ownName] = OWN_PART[side];
  const errors = layers.map((layer) => layer[side]);
  const known = errors.flatMap((error) => [error?.accumulated, error?.[own]]).filter((value) => value > 0);
  const [least, most] = known.length ? [Math.min(...known), Math.max(...known)] : [1e-6, 1e-2];
  const floor = Math.floor(Math.log10(Math.max(least, SMALLEST)) - 0.3);
  const ceiling = Math.max(Math.ceil(Math.log10(most)), floor + 2);
  // A logarithmic axis has neither zero nor NaN. Zero is drawn at its bottom, and NaN at its top.
  const height = (error, key) => (error?.[key] != null ? Math.max(error[key], 10 ** floor) : error?.departs ? 10 ** ceiling : null);
  const colour = side === "target" ? text : warm;
  const soFar = {
    type: "line",
    key: "accumulated",
    label: "So far",
    borderColor: accent,
    backgroundColor: accent,
    borderWidth: 1.5,
    pointRadius: layers.length > MOST_DOTS ? 0 : 2,
    clip: false,
  };
  const bars = { key: own, label: ownName, backgroundColor: errors.map((error) => (error?.departs ? bad : colour)), maxBarThickness: 22 };
  const stride = Math.ceil((ceiling - floor) / 5);
  const decades = Array.from({ length: Math.floor((ceiling - floor) / stride) + 1 }, (_, step) => ceiling - step * stride).reverse();
  return {
    type: "bar",
    data: {
      labels: layers.map((layer) => layer.position),
      datasets: [soFar, bars].map((set) => ({ ...set, data: errors.map((error) => height(error, set.key)) })),
    },
    options: {
      interaction: { mode: "index", intersect: false },
      scales: {
        x: { ticks: { ...ticks, maxTicksLimit: 12 }, title: { display: true, text: "Layer", color: text, font, padding: 0 }, grid: { display: false }, border: { color: grid } },
        y: {
          type: "logarithmic",
          min: 10 ** floor,
          max: 10 ** ceiling,
          afterBuildTicks: (axis) => (axis.ticks = decades.map((power) => ({ value: 10 ** power }))),
          ticks: { ...ticks, callback: percent },
          grid: { color: grid },
          border: { display: false },
        },
      },
      plugins: {
        legend: {
          align: "end",
          labels: {
            color: text,
            font,
            boxWidth: 10,
            boxHeight: 10,
            // Chart.js would use the first bar's colour, which is red if that layer departs from the reference.
            generateLabels: (chart) => Chart.defaults.plugins.legend.labels.generateLabels(chart).map((label) => ({ ...label, fillStyle: label.datasetIndex ? colour : accent })),
          },
        },
        tooltip: {
          displayColors: false,
          callbacks: {
            title: ([{ dataIndex }]) => `${layers[dataIndex].name} (${layers[dataIndex].type})`,
            label({ dataset, dataIndex }) {
              const value = errors[dataIndex]?.[dataset.key];
              return `${dataset.label}: ${value == null ? "no figure" : percent(value)}`;
            },
          },
        },
      },
    },
  };
}
