// Plots the time of every run. Chart.js is large, so it loads only once there is something to plot.

const MOST_DOTS = 200;
const darkMode = matchMedia("(prefers-color-scheme: dark)");

export async function plotSamples(canvas) {
  try {
    const [response] = await Promise.all([fetch(canvas.dataset.samples), import(canvas.dataset.library)]);
    const { samples_ms: samples } = await response.json();
    const draw = () => {
      Chart.getChart(canvas)?.destroy();
      new Chart(canvas, configuration(samples, Number(canvas.dataset.median), getComputedStyle(canvas)));
    };
    darkMode.addEventListener("change", draw);
    draw();
    canvas.dataset.plotted = samples.length;
  } catch {
    canvas.replaceWith("The plot could not be loaded. The times are in latency.json, under Downloads.");
  }
}

// The stylesheet lends its colours through the canvas's own properties, which resolves them for the theme.
function configuration(samples, median, { color: text, accentColor: accent, borderTopColor: grid, fontFamily }) {
  const [unit, scale] = median < 1 ? ["µs", 1000] : median < 1000 ? ["ms", 1] : ["s", 0.001];
  const time = (value) => `${Number(value.toPrecision(4))} ${unit}`;
  const ticks = { color: text, font: { family: fontFamily, size: 11 }, maxTicksLimit: 6, maxRotation: 0 };
  const runs = {
    label: "Run",
    data: samples.map((sample, index) => ({ x: index + 1, y: sample * scale })),
    borderColor: accent,
    backgroundColor: accent,
    borderWidth: 1.25,
    pointRadius: samples.length > MOST_DOTS ? 0 : 2,
  };
  const middle = {
    label: "p50",
    data: [0, samples.length + 1].map((x) => ({ x, y: median * scale })),
    borderColor: text,
    borderWidth: 1,
    borderDash: [4, 4],
    pointRadius: 0,
    pointHoverRadius: 0,
  };
  return {
    type: "line",
    data: { datasets: [runs, middle] },
    options: {
      animation: false,
      parsing: false,
      maintainAspectRatio: false,
      interaction: { mode: "nearest", axis: "x", intersect: false },
      scales: {
        x: {
          type: "linear",
          min: 0,
          max: samples.length + 1,
          ticks: { ...ticks, precision: 0, includeBounds: false },
          grid: { display: false },
          border: { color: grid },
        },
        y: { beginAtZero: true, ticks: { ...ticks, callback: time }, grid: { color: grid }, border: { display: false } },
      },
      plugins: {
        legend: { display: false },
        // With more runs than pixels, each column keeps its fastest and its slowest, so no spike is lost.
        decimation: { enabled: true, algorithm: "min-max" },
        tooltip: {
          displayColors: false,
          callbacks: {
            title: ([point]) => (point.dataset.label === "Run" ? `Run ${point.parsed.x}` : point.dataset.label),
            label: (point) => time(point.parsed.y),
          },
        },
      },
    },
  };
}
