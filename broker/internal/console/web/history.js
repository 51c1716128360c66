// The charts' data. The broker keeps no history, so it is made here, from the differences between readings of /stats.

/**
 * @typedef {object} Sample
 * @property {number} at
 * @property {Record<string, number>} rates Per second: published, delivered and lost.
 * @property {Record<string, number>} backlog By class.
 * @property {Record<string, number | undefined>} edor By class, of those that had copies leave.
 */

export const historyMs = 10 * 60_000;

export class History {
  /** @type {Sample[]} */
  samples = [];
  /** @type {Stats | undefined} */
  latest;

  /** @param {Stats} stats */
  add(stats) {
    const at = Date.parse(stats.at);
    if (this.latest && at > Date.parse(this.latest.at)) {
      this.samples = [...this.samples.filter((s) => at - historyMs <= s.at && s.at < at), sample(this.latest, stats)];
    }
    this.latest = stats;
  }
}

/**
 * Sums what a counter has gained in the parts that both readings have, so that a node's going, coming or restart is no spike.
 * @template T @param {Record<string, T>} before @param {Record<string, T>} after @param {(part: T) => number} counter
 */
function gain(before, after, counter) {
  const common = Object.keys(after).filter((name) => Object.hasOwn(before, name));
  return common.reduce((sum, name) => sum + Math.max(0, counter(after[name]) - counter(before[name])), 0);
}

/** @param {Stats} before @param {Stats} after @returns {Sample} */
function sample(before, after) {
  const at = Date.parse(after.at);
  const seconds = (at - Date.parse(before.at)) / 1000;
  /** @param {(shard: ShardStats) => number | undefined} counter */
  const gained = (counter) => gain(before.shards, after.shards, (shard) => counter(shard) ?? 0);
  /** @param {string} name */
  const edor = (name) => {
    const onTime = gained((s) => s.classes[name]?.on_time);
    const all = onTime + gained((s) => s.classes[name]?.late) + gained((s) => s.classes[name]?.lost);
    return all > 0 ? onTime / all : undefined;
  };
  return {
    at,
    rates: {
      published: gain(before.published_by_node, after.published_by_node, (n) => n) / seconds,
      delivered: gained((s) => s.delivered) / seconds,
      lost: gained((s) => s.dead_lettered + s.expired + s.evicted) / seconds,
    },
    backlog: Object.fromEntries(after.classes.map((name) => [name, after.total.classes[name]?.waiting ?? 0])),
    edor: Object.fromEntries(after.classes.map((name) => [name, edor(name)])),
  };
}
