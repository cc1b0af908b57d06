// Zones while they are edited, and the steps that can be undone.

export class Draft {
  // `chosen` and `corner` are indices, or -1. While it is `drawing`, the chosen zone is an open line.
  state = { zones: [], chosen: -1, corner: -1, drawing: false };
  #steps = [];
  #naming = -1;
  #onChange;

  constructor(onChange) {
    this.#onChange = onChange;
  }

  get corners() {
    return this.state.zones[this.state.chosen]?.points ?? [];
  }

  get canUndo() {
    return this.#steps.length > 0;
  }

  get canFinish() {
    return this.state.drawing && this.corners.length >= 3;
  }

  get canRemoveCorner() {
    return this.state.corner >= 0 && (this.state.drawing || this.corners.length > 3);
  }

  // Starts again from these zones, with nothing to undo.
  load(zones) {
    this.#steps = [];
    this.replace(zones, false);
  }

  replace(zones, asStep = true) {
    this.#change({ zones, chosen: zones.length - 1, corner: -1, drawing: false }, asStep);
  }

  undo() {
    if (this.canUndo) this.#change(this.#steps.pop(), false);
  }

  choose(chosen, corner = -1) {
    const drawing = chosen === this.state.chosen ? this.state.drawing : this.state.zones[chosen].points.length < 3;
    this.#change({ chosen, corner, drawing }, false);
  }

  addZone(kind) {
    const zones = [...this.state.zones, { kind, points: [] }];
    this.#change({ zones, chosen: zones.length - 1, corner: -1, drawing: true }, true);
  }

  removeZone(index) {
    this.replace(this.state.zones.toSpliced(index, 1));
  }

  // Typing a name is one step.
  rename(index, name) {
    const zones = this.state.zones.with(index, { ...this.state.zones[index], name });
    this.#change({ zones }, this.#naming !== index);
    this.#naming = index;
  }

  finish() {
    if (this.canFinish) this.#change({ corner: -1, drawing: false }, false);
  }

  addCorner(index, point) {
    this.#setCorners(this.corners.toSpliced(index, 0, point), index, true);
  }

  // A whole drag is one step, which its first move makes.
  moveCorner(point, asStep) {
    if (this.state.corner >= 0) this.#setCorners(this.corners.with(this.state.corner, point), this.state.corner, asStep);
  }

  removeCorner() {
    if (this.canRemoveCorner) this.#setCorners(this.corners.toSpliced(this.state.corner, 1), -1, true);
  }

  #setCorners(points, corner, asStep) {
    const { zones, chosen } = this.state;
    this.#change({ zones: zones.with(chosen, { ...zones[chosen], points }), corner }, asStep);
  }

  #change(changes, asStep) {
    if (asStep) this.#steps.push(this.state);
    this.#naming = -1;
    this.state = { ...this.state, ...changes };
    this.#onChange();
  }
}
