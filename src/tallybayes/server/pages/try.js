// The page of `serve`: a field for each of the model's columns, and the answer as the user types.

import { countOf, drawBars, find, formatProbability, make, percent, request, shade, showError } from "./common.js";

const SHOWN_CLASSES = 5;
const SHOWN_FEATURES = 8;
const PAUSE_MILLISECONDS = 80;

let latest = 0; // An answer that arrives after a later question was asked is dropped.

function showModel(info) {
  const facts = [countOf(info.rows, "row"), countOf(Object.keys(info.classes).length, "class", "classes")];
  if (info.estimated_accuracy !== null) facts.push(`estimated accuracy ${percent(info.estimated_accuracy)}`);
  find("summary").textContent = facts.join(" · ");
  const columns = Object.entries(info.columns).sort(([, a], [, b]) => (b === "text") - (a === "text"));
  for (const [name, kind] of columns) {
    const isText = kind === "text";
    const input = Object.assign(make(isText ? "textarea" : "input"), { name, placeholder: kind, dir: "auto" });
    if (isText) Object.assign(input, { rows: 3, placeholder: "Type or paste a text" });
    find("fields").append(make("label", isText ? "wide" : "", make("span", "", name), input));
  }
  find("fields").querySelector("[name]").focus();
}

function showAnswer(answer) {
  let ranking = [[answer.predicted, answer.probability]];
  if (Array.isArray(answer.predicted)) ranking = answer.predicted.map((name, at) => [name, answer.probability[at]]);
  for (let rank = 2; `predicted_${rank}` in answer; rank++) {
    ranking.push([answer[`predicted_${rank}`], answer[`probability_${rank}`]]);
  }
  find("predicted").textContent = [answer.predicted].flat().join(", ") || "no label";
  find("sure").textContent = answer.sure ? "sure" : "not sure";
  find("sure").classList.toggle("lit", answer.sure);
  drawBars(find("ranking"), ranking, formatProbability, 1);
}

function showExplanation({ label, against, texts, features }) {
  find("for").textContent = `for ${label}`;
  find("against").textContent = `for ${against ?? `not ${label}`}`;
  const passages = Object.values(texts).map((spans) => make("p", "text", ...shade(spans)));
  for (const passage of passages) passage.dir = "auto";
  find("texts").replaceChildren(...passages);
  const largest = features.slice(0, SHOWN_FEATURES).map((each) => [each.feature, each.contribution]);
  drawBars(find("features"), largest, (value) => `${value > 0 ? "+" : "−"}${Math.abs(value).toFixed(2)}`);
}

function setAnswered(isAnswered) {
  for (const id of ["predicted", "sure", "ranking", "why"]) find(id).hidden = !isAnswered;
  find("hint").hidden = isAnswered;
}

async function ask(info) {
  const turn = ++latest;
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MILLISECONDS));
  if (turn !== latest) return;
  const filled = [...find("fields").querySelectorAll("[name]")].filter((input) => input.value.trim());
  const rows = [Object.fromEntries(filled.map((input) => [input.name, input.value]))];
  try {
    const top = info.multilabel ? 1 : SHOWN_CLASSES;
    const asked = filled.length ? [request("predict", { rows, top }), request("explain", { rows })] : [];
    const [predicted, explained] = await Promise.all(asked);
    if (turn !== latest) return;
    if (predicted) {
      showAnswer(predicted.answers[0]);
      showExplanation(explained.explanations[0]);
    }
    setAnswered(Boolean(predicted));
    showError(null);
  } catch (error) {
    if (turn !== latest) return;
    setAnswered(false);
    showError(error);
  }
}

request("info").then((info) => {
  showModel(info);
  find("fields").addEventListener("input", () => ask(info));
}, showError);
