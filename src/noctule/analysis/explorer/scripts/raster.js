// Rectangles summed by the exact area that they cover in each pixel.
//
// A canvas blends each small shape over the last, so that a full machine comes out pale. Here a
// pixel's opacity is the share of it that is busy, and its colour the mean by area. A rectangle
// costs the same whatever its size: it adds only its edges to tables of differences.

export class Raster {
  /** @param {number} width @param {number} height */
  constructor(width, height) {
    this.image = new ImageData(width, height);
    this.canvas = new OffscreenCanvas(width, height);
    /** A column holds red, green, blue and cover for each row, as differences from the row above. */
    this.stride = 4 * (height + 2);
    /** What lies in one column only. */
    this.narrow = new Float32Array(this.stride * (width + 2));
    /** What goes on to the right, as differences from the column before. */
    this.wide = new Float32Array(this.stride * (width + 2));
    this.isEmpty = true;
  }

  /** @param {Layer} layer @param {Int32Array | number} colors @param {Sets} sets @param {View} view */
  add({ start, end, set }, colors, sets, { time, nodes }) {
    const { width, height } = this.image;
    const { stride, narrow, wide } = this;
    const [from, to] = time;
    const perSecond = width / (to - from);
    const perNode = height / (nodes[1] - nodes[0]);
    const top = nodes[1] * perNode;
    const { first, low, high } = sets;

    /** @param {Float32Array} table @param {number} column @param {number} weight @param {number} at */
    const addColumn = (table, column, weight, at) => {
      const color = typeof colors === "number" ? colors : colors[at];
      const red = color >> 16;
      const green = (color >> 8) & 255;
      const blue = color & 255;
      const own = set[at] | 0;
      for (let piece = first[own], last = first[own + 1]; piece < last; piece++) {
        const upper = Math.max(top - high[piece] * perNode, 0);
        const lower = Math.min(top - low[piece] * perNode, height);
        if (upper >= lower) continue;
        const row = upper | 0;
        const endRow = lower | 0;
        const cell = column * stride + 4 * row;
        if (row === endRow) {
          const cover = weight * (lower - upper);
          addPair(table, cell, cover, -cover, red, green, blue);
        } else {
          const above = weight * (upper - row);
          const below = weight * (lower - endRow);
          addPair(table, cell, weight - above, above, red, green, blue);
          addPair(table, cell + 4 * (endRow - row), below - weight, -below, red, green, blue);
        }
      }
    };

    for (let at = 0; at < start.length; at++) {
      if (end[at] <= from || start[at] >= to) continue;
      this.isEmpty = false;
      const left = Math.max((start[at] - from) * perSecond, 0);
      const right = Math.min((end[at] - from) * perSecond, width);
      const column = left | 0;
      const endColumn = right | 0;
      if (column === endColumn) addColumn(narrow, column, right - left, at);
      else {
        addColumn(narrow, column, column + 1 - left, at);
        addColumn(narrow, endColumn, right - endColumn, at);
        if (endColumn > column + 1) {
          addColumn(wide, column + 1, 1, at);
          addColumn(wide, endColumn, -1, at);
        }
      }
    }
  }

  /** Draw what was added, and start afresh. @param {CanvasRenderingContext2D} pen @param {Box} box */
  flush(pen, box) {
    if (this.isEmpty) return;
    const { width, height, data } = this.image;
    const { stride, narrow, wide } = this;
    const pixels = new Int32Array(data.buffer);
    const carried = new Float64Array(stride);
    for (let column = 0; column < width; column++) {
      let red = 0;
      let green = 0;
      let blue = 0;
      let cover = 0;
      for (let row = 0, at = 0, cell = column * stride; row < height; row++, at += 4, cell += 4) {
        carried[at] += wide[cell];
        carried[at + 1] += wide[cell + 1];
        carried[at + 2] += wide[cell + 2];
        carried[at + 3] += wide[cell + 3];
        red += carried[at] + narrow[cell];
        green += carried[at + 1] + narrow[cell + 1];
        blue += carried[at + 2] + narrow[cell + 2];
        cover += carried[at + 3] + narrow[cell + 3];
        pixels[row * width + column] =
          cover < 0.002
            ? 0
            : byte(red / cover) |
              (byte(green / cover) << 8) |
              (byte(blue / cover) << 16) |
              (byte(255 * cover) << 24);
      }
    }
    narrow.fill(0);
    wide.fill(0);
    this.isEmpty = true;
    this.canvas.getContext("2d")?.putImageData(this.image, 0, 0);
    pen.drawImage(this.canvas, box.x, box.y, box.width, box.height);
  }
}

/** @param {number} value */
const byte = (value) => (value >= 255 ? 255 : value <= 0 ? 0 : (value + 0.5) | 0);

/**
 * Add a colour to one row and to the next.
 * @param {Float32Array} table @param {number} cell @param {number} here @param {number} next
 * @param {number} red @param {number} green @param {number} blue
 */
function addPair(table, cell, here, next, red, green, blue) {
  table[cell] += here * red;
  table[cell + 1] += here * green;
  table[cell + 2] += here * blue;
  table[cell + 3] += here;
  table[cell + 4] += next * red;
  table[cell + 5] += next * green;
  table[cell + 6] += next * blue;
  table[cell + 7] += next;
}
