"use strict";
// The designer's work, with undo and redo. It survives a reload, and every tab shows the same.
//
// A snapshot is { run, at, locks, criteria, pinned }, and never changes. `pinned` has the criteria that the server worked
// out from the first level. A run's entries are { tiles, position }. Those that the agent made also have its `action`
// and `words`, and the first of each stretch has what was `asked`: { locks, criteria, greedy }.

class Work {
  static VERSION = 2;
  static MOST_UNDOS = 100;

  /** `names` are the game's tiles. `now` is null until there is a level. */
  constructor(key, names) {
    Object.assign(this, { key, names, now: null, done: [], undone: [], text: null, stored: [], lost: [] });
    this.restore();
  }

  /** Takes up what is stored, if that is not what this tab wrote. Returns whether it was new. */
  restore() {
    const text = localStorage.getItem(this.key);
    if (text === null || text === this.text) return false;
    let saved = JSON.parse(text);
    if (saved.version === 1) saved = Work.upgraded(saved, this.names);
    if (saved.version !== Work.VERSION) throw new Error("A newer whyrl saved the work in this browser. Upgrade whyrl to open it.");
    const ids = saved.names.map((name) => this.names.indexOf(name)); // A designer may have changed the game's tiles.
    const used = new Set(saved.boards.flat(2));
    this.lost = saved.names.filter((_, tile) => ids[tile] < 0 && used.has(tile));
    const boards = saved.boards.map((rows) => rows.map((row) => row.map((tile) => Math.max(0, ids[tile]))));
    const entries = saved.entries.map((entry) => ({ ...entry, tiles: boards[entry.tiles] }));
    const whole = (snapshot) => ({ ...snapshot, run: snapshot.run.map((number) => entries[number]) });
    Object.assign(this, { text, now: whole(saved.now), done: saved.done.map(whole), undone: saved.undone.map(whole) });
    this.stored = [this.now, this.done, this.undone];
    this.firstView = saved.view;
    return true;
  }

  /** Version 1 kept one set of criteria and its view outside the snapshots, and did not note what a step was asked. */
  static upgraded(saved, names) {
    const { criteria, map, greedy } = saved;
    const entries = saved.entries.map((entry, number) => ({ ...entry, tiles: number }));
    const upgrade = (snapshot) => ({ ...snapshot, criteria, pinned: {} });
    const history = { now: upgrade(saved.now), done: saved.done.map(upgrade), undone: saved.undone.map(upgrade) };
    return { version: 2, names, boards: saved.entries.map((entry) => entry.tiles), entries, ...history, view: { map, greedy } };
  }

  /** Where the browser has too little room, the oldest undos go. Failing that, a reload keeps only the level, without its run. */
  store() {
    if ([this.now, this.done, this.undone].every((part, i) => part === this.stored[i])) return;
    let { done } = this;
    let fits = this.write(this);
    while (!fits && done.length) {
      done = done.slice(Math.ceil(done.length / 2));
      fits = this.write({ ...this, done });
    }
    if (fits) this.done = done;
    else if (!this.write({ now: { ...this.now, run: [this.entry], at: 0 }, done: [], undone: [] })) {
      throw new Error("The browser has no room to keep this level. Save it before you reload.");
    }
    this.stored = [this.now, this.done, this.undone];
  }

  /** Snapshots share most of their entries, and entries their tiles, so each is stored once and named by its number. */
  write({ now, done, undone }) {
    const [entries, boards] = [new Map(), new Map()];
    const numbered = (map, thing) => map.get(thing) ?? map.set(thing, map.size).size - 1;
    const brief = (snapshot) => ({ ...snapshot, run: snapshot.run.map((entry) => numbered(entries, entry)) });
    const saved = { version: Work.VERSION, names: this.names, now: brief(now), done: done.map(brief), undone: undone.map(brief) };
    saved.entries = [...entries.keys()].map((entry) => ({ ...entry, tiles: numbered(boards, entry.tiles) }));
    const text = JSON.stringify({ ...saved, boards: [...boards.keys()] });
    try {
      localStorage.setItem(this.key, text);
    } catch {
      return false;
    }
    this.text = text;
    return true;
  }

  get entry() {
    return this.now.run[this.now.at];
  }

  get level() {
    return { tiles: this.entry.tiles, position: this.entry.position, locks: this.now.locks };
  }

  get size() {
    return [this.entry.tiles.length, this.entry.tiles[0].length];
  }

  get criteria() {
    return { ...this.now.pinned, ...this.now.criteria };
  }

  /** What `restart` needs to begin from the level as it stands. */
  get start() {
    return this.now && { ...this.level, criteria: this.now.criteria, pinned: this.now.pinned };
  }

  /** Call before a change that one undo should take back. */
  remember() {
    if (this.now) this.done = [...this.done.slice(1 - Work.MOST_UNDOS), this.now];
    this.undone = [];
  }

  undo() {
    if (!this.done.length) return;
    this.undone = [...this.undone, this.now];
    this.now = this.done.at(-1);
    this.done = this.done.slice(0, -1);
  }

  redo() {
    if (!this.undone.length) return;
    this.done = [...this.done, this.now];
    this.now = this.undone.at(-1);
    this.undone = this.undone.slice(0, -1);
  }

  set(change) {
    this.now = { ...this.now, ...change };
  }

  /** Begin a new run from this level. The criteria stay, unless others are given. */
  restart({ tiles, position, locks = [], criteria = this.now?.criteria ?? {}, pinned = {} }) {
    this.remember();
    this.now = { run: [{ tiles, position }], at: 0, locks, criteria, pinned };
  }

  /** Editing or stepping in the middle of a run branches from there. */
  edit(change) {
    const { run, at } = this.now;
    this.set({ run: [...run.slice(0, at), { ...run[at], ...change }] });
  }

  advance(entry) {
    const { run, at } = this.now;
    this.set({ run: [...run.slice(0, at + 1), entry], at: at + 1 });
  }
}

/** Each { row, column, tile } of `tiles` that the `others` do not have. */
function differences(tiles, others) {
  const cellsOf = (line, row) => line.map((tile, column) => ({ row, column, tile }));
  const cells = tiles.flatMap((line, row) => (line === others[row] ? [] : cellsOf(line, row)));
  return cells.filter(({ row, column, tile }) => others[row]?.[column] !== tile);
}

/** The tiles with one replaced. */
function withTile(tiles, row, column, tile) {
  return tiles.with(row, tiles[row].with(column, tile));
}
