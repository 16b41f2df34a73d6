// Draws a view of a space as rows that read like a hex dump: left to right, then down.
const ROWS = 32;
const GUTTER = 56; // pixels left of the rows, for addresses
const TRACK = 10; // and right of them, for the place of the view in the whole
const MARGIN = 4;
const THINNEST_CLAIM = 6;
const HATCHES = { doubtful: [0, 6, 6, 0], referenced: [0, 0, 6, 6], other: [0, 2.5, 6, 2.5] };

class Painter {
  constructor(canvas, space) {
    Object.assign(this, { canvas, space, pen: canvas.getContext("2d", { willReadFrequently: true }) });
  }

  // A canvas cannot read light-dark(), so the element's own colour resolves each variable.
  colour(name) {
    this.canvas.style.color = `var(--${name})`;
    return getComputedStyle(this.canvas).color;
  }

  fill(name) {
    if (!HATCHES[name]) return this.colour(name);
    const tile = Object.assign(document.createElement("canvas"), { width: 6, height: 6 });
    const pen = tile.getContext("2d");
    const [x, y, toX, toY] = HATCHES[name];
    pen.fillStyle = this.colour(name);
    pen.fillRect(0, 0, 6, 6);
    pen.strokeStyle = this.colour("hatch");
    pen.moveTo(x, y);
    pen.lineTo(toX, toY);
    pen.stroke();
    return this.pen.createPattern(tile, "repeat");
  }

  // The boxes that show from:to, one in each row that it touches.
  *boxes({ top, rowSize }, from, to, thinnest = 0) {
    const first = Math.max(Math.floor((from - top) / rowSize), 0);
    for (let row = first; row < ROWS && top + row * rowSize < to; row++) {
      const edge = (at) => Math.round(Math.min(Math.max((at - top) / rowSize - row, 0), 1) * this.width);
      const width = Math.max(edge(to) - edge(from), thinnest);
      const left = Math.min(edge(from), this.width - width);
      yield [GUTTER + left, MARGIN + row * this.rowHeight, width, this.rowHeight - 1];
    }
  }

  paint(view) {
    const { canvas, pen, space } = this;
    this.width = canvas.clientWidth - GUTTER - TRACK;
    this.rowHeight = (canvas.clientHeight - 2 * MARGIN) / ROWS;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    if (this.width <= 0) return; // it is folded away
    pen.scale(devicePixelRatio, devicePixelRatio);
    const fills = Object.fromEntries([...space.names, "claimed", "other"].map((n) => [n, this.fill(n)]));
    const [ink, card, quiet] = ["ink", "card", "quiet"].map((name) => this.colour(name));
    const style = getComputedStyle(canvas);
    pen.font = `${style.fontSize} ${style.fontFamily}`;
    pen.textBaseline = "middle";
    for (let row = 0; row < ROWS && view.top + row * view.rowSize < space.end; row++) {
      const [from, y] = [view.top + row * view.rowSize, MARGIN + row * this.rowHeight];
      this.paintRow(from, view.rowSize, y, fills);
      pen.fillStyle = quiet;
      if (row % 4 === 0) pen.fillText(space.hex(from), 0, y + this.rowHeight / 2);
    }
    this.paintClaims(view, fills, ink);
    if (space.limit) this.paintLimit(view, ...space.limit, ink, card);
    this.paintTrack(view, quiet);
    this.picture = pen.getImageData(0, 0, canvas.width, canvas.height);
  }

  paintRow(from, size, y, fills) {
    const { pen, space, width } = this;
    const cells = Math.min(width, size);
    const gap = width / cells >= 6 ? 1 : 0; // close enough to tell single bytes apart
    const edge = (cell) => Math.round((cell * width) / cells);
    const nameOf = (cell) => {
      const at = from + Math.floor((cell * size) / cells);
      const to = from + Math.floor(((cell + 1) * size) / cells);
      return cell < cells && at >= space.start && at < space.end && space.commonest(at, to).name;
    };
    for (let cell = 1, first = 0, name = nameOf(0); cell <= cells; cell++) {
      const next = nameOf(cell);
      if (next === name && !gap) continue;
      if (name) {
        pen.fillStyle = fills[name];
        pen.fillRect(GUTTER + edge(first), y, edge(cell) - edge(first) - gap, this.rowHeight - 1);
      }
      [first, name] = [cell, next];
    }
  }

  // Every outline before any fill, or a crowd of small claims would be all outline.
  paintClaims(view, fills, ink) {
    const { pen, rowHeight } = this;
    const claims = this.space.claimsIn(view.top, view.top + ROWS * view.rowSize);
    this.claimBoxes = claims.flatMap((claim) =>
      [...this.boxes(view, claim.start, claim.end, THINNEST_CLAIM)].map(([x, y, width]) => ({ claim, x, y, width })),
    );
    pen.fillStyle = ink;
    for (const { x, y, width } of this.claimBoxes) pen.fillRect(x, y - 1, width, rowHeight + 1);
    for (const { claim, x, y, width } of this.claimBoxes) {
      pen.fillStyle = fills[claim.name];
      pen.fillRect(x + 1, y, width - 2, rowHeight - 1);
    }
  }

  paintLimit(view, at, name, ink, card) {
    const { pen, space } = this;
    const [box] = at > view.top && at < space.end ? this.boxes(view, at, at + 1) : [];
    if (!box) return;
    const [x, y] = [box[0], box[1] - 0.5];
    const right = GUTTER + this.width;
    pen.strokeStyle = ink;
    pen.setLineDash([4, 3]);
    pen.beginPath();
    if (x > GUTTER) {
      pen.moveTo(GUTTER, y + this.rowHeight);
      pen.lineTo(x, y + this.rowHeight);
    }
    pen.lineTo(x, y);
    pen.lineTo(right, y);
    pen.stroke();
    pen.setLineDash([]);
    const text = `${name} ${space.hex(at)}`;
    const width = pen.measureText(text).width + 8;
    pen.fillStyle = card;
    pen.fillRect(right - width, y + 1, width, 13);
    pen.fillStyle = ink;
    pen.fillText(text, right - width + 4, y + 8);
  }

  paintTrack({ top, rowSize }, colour) {
    const [size, height] = [this.space.end - this.space.start, ROWS * this.rowHeight];
    if (ROWS * rowSize >= size) return;
    const thumb = Math.max((height * ROWS * rowSize) / size, 6);
    const y = ((height - thumb) * Math.max(top - this.space.start, 0)) / (size - ROWS * rowSize);
    this.pen.fillStyle = colour;
    this.pen.fillRect(GUTTER + this.width + 5, MARGIN + Math.min(y, height - thumb), 4, thumb);
  }

  // Only the cursor moves as the pointer does, so the rows are not worked out again.
  paintCursor(view, at) {
    if (this.width <= 0) return;
    this.pen.putImageData(this.picture, 0, 0);
    if (at === null) return;
    for (const [x, y, width, height] of this.boxes(view, at, at + 1, 3)) {
      for (const [name, line] of [["card", 4], ["ink", 2]]) {
        Object.assign(this.pen, { strokeStyle: this.colour(name), lineWidth: line });
        this.pen.strokeRect(x - 2, y - 2, width + 4, height + 4);
      }
    }
  }

  // The place that the picture shows at a point, or null.
  placeAt({ top, rowSize }, x, y) {
    const { space, width } = this;
    const row = Math.floor((y - MARGIN) / this.rowHeight);
    if (x < GUTTER || x >= GUTTER + width || row < 0 || row >= ROWS) return null;
    const edge = (pixel) => top + row * rowSize + Math.floor((pixel * rowSize) / width);
    const [from, to] = [0, 1].map((n) => edge(Math.floor(x - GUTTER) + n));
    const hit = this.claimBoxes.findLast(
      (box) => x >= box.x && x < box.x + box.width && y >= box.y && y < box.y + this.rowHeight,
    );
    if (hit) return Math.min(Math.max(from, hit.claim.start), hit.claim.end - 1);
    if (from < space.start || from >= space.end) return null;
    return space.commonest(from, Math.max(to, from + 1)).at;
  }
}
