// Projects against their quotas: all of them, and one.

import { addressOf } from "./address.js";
import { get } from "./api.js";
import { cardHours } from "./card_hours.js";
import { el } from "./dom.js";
import * as format from "./format.js";
import { input, select } from "./forms.js";
import { Panel } from "./panel.js";
import { limitList, pressureBadge, quotaSource, quotaText } from "./quota.js";
import { listing, viewOf } from "./view.js";
import {
  emptyState,
  facts,
  link,
  moment,
  note,
  rangePager,
  remark,
  section,
  stackingTable,
  withCommands,
} from "./widgets.js";

const PAGE_PROJECTS = 20;
const NO_PROJECT = "Work without a project";
const SHOW = { "": "All projects", limited: "At or over a limit", waiting: "With waiters" };
const AHEAD = "“Ahead” is what running work has yet to use. It counts against the budget already. ";
const SHARES = "A share is a part of a card in use, but a whole card against a limit on cards.";

/** @param {string} name "" for none */
const projectLink = (name) =>
  link(addressOf("project", { name }), name || el("i", {}, NO_PROJECT), "name");

/**
 * The other views cannot filter for the lack of a project.
 *
 * @param {"allocations" | "queue"} view
 * @param {string} project
 * @param {number} count
 */
function countLink(view, project, count) {
  const text = format.number(count);
  return project && count ? link(addressOf(view, { project }), text) : text;
}

/** @type {[string, (project: Project) => Child][]} */
const FIGURES = [
  ["Allocations", (p) => countLink("allocations", p.name, p.allocations)],
  ["Waiters", (p) => countLink("queue", p.name, p.waiters)],
  ["Cards in use", (p) => format.taken(p.cards)],
  ["Card-hours this month", (p) => format.hours(p.hours_this_month)],
];

/** @param {Project[]} projects */
function footnote(projects) {
  const isAhead = projects.some(({ quota }) => quota?.limits.some(({ ahead }) => ahead > 0));
  const isShared = projects.some(({ cards, quota }) => cards % 1 && quota);
  return (isAhead || isShared) && remark(isAhead && AHEAD, isShared && SHARES);
}

/** @param {Project[]} projects */
function projectTable(projects) {
  /** @type {Column<Project>[]} */
  const figures = FIGURES.map(([heading, cell]) => [heading, cell, "number slim"]);
  return stackingTable("Projects", projects, [
    ["Project", (p) => [projectLink(p.name), " ", pressureBadge(p.pressure)]],
    ["Limits", (p) => limitList(p.quota)],
    ...figures,
    ["Quota", (p) => quotaSource(p.quota), "quota"],
  ]);
}

/** @type {Draw<ProjectPage>} */
function drawList({ projects, matched, limited, total }, { skip }, turnTo) {
  if (total === 0) {
    const how =
      "Name one with `berth place ID --gpus 1 --project NAME`, and limit it with `berth quota set NAME --cards 8`.";
    return emptyState("No projects yet", how);
  }
  if (matched === 0) {
    const why = "One that has been idle for months, without a quota, is only in the card-hours.";
    return emptyState("No project matches", why);
  }
  const page = { skip, shown: projects.length, matched, size: PAGE_PROJECTS };
  const noun = matched < total ? "matching project" : "project";
  const paging = rangePager(page, noun, (first) => turnTo({ skip: first }));
  const summary = limited
    ? el("strong", {}, `${format.counted(limited, "project")} at or over a limit`)
    : note("No project is at a limit");
  return [
    el("div", { class: "list-head" }, summary, paging),
    projectTable(projects),
    footnote(projects),
  ];
}

/** @type {Draw<ProjectPage>} */
function draw(page, asked, turnTo) {
  const fallback = page.default_quota;
  const lead = "Each project without a quota of its own gets a copy of the default: ";
  return [drawList(page, asked, turnTo), fallback && remark(lead, quotaText(fallback))];
}

/** @param {Labels} query */
export function projectsView(query) {
  const fields = [
    input("Search", { name: "search", type: "search", value: query.search }),
    select("Show", "show", SHOW, query.show),
  ];
  /** @param {Labels} asked */
  const load = (asked) => get("ui/data/projects", { ...asked, limit: PAGE_PROJECTS });
  const list = listing(fields, { skip: query.skip }, load, draw);
  const purpose = "What each project holds and has used, against the limits of its quota.";
  return viewOf({ title: "Projects", purpose }, list, cardHours(query, {}, projectLink));
}

/** @param {Project} project */
function advice({ name, quota, pressure }) {
  if (!name) {
    return "No quota binds work without a project, not even the default. To refuse such work, set `required = yes` under `[projects]` in berthd's configuration.";
  }
  if (!quota) return "An admin can limit it, as with `berth quota set NAME --cards 8`.";
  return (
    pressure !== "below" &&
    "It keeps what it holds, but gets no more of what has reached its limit. Release something, or have an admin raise the limit with `berth quota set NAME`."
  );
}

/** @param {Project} project */
function drawProject(project) {
  const { quota } = project;
  const next = advice(project);
  return [
    facts([
      ...FIGURES.map(([term, value]) => /** @type {[string, Child]} */ ([term, value(project)])),
      ["Quota", quotaSource(quota)],
      [
        "Budget starts afresh",
        quota?.limits.some(({ on }) => on === "card_hours") && moment(quota.period_ends_at),
      ],
    ]),
    section(
      "Limits",
      !!quota?.limits.length && el("div", { class: "box" }, limitList(quota)),
      quota?.limits.length === 0 && el("p", {}, "Its quota limits no amount."),
      next && el("p", {}, withCommands(next, { NAME: project.name })),
      footnote([project]),
    ),
  ];
}

/**
 * Without a name, it is the work that has no project.
 *
 * @param {Labels} query
 */
export function projectView(query) {
  const { name } = query;
  const scope = name ? { project: name } : { no_project: "true" };
  const load = async () => (await get("ui/data/projects", scope)).projects[0];
  const head = name ? { kind: "Project", title: name } : { title: NO_PROJECT };
  return viewOf(head, new Panel(load, drawProject), cardHours(query, scope, projectLink));
}
