// "Would this fit?": a request from the form, or as JSON, and the answer beside it.

import { rememberQuery } from "./address.js";
import { ask, detailOf, queryText } from "./api.js";
import { el, replace } from "./dom.js";
import { drawAnswer } from "./fit_answer.js";
import { requestFields, showFieldsOfMode, valuesIn } from "./fit_request.js";
import * as format from "./format.js";
import { field, input, onSubmit, showFaults, valuesOf } from "./forms.js";
import { Panel } from "./panel.js";
import { viewOf } from "./view.js";
import { button, emptyState } from "./widgets.js";

const DRAFT_KEY = "berth-fit";
/** Time alone changes an answer, as when a lease no longer ends before an earmark. */
const LONGEST_KEPT_MS = 60_000;

/**
 * What was typed, which outlasts the view.
 *
 * @typedef {object} Draft
 * @property {Labels} typed every field, hidden or not
 * @property {boolean} asJson
 * @property {boolean} isJsonEdited by hand, so that the form must not replace it unasked
 * @property {Labels} [asked] the values of the last check
 * @property {boolean} [isChanged] since then
 */

/**
 * An address without a question, or with the last one, goes on with what was typed.
 *
 * @param {Labels} query
 * @returns {Draft}
 */
function draftFor(query) {
  /** @type {Draft | null} */
  const kept = JSON.parse(sessionStorage.getItem(DRAFT_KEY) ?? "null");
  const text = queryText(query);
  if (kept && (!text || text === queryText(kept.asked ?? {}))) return kept;
  const asked = text ? valuesIn(query) : undefined;
  const asJson = "json" in query;
  return {
    typed: { gpus: "1", ...(asJson ? kept?.typed : { json: kept?.typed.json ?? "" }), ...asked },
    asJson,
    isJsonEdited: asJson || Boolean(kept?.isJsonEdited),
    asked,
  };
}

/**
 * @param {Labels} values
 * @param {{stamp?: string, only_read?: boolean}} options
 * @returns {Promise<FitAnswer>}
 */
function askAbout({ name, json, ...form }, options) {
  return ask("ui/data/fit", JSON.stringify({ name, json, form, ...options }));
}

/**
 * A panel for one question. While the fleet is as it was, the server need not search again.
 *
 * @param {Labels} values
 * @param {(answer: FitAnswer, isFirst: boolean) => void} answered
 */
function answerPanel(values, answered) {
  /** @type {{stamp?: string, answer: FitAnswer, at: number} | undefined} */
  let last;
  async function load() {
    const known = last && Date.now() - last.at < LONGEST_KEPT_MS ? last.stamp : undefined;
    const { stamp, ...answer } = await askAbout(values, { stamp: known });
    const isFirst = !last;
    if (!last || stamp !== known) last = { stamp, answer, at: Date.now() };
    answered(last.answer, isFirst);
    return last.answer;
  }
  return new Panel(load, (answer) => drawAnswer(answer, values));
}

/** @param {Labels} query */
export function fitView(query) {
  const draft = draftFor(query);
  const fields = el("fieldset", {}, requestFields(draft.typed));
  const asJson = el("input", { type: "checkbox", id: "as-json", checked: draft.asJson });
  const json = el("textarea", { name: "json", rows: "16", spellcheck: "false" }, draft.typed.json);
  const refill = button("Start again from the form", () => void fillJson());
  const editor = el("fieldset", { class: "editor" }, field("Request", json), refill);
  const name = { name: "name", placeholder: "my-workload", value: draft.typed.name };
  const actions = el(
    "div",
    { class: "toolbar" },
    el("button", { class: "primary" }, "Check"),
    el("label", {}, asJson, " Edit as JSON"),
  );
  const naming = input("Its name, for the command", name);
  const form = el("form", { class: "fit-form" }, fields, editor, naming, actions);
  const date = el("p", { class: "note as-of" });
  const answer = el(
    "div",
    { class: "answer" },
    emptyState(
      "Describe a workload",
      "Berth says if it fits, and what to do if not. Nothing is booked.",
    ),
  );
  /** @type {Panel<FitAnswer> | undefined} */
  let panel;

  /**
   * What is hidden is disabled too, so it is not sent.
   *
   * @param {boolean} showsJson
   */
  function arrange(showsJson = asJson.checked) {
    fields.hidden = fields.disabled = showsJson;
    editor.hidden = editor.disabled = !showsJson;
    refill.hidden = !draft.isJsonEdited;
    showFieldsOfMode(fields);
  }

  function keepDraft() {
    for (const control of form.querySelectorAll("[name]")) {
      draft.typed[control.getAttribute("name") ?? ""] = /** @type {HTMLInputElement} */ (
        control
      ).value;
    }
    draft.asJson = asJson.checked;
    sessionStorage.setItem(DRAFT_KEY, JSON.stringify(draft));
  }

  function noteChange() {
    draft.isChanged = true;
    arrange();
    keepDraft();
    answer.classList.add("outdated");
  }

  /** If the form has a fault, it is shown again with that. */
  async function fillJson() {
    arrange(false);
    const values = valuesOf(form);
    form.ariaBusy = "true";
    const { request, faults } = await askAbout(values, { only_read: true }).catch((error) => ({
      request: undefined,
      faults: { name: detailOf(error) },
    }));
    asJson.checked = Boolean(request);
    if (request) json.value = JSON.stringify(request, null, 2);
    draft.isJsonEdited &&= !request;
    noteChange();
    showFaults(form, faults ?? {}, true);
    form.ariaBusy = "false";
  }

  /**
   * @param {Labels} values
   * @param {boolean} byHand and not by the address
   */
  function check(values, byHand) {
    draft.asked = values;
    keepDraft();
    rememberQuery(values);
    date.replaceChildren();
    const own = answerPanel(values, ({ faults }, isFirst) => {
      if (panel !== own) return;
      date.textContent = faults ? "" : `As of ${format.time(new Date())}. Nothing is booked.`;
      if (isFirst || !answer.matches(".outdated"))
        showFaults(form, faults ?? {}, isFirst && byHand);
      if (isFirst && byHand && !faults) answer.scrollIntoView({ block: "nearest" });
    });
    panel = own;
    replace(answer, [date, own.element]);
  }

  json.addEventListener("input", () => (draft.isJsonEdited = true));
  form.addEventListener("input", ({ target }) => {
    if (target === asJson && asJson.checked && !draft.isJsonEdited) void fillJson();
    else noteChange();
  });
  fields.addEventListener("change", () => arrange());
  onSubmit(form, () => {
    const values = valuesOf(form);
    if ("gpus" in values) values.gpus ||= "1";
    answer.classList.remove("outdated");
    draft.isChanged = false;
    check(values, true);
  });
  arrange();
  if (draft.asked) check(draft.asked, false);
  answer.classList.toggle("outdated", Boolean(draft.isChanged));

  const element = el("div", { class: "fit" }, form, answer);
  return viewOf({ title: "Would this fit?" }, { element, refresh: () => panel?.refresh() });
}
