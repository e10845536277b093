// The answer to "would this fit?": a verdict, the next steps, and the ranking or the reasons.

import { addressOf } from "./address.js";
import { grantList, placementTable } from "./allocation.js";
import { hostLinks } from "./allocations.js";
import { commandBox } from "./command.js";
import { el } from "./dom.js";
import { understood } from "./fit_request.js";
import * as format from "./format.js";
import {
  badge,
  emptyState,
  folded,
  link,
  linkTo,
  minute,
  named,
  note,
  remark,
  section,
  table,
} from "./widgets.js";

const LISTED_STEPS = 10;

/**
 * @param {FitAnswer} answer
 * @returns {[tone: "good" | "warn" | "bad", headline: string, explanation?: string]}
 */
function headline({ verdict, detail, request, ranking }) {
  const instances = request?.instances ?? 1;
  if (verdict === "busy") return ["warn", "Not now", detail];
  if (verdict === "closed") return ["bad", "Not until hardware is back in service", detail];
  if (verdict === "never") return ["bad", "It can never fit as it is", detail];
  if (!verdict) {
    return ["warn", "Not known", "The search gave up. Ask for fewer instances or simpler cards."];
  }
  if (instances > 1) return ["good", "It fits", `There is room for all ${instances} instances.`];
  return ["good", "It fits", ranking && `${format.counted(ranking.feasible, "host")} can take it.`];
}

/**
 * A scorer gets a column only if it tells the hosts apart.
 *
 * @param {Ranking} ranking
 */
function rankingTable({ candidates }) {
  /** @type {Column<Candidate>[]} */
  const scorers = Object.keys(candidates[0]?.scores ?? {}).map((name) => [
    name,
    ({ scores }) => format.number(scores[name] ?? 0),
    "number note",
  ]);
  /** @type {Column<Candidate>} */
  const hostColumn = ["Host", ({ host }) => linkTo("host", host)];
  const telling = scorers.filter(([, cell]) => new Set(candidates.map(cell)).size > 1);
  return [
    table("Ranking", candidates, [
      ["Rank", (_, index) => `${index + 1}`, "number slim"],
      hostColumn,
      ["Cards", ({ devices }) => grantList(devices)],
    ]),
    telling.length > 0 &&
      folded(
        "The policy's scores behind this order",
        table("Scores", candidates, [hostColumn, ...telling]),
      ),
  ];
}

/**
 * @param {Rejection[]} rejections
 * @param {FitAnswer["failures"]} failures
 */
function reasonTable(rejections, failures) {
  return table("Reasons", rejections, [
    ["Hosts", ({ hosts }) => format.number(hosts), "number slim"],
    ["Why not", ({ predicate }, i) => failures?.[i] ?? ["rule ", named(predicate)]],
    ["Nearest miss", ({ example }) => example],
  ]);
}

/** @param {Plan} plan */
function planSteps({ moves, evictions, minimal }) {
  const steps = [
    ...moves.map(({ id, to }) => [
      [badge("move", "plain"), " ", linkTo("allocation", id)],
      [" to ", hostLinks(to)],
    ]),
    ...evictions.map((id) => [badge("evict", "bad"), " ", linkTo("allocation", id)]),
  ];
  return [
    el(
      "ol",
      { class: "steps" },
      steps.slice(0, LISTED_STEPS).map((step) => el("li", {}, step)),
    ),
    remark(
      steps.length > LISTED_STEPS && `And ${format.number(steps.length - LISTED_STEPS)} more. `,
      minimal ? "No cheaper plan exists." : "A cheaper plan may exist.",
      " This command shows the plan. Add --apply to start it.",
    ),
  ];
}

/** @param {FitStep} step */
function wait({ position, start_estimate, detail }) {
  if (!position) return ["Join the queue, and start at once", remark(sentence(detail))];
  return [
    `Wait as number ${format.number(position)} in the queue`,
    el(
      "p",
      {},
      start_estimate
        ? ["It should start at ", minute(start_estimate), ". "]
        : "No start can be estimated. ",
      note(sentence(detail)),
    ),
  ];
}

/** @param {string} text */
const sentence = (text) => `${format.capitalized(text)}.`;

/**
 * @param {FitStep} step
 * @param {Labels} asked
 */
function changeLink({ detail, flags, request }, { name }) {
  const href = addressOf("fit", { ...(flags ?? { json: JSON.stringify(request, null, 2) }), name });
  return link(href, `Ask for ${detail}`);
}

/**
 * @param {FitStep} step
 * @param {FitAnswer} answer
 * @param {Labels} asked
 * @returns {Child[]} a heading, and what stands between it and the command
 */
function describeStep(step, { plan }, asked) {
  if (step.action === "queue") return wait(step);
  if (step.action === "plan") return [`Make room, with ${step.detail}`, plan && planSteps(plan)];
  return [step.action === "change" ? changeLink(step, asked) : "Book it"];
}

/**
 * @param {FitAnswer} answer
 * @param {Labels} asked
 */
function nextSteps(answer, asked) {
  const items = (answer.steps ?? []).map((step) => {
    const [heading, ...rest] = describeStep(step, answer, asked);
    return el(
      "li",
      { "data-step": step.action },
      el("h3", {}, heading),
      rest,
      commandBox(step.command),
    );
  });
  if (items.length === 0) {
    return answer.verdict && remark("No change to one field alone would make it fit.");
  }
  return section("What you can do", el("ul", { class: "next" }, items));
}

/**
 * @param {FitAnswer} answer
 * @param {Labels} asked
 */
export function drawAnswer(answer, asked) {
  const { faults, flags, request, ranking, plan } = answer;
  if (faults)
    return emptyState("The request was not understood", "Correct what is marked in the form.");
  const [tone, title, explanation] = headline(answer);
  const isBatch = (request?.instances ?? 1) > 1;
  return [
    el("p", { class: `verdict ${tone}`, role: "alert" }, el("strong", {}, title), explanation),
    flags && section("Understood as", understood(flags)),
    nextSteps(answer, asked),
    plan &&
      section(
        tone === "good" ? "Where it would go" : "Where the plan would put it",
        placementTable("Placements", plan.placements),
      ),
    ranking && [
      ranking.feasible > 0 &&
        section(isBatch ? "Best hosts for one instance" : "Best hosts", rankingTable(ranking)),
      ranking.rejections.length > 0 &&
        section(
          tone === "good" ? "Why not the others" : "Why not now",
          reasonTable(ranking.rejections, answer.failures),
        ),
    ],
  ];
}
