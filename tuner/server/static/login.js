import { $, PROOF, call, on } from "./page.js";

on("submit", "form", async () => {
  const bytes = new TextEncoder().encode($("input").value.trim()); // a header holds no other text
  const headers = { Authorization: `Bearer ${String.fromCharCode(...bytes)}` };
  const answer = await call("POST", "/login", undefined, headers);
  localStorage.setItem(PROOF, (await answer.json()).proof);
  location.replace(location.pathname.startsWith("/ui/") ? location.origin + location.pathname : "/");
});
