// What the page reads of the answers in schema/openapi.yaml. This file is not served.

type Sharing = "exclusive" | "unlimited" | "hami" | "mig" | "vgpu";
type Labels = Record<string, string>;
type Reading = number | null;
type Query = Record<string, string | number | null | undefined>;
type Child = Node | string | false | null | undefined | Child[];
type Column<Row> = [heading: Child, cell: (row: Row, index: number) => Child, style?: string];

interface View {
  title: string;
  content: Child;
  /** Fetches again what may have changed. */
  refresh?: () => void;
}

interface Part {
  element: Child;
  refresh?: () => void;
}

/** Draws a listing's answer to the filters and the page that were asked for. */
type Draw<Data> = (data: Data, asked: Labels, turnTo: (page: Query) => void) => Child;

interface Place {
  focus: { key: string; rank: number } | null;
  scrolled: number[];
}

interface Fleet {
  hosts: number;
  hosts_by_state: Record<string, number>;
  utilization_percent: Reading;
  models: ModelSummary[];
}

interface ModelSummary {
  model: string | null;
  type: string;
  sharing: Sharing;
  total: number;
  free: number;
  unavailable: number;
  held_cards: number;
  free_cards: number;
  stranded_cards: number;
  utilization_percent: Reading;
}

/** For each state of hosts, how many of them have each further condition. */
type ConditionCounts = Record<string, Record<string, number>>;

interface FleetRemarks {
  conditions: ConditionCounts;
  waiters: number;
  free_but_kept: number;
}

/** A condition of a host or a bar of a card, in the server's words. */
interface Trouble {
  label: string;
  fault: boolean;
}

interface HostMap {
  hosts: MapHost[];
  matched: number;
  total: number;
}

interface MapHost {
  name: string;
  open: boolean;
  conditions: Trouble[];
  cpu?: number;
  memory?: number;
  device_count: number;
  devices: MapDevice[];
}

interface MapDevice extends Pick<Card, "fill" | "waiting" | "kept_for"> {
  name: string;
  gpu: boolean;
  sharing: Sharing;
  blocked?: string;
  faulty?: boolean;
  load?: number;
}

interface HostView {
  host: Host;
  /** One for each of the host's devices. */
  cards: Card[];
  conditions: Condition[];
}

type Period = Partial<Record<"since" | "from" | "until" | "reason", string | null>>;

interface Condition extends Trouble, Period {
  advice: string;
}

interface Card {
  fill: number;
  holders: number;
  waiting?: number;
  kept_for?: string;
  kept_name?: string;
  kept_from?: string;
  held_mib: number;
  held_cores_percent: number;
  bars: (Trouble & { name: string; advice: string })[];
}

interface Host {
  name: string;
  state: string;
  zone?: string;
  owner?: string;
  source: string;
  labels: Labels;
  cpu_milli: number;
  cpu_milli_allocated: number;
  memory_mib: number;
  memory_mib_allocated: number;
  settings: {
    labels?: Labels;
    projects?: string[];
    cpu_overcommit?: number;
    memory_overcommit?: number;
  };
  devices: Device[];
}

interface Device {
  id: string;
  type: string;
  model?: string;
  pci_address?: string;
  numa_node?: number;
  sharing: Sharing;
  slots?: number;
  memory_mib: number;
  memory_reserved_mib: number;
  memory_allocated_mib: number;
  guests?: string[];
  window?: Period;
  blocked: string | null;
  health_reason?: string;
  vgpus_most?: number;
  cordon_reason: string | null;
  telemetry: { utilization_percent: Reading; temperature_c: Reading };
}

interface RequestEntry {
  count?: number;
  type?: string;
  system?: string;
  models?: string[];
  sharing?: Sharing;
  min_memory_mib?: number;
  memory_mib?: number;
  memory_percent?: number;
  cores_percent?: number;
  mig_profile?: string;
  vgpu_profile?: string;
}

interface PlacementRequest {
  devices?: RequestEntry[];
  cpu_milli?: number;
  memory_mib?: number;
  lease_seconds?: number;
  booking?: string;
  instances?: number;
  project?: string;
  owner?: string;
  priority?: number;
}

interface Allocation {
  id: string;
  state: string;
  created_at: string;
  expires_at: string | null;
  degraded: boolean;
  contested?: boolean;
  guest?: { name?: string };
  evicted_by: string | null;
  waiting_reason?: string;
  lease_ends_at: string | null;
  overdue: boolean;
  queue?: Turn;
  request: PlacementRequest;
  placements: Placement[];
  destination?: Placement[];
}

interface AllocationPage {
  allocations: Allocation[];
  next: string | null;
}

interface Turn {
  position: number;
  reason: string;
  start_estimate: string | null;
}

interface Waiter extends Turn, Pick<Allocation, "id" | "created_at" | "request"> {
  earmark: {
    from: string | null;
    placements: Placement[];
    idle_cards: number;
    plan?: Plan | null;
    no_plan_reason?: string;
  } | null;
}

interface Queue {
  now: Date;
  queued: number;
  cards: number;
  oldest?: string;
  idle_cards?: number;
  waiters: Waiter[];
  waiting: Allocation[];
  waiting_count: number;
  /** One for each of `waiting`. */
  leavers: Leavers[];
  of_all_projects: number;
}

type Leavers = Record<"victims" | "movers", { ids: string[]; count: number }>;

interface Timeline {
  now: Date;
  hosts: TimelineHost[];
  matched: number;
  per_page: number;
  alone: boolean;
  bookings: { items: Booking[]; matched: number; per_page: number };
}

interface TimelineHost {
  name: string;
  conditions: Trouble[];
  cards: number;
  free: { from?: string; cards?: number }[];
  bars: Bar[];
  bar_count: number;
}

interface Bar {
  kind: keyof typeof import("./calendar.js").KINDS;
  cards: number;
  from?: string;
  until?: string;
  lapses?: string;
  ended?: string;
  arrives?: boolean;
  name?: string;
  project?: string;
  booking?: string;
}

interface Booking {
  name: string;
  state: string;
  risk?: string;
  from: string;
  until: string;
  request: PlacementRequest;
  drawers: string[];
  drawer_count: number;
}

interface Placement {
  host: string;
  instance: number;
  devices: Grant[];
}

interface Grant {
  id: string;
  model?: string;
  sharing: Sharing;
  memory_mib: number;
  cores_percent: number;
  memory_unverified: boolean;
  mig?: { profile: string };
  vgpu?: { profile: string };
}

interface LogEvent {
  time: string;
  actor: string | null;
  action: string;
  allocation: string | null;
  host: string | null;
  project: string | null;
  detail: string | null;
  reason: string | null;
}

type Pressure = "below" | "at" | "over";

interface Limit {
  on: string;
  model?: string;
  used: number;
  ahead: number;
  most: number;
  pressure: Pressure;
}

interface Quota {
  limits: Limit[];
  inherited?: boolean;
  max_priority?: number;
  max_lease_seconds?: number;
  default_lease_seconds?: number;
  weight?: number;
  period?: string;
  period_ends_at: string;
}

interface Project {
  name: string;
  allocations: number;
  waiters: number;
  cards: number;
  hours_this_month: number;
  pressure: Pressure;
  quota?: Quota;
}

interface ProjectPage {
  projects: Project[];
  matched: number;
  limited: number;
  total: number;
  default_quota?: Quota;
}

interface CardHours {
  at: string;
  from: string;
  by_model: boolean;
  days: number[];
  days_of_others?: number[];
  user_count: number;
  users: { name: string; hours: number; days?: number[] }[];
}

/** What card-hours are split by. */
interface Breakdown {
  noun: string;
  nameOf: (name: string) => Child;
}

interface Day {
  date: string;
  isRunning: boolean;
}

type RuleKind = "request" | "host" | "card" | "placement" | "prefer";

interface Rule extends Partial<Record<RuleKind, string>> {
  name: string;
  when?: string;
  message?: string;
  chains: string[];
  weight?: number;
}

interface Finding {
  host: string;
  device?: string | null;
  allocation: string | null;
  instance?: number;
  reason: string;
}

interface Effect extends Record<
  "hosts" | "cards",
  Record<"tried" | "closed" | "closed_to_all", number>
> {
  rule: string;
  kind: RuleKind;
  reads_request: boolean;
  tried_with: string[];
  closures: Finding[];
  failures: number;
  holders: number;
  breach_count: number;
  breaches: Finding[];
  cut_short: boolean;
}

interface Resource {
  name: string;
  limit: number;
  per?: string;
  used: number;
  scope_count: number;
  fullest?: { name: string; used: number };
}

interface Ending {
  headline: string;
  last: LogEvent;
  eviction: LogEvent | undefined;
}

/** It has only a stamp if that is the one sent, and only faults if the request has any. */
interface FitAnswer {
  stamp?: string;
  faults?: Labels;
  request?: PlacementRequest;
  flags?: Labels;
  verdict?: "fits" | "busy" | "closed" | "never";
  detail?: string;
  steps?: FitStep[];
  plan?: Plan;
  ranking?: Ranking;
  /** In words, for each of the ranking's rejections; null for a site's rule. */
  failures?: (string | null)[];
}

interface FitStep {
  action: "place" | "queue" | "plan" | "change";
  detail: string;
  position?: number;
  start_estimate?: string;
  request: PlacementRequest;
  flags?: Labels;
  command: string;
}

interface Rejection {
  predicate: string;
  hosts: number;
  example: string;
}

interface Candidate {
  host: string;
  scores: Record<string, number>;
  devices: Grant[];
}

interface Ranking {
  feasible: number;
  candidates: Candidate[];
  rejections: Rejection[];
}

interface Plan {
  moves: { id: string; to: Placement[] }[];
  evictions: string[];
  placements: Placement[];
  minimal: boolean;
}
