// Building the page. Strings become text nodes, so that no name is ever read as markup.

/** @typedef {Node | string} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Partial<HTMLElementTagNameMap[Tag]>} properties @param {Child[]} children
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @param {string} text @param {() => void} onclick */
export const link = (text, onclick) => make("button", { className: "link", onclick }, text);

/** @param {string} color */
export function swatch(color) {
  const element = make("i");
  element.style.background = color;
  return element;
}

/** @param {Child[]} head @param {Child[][]} rows */
export function table(head, rows) {
  /** @param {"th" | "td"} tag @param {Child[]} cells */
  const row = (tag, cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
  const body = [...(head.length ? [row("th", head)] : []), ...rows.map((each) => row("td", each))];
  return make("div", { className: "scroll" }, make("table", {}, ...body));
}
