// Keeps one verdict for each row or problem, and saves them after those that the file already had.
const saver = document.querySelector("#save");
const chosen = new Map(); // the lines of a row or problem, which lack only their first cell

document.addEventListener("click", ({ target }) => {
  const lines = target.dataset.verdict && target.parentElement.dataset.lines;
  if (!lines) return;
  if (chosen.get(lines) === target.dataset.verdict) chosen.delete(lines);
  else chosen.set(lines, target.dataset.verdict);
  for (const button of document.querySelectorAll("[data-verdict]")) {
    const verdict = chosen.get(button.parentElement.dataset.lines);
    button.setAttribute("aria-pressed", verdict === button.dataset.verdict);
  }
  const real = [...chosen.values()].filter((verdict) => verdict === "real").length;
  saver.hidden = !chosen.size;
  saver.textContent = `Save verdicts (${real} of ${chosen.size} real)`;
});

saver?.addEventListener("click", () => {
  const added = [...chosen].flatMap(([lines, verdict]) => JSON.parse(lines).map((line) => verdict + line));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", ...JSON.parse(saver.dataset.lines), ...added], { type: "text/csv" }));
  link.download = saver.dataset.name;
  link.click();
});
