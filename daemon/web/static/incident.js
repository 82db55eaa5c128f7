// Acknowledge, comment, shelve and close.

import { ask, onSubmit } from "./daemon.js";
import { refresh } from "./page.js";

const DONE = { acknowledge: "Acknowledged.", comment: "Comment added.", shelve: "Shelved.", close: "Closed." };
const form = document.getElementById("answer");

// "Acknowledged." must not linger, since a rise undoes it.
document.addEventListener("refreshed", () => form?.querySelector(".outcome:not(.failed)")?.replaceChildren());

onSubmit(form, async ({ note, span }, action) => {
  const level = document.getElementById("now").dataset.level;
  if (action === "close" && !confirm(`Close this ${level} incident? Its channels will be told.`)) return;
  const body = { note, seen_level: level, ...(action === "shelve" && { span }) };
  try {
    await ask(`incidents/${form.dataset.incident}/${action}`, { method: "POST", body });
    form.elements.note.value = "";
    return DONE[action];
  } finally {
    await refresh();
  }
});
