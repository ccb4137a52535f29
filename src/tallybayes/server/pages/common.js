// What both pages use. Users' text reaches a page only as text nodes, and never as markup.

export const find = (id) => document.getElementById(id);
export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const countOf = (count, noun, plural = `${noun}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;

export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

// A probability is never shown as 0% or 100%, which would read as certainty.
export const formatProbability = (value) => (value < 0.001 ? "< 0.1%" : percent(Math.min(value, 0.999)));

// Turn [text, shade] pairs into nodes. A shade runs from -1, against the label, to 1, for it.
export function shade(spans) {
  return spans.map(([text, amount]) => {
    if (!amount) return text;
    const mark = make("mark", amount < 0 ? "against" : "", text);
    mark.style.setProperty("--strength", 0.06 + 0.45 * Math.abs(amount));
    return mark;
  });
}

// Fill a list with a bar for each [name, value]. The largest value spans the list, unless `full` is given.
export function drawBars(list, entries, format, full) {
  full ??= entries.reduce((most, [, value]) => Math.max(most, Math.abs(value)), 0) || 1;
  const items = entries.map(([name, value]) => {
    const item = make("li", value < 0 ? "against" : "", make("span", "", name), make("span", "", format(value)));
    item.style.setProperty("--share", percent(Math.abs(value) / full));
    return item;
  });
  list.replaceChildren(...items);
}

export function showError(error) {
  find("error").textContent = error?.message ?? "";
  find("error").hidden = !error;
}

let token = null;
let asking = null;

// Return the server's JSON, or throw its reason. With a body, the request is a POST.
export async function request(path, body) {
  for (;;) {
    const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
    const options = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), cache: "no-store" };
    const response = await fetch(path, options).catch(() => {
      throw new Error("The server does not answer. Is the command still running?");
    });
    if (response.status === 401) {
      token = await (asking ??= askForToken());
      asking = null;
      continue;
    }
    const result = await response.json();
    if (!response.ok) throw new Error(result.error);
    return result;
  }
}

function askForToken() {
  const input = Object.assign(make("input"), { type: "password", required: true, pattern: "[!-~]+" });
  const prompt = make("span", "", token ? "That token is wrong. Try again." : "This server needs its token.");
  const form = make("form", "card", make("label", "", prompt, input), make("button", "", "Continue"));
  const dialog = make("dialog", "", form);
  form.method = "dialog";
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(input.validity.valid ? input.value : null);
    });
  });
}
