// Narrows the outlook's list to the series whose names hold the typed text.
const finder = document.querySelector("#find");
finder?.removeAttribute("hidden");
finder?.addEventListener("input", ({ target }) => {
  const wanted = target.value.trim().toLowerCase();
  const all = [...document.querySelectorAll("#outlook .series")];
  const nameOf = (series) => series.querySelector("summary b").textContent.toLowerCase();
  const found = all.filter((series) => nameOf(series).includes(wanted));
  const best = found.find((series) => nameOf(series) === wanted) ?? found[0];
  for (const series of all) {
    series.hidden = !found.includes(series);
    series.open = series === best;
  }
  document.querySelector("#none").hidden = found.length > 0;
});
