// From scores to answers. `ranked` holds the classes from the likeliest down, and `odds` their logits.

function sigmoid(odds) {
  return 1 / (1 + Math.exp(-odds));
}

/** The likeliest class, unless a recall or a cost favours another. A tie goes to the last. */
function chooseLabel(odds, ranked) {
  if (!MODEL.shifts) return ranked[0];
  const shifted = odds.map((own, label) => own + MODEL.shifts[label]);
  return shifted.reduce((best, own, label) => (own >= shifted[best] ? label : best), 0);
}

function oneLabel(odds, ranked) {
  const chosen = chooseLabel(odds, ranked);
  const rest = ranked.filter((label) => label !== chosen);
  const others = rest.reduce((sum, label) => sum + Math.exp(odds[label] - odds[rest[0]]), 0);
  const confidence = rest.length ? odds[chosen] - odds[rest[0]] - Math.log(others) : 0;
  return {
    predicted: CLASSES[chosen],
    probability: rest.length ? sigmoid(confidence) : 1,
    confident: confidence >= (MODEL.thresholds?.[chosen] ?? MODEL.threshold ?? -Infinity),
  };
}

/** Each label's log-odds, corrected for what the row's other labels say. Their order stays as it is. */
function calibrated(odds, { low, high, others, offset, floor, most }) {
  const softplus = (x) => Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x)));
  const evidence = odds.map((own) => Math.min(softplus(own), most));
  const total = evidence.reduce((sum, own) => sum + own, 0);
  const ofOthers = evidence.map((own) => Math.log(total - own + floor));
  return odds.map((own, at) => high * softplus(own) - low * softplus(-own) - others * ofOthers[at] + offset);
}

function severalLabels(plainOdds, ranked) {
  const odds = MODEL.calibration ? calibrated(plainOdds, MODEL.calibration) : plainOdds;
  const given = ranked.filter((label) => odds[label] >= MODEL.cutoffs[label]);
  if (!given.length && MODEL.atLeastOne) given.push(ranked[0]);
  const chosen = new Set(given);
  const least = odds.reduce((low, own, label) => Math.min(low, chosen.has(label) ? own : -own), Infinity);
  return {
    predicted: given.map((label) => CLASSES[label]),
    probability: given.map((label) => sigmoid(odds[label])),
    confident:
      least >= (MODEL.threshold ?? -Infinity) &&
      given.every((label) => odds[label] >= (MODEL.thresholds?.[label] ?? -Infinity)),
  };
}

/**
 * Whether a row with so many words and values has the least lead. A lead is how far the likeliest class is
 * ahead of the next few, times the cosine between the row's scores and the profile of that class.
 */
function leadsEnough(odds, [best, ...rest], size) {
  if (!MODEL.leads) return true;
  const { least, classes, weights, rivals, power, most } = MODEL.leads;
  const sum = (values) => values.reduce((total, value) => total + value, 0);
  const gaps = odds.map((own) => Math.min(odds[best] - own, most));
  const next = rest.slice(0, rivals).map((label) => gaps[label]);
  const ahead = sum(next) / Math.max(next.length, 1) / (1 + size) ** power;
  const mean = sum(gaps) / gaps.length;
  const length = Math.max(Math.sqrt(sum(gaps.map((gap) => (mean - gap) ** 2))), 1e-100);
  const likeness = sum(classes[best].map((label, at) => (mean - gaps[label]) * weights[best][at])) / length;
  return ahead * Math.max(likeness, 0) >= least[best];
}

function decide({ scores, known, all, far }) {
  const ranked = [...scores.keys()].sort((a, b) => scores[b] - scores[a] || b - a); // A tie goes to the last.
  const odds = scores.map((score) => score * MODEL.sharpness);
  const { predicted, probability, confident } = (MODEL.cutoffs ? severalLabels : oneLabel)(odds, ranked);
  const familiar = known > MODEL.familiarity * all && !far && leadsEnough(odds, ranked, all);
  return { predicted, probability, sure: familiar && confident };
}
