// What every page does: stay current, say so when it cannot, and sign in and out.

import { ask, onSubmit } from "./daemon.js";

const REFRESH_EVERY = 20_000;
const PATIENCE = 10_000;
const source = document.body.dataset.refresh;
const drawn = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.outerHTML]));
let title = document.title;
let heardAt = Date.now();
let latest = 0;

/** Fetches this page again, and replaces the live parts that changed. Forms and plots are left alone. */
export async function refresh() {
  const turn = ++latest;
  let page, trouble;
  try {
    const options = { headers: { Accept: "text/html" }, signal: AbortSignal.timeout(PATIENCE) };
    const response = await fetch(source || location.href, options);
    page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (response.status === 401) trouble = "You are signed out: reload to sign in.";
    else if (!response.ok || !page.getElementById("banners")) {
      trouble = `No contact with the daemon. ${page.getElementById("reason")?.textContent ?? ""}`;
    }
  } catch {
    trouble = "No contact with the daemon.";
  }
  if (turn !== latest) return;
  if (!trouble) {
    heardAt = Date.now();
    if (!source) title = page.title;
    for (const part of page.querySelectorAll("[data-live]")) replace(part);
    document.dispatchEvent(new Event("refreshed"));
  }
  showContact(trouble);
}

function replace(part) {
  if (drawn.get(part.id) === part.outerHTML) return;
  drawn.set(part.id, part.outerHTML);
  const old = document.getElementById(part.id);
  const opened = [...old.querySelectorAll("details[open]")].map((details) => details.id);
  const focused = old.contains(document.activeElement) && document.activeElement.getAttribute("href");
  for (const details of part.querySelectorAll("details")) details.open = opened.includes(details.id);
  old.replaceWith(part);
  if (focused) part.querySelector(`[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

function showContact(trouble) {
  const banner = document.getElementById("lost");
  const stalled = Boolean(document.getElementById("stalled"));
  const said = document.getElementById("assessed").dataset.said;
  banner.hidden = !trouble;
  banner.textContent = trouble ? `${trouble} This page is from ${said}, and may be out of date.` : "";
  document.body.classList.toggle("lost", Boolean(trouble));
  document.title = `${trouble ? "NO CONTACT · " : stalled ? "STALLED · " : ""}${title}`;
}

function wake() {
  if (document.hidden) return;
  // A phone that has slept all night must not show last night's page as this morning's, even briefly.
  if (Date.now() - heardAt > 4 * REFRESH_EVERY) showContact("Reaching the daemon…");
  refresh();
}

/** The demo's link carries its token after the #, which browsers send to no server. */
async function signInByLink() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (!given.has("token")) return;
  history.replaceState(null, "", location.pathname + location.search);
  try {
    await ask("session", { method: "POST", body: { name: given.get("name"), token: given.get("token") } });
    location.reload();
  } catch (error) {
    const banner = Object.assign(document.createElement("div"), { className: "banner" });
    banner.textContent = `This link did not sign you in. ${error.message}`;
    document.querySelector("main").before(banner);
  }
}

if (source !== undefined) {
  showContact();
  setInterval(refresh, REFRESH_EVERY);
  document.addEventListener("visibilitychange", wake);
  addEventListener("online", wake);
}
signInByLink();
addEventListener("hashchange", signInByLink);

const signIn = document.getElementById("sign-in");
onSubmit(signIn, async (body) => {
  await ask("session", { method: "POST", body });
  if (signIn.dataset.then) location.assign(signIn.dataset.then);
  else location.reload();
});
document.getElementById("sign-out")?.addEventListener("click", async () => {
  await ask("session", { method: "DELETE" }).then(() => location.reload(), (error) => alert(error.message));
});
