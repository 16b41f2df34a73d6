// An address space as runs of one class, with claims over them. space.py packs it.
class Space {
  static async unpack(data) {
    const packed = Uint8Array.from(atob(data.runs), (letter) => letter.charCodeAt(0));
    const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
    return new Space(data, new Uint8Array(await new Response(stream).arrayBuffer()));
  }

  constructor({ start, unit, digits, kinds, claims, limit }, planes) {
    const count = planes.length / 5;
    this.edges = new Uint32Array(count + 1).fill(start);
    for (let run = 0; run < count; run++) {
      let length = 0;
      for (let plane = 3; plane >= 0; plane--) length = length * 256 + planes[plane * count + run];
      this.edges[run + 1] = this.edges[run] + length;
    }
    this.kindOf = planes.subarray(4 * count);
    this.kinds = kinds.map(([name, label, why]) => ({ name, label, why }));
    this.names = [...new Set(this.kinds.map((kind) => kind.name))];
    const classes = this.kinds.map((kind) => this.names.indexOf(kind.name));
    this.classOf = this.kindOf.map((kind) => classes[kind]);
    this.claims = claims.map(([start, end, name, owner, purpose]) => ({ start, end, name, owner, purpose }));
    Object.assign(this, { start, end: this.edges[count], unit, digits, limit });
  }

  runAt(at) {
    let low = 0;
    let high = this.kindOf.length - 1;
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.edges[middle] <= at) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  // The class that has the most of a stretch, and the first place there that has it.
  commonest(from, to) {
    const { edges, classOf } = this;
    const first = this.runAt(from);
    let run = first;
    if (edges[first + 1] < to) {
      const sizes = this.names.map(() => 0);
      for (; run < classOf.length && edges[run] < to; run++) {
        sizes[classOf[run]] += Math.min(edges[run + 1], to) - Math.max(edges[run], from);
      }
      run = classOf.indexOf(sizes.indexOf(Math.max(...sizes)), first);
    }
    return { name: this.names[classOf[run]], at: Math.max(edges[run], from) };
  }

  claimsIn(from, to) {
    return this.claims.filter((claim) => claim.start < to && from < claim.end);
  }

  hex(at) {
    return `0x${at.toString(16).padStart(this.digits, "0")}`;
  }

  counted(size) {
    return `${size.toLocaleString("en")} ${this.unit}${size === 1 ? "" : "s"}`;
  }

  describe(at) {
    const span = (from, to) => `${this.hex(from)}:${this.hex(to)}, ${this.counted(to - from)}`;
    const run = this.runAt(at);
    const { label, why } = this.kinds[this.kindOf[run]];
    const owners = this.claimsIn(at, at + 1).map(
      (claim) => `claimed by ${claim.owner} for ${claim.purpose}, ${span(claim.start, claim.end)}`,
    );
    const place = `${this.hex(at)} ${label}${why && ` (${why})`}, ${span(this.edges[run], this.edges[run + 1])}`;
    return `${place}\n${owners.join("\n") || "unclaimed"}`;
  }
}
