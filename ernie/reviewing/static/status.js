// The bar at the foot of the page: the counts, the score and the learner's state.

import { $, element, fill, setText } from "./dom.js";
import { count, percent, t } from "./language.js";

function drawScore(score) {
  $("#interval").hidden = !score;
  $("#score").title = t("scoreAbout");
  if (!score) return setText($("#score-words"), t("noScore"));
  for (const name of ["low", "value", "high"]) $("#interval").style.setProperty(`--${name}`, `${100 * score[name]}%`);
  // Rounded outwards, so that the range shown holds the one computed.
  const [low, high] = [Math.floor(100 * score.low), Math.ceil(100 * score.high - 1e-9)].map((end) => `${end}%`);
  const headline = element("strong", {}, t(`score_${score.metric}`, percent(score.value)));
  fill($("#score-words"), headline, t("interval", low, high, score.documents));
}

function drawLearner({ state, done, total, learnt_from, message }) {
  const words = t(`learner_${state}`, ...(state === "reading" ? [count(done), count(total)] : [learnt_from]));
  $("#learner").dataset.state = state;
  $("#learner").title = message ?? "";
  fill($("#learner"), element("span", {}, words), message ? element("small", {}, message) : null);
}

export function drawStatus({ documents, decided, skipped, score, learner }) {
  const counts = t("counts", count(decided), count(documents));
  setText($("#counts"), skipped ? counts + t("countSkipped", count(skipped)) : counts);
  $("#status").style.setProperty("--share", decided / (documents || 1));
  for (const button of [$("#empty-skipped"), $("#history-skipped")]) {
    button.hidden = !skipped;
    setText(button, t("bringBack", skipped));
  }
  drawScore(score);
  drawLearner(learner);
}
