import { $, attempt, call, fill, filled, on, parsed, upload } from "./page.js";

const url = $("#job").dataset.url;
let future; // the id of an upload

async function show(answer) {
  for (const part of (await parsed(answer)).body.children) fill($(`#${part.id}`), part);
}

async function showOutlook() {
  await show(await call("POST", `/ui${url}/outlook`, { future, series: $("#find input").value }));
  $("#find").hidden = !$("[data-many]");
}

const showFindings = async () => show(await call("GET", `/ui${url}/findings`));

async function download(request) {
  const answer = await call("POST", `${url}/forecast`, { ...request, format: "csv" });
  const link = document.createElement("a");
  link.download = answer.headers.get("Content-Disposition").split('"')[1];
  link.href = URL.createObjectURL(await answer.blob());
  link.click();
  URL.revokeObjectURL(link.href);
}

async function change(path, body) {
  await call("POST", path, body);
  location.reload();
}

on("click", "#stop", () => change(`${url}/stop`));
on("submit", "#resume", (form) => change(`${url}/resume`, filled(form)));
on("click", "#settle", () => change(`/ui${url}/outlook`, {})); // it fits the model first
on("click", "#delete", async () => {
  if (!confirm("Delete this job, with its model and its runs in MLflow?")) return;
  await call("DELETE", url);
  location.assign("/");
});
on("submit", "#find", showOutlook);
on("change", "#future", async ({ files }) => {
  future = files.length ? await upload(files[0]) : undefined;
  await showOutlook();
});
on("click", "#template", () => download({ template: true }));
on("submit", "#forecast", (form) => {
  const { by, ...sums } = filled(form);
  return download({ ...sums, future, by: by && JSON.parse(by) });
});
on("click", "#explain", async () => {
  await call("POST", `${url}/explain`);
  await showFindings();
});

if ($("#total")) {
  attempt($("#total"), showOutlook);
  attempt($("#findings"), showFindings);
}
