// The site's rules and what each closes, the counted resources, and the built-in chain.

import { failedWith, get, getOne } from "./api.js";
import { builtInChain } from "./built_in.js";
import { el, replace } from "./dom.js";
import * as format from "./format.js";
import { Panel } from "./panel.js";
import { resources } from "./resources.js";
import { drawEffect } from "./rule_effect.js";
import { viewOf } from "./view.js";
import {
  badge,
  button,
  emptyState,
  facts,
  joined,
  moment,
  named,
  note,
  remark,
  section,
} from "./widgets.js";

const TRIED_ON_OPENING = 10;
const EXAMPLE = `berth rule set small --request 'request.gpus <= 4' --message 'ask for 4 GPUs at most'`;

/** @type {[kind: RuleKind, lead: string][]} in the order in which they are asked */
const KINDS = [
  ["request", "Refuses a request unless"],
  ["host", "Rules out a host unless"],
  ["card", "Rules out a card unless"],
  ["placement", "Rules out a set of cards unless"],
  ["prefer", "Ranks hosts by"],
];

/** @param {string} text */
const expression = (text) => el("code", { class: "name" }, text);

/** @param {Rule} rule */
function chainsText({ chains }) {
  if (chains.includes("default")) return null;
  const names = joined(chains.map(named), " or ");
  return ["requests that name the chain ", names];
}

/**
 * @param {Rule} rule
 * @param {RuleKind} kind
 * @param {string} lead
 */
function definition(rule, kind, lead) {
  const { when, message, weight = 1 } = rule;
  const order = weight < 0 ? "lower comes first" : "higher comes first";
  return facts([
    [lead, expression(rule[kind] ?? "")],
    ["Weight", kind === "prefer" && `${weight}: ${weight ? order : "it makes no difference"}`],
    ["Applies to", chainsText(rule) ?? (!when && "every request")],
    ["Applies only when", when && expression(when)],
    ["Message", message && named(message)],
  ]);
}

/** @type {Promise<unknown>} trying a rule is long work for the server, so they take turns */
let lastTrial = Promise.resolve();

/**
 * @param {string} name
 * @param {HTMLElement} box if it has left the page when its turn comes, nothing is asked
 * @returns {Promise<{effect: Effect, at: string} | null>}
 */
function tryRule(name, box) {
  const trial = lastTrial.then(async () => {
    if (!box.isConnected) return null;
    const { effect } = await getOne("rules", name, { effect: "true" });
    return { effect, at: new Date().toISOString() };
  });
  lastTrial = trial.catch(() => {});
  return trial;
}

/**
 * Live never refreshes it.
 *
 * @param {string} name
 * @param {boolean} isWanted
 */
function effectBox(name, isWanted) {
  const box = el("div", { class: "effect" });
  function fill() {
    /** @type {Panel<{effect: Effect, at: string} | null>} */
    const panel = new Panel(
      () => tryRule(name, box),
      (trial) =>
        trial && [
          drawEffect(trial.effect),
          remark(
            ["Worked out at ", moment(trial.at), ". "],
            button("Work it out again", panel.refresh),
          ),
        ],
    );
    replace(box, panel.element);
  }
  if (isWanted) fill();
  else replace(box, button("Work out what it closes", fill));
  return box;
}

/** @returns {Promise<Rule[] | null>} null for a token that may not read them */
async function fetchRules() {
  try {
    return (await get("v1/rules")).rules;
  } catch (error) {
    if (failedWith(error, "forbidden")) return null;
    throw error;
  }
}

export function rulesView() {
  /** @type {Map<string, HTMLElement> | undefined} by the rule's JSON, so a changed one has none */
  let effects;
  const chain = builtInChain();

  /** @param {Rule[] | null} rules */
  function draw(rules) {
    chain.hidden = rules === null;
    if (rules === null) {
      const why = "A rule may name any project. Sign in with a viewer's token to read them.";
      return emptyState("A project's token cannot read the rules", why);
    }
    const before = effects;
    const now = (effects = new Map());
    const ordered = KINDS.flatMap(([kind, lead]) =>
      rules.filter((rule) => kind in rule).map((rule) => ({ rule, kind, lead })),
    );
    const items = ordered.map(({ rule, kind, lead }, i) => {
      const key = JSON.stringify(rule);
      now.set(key, before?.get(key) ?? effectBox(rule.name, !before && i < TRIED_ON_OPENING));
      const title = [
        note(`${format.number(i + 1)}. `),
        named(rule.name),
        " ",
        badge(`${kind} rule`, "plain"),
      ];
      const what = el("div", {}, el("h2", {}, title), definition(rule, kind, lead));
      return el("li", { class: "box" }, what, now.get(key));
    });
    if (items.length > 0) return el("ol", { class: "rules" }, items);
    const how = `An admin adds one with a command such as \`${EXAMPLE}\`. With \`--dry-run\` it only says what the rule would do.`;
    return emptyState("This site has no rules of its own", how);
  }

  const counted = resources();
  const purpose =
    "A site's rules say where work may go. Each is shown with the hosts and cards that it closes, " +
    "and with the running work that breaks it.";
  return viewOf(
    { title: "Rules", purpose },
    new Panel(fetchRules, draw),
    { element: section("Counted resources", counted.element), refresh: counted.refresh },
    { element: chain },
  );
}
