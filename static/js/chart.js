// What all charts share. Chart.js is large, so it loads only when it is needed.

const darkMode = matchMedia("(prefers-color-scheme: dark)");

// Draws, now and whenever the theme changes, the configuration that `configure(theme)` returns.
export async function drawChart(canvas, configure) {
  await import(canvas.dataset.library);
  const draw = () => {
    // A live page is drawn anew at every change, which leaves the earlier charts behind.
    Object.values(Chart.instances).filter((chart) => !chart.canvas.isConnected).forEach((chart) => chart.destroy());
    Chart.getChart(canvas)?.destroy();
    if (!canvas.isConnected) return darkMode.removeEventListener("change", draw);
    const { options, ...rest } = configure(themeOf(canvas));
    new Chart(canvas, { ...rest, options: { animation: false, maintainAspectRatio: false, ...options } });
  };
  darkMode.addEventListener("change", draw);
  draw();
}

// The stylesheet passes its colours through the canvas's own properties, which resolves them for the theme.
function themeOf(canvas) {
  const { color: text, accentColor: accent, borderTopColor: grid, caretColor: warm, fontFamily } = getComputedStyle(canvas);
  const font = { family: fontFamily, size: 11 };
  return { text, accent, grid, warm, font, ticks: { color: text, font, maxTicksLimit: 6, maxRotation: 0 } };
}
