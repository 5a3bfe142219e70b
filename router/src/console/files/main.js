// Shows the page that the address names, or asks for the token that it needs.

import { Denied, alarm, token } from "./api.js";
import { clusterPage } from "./cluster.js";
import { html, note } from "./dom.js";
import { findPage } from "./find.js";
import { runPage } from "./run.js";
import { searchPage } from "./search.js";

const PAGES = new Map([
  ["/run", runPage],
  ["/find", findPage],
  ["/cluster", clusterPage],
]);

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const signOut = /** @type {HTMLElement} */ (document.getElementById("sign-out"));
let visit = new AbortController();

async function show() {
  visit.abort();
  visit = new AbortController();
  const left = visit.signal;
  const [path, query] = (location.hash.slice(1) || "/").split("?");
  for (const tab of document.querySelectorAll("header nav a")) {
    tab.ariaCurrent = tab.getAttribute("data-pages")?.split(" ").includes(path) ? "page" : null;
  }
  signOut.hidden = !token.get();
  main.replaceChildren(note("Loading…"));
  main.focus({ preventScroll: true });
  try {
    await (PAGES.get(path) ?? searchPage)(main, new URLSearchParams(query), left);
  } catch (error) {
    if (left.aborted) return;
    if (error instanceof Denied) askForToken(error);
    else main.replaceChildren(alarm(error));
  }
}

/** @param {Denied} denial */
function askForToken(denial) {
  document.title = "Sign in · Railstock";
  const input = html("input", { type: "password", name: "token", required: "", pattern: "\\s*[!-~]+\\s*" });
  const form = html(
    "form",
    { class: "card sign-in" },
    html("h1", {}, "Sign in"),
    note("Any token can search. Runs and the cluster need the role staff or operate."),
    token.get() !== null && alarm(denial),
    html("label", {}, "Token", input),
    html("button", { class: "primary" }, "Sign in"),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    token.set(input.value.trim());
    show();
  });
  main.replaceChildren(form);
  input.focus();
}

signOut.addEventListener("click", () => {
  token.forget();
  show();
});
addEventListener("hashchange", show);
show();
