// Projects against their quotas: all of them, and one.

import { addressOf, readAddress, rememberQuery } from "./address.js";
import { get } from "./api.js";
import { cardHours } from "./card_hours.js";
import { el } from "./dom.js";
import * as format from "./format.js";
import { filterBar, input, select, valuesOf } from "./forms.js";
import { Panel } from "./panel.js";
import { exactHours } from "./plot.js";
import { budgetRenewal, limitList, pressureBadge, quotaSource, quotaText } from "./quota.js";
import { emptyState, facts, note, rangePager, section, skipOf, stackingTable } from "./widgets.js";

const PAGE_PROJECTS = 20;
const NO_PROJECT = "Work without a project";
const SHOW = { "": "All projects", limited: "At or over a limit", waiting: "With waiters" };
const AHEAD = "“Ahead” is what running work has yet to use. It counts against the budget already. ";
const SHARES = "A share is a part of a card in use, but a whole card against a limit on cards.";

/**
 * @param {string} href
 * @param {Child} text
 */
const link = (href, text) => el("a", { href, class: "name", "data-key": href }, text);

/** @param {string} name "" for none */
const projectLink = (name) => link(addressOf("project", { name }), name || el("i", {}, NO_PROJECT));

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
  ["Cards in use", (p) => exactHours(p.cards).replace(/\.?0+$/, "")],
  ["Card-hours this month", (p) => exactHours(p.hours_this_month)],
];

/** @param {boolean} byModel */
function breakdown(byModel) {
  /** @param {string} name */
  const model = (name) => el("span", { class: "name" }, name || "unknown model");
  return byModel ? { noun: "model", nameOf: model } : { noun: "project", nameOf: projectLink };
}

/** @param {Project[]} projects */
function footnote(projects) {
  const isAhead = projects.some(({ quota }) => quota?.limits.some(({ ahead }) => ahead > 0));
  const isShared = projects.some(({ cards, quota }) => cards % 1 && quota);
  return (isAhead || isShared) && el("p", { class: "note" }, isAhead && AHEAD, isShared && SHARES);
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

/** @param {string} name */
const quotaCommand = (name) => el("code", {}, `berth quota set ${name} --cards 8`);

/**
 * @param {Labels} query
 * @returns {View}
 */
export function projectsView(query) {
  let skip = skipOf(query.skip);
  const filters = filterBar(
    [
      input("Search", { name: "search", type: "search", value: query.search }),
      select("Show", "show", SHOW, query.show),
    ],
    () => turnTo(0),
  );
  const load = () => get("ui/data/projects", { ...valuesOf(filters), skip, limit: PAGE_PROJECTS });
  const panel = new Panel(load, draw);
  const history = cardHours(query, {}, breakdown);

  /** @param {number} first */
  function turnTo(first) {
    skip = first;
    rememberQuery({ ...readAddress().query, ...valuesOf(filters), skip });
    void panel.reload();
  }

  /** @param {ProjectPage} page */
  function listing({ projects, matched, limited, total }) {
    if (total === 0) {
      return emptyState(
        "No projects yet",
        ["Name one with ", el("code", {}, "berth place ID --gpus 1 --project NAME")],
        [", and limit it with ", quotaCommand("NAME"), "."],
      );
    }
    if (matched === 0) {
      const why = "One that has been idle for months, without a quota, is only in the card-hours.";
      return emptyState("No project matches", why);
    }
    const page = { skip, shown: projects.length, matched, size: PAGE_PROJECTS };
    const paging = rangePager(page, matched < total ? "matching project" : "project", turnTo);
    const summary = limited
      ? el("strong", {}, `${format.counted(limited, "project")} at or over a limit`)
      : note("No project is at a limit");
    const head = el("div", { class: "list-head" }, summary, paging);
    return [head, projectTable(projects), footnote(projects)];
  }

  /** @param {ProjectPage} page */
  function draw(page) {
    const fallback = page.default_quota;
    const lead = "Each project without a quota of its own gets a copy of the default: ";
    return [listing(page), fallback && el("p", { class: "note" }, lead, quotaText(fallback))];
  }

  const about = "What each project holds and has used, against the limits of its quota.";
  return {
    title: "Projects",
    content: [
      [el("h1", {}, "Projects"), el("p", { class: "about" }, about)],
      [filters, panel.element, history.element],
    ],
    refresh() {
      panel.refresh();
      history.refresh();
    },
  };
}

/** @param {Project} project */
function advice({ name, quota, pressure }) {
  if (!name) {
    return [
      "No quota binds work without a project, not even the default. To refuse such work, set ",
      [el("code", {}, "required = yes"), " under ", el("code", {}, "[projects]")],
      " in berthd's configuration.",
    ];
  }
  if (!quota) return ["An admin can limit it, as with ", quotaCommand("NAME"), "."];
  return (
    pressure !== "below" && [
      "It keeps what it holds, but gets no more of what has reached its limit. Release something, ",
      ["or have an admin raise the limit with ", el("code", {}, "berth quota set"), "."],
    ]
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
      ["Budget starts afresh", budgetRenewal(quota)],
    ]),
    section(
      "Limits",
      !!quota?.limits.length && el("div", { class: "box" }, limitList(quota)),
      quota?.limits.length === 0 && el("p", {}, "Its quota limits no amount."),
      next && el("p", {}, next),
      footnote([project]),
    ),
  ];
}

/**
 * Without a name, it is the work that has no project.
 *
 * @param {Labels} query
 * @returns {View}
 */
export function projectView(query) {
  const { name } = query;
  const scope = name ? { project: name } : { no_project: "true" };
  const load = async () => (await get("ui/data/projects", scope)).projects[0];
  const panel = new Panel(load, drawProject);
  const history = cardHours(query, scope, breakdown);
  const heading = name ? [note("Project "), el("span", { class: "name" }, name)] : NO_PROJECT;
  return {
    title: name || NO_PROJECT,
    content: [el("h1", {}, heading), panel.element, history.element],
    refresh() {
      panel.refresh();
      history.refresh();
    },
  };
}
