// Everything that a user or a model wrote reaches the page as a text node, never as markup.

const $ = (id) => document.getElementById(id);
const SIGNS = { new: "+", changed: "~", cleared: "−" };

// Each step is a request and its answer. The server keeps nothing, so undoing is dropping one.
let steps = [];
let token = "";
let pending = Promise.resolve();

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function words(tag, className, text) {
  return Object.assign(element(tag, className, text), { dir: "auto" });
}

async function call(path, body) {
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    body: body && JSON.stringify(body),
  }).catch(() => {
    throw new Error("The server did not answer. Nothing is lost, so try again.");
  });
  const locked = response.status === 401;
  [$("unlock").hidden, $("say").hidden] = [!locked, locked];
  if (locked) {
    $("token").focus();
    throw new Error(token ? "That is not the server's token." : "This server needs its token.");
  }
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(detail ?? `The server answered with status ${response.status}.`);
}

// Actions run one after another, so that fast typing loses no turn.
function act(action) {
  pending = pending.then(action).then(() => "", (error) => error.message).then((message) => {
    Object.assign($("error"), { textContent: message, hidden: !message });
  });
}

function onSubmit(id, handler) {
  $(id).addEventListener("submit", (event) => {
    event.preventDefault();
    handler();
  });
}

async function loadSchema() {
  const { slots, model } = await call("v1/schema");
  const names = Object.keys(slots).sort();
  $("model").textContent = `model ${model} · ${names.length} slots`;
  $("model").dataset.digest = model;
  $("slot").replaceChildren(...names.map((name) => new Option(name, name)));
  $("known").replaceChildren(...names.flatMap((name) => {
    const { type, allowed, array, description } = slots[name];
    const kind = `${array ? "list of " : ""}${allowed.join(" | ") || type}`;
    return [element("dt", "", name, " ", element("span", "quiet", kind)), words("dd", "quiet", description)];
  }));
}

function localTime() {
  return new Date(Date.now() - new Date().getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

async function send(change) {
  const request = structuredClone(steps.at(-1)?.request ?? { turns: [], now: localTime() });
  change(request);
  const answer = await call("v1/track", request);
  steps.push({ request, answer });
  render();
  if (answer.model !== $("model").dataset.digest) await loadSchema();
}

function stepAfter(turns) {
  return steps.findLast((step) => step.request.turns.length === turns);
}

// One row for each slot that is filled after so many turns, or that the last of them emptied.
function rowsAfter(turns) {
  const answer = stepAfter(turns)?.answer ?? { state: {}, values: {}, confidence: {}, changed: [] };
  const [state, values, before] = [answer.state, answer.values, stepAfter(turns - 1)?.answer.state]
    .map((members) => new Map(Object.entries(members ?? {})));
  return [...new Set([...state.keys(), ...answer.changed])].sort().map((slot) => {
    const kind = !state.has(slot) ? "cleared" : before.has(slot) ? "changed" : "new";
    const change = answer.changed.includes(slot) ? kind : "";
    const confidence = answer.confidence[slot];
    return { slot, change, confidence, text: state.get(slot), value: values.get(slot), old: before.get(slot) };
  });
}

function stateRow({ slot, change, confidence, text, value, old }) {
  const cells = ["text", "typed", "confidence"].map((name) => element("td", name));
  if (text !== undefined) {
    const meter = Object.assign(element("meter"), { value: confidence, low: 0.6, optimum: 1, ariaHidden: true });
    cells[0].append(words("span", "", text));
    cells[1].append(value === undefined
      ? element("span", "quiet", "does not fit")
      : element("code", "", JSON.stringify(value)));
    cells[2].append(meter, `${Math.round(100 * confidence)}%`);
  }
  if (change && old !== undefined) cells[0].append(words("del", "", old));
  const name = Object.assign(element("th", "", slot), { scope: "row" });
  if (change) name.append(" ", element("span", "mark", change));
  return element("tr", change, name, ...cells);
}

function turnItem({ system, user, set = {} }, index) {
  const marks = rowsAfter(index + 1)
    .filter((row) => row.change && !Object.hasOwn(set, row.slot))
    .map((row) => element("span", `mark ${row.change}`, `${SIGNS[row.change]} ${row.slot}`));
  marks.push(...Object.keys(set).map((slot) => element("span", "mark set", `backend set ${slot}`)));
  const button = element("button", "turn");
  if (system) button.append(words("span", "system", system));
  button.append(words("span", "user", user));
  if (marks.length) button.append(element("span", "changes", ...marks));
  button.title = "Show the state after this turn";
  button.addEventListener("click", () => show(index + 1));
  return element("li", "", button);
}

function show(turns) {
  const shown = stepAfter(turns);
  const rows = rowsAfter(turns);
  $("state").tBodies[0].replaceChildren(...rows.map(stateRow));
  [$("state").hidden, $("empty").hidden] = [!rows.length, rows.length > 0];
  $("when").textContent = turns ? `after turn ${turns}` : "";
  $("truncated").hidden = !shown?.answer.truncated;
  $("editing").hidden = shown !== steps.at(-1);
  $("exchange").textContent = shown
    ? `POST /v1/track\n${[shown.request, shown.answer].map((each) => JSON.stringify(each, null, 2)).join("\n\n")}`
    : "Nothing has been sent yet.";
  document.querySelectorAll(".turn").forEach((turn, index) => {
    turn.setAttribute("aria-current", index + 1 === turns);
  });
}

function render() {
  const turns = steps.at(-1)?.request.turns ?? [];
  $("turns").replaceChildren(...turns.map(turnItem));
  $("invitation").hidden = turns.length > 0;
  $("undo").disabled = $("restart").disabled = !steps.length;
  show(turns.length);
  $("conversation").scrollTop = $("conversation").scrollHeight;
}

onSubmit("say", () => {
  const turn = { system: $("system").value, user: $("user").value };
  $("say").reset();
  $("user").focus();
  act(() => send((request) => request.turns.push(turn)).catch((error) => {
    $("system").value ||= turn.system;
    $("user").value ||= turn.user;
    throw error;
  }));
});

onSubmit("edit", () => {
  const edit = { [$("slot").value]: $("value").value.trim() || null };
  act(async () => {
    await send((request) => {
      const last = request.turns.at(-1) ?? request;
      last.set = { ...last.set, ...edit };
    });
    $("value").value = "";
  });
});

onSubmit("unlock", () => {
  token = $("token").value.trim();
  act(() => loadSchema().then(() => $("user").focus()));
});

for (const [id, end] of [["undo", -1], ["restart", 0]]) {
  $(id).addEventListener("click", () => act(() => {
    steps = steps.slice(0, end);
    render();
    $("user").focus();
  }));
}

render();
act(loadSchema);
