// Drawing the page. All that a user or a model wrote reaches it as a text node, never as markup.

export const $ = (id) => document.getElementById(id);
const SIGNS = { new: "+", changed: "~", cleared: "−" };
const EMPTY = { state: {}, values: {}, confidence: {}, changed: [], calls: [] };
const UNSURE_BELOW = 0.6;

const percent = (share) => `${Math.round(100 * share)}%`;
const mark = (kind, text) => element("span", `mark ${kind}`, text);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function words(tag, className, text) {
  return Object.assign(element(tag, className, text), { dir: "auto" });
}

function button(label, onclick) {
  return Object.assign(element("button", "small", label), { type: "button", onclick });
}

export function drawSchema({ slots, model }) {
  const names = Object.keys(slots).sort();
  $("model").textContent = `model ${model} · ${names.length} slots`;
  $("slot").replaceChildren(...names.map((name) => new Option(name, name)));
  $("known").replaceChildren(...names.flatMap((name) => {
    const { type, allowed, array, description } = slots[name];
    const kind = `${array ? "list of " : ""}${allowed.join(" | ") || type}`;
    return [element("dt", "", name, " ", element("span", "quiet", kind)), words("dd", "quiet", description)];
  }));
}

// One row for each slot that is filled after so many turns, or that the last of them emptied.
function rowsAfter(answers, turns) {
  const answer = answers[turns] ?? EMPTY;
  const [state, values, before] = [answer.state, answer.values, answers[turns - 1]?.state]
    .map((members) => new Map(Object.entries(members ?? {})));
  return [...new Set([...state.keys(), ...answer.changed])].sort().map((slot) => {
    const kind = !state.has(slot) ? "cleared" : before.has(slot) ? "changed" : "new";
    const change = answer.changed.includes(slot) ? kind : "";
    const confidence = answer.confidence[slot];
    return { slot, change, confidence, text: state.get(slot), value: values.get(slot), old: before.get(slot) };
  });
}

function typedForm(text, value) {
  if (text.toLowerCase() === "dontcare") return element("span", "quiet", "any will do");
  return value === undefined ? element("span", "quiet", "does not fit") : element("code", "", JSON.stringify(value));
}

function stateRow({ slot, change, confidence, text, value, old }) {
  const cells = ["text", "typed", "confidence"].map((name) => element("td", name));
  if (text !== undefined) {
    const meter = Object.assign(element("meter"), { value: confidence, low: UNSURE_BELOW, optimum: 1, ariaHidden: true });
    cells[0].append(words("span", "", text));
    cells[1].append(typedForm(text, value));
    cells[2].append(meter, percent(confidence));
  }
  if (change && old !== undefined) cells[0].append(words("del", "", old));
  const name = Object.assign(element("th", "", slot), { scope: "row" });
  if (change) name.append(" ", mark("", change));
  return element("tr", change, name, ...cells);
}

function callItem({ name, arguments: given, missing, status, confidence }, finish) {
  const head = element("p", "", element("strong", "", name), mark("", status), element("span", "quiet", percent(confidence)));
  if (finish) head.append(button("Mark as done", () => finish(name)));
  const item = element("li", `call ${status}`, head);
  if (Object.keys(given).length) item.append(element("code", "", JSON.stringify(given, null, 1).replace(/\n */g, " ")));
  if (status === "open") item.append(element("p", "lacks", `Lacks ${missing.join(", ")}`));
  return item;
}

function verdictOf({ function: name, turn_confidence: confidence }) {
  if (name === null) return mark("unsure", "not understood as a request");
  const isSure = confidence >= UNSURE_BELOW;
  return mark(isSure ? "function" : "unsure", `${isSure ? "" : "unsure: "}${name} ${percent(confidence)}`);
}

function turnItem({ system, user }, notes) {
  const item = element("li", "turn");
  if (system) item.append(words("span", "system", system));
  if (user !== undefined) item.append(words("span", "user", user));
  item.append(element("span", "changes", ...notes));
  return item;
}

function actionMarks({ set, finish, set_after_finish: later }) {
  const edits = (values) => Object.entries(values ?? {})
    .map(([slot, value]) => mark("set", value === null ? `backend cleared ${slot}` : `backend set ${slot}: ${value}`));
  return [...edits(set), ...(finish ?? []).map((name) => mark("done", `backend ran ${name}`)), ...edits(later)];
}

// `answers` has the last answer after each number of turns.
export function drawConversation(request, answers, finish) {
  function show(turns) {
    const [answer, rows, isLast] = [answers[turns], rowsAfter(answers, turns), turns === request.turns.length];
    const calls = answer?.calls ?? [];
    // The server finishes a function's oldest ready call.
    const isNext = (call) => call === calls.find(({ name, status }) => name === call.name && status === "ready");
    $("calls").replaceChildren(...calls.map((call) => callItem(call, isLast && isNext(call) && finish)));
    $("uncalled").hidden = calls.length > 0;
    $("state").tBodies[0].replaceChildren(...rows.map(stateRow));
    [$("state").hidden, $("empty").hidden] = [!rows.length, rows.length > 0];
    $("when").textContent = turns ? `after turn ${turns}` : "";
    $("truncated").hidden = !answer?.truncated;
    $("editing").hidden = !isLast;
    const sent = { ...request, turns: request.turns.slice(0, turns) };
    $("exchange").textContent = answer
      ? `POST /v1/track\n${[sent, answer].map((each) => JSON.stringify(each, null, 2)).join("\n\n")}`
      : "Nothing has been sent yet.";
    [...$("turns").children].forEach((turn, index) => turn.setAttribute("aria-current", index + 1 === turns));
    // On a phone the panel is short, and what has changed must not lie below its edge.
    const latest = [...$("calls").children][calls.findLastIndex(({ name }) => name === answer.function)];
    for (const each of [latest, ...$("state").querySelectorAll("tr[class]")]) each?.scrollIntoView({ block: "nearest" });
  }

  $("turns").replaceChildren(...request.turns.map((turn, index) => {
    const changes = rowsAfter(answers, index + 1)
      .filter(({ change, slot }) => change && !Object.hasOwn({ ...turn.set, ...turn.set_after_finish }, slot))
      .map(({ change, slot, text }) => mark(change, `${SIGNS[change]} ${slot}${text === undefined ? "" : `: ${text}`}`));
    const look = Object.assign(button("Show", null), { title: "Show the calls and the state after this turn" });
    const item = turnItem(turn, [verdictOf(answers[index + 1]), ...changes, ...actionMarks(turn), look]);
    item.addEventListener("click", () => show(index + 1));
    return item;
  }));
  show(request.turns.length);
}

// While the queue is stopped, each of its steps may be taken back.
export function drawWaiting(waiting, isStopped, takeBack) {
  $("waiting").replaceChildren(...waiting.map((step, index) => {
    const notes = actionMarks(step);
    notes.push(mark(isStopped ? "cleared" : "set", isStopped ? "not answered" : "waiting…"));
    if (isStopped) notes.push(button(step.turn ? "Edit" : "Discard", () => takeBack(index)));
    return turnItem(step.turn ?? {}, notes);
  }));
  $("invitation").hidden = waiting.length + $("turns").children.length > 0;
  $("conversation").scrollTop = $("conversation").scrollHeight;
}
