// The conversation, and the queue of what has not been answered yet.

import { $, drawConversation, drawSchema, drawWaiting } from "./view.js";

const SECONDS_TO_ANSWER = 15;
const STORED = "dst-cl-conversation";

// A step is a `turn`, a `set`, a `finish` or a `restart`, and gets its `answer`. The server keeps
// nothing, so undoing is dropping one. The tab stores both lists, so a reload loses neither.
const { steps, waiting } = JSON.parse(sessionStorage.getItem(STORED)) ?? { steps: [], waiting: [] };
let [token, model, failure, sending] = ["", "", "", null];

// Returns the request that steps add up to, and the last answer after each number of turns.
function conversationOf(all) {
  const [request, answers] = [{ turns: [] }, []];
  for (const { turn, set, finish, answer } of all.slice(all.findLastIndex((step) => step.restart) + 1)) {
    if (turn) request.turns.push({ ...turn });
    const last = request.turns.at(-1) ?? request;
    const key = last.finish ? "set_after_finish" : "set";
    if (set) last[key] = { ...last[key], ...set };
    if (finish) last.finish = [...(last.finish ?? []), ...finish];
    answers[request.turns.length] = answer;
  }
  return { request, answers };
}

async function call(path, body, signal) {
  let response, content;
  try {
    response = await fetch(path, {
      method: body ? "POST" : "GET",
      headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
      body: body && JSON.stringify(body),
      signal: AbortSignal.any([signal, AbortSignal.timeout(1000 * SECONDS_TO_ANSWER)]),
    });
    content = await (response.ok ? response.json() : response.json().catch(() => ({})));
  } catch (error) {
    const late = error.name === "TimeoutError" ? ` within ${SECONDS_TO_ANSWER} seconds` : "";
    throw new Error(`The server did not answer${late}.`);
  }
  const locked = response.status === 401;
  [$("unlock").hidden, $("say").hidden] = [!locked, locked];
  if (locked) {
    $("token").focus();
    throw new Error(token ? "That is not the server's token." : "This server needs its token.");
  }
  if (!response.ok) throw new Error(content.detail ?? `The server answered with status ${response.status}.`);
  return content;
}

function update({ answered = false } = {}) {
  let note = failure;
  try {
    sessionStorage.setItem(STORED, JSON.stringify({ steps, waiting }));
  } catch {
    note ||= "The browser has no room for this conversation, so a reload would lose its end.";
  }
  $("error").textContent = note;
  [$("failure").hidden, $("retry").hidden] = [!note, !failure || $("say").hidden];
  const { request, answers } = conversationOf(steps);
  if (answered) drawConversation(request, answers, (name) => add({ finish: [name] }));
  drawWaiting(waiting, Boolean(failure), takeBack);
  $("undo").disabled = !steps.length && !waiting.length;
  $("restart").disabled = !answers.length || waiting.length > 0;
}

// Steps go out one after another. The first failure stops them all, and keeps them.
async function send() {
  if (sending) return;
  const { signal } = (sending = new AbortController());
  failure = "";
  update();
  try {
    while (waiting.length || !model) {
      if (!model) {
        const schema = await call("v1/schema", undefined, signal);
        drawSchema(schema);
        model = schema.model;
        continue;
      }
      const answer = await call("v1/track", conversationOf([...steps, waiting[0]]).request, signal);
      steps.push({ ...waiting.shift(), answer });
      if (answer.model !== model) model = "";
      update({ answered: true });
    }
  } catch (error) {
    failure = signal.aborted ? "" : error.message;
  }
  sending = null;
  if (signal.aborted) send();
  else update();
}

function add(step) {
  const isRepeated = !step.turn && JSON.stringify(step) === JSON.stringify(waiting.at(-1));
  if (!isRepeated) waiting.push(step);
  if (waiting.length === 1) send();
  update();
}

// A turn goes back into the form. Once it is sent again, it has its old place in the queue.
let freePlace = null;

function takeBack(index) {
  if (waiting[index].turn && $("user").value) return $("user").focus();
  const [{ turn }] = waiting.splice(index, 1);
  if (turn) [$("system").value, $("user").value, freePlace] = [turn.system, turn.user, index];
  if (!waiting.length) failure = "";
  update();
  $("user").focus();
}

function onSubmit(id, handler) {
  $(id).addEventListener("submit", (event) => {
    event.preventDefault();
    handler();
  });
}

onSubmit("say", () => {
  const [system, user] = ["system", "user"].map((id) => $(id).value.toWellFormed());
  const turn = { system, user, at: new Date().toISOString(), zone: Intl.DateTimeFormat().resolvedOptions().timeZone };
  $("say").reset();
  $("user").focus();
  if (freePlace === null || !failure) add({ turn });
  else {
    waiting.splice(freePlace, 0, { turn });
    send();
  }
  freePlace = null;
});

onSubmit("edit", () => {
  const value = $("value").value.toWellFormed().trim();
  if (value) add({ set: { [$("slot").value]: value } });
  $("value").value = "";
});

onSubmit("unlock", () => {
  token = $("token").value.trim();
  send().then(() => $("user").focus());
});

$("clear").addEventListener("click", () => add({ set: { [$("slot").value]: null } }));
$("retry").addEventListener("click", () => send());

$("undo").addEventListener("click", () => {
  if (waiting.length === 1) sending?.abort();
  (waiting.length ? waiting : steps).pop();
  if (!waiting.length && model) failure = "";
  update({ answered: true });
  $("user").focus();
});

$("restart").addEventListener("click", () => {
  steps.push({ restart: true });
  update({ answered: true });
  $("user").focus();
});

update({ answered: true });
send();
