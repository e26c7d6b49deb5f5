/* Repeats a task while somebody is looking. */

/* A daemon that is slow to answer gets that much more rest. */
const REST_PER_WORK = 4;
const LONGEST_REST_MS = 30000;

export class Poller {
  /** The task gives the milliseconds to rest after it. Once a later run has begun, `isCurrent` is
   * false, and the task must drop what it has fetched.
   * @param {(isCurrent: () => boolean) => Promise<number>} task */
  constructor(task) {
    this.task = task;
    this.isHeld = false;
    this.timer = 0;
    this.runs = 0;
    document.addEventListener("visibilitychange", () => this.hold(this.isHeld));
  }

  get isPaused() {
    return this.isHeld || document.hidden;
  }

  /** @param {boolean} isHeld */
  hold(isHeld) {
    this.isHeld = isHeld;
    if (this.isPaused) clearTimeout(this.timer);
    else this.now();
  }

  /** Runs the task once, even while paused. */
  async now() {
    clearTimeout(this.timer);
    const run = ++this.runs;
    const isCurrent = () => run === this.runs;
    const start = performance.now();
    const restMs = await this.task(isCurrent);
    const earnedMs = Math.min(REST_PER_WORK * (performance.now() - start), LONGEST_REST_MS);
    if (isCurrent() && !this.isPaused)
      this.timer = setTimeout(() => this.now(), Math.max(restMs, earnedMs));
  }
}
