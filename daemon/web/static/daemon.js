// Talking to the daemon.

export const root = document.documentElement.dataset.root;

/** Gives the API's answer, or throws its reason. */
export async function ask(path, { method = "GET", body, patience = 20_000 } = {}) {
  const response = await fetch(`${root}api/${path}`, {
    method,
    headers: body && { "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(patience),
  }).catch(() => {
    throw new Error("The daemon did not answer.");
  });
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  const reason = answer?.detail ?? `the answer was HTTP ${response.status}`;
  throw new Error(`${reason[0].toUpperCase()}${reason.slice(1)}.`);
}

/** Runs `act` on each submit, one at a time, and shows what it returns or throws. */
export function onSubmit(form, act) {
  form?.addEventListener("submit", async (event) => {
    event.preventDefault();
    const buttons = form.querySelectorAll("button");
    for (const button of buttons) button.disabled = true;
    tell(form, "");
    try {
      tell(form, (await act(Object.fromEntries(new FormData(form)), event.submitter?.value)) ?? "");
    } catch (error) {
      tell(form, error.message, true);
    }
    for (const button of buttons) button.disabled = false;
  });
}

function tell(form, text, failed = false) {
  const outcome = form.querySelector(".outcome");
  outcome.textContent = text;
  outcome.classList.toggle("failed", failed);
}
