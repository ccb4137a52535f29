// The page of `label`. The server holds all the state, and sends it whole after each action.

import { countOf, drawBars, find, formatProbability, make, percent, request, shade, showError } from "./common.js";

const SHOWN_CHOICES = 6;
const SHORT_CELL = 40;
const POLL_MILLISECONDS = 400;
const CHART = { left: 38, right: 330, top: 8, bottom: 128 };

const typed = find("typed");
let state = null;
let choices = []; // Each has a label, and may be a suggestion of the model's, or new.
let selected = 0;
let isBusy = false;
let poll = null;

// The row and its classes

function listChoices() {
  if (!state.row) return [];
  const name = typed.value.trim();
  const { suggestions } = state.row;
  const others = state.classes.filter(([label]) => !suggestions.some((each) => each.label === label));
  const all = [...suggestions, ...others.map(([label]) => ({ label }))];
  if (!name) return all.slice(0, all.length > SHOWN_CHOICES && suggestions.length ? suggestions.length : SHOWN_CHOICES);
  const folded = name.toLowerCase();
  const rank = ({ label }) => (label === name) + (label.toLowerCase() === folded) + label.toLowerCase().startsWith(folded);
  const matches = all.filter(({ label }) => folded.split(/\s+/).every((word) => label.toLowerCase().includes(word)));
  const shown = matches.sort((a, b) => rank(b) - rank(a)).slice(0, SHOWN_CHOICES);
  return all.some(({ label }) => label === name) ? shown : [...shown, { label: name, isNew: true }];
}

function showChoices() {
  choices = listChoices();
  const items = choices.map(({ label, probability, words, isNew }, index) => {
    const remark = isNew ? "add as a new class" : probability === undefined ? "" : formatProbability(probability);
    const item = make("li", "", make("b", "", label), make("span", "note", remark));
    if (words?.length) item.append(make("span", "note words", words.join(" · ")));
    // The second click of a double click would label the next row, unseen.
    const onclick = (event) => event.detail > 1 || act("label", { label });
    Object.assign(item, { id: `choice-${index}`, role: "option", onclick });
    return item;
  });
  find("choices").replaceChildren(...items);
  select(0);
}

function select(index) {
  selected = index;
  [...find("choices").children].forEach((item, at) => item.setAttribute("aria-selected", at === index));
  typed.setAttribute("aria-activedescendant", `choice-${index}`);
  const shaded = new Map(choices[index]?.texts);
  const isWide = (field) => field.is_text || field.text.length > SHORT_CELL;
  const fields = (state.row?.fields ?? []).filter(({ text }) => text).sort((a, b) => isWide(b) - isWide(a));
  const cells = fields.map((field) => {
    const cell = make("dd", field.is_text ? "text" : "", ...shade(shaded.get(field.name) ?? [[field.text, 0]]));
    cell.dir = "auto";
    return make("div", isWide(field) ? "wide" : "", make("dt", "", field.name), cell);
  });
  find("fields").replaceChildren(...cells);
}

function showRow() {
  const { row, last } = state;
  find("title").textContent = row ? `Row ${(state.labelled + 1).toLocaleString("en")}` : "No row is waiting";
  find("random").hidden = !row?.is_random;
  find("done").hidden = Boolean(row);
  find("done").textContent = `Stop the command with Ctrl-C, and give ${state.file} to tallybayes train.`;
  find("last").textContent = last === null ? "" : last ? `The last row was labelled ${last}.` : "The last row was skipped.";
  find("undo").disabled = last === null;
  find("skip").disabled = !row;
  find("row").scrollTop = 0;
  typed.placeholder = state.classes.length ? "Type to find a class, or to add one" : "Type the name of this row's class";
  typed.readOnly = !row;
  typed.focus({ preventScroll: true });
  showChoices();
}

// Progress

function draw(tag, attributes, text = "") {
  const element = document.createElementNS(find("curve").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  find("curve").append(element);
}

function drawCurve(curve) {
  const last = curve.at(-1);
  const x = (count) => CHART.left + ((CHART.right - CHART.left) * count) / last.n_labels;
  const y = (share) => CHART.bottom - (CHART.bottom - CHART.top) * share;
  const trace = (key) => curve.map((point) => `${x(point.n_labels)},${y(point[key])}`);
  for (const share of [0, 0.25, 0.5, 0.75, 1]) {
    draw("line", { class: "grid", x1: CHART.left, x2: CHART.right, y1: y(share), y2: y(share) });
    draw("text", { x: CHART.left - 6, y: y(share) + 4, "text-anchor": "end" }, `${100 * share}%`);
  }
  draw("polygon", { class: "band", points: [...trace("high"), ...trace("low").reverse()].join(" ") });
  draw("polyline", { class: "curve", points: trace("accuracy").join(" ") });
  draw("circle", { cx: CHART.right, cy: y(last.accuracy), r: 3.5 });
  draw("text", { x: CHART.left, y: CHART.bottom + 17 }, "0");
  draw("text", { x: CHART.right, y: CHART.bottom + 17, "text-anchor": "end" }, countOf(last.n_labels, "label"));
}

function showProgress() {
  const last = state.curve.at(-1);
  const waiting = `${state.waiting.toLocaleString("en")} waiting`;
  find("summary").textContent = `${countOf(state.labelled, "label")} saved in ${state.file} · ${waiting}`;
  find("accuracy").textContent = last ? percent(last.accuracy) : "";
  find("interval").textContent = last
    ? `95% interval ${percent(last.low)} to ${percent(last.high)}, from ${countOf(last.n_random, "random row")}`
    : `It appears after about ${state.first_estimate_at} labels, of at least two classes.`;
  find("curve").replaceChildren();
  find("curve").toggleAttribute("hidden", !last);
  if (last) drawCurve(state.curve);
  drawBars(find("counts"), state.classes, (count) => count.toLocaleString("en"));
  find("counts").parentElement.hidden = !state.classes.length;
}

// Talking to the server

function show(next) {
  const isNewRow = next.turn !== state?.turn;
  // While a row is showing, its suggestions must not change under the user's finger.
  state = isNewRow ? next : { ...next, row: state.row };
  if (isNewRow) showRow();
  showProgress();
  clearTimeout(poll);
  if (state.is_reviewing) poll = setTimeout(() => refresh({ keepsRow: true }), POLL_MILLISECONDS);
}

async function refresh({ keepsRow = false } = {}) {
  const before = state;
  try {
    const next = await request("state");
    // Another tab may have moved on. To follow it unasked would let the next key label an unseen row.
    if (keepsRow && next.turn !== before.turn) return;
    if (state === before && !isBusy) show(next);
  } catch (error) {
    showError(error);
  }
}

async function act(action, fields = {}) {
  if (isBusy || !state) return;
  isBusy = true;
  const text = typed.value;
  typed.value = "";
  try {
    show(await request(action, { turn: state.turn, ...fields }));
    showError(null);
  } catch (error) {
    typed.value = text;
    showError(error);
    refresh();
  } finally {
    isBusy = false;
  }
}

document.addEventListener("keydown", (event) => {
  if (!state || event.isComposing || event.altKey || document.querySelector("dialog")) return;
  const { key } = event;
  const name = typed.value.trim();
  const isCommand = event.ctrlKey || event.metaKey;
  const once = (action, fields) => event.repeat || act(action, fields); // A held key must not label unseen rows.
  if (event.target.tagName === "BUTTON" && (key === "Enter" || key === " ")) return;
  if (key === "Enter") {
    const label = event.shiftKey ? name : choices[selected]?.label;
    if (label) once("label", { label });
  } else if ((key === "ArrowDown" || key === "ArrowUp") && choices.length) {
    select((selected + (key === "ArrowDown" ? 1 : choices.length - 1)) % choices.length);
  } else if (key === "ArrowRight" && !typed.value) {
    if (state.row) once("skip");
  } else if ((key === "ArrowLeft" || (key === "z" && isCommand)) && !typed.value) {
    if (state.last !== null) once("undo");
  } else if (key === "Escape") {
    typed.value = "";
    showChoices();
  } else {
    if (key.length === 1 && !isCommand) typed.focus();
    return;
  }
  event.preventDefault();
});
typed.addEventListener("input", () => state && showChoices());
find("skip").addEventListener("click", () => act("skip"));
find("undo").addEventListener("click", () => act("undo"));
refresh();
