// A map's view and cursor, and the pointer, keys and buttons that move them.
const SHORTEST_ROW = 32;
const KEY_STEPS = 64; // presses of an arrow to cross a row
const WHEEL_STEP = 40; // of scrolling, for one doubling

class SpaceMap {
  constructor(element, space) {
    const find = (selector) => element.querySelector(selector);
    Object.assign(this, { space, cursor: null, canvas: find("canvas") });
    Object.assign(this, { readout: find(".readout"), scale: find(".scale") });
    this.painter = new Painter(this.canvas, space);
    this.longestRow = SHORTEST_ROW;
    while (this.rowStart(space.start, this.longestRow) + ROWS * this.longestRow < space.end) {
      this.longestRow *= 2;
    }
    this.look(space.start, this.longestRow);
    this.point(null);
    this.listenToPointer();
    this.listenToKeys();
    this.listenToTools(find("form"));
    new ResizeObserver(() => this.paint()).observe(this.canvas);
  }

  rowStart(at, rowSize) {
    return Math.floor(at / rowSize) * rowSize;
  }

  paint() {
    this.painter.paint(this.view);
    this.painter.paintCursor(this.view, this.cursor);
  }

  // Put `at` in the given row of the view, as far as the ends of the space allow.
  look(at, size, row = 0) {
    const { space } = this;
    const rowSize = Math.min(Math.max(size, SHORTEST_ROW), this.longestRow);
    const [first, last] = [space.start, space.end - 1].map((end) => this.rowStart(end, rowSize));
    const wanted = this.rowStart(at, rowSize) - row * rowSize;
    const top = Math.max(Math.min(wanted, last - (ROWS - 1) * rowSize), first);
    if (top === this.view?.top && rowSize === this.view.rowSize) return;
    this.view = { top, rowSize };
    const shown = [Math.max(top, space.start), Math.min(top + ROWS * rowSize, space.end)];
    this.scale.textContent = `${shown.map((end) => space.hex(end)).join(":")}, ${space.counted(rowSize)} a row`;
    this.canvas.classList.toggle("zoomed", rowSize < this.longestRow);
    this.paint();
  }

  rowOf(at) {
    return Math.floor((at - this.view.top) / this.view.rowSize);
  }

  // The cursor if it is in view, or else the middle of the view.
  get focus() {
    const row = this.cursor === null ? -1 : this.rowOf(this.cursor);
    const middle = Math.min(this.view.top + (ROWS / 2) * this.view.rowSize, this.space.end - 1);
    return row >= 0 && row < ROWS ? this.cursor : middle;
  }

  point(at) {
    this.cursor = at;
    const hint = "Point at the map, or tab to it, for an address, its class and its owner.";
    this.readout.textContent = at === null ? hint : this.space.describe(at);
    this.painter.paintCursor(this.view, at);
  }

  zoom(factor) {
    this.look(this.focus, this.view.rowSize / factor, this.rowOf(this.focus));
  }

  move(distance) {
    const at = Math.min(Math.max(this.focus + distance, this.space.start), this.space.end - 1);
    this.look(at, this.view.rowSize, Math.min(Math.max(this.rowOf(at), 0), ROWS - 1));
    this.point(at);
  }

  // Close enough to see the claim there, if there is one.
  show(at) {
    if (!(at >= this.space.start && at < this.space.end)) {
      const [start, end] = [this.space.start, this.space.end].map((edge) => this.space.hex(edge));
      this.readout.textContent = `Give a place in hex, within ${start}:${end}.`;
      return;
    }
    const [claim] = this.space.claimsIn(at, at + 1);
    const size = claim ? claim.end - claim.start : 0;
    this.look(at, Math.max(2 ** Math.ceil(Math.log2(size / 8)), 64), 8);
    this.point(at);
  }

  showClaim(direction) {
    const claims = direction > 0 ? this.space.claims : [...this.space.claims].reverse();
    const beyond = (claim) => this.cursor === null || (claim.start - this.cursor) * direction > 0;
    if (claims.length) this.show((claims.find(beyond) ?? claims[0]).start);
  }

  listenToPointer() {
    const { canvas } = this;
    let drag = null;
    let wheeled = 0;
    const hover = (event) => {
      const at = this.painter.placeAt(this.view, event.offsetX, event.offsetY);
      if (at !== null) this.point(at);
    };
    canvas.addEventListener("pointerdown", (event) => {
      drag = { y: event.clientY, top: this.view.top };
      canvas.setPointerCapture(event.pointerId);
      hover(event);
    });
    canvas.addEventListener("lostpointercapture", () => (drag = null));
    canvas.addEventListener("pointermove", (event) => {
      if (!drag) return hover(event);
      const rows = Math.round((event.clientY - drag.y) / this.painter.rowHeight);
      if (rows) this.look(drag.top, this.view.rowSize, rows);
    });
    canvas.addEventListener("dblclick", (event) => this.zoom(event.shiftKey ? 1 / 4 : 4));
    const wheel = (event) => {
      // A plain wheel scrolls the page, until the map has been chosen and zoomed.
      const zooms = event.ctrlKey || event.metaKey;
      if (!zooms && !canvas.matches(".zoomed:focus")) return;
      event.preventDefault();
      wheeled += event.deltaMode ? event.deltaY * WHEEL_STEP : event.deltaY;
      if (Math.abs(wheeled) < WHEEL_STEP) return;
      if (zooms) this.zoom(wheeled < 0 ? 2 : 1 / 2);
      else this.look(this.view.top, this.view.rowSize, wheeled < 0 ? 4 : -4);
      wheeled = 0;
    };
    canvas.addEventListener("wheel", wheel, { passive: false });
  }

  listenToKeys() {
    const step = () => Math.max(this.view.rowSize / KEY_STEPS, 1);
    const keys = {
      ArrowLeft: () => this.move(-step()),
      ArrowRight: () => this.move(step()),
      ArrowUp: () => this.move(-this.view.rowSize),
      ArrowDown: () => this.move(this.view.rowSize),
      PageUp: () => this.move(-ROWS * this.view.rowSize),
      PageDown: () => this.move(ROWS * this.view.rowSize),
      Home: () => this.move(-Infinity),
      End: () => this.move(Infinity),
      "+": () => this.zoom(2),
      "=": () => this.zoom(2),
      "-": () => this.zoom(1 / 2),
      0: () => this.look(this.space.start, Infinity),
      n: () => this.showClaim(1),
      p: () => this.showClaim(-1),
    };
    this.canvas.addEventListener("keydown", (event) => {
      if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
    });
    this.canvas.addEventListener("focus", () => {
      if (this.cursor === null) this.point(Math.max(this.view.top, this.space.start));
    });
  }

  listenToTools(form) {
    const actions = {
      in: () => this.zoom(2),
      out: () => this.zoom(1 / 2),
      all: () => this.look(this.space.start, Infinity),
      next: () => this.showClaim(1),
    };
    form.addEventListener("click", (event) => actions[event.target.dataset.do]?.());
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      const digits = /^\s*(?:0x|\$)?([0-9a-f]+)\s*$/i.exec(form.elements.place.value);
      this.show(digits ? parseInt(digits[1], 16) : NaN);
    });
  }
}
