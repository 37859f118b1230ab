import { $, attempt, call, fill, filled, on, parsed, upload } from "./page.js";

const SINGLE_COLUMN = ["weight", "benchmark"];
const form = $("#new");
let roles = {}; // only those that the user corrected: the service infers the others
let latest = 0;

const request = () => ({ ...filled(form), ...roles });

function preview() {
  const turn = ++latest;
  return attempt($("#preview"), async () => {
    const page = await parsed(await call("POST", "/ui/preview", { horizon: 1, ...request() }));
    if (turn !== latest) return;
    fill($("#preview"), page.body);
    $("#reach").textContent = $("[data-reach]")?.textContent ?? "Steps to forecast.";
  });
}

function begin(dataset) {
  form.elements.dataset.value = dataset;
  roles = {};
  $("#steps").hidden = false;
  preview();
}

function correct(select) {
  const all = [...document.querySelectorAll("[data-column]")];
  for (const role of [select.dataset.was, select.value].filter(Boolean)) {
    const columns = all.filter(({ value }) => value === role).map(({ dataset }) => dataset.column);
    const single = select.value === role ? select.dataset.column : null;
    roles[role] = SINGLE_COLUMN.includes(role) ? single : columns;
  }
  select.dataset.was = select.value;
  preview();
}

on("change", "#file", async ({ files }) => files.length && begin(await upload(files[0])));
on("click", "#example", ({ value }) => begin(value));
on("change", "[data-column]", correct);
on("change", "#new [name]:not([name=name], [name=time_limit])", () => void preview());
on("click", "#all-targets", () => {
  roles.target = ["*"];
  return preview();
});
on("submit", "#new", async () => {
  if (!form.elements.dataset.value) return;
  const job = await (await call("POST", "/jobs", request())).json();
  location.assign(`/ui/jobs/${job.name}`);
});
