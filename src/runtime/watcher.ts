/** Finds out which objects the garbage collector has taken. */

/** Calls back, for each watched object, some time after nothing can reach it. */
export interface Watcher<Note> {
  /** `note` must not refer to `target`. */
  watch(target: object, note: Note): void;
  /** Reports now whatever has already been collected, if this watcher can. */
  sweep(): void;
  /** Runs the collector and then sweeps, if this watcher can. */
  collect(): void;
}

export type WatcherFactory = <Note>(onCollected: (note: Note) => void) => Watcher<Note>;

/** The watcher that needs no addon. It reports only between turns of the event loop. */
export const portableWatcher: WatcherFactory = (onCollected) => {
  const registry = new FinalizationRegistry(onCollected);
  return { watch: (target, note) => registry.register(target, note), sweep: () => {}, collect: () => {} };
};
