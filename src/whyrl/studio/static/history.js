"use strict";
// The designer's work: a run of levels, the place in it, and undo and redo. All of it survives a reload.

class Work {
  static VERSION = 1;
  static MOST_UNDOS = 100;

  /** A run's entries are { tiles, position }, and, if the agent made them, its { action, words, changed }. */
  constructor(key, level) {
    this.key = key;
    const fresh = { now: { run: [level], at: 0, locks: [] }, undone: [], done: [], criteria: {}, map: "action-based", greedy: false };
    Object.assign(this, fresh, Work.restore(key));
  }

  /** Snapshots share most of their entries, so each is stored once and named by its number. */
  static restore(key) {
    const saved = JSON.parse(localStorage.getItem(key));
    if (saved?.version !== Work.VERSION) return {};
    const whole = (snapshot) => ({ ...snapshot, run: snapshot.run.map((number) => saved.entries[number]) });
    const { criteria, map, greedy } = saved;
    return { criteria, map, greedy, now: whole(saved.now), done: saved.done.map(whole), undone: saved.undone.map(whole) };
  }

  store() {
    const numbers = new Map();
    const numbered = (entry) => numbers.get(entry) ?? numbers.set(entry, numbers.size).size - 1;
    const brief = (snapshot) => ({ ...snapshot, run: snapshot.run.map(numbered) });
    const { criteria, map, greedy } = this;
    const saved = { criteria, map, greedy, now: brief(this.now), done: this.done.map(brief), undone: this.undone.map(brief) };
    try {
      localStorage.setItem(this.key, JSON.stringify({ version: Work.VERSION, ...saved, entries: [...numbers.keys()] }));
    } catch (error) {
      if (!this.done.length) throw new Error("This run is too big for the browser to keep. Save the level before you reload.");
      this.done.splice(0, Math.ceil(this.done.length / 2));
      this.store();
    }
  }

  get entry() {
    return this.now.run[this.now.at];
  }

  get level() {
    return { tiles: this.entry.tiles, position: this.entry.position, locks: this.now.locks };
  }

  /** Call before a change that one undo should take back. */
  remember() {
    this.done = [...this.done.slice(1 - Work.MOST_UNDOS), this.now];
    this.undone = [];
  }

  undo() {
    if (this.done.length) [this.now, this.undone] = [this.done.pop(), [...this.undone, this.now]];
  }

  redo() {
    if (this.undone.length) [this.now, this.done] = [this.undone.pop(), [...this.done, this.now]];
  }

  restart(level) {
    this.remember();
    this.now = { run: [level], at: 0, locks: [] };
  }

  /** Editing or stepping in the middle of a run branches from there. */
  edit(change) {
    const { run, at } = this.now;
    this.now = { ...this.now, run: [...run.slice(0, at), { ...run[at], ...change, edited: true }] };
  }

  advance(entry) {
    const { run, at } = this.now;
    this.now = { ...this.now, run: [...run.slice(0, at + 1), entry], at: at + 1 };
  }

  /** Why the agent, left to itself since the last edit, seems to be getting nowhere. */
  stuck(representation) {
    const played = this.now.run.slice(0, this.now.at + 1);
    const own = played.slice(Math.max(0, played.findLastIndex((entry) => entry.edited)));
    const text = ({ tiles, position }) => JSON.stringify([tiles, position]);
    const sure = own.slice(Math.max(0, own.findLastIndex((entry) => !entry.greedy)));
    if (this.greedy && representation !== "narrow" && sure.slice(0, -1).some((entry) => text(entry) === text(this.entry))) {
      return "It is stuck in a loop. Untick “Always its likeliest move”, or change a tile.";
    }
    const idle = own.length - 1 - Math.max(0, own.findLastIndex((entry) => entry.changed));
    const patience = 3 * this.entry.tiles.flat().length;
    return idle && idle % patience === 0 ? `It seems stuck: ${idle} steps without a change. Try changing a tile, or moving it.` : "";
  }
}
