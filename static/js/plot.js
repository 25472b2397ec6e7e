// Plots the time of every run with the device's temperature, and the progress of tuning.

import { drawChart } from "./chart.js";

const MOST_DOTS = 200;

export async function plot(canvas) {
  try {
    const series = await seriesOf(canvas.dataset);
    await drawChart(canvas, (theme) => configuration(series, theme));
    canvas.dataset.plotted = series.points.length;
  } catch {
    canvas.replaceWith("The plot could not be loaded. The times are in the log, and in latency.json under Downloads.");
  }
}

// Returns the points, as pairs of a run or trial number and milliseconds, and the height of a horizontal line.
async function seriesOf({ curve, samples, median }) {
  if (curve) {
    const points = JSON.parse(curve);
    return { points, name: "Trial", level: points[0][1], levelName: "Default build", stepped: true };
  }
  const { samples_ms: times, temperatures_c: temperatures } = await (await fetch(samples)).json();
  const points = times.map((time, index) => [index + 1, time]);
  return { points, name: "Run", level: Number(median), levelName: "p50", temperatures };
}

function configuration({ points, name, level, levelName, stepped = false, temperatures = [] }, theme) {
  const { text, accent, grid, warm, ticks } = theme;
  const [unit, scale] = level < 1 ? ["µs", 1000] : level < 1000 ? ["ms", 1] : ["s", 0.001];
  const time = (value) => `${Number(value.toPrecision(4))} ${unit}`;
  const end = points.at(-1)[0] + 1;
  const runs = {
    label: name,
    data: points.map(([x, milliseconds]) => ({ x, y: milliseconds * scale })),
    stepped,
    borderColor: accent,
    backgroundColor: accent,
    borderWidth: 1.25,
    pointRadius: points.length > MOST_DOTS ? 0 : 2,
  };
  const middle = {
    label: levelName,
    data: [0, end].map((x) => ({ x, y: level * scale })),
    borderColor: text,
    borderWidth: 1,
    borderDash: [4, 4],
    pointRadius: 0,
    pointHoverRadius: 0,
  };
  const degrees = (value) => `${Number(value.toFixed(1))} °C`;
  const heat = {
    label: "Temperature",
    data: temperatures.map(([x, y]) => ({ x, y })),
    yAxisID: "heat",
    order: -1,
    borderColor: warm,
    backgroundColor: warm,
    borderWidth: 2,
    pointRadius: temperatures.length > MOST_DOTS / 4 ? 0 : 2.5,
  };
  const hasHeat = temperatures.length > 0;
  return {
    type: "line",
    data: { datasets: hasHeat ? [runs, middle, heat] : [runs, middle] },
    options: {
      parsing: false,
      interaction: { mode: "nearest", axis: "x", intersect: false },
      scales: {
        x: {
          type: "linear",
          min: 0,
          max: end,
          ticks: { ...ticks, precision: 0, includeBounds: false },
          grid: { display: false },
          border: { color: grid },
        },
        y: { beginAtZero: true, ticks: { ...ticks, callback: time }, grid: { color: grid }, border: { display: false } },
        heat: {
          display: hasHeat,
          position: "right",
          grace: 2,
          ticks: { ...ticks, color: warm, callback: degrees },
          grid: { display: false },
          border: { display: false },
        },
      },
      plugins: {
        legend: { display: false },
        // With more runs than pixels, each column keeps its fastest and its slowest, so no spike is lost.
        decimation: { enabled: true, algorithm: "min-max" },
        tooltip: {
          displayColors: false,
          callbacks: {
            title: ([point]) => (point.dataset.label === name ? `${name} ${point.parsed.x}` : point.dataset.label),
            label: (point) => (point.dataset.yAxisID === "heat" ? degrees : time)(point.parsed.y),
          },
        },
      },
    },
  };
}
