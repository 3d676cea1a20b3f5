// Finding a job by its id, or the jobs of a user or a partition.

import { findJob, nameOf } from "#data";
import { link, make } from "#dom";
import { cut } from "#format";

const MOST = 8;

/** Exact matches come first. @param {string} text @param {Scene} scene @param {Actions} actions */
function matches(text, scene, actions) {
  /** @type {Map<string, {exact: boolean, go: () => void}>} */
  const found = new Map();
  const part = text.toLowerCase();
  for (const [index, run] of scene.data.runs.entries()) {
    /** @param {string} label @param {string} name @param {() => void} go */
    const offer = (label, name, go) => {
      if (!found.has(`${label} ${name}`))
        found.set(`${label} ${name}`, { exact: name === text, go });
    };
    const offerJob = (/** @type {number} */ job) =>
      offer("Job", nameOf(run, job), () => actions.jump({ run: index, job }));
    if (findJob(run, text) >= 0) offerJob(findJob(run, text));
    for (const [column, label] of [
      ["user", "User"],
      ["partition", "Partition"],
    ]) {
      for (const word of run.jobs.words[column]?.values ?? []) {
        if (!word.toLowerCase().includes(part)) continue;
        offer(label, word, () =>
          actions.change({ only: new Map(scene.view.only).set(column, new Set([word])) }),
        );
      }
    }
    for (let job = 0, count = 0; job < run.jobs.name.length && count < MOST; job++) {
      if (!nameOf(run, job).toLowerCase().includes(part)) continue;
      offerJob(job);
      count++;
    }
  }
  return [...found].sort(([, one], [, other]) => +other.exact - +one.exact).slice(0, MOST);
}

/** @param {HTMLInputElement} input @param {HTMLElement} list @param {Scene} scene @param {Actions} actions */
export function offerSearch(input, list, scene, actions) {
  input.oninput = () => {
    const text = input.value.trim();
    const choices = (text ? matches(text, scene, actions) : []).map(([label, { go }]) =>
      link(cut(label, 60), () => {
        list.replaceChildren();
        input.value = "";
        go();
      }),
    );
    list.replaceChildren(
      ...(text && !choices.length ? [make("small", {}, "No job or user has that name.")] : choices),
    );
  };
  input.onkeydown = ({ key }) => {
    if (key === "Enter") list.querySelector("button")?.click();
  };
}
