// What the console reads of the admin API's documents. Only tsc uses this file.

type Role = "client" | "read-only" | "admin";
type Kind = "subscriptions" | "pullpoints";

interface Account {
  name: string;
  role: Role;
  accounts: boolean;
}

interface List<T> {
  items: T[];
  next?: string;
  // The homes whose items are missing.
  unreached?: string[];
}

interface Status {
  ok: boolean;
  version: string;
  problems: Problem[] | null;
  counts: Record<"clusters" | "nodes" | "nodes_alive" | "subscriptions" | "pullpoints" | "backlog" | "dead_letters", number>;
}

interface Problem {
  severity: "error" | "warning";
  kind: string;
  what: string;
  advice?: string;
  resource?: string;
}

interface Explanation {
  reasons: { detail: string; advice?: string }[] | null;
  notes: string[] | null;
}

interface Stats {
  at: string;
  total: ShardStats;
  classes: string[];
  published_by_node: Record<string, number>;
  shards: Record<string, ShardStats>;
  silent_nodes: string[];
}

interface ShardStats {
  delivered: number;
  dead_lettered: number;
  expired: number;
  evicted: number;
  classes: Record<string, { on_time: number; late: number; lost: number; waiting: number } | undefined>;
}

interface Topology {
  settled: boolean;
  manager: Shard;
  clusters: Cluster[];
}

interface Cluster {
  name: string;
  head: string;
  routing: string;
  lost?: boolean;
  nodes: Member[];
  shards: Shard[];
  paths?: Path[];
}

interface Member {
  name: string;
  url: string;
  roles: string[];
  alive: boolean;
  draining: boolean;
  leaving: boolean;
  disk_full: boolean;
  requests_per_second: number;
}

interface Shard {
  name: string;
  kind: string;
  owner?: string;
  leader: string;
  settled: boolean;
  degraded: boolean;
  problem?: string;
  replicas: { node: string; voter: boolean; caught_up: boolean }[] | null;
  links?: { to: string; backlog: number }[];
}

interface Path {
  to: string;
  reachable: boolean;
  via: string[];
  state: string;
  round_trip_ms: number;
  loss: number;
  bytes_per_second: number;
}

// A subscription or a PullPoint. Only the first has a consumer, and what follows it.
interface Mailbox {
  id: string;
  name?: string;
  owner: string;
  address?: string;
  created_at: string;
  ends_at?: string;
  backlog: number;
  backlog_bytes: number;
  oldest_at?: string;
  delivered: number;
  late: number;
  expired: number;
  evicted: number;
  dead_letters?: number;
  trouble?: string;

  consumer?: string;
  pullpoint?: string;
  format?: string;
  topics?: string[];
  filters?: string[];
  paused?: boolean;
  failures?: number;
  failing_since?: string;
  next_retry_at?: string;
  last_error?: string;
  withheld?: number;
  include_subtopics?: boolean;
  unreached?: string[];
}

// One that waits, or a dead letter. It has no payload for an account that may not read its topic.
interface Message {
  id: string;
  topic?: string;
  class?: string;
  payload?: string;
  stored_at?: string;
  rejected_at?: string;
  reason?: string;
}

interface CloudEvent {
  id: string;
  belfryid?: string;
  belfrytopic?: string;
  belfryclass?: string;
  data_base64?: string;
  time?: string;
  data?: unknown;
}

interface Service {
  name: string;
  address: string;
  has_wsdl: boolean;
  operations?: string[];
  advertised: number;
  live: number;
  terms: {
    policy: string;
    timeout: string;
    idempotent?: string[];
    read_only?: string[];
    one_way?: string[];
    cache?: Record<string, string>;
    via?: string[];
  };
}

interface ServiceDetails extends Service {
  instances: Instance[];
  mailboxes: { id: string; name: string; backlog: number; dead_letters: number }[];
  unreached?: string[];
}

interface Instance {
  id: string;
  owner: string;
  address?: string;
  node: string;
  cluster: string;
  attributes?: Record<string, string>;
  state: string;
  last_error?: string;
  figures: Record<"calls" | "failures" | "in_flight" | "calls_per_second" | "call_ms", number>;
}

interface Process {
  name: string;
  address: string;
  version: number;
  deployed_at: string;
  node: string;
  protocol: string;
  agents: string[];
}

type Spot = { x: number; y: number };

interface Outline {
  size: Spot;
  stations: { agent: string; name: string; line: number; activity: number; role: string; corner: Spot }[];
  edges: { data: string[]; protocol?: string; modified?: boolean; points: Spot[]; caption: Spot }[];
  joins: { station: number; class: string }[];
}

interface ProcessDetails extends Process {
  graph: Outline;
  versions: { number: number; instances: number }[];
  mailboxes: { id: string; agent: string; node: string; kept: number; backlog: number; dead_letters: number }[];
  unreached?: string[];
}

type Cost = { value: number; text: string };

interface SLAReport {
  process: string;
  goal: string;
  state: string;
  since?: string;
  cost?: Cost;
  agents: AgentPlace[];
  branches: { line: number; activity: string; arm: string; taken: number }[];
}

interface AgentPlace {
  agent: string;
  node: string;
  origin: string;
  pin?: string;
  candidates: { node: string; cost: Cost }[];
  last_move?: { at: string; from: string; cause: string; detail?: string };
  hindrance?: string;
}

interface ProcessInstance {
  id: string;
  version: number;
  began_at: string;
  correlations: Record<string, string>;
  active: { id: number; name: string; line: number; agent: string; node: string; last_error?: string }[];
}

interface Progress extends ProcessInstance {
  done: number[];
  graph: Outline;
}

interface Source {
  name: string;
  url: string;
  user?: string;
  address: string;
  node?: string;
  state: string;
  since?: string;
  kind?: string;
  by?: string;
  clock_ahead_seconds?: number;
  last_event_at?: string;
  last_event_topic?: string;
  last_error?: string;
  last_error_at?: string;
  next_try_at?: string;
  events: number;
  dropped: number;
  properties: number;
}

interface SourceProperty {
  id: string;
  topic: string;
  stored_at: string;
  source: Record<string, string>;
  key?: Record<string, string>;
  data: Record<string, string | boolean>;
}
