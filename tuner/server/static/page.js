// What every page uses. Only the service's own templates become HTML; all else is set as text.
export const PROOF = "proof";
const REFRESH_MS = 1500;

export const $ = (selector) => document.querySelector(selector);

/** A request to the service. It throws the service's message unless the answer is a success. */
export async function call(method, url, body, headers = {}) {
  const isJson = body !== undefined && !(body instanceof FormData);
  const answer = await fetch(url, {
    method,
    body: isJson ? JSON.stringify(body) : body,
    headers: {
      "X-CSRF-Token": localStorage.getItem(PROOF) ?? "",
      ...(isJson && { "Content-Type": "application/json" }),
      ...headers,
    },
  }).catch(() => Promise.reject(new Error("The service does not answer.")));
  if (answer.ok) return answer;
  if (answer.status === 401 && url !== "/login") await logOut();
  const { detail } = await answer.json().catch(() => ({ detail: answer.statusText }));
  throw new Error(answer.status === 401 ? "That is not the service's token." : detail);
}

/** Runs `work` with `element` marked as busy, and shows what goes wrong. */
export async function attempt(element, work) {
  $("#problem").textContent = "";
  element.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    $("#problem").textContent = error.message.replaceAll("`", "");
  } finally {
    element.ariaBusy = "false";
  }
}

/** Handles an event of the elements that match, now or later, unless they are still busy. */
export function on(type, selector, work) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest(selector);
    if (!element) return;
    event.preventDefault();
    if (element.ariaBusy !== "true") attempt(element, () => work(element));
  });
}

export const filled = (form) =>
  Object.fromEntries([...new FormData(form)].filter(([, value]) => value.trim()));

export async function upload(file) {
  const body = new FormData();
  body.append("file", file);
  return (await (await call("POST", "/datasets", body)).json()).id;
}

export const parsed = async (answer) =>
  new DOMParser().parseFromString(await answer.text(), "text/html");

/** Replaces an element's content, and keeps the keyboard's place in it. */
export function fill(element, source) {
  const focused = element.contains(document.activeElement) && document.activeElement.id;
  element.replaceChildren(...source.childNodes);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  showTimes();
}

async function logOut() {
  await call("DELETE", "/login");
  localStorage.removeItem(PROOF);
  location.reload();
}

function showTimes() {
  const style = { dateStyle: "medium", timeStyle: "short" };
  for (const time of document.querySelectorAll("time[data-seconds]")) {
    time.textContent = new Date(1000 * time.dataset.seconds).toLocaleString(undefined, style);
  }
}

async function refresh() {
  const page = await parsed(await call("GET", location.href));
  const stateOf = (root) => root.querySelector("[data-state]")?.dataset.state;
  if (stateOf(page) !== stateOf(document)) return location.reload();
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const shown = document.getElementById(fresh.id);
    shown.dataset.live = fresh.dataset.live;
    if (!shown.querySelector("details[open], summary:focus")) fill(shown, fresh);
  }
}

async function follow() {
  while ($("[data-live=on]")) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    if (!document.hidden) await refresh().catch(() => {}); // the service may be restarting
  }
}

on("click", "#log-out", logOut);
showTimes();
follow();
