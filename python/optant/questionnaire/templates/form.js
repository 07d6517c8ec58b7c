// The page. Text from the table only ever becomes a text node, never markup.
const KNOWN = -1;
const NUMERAL = new RegExp(`^(?:${model.numeral})$`);
const part = (id) => document.getElementById(id);

// What was entered at each step so far: the question, and an answer or NaN for each of its fields.
const replies = [];
let question = DONE;

const fieldsOf = (wanted) => model.fields.filter((field) => field.question === wanted);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function show(earlier = []) {
  const answers = model.fields.map(() => NaN);
  for (const reply of replies) {
    fieldsOf(reply.question).forEach((field, place) => {
      if (field.options === null || reply.answers[place] < field.levels) answers[field.column] = reply.answers[place];
    });
  }
  const asked = new Set(replies.map((reply) => reply.question).filter((each) => each !== KNOWN));
  const node = nodeReached(model.tree, answers, asked);
  const outcome = outcomeOf(model.outcome, predictionAt(model.tree, node, answers));
  const opening = !replies.length && fieldsOf(KNOWN).length > 0;
  const satisfied = model.good_enough !== null && outcome.error <= model.good_enough;
  const done = !opening && (model.tree.question[node] === DONE || satisfied);
  question = opening ? KNOWN : model.tree.question[node];

  part("step").textContent = done ? "Result" : opening ? "Before we start" : `Question ${asked.size + 1}`;
  part("fields").replaceChildren(...(done ? [] : fieldsOf(question).map((field, at) => control(field, earlier[at]))));
  part("result").replaceChildren(...(done ? resultLines(outcome) : []));
  part("fault").textContent = "";
  part("next").hidden = part("skip").hidden = done;
  part("back").hidden = !replies.length;
  part("again").hidden = !done || !replies.length;
  (part("fields").querySelector("input:checked") ?? part("fields").querySelector("input") ?? part("step")).focus();
}

function control(field, answer = NaN) {
  const name = `column-${field.column}`;
  if (field.options === null) {
    const input = element("input", { type: "text", id: name, name, value: Number.isNaN(answer) ? "" : answer });
    input.setAttribute("aria-describedby", `${name}-hint fault`);
    const hint = element("div", { id: `${name}-hint`, className: "quiet" }, field.hint);
    return element("div", {}, element("label", { htmlFor: name, className: "prompt" }, field.label), hint, input);
  }
  const choices = field.options.map((option, code) =>
    element("label", {}, element("input", { type: "radio", name, value: code, checked: code === answer }), option),
  );
  return element("fieldset", {}, element("legend", {}, field.label), ...choices);
}

function resultLines({ label, numbers = [], chances = [], error }) {
  const line = (name, value, text) => [element("dt", {}, name), element("dd", {}, element("data", { value }, text))];
  const amount = (name, value) => line(name, value, value.toLocaleString("en", digitsOf(value)));
  const lines = [
    label === undefined ? [] : line("Prediction", label, label),
    ...numbers.map((number, at) => amount(numbers.length > 1 ? `Prediction ${at + 1}` : "Prediction", number)),
    ...chances.map((chance, at) => line(`Chance of ${model.classes[at]}`, chance, `${(100 * chance).toFixed(1)}%`)),
  ];
  if (model.outcome.kind === "mean") lines.push(amount("Typical error", error));
  else if (model.outcome.kind !== "chances") lines.push(amount("Expected loss", error));
  return lines.flat();
}

function digitsOf(value) {
  return Math.abs(value) < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 };
}

function goOn(answers) {
  replies.push({ question, answers });
  show();
}

part("form").addEventListener("submit", (event) => {
  event.preventDefault();
  const answers = [];
  for (const input of part("fields").querySelectorAll("input")) input.removeAttribute("aria-invalid");
  for (const field of fieldsOf(question)) {
    const text = (new FormData(part("form")).get(`column-${field.column}`) ?? "").trim();
    if (text && !(NUMERAL.test(text) && Math.abs(Number(text)) <= model.largest)) {
      part("fault").textContent = `${field.label}: type a number, such as 1200 or 0.5.`;
      part(`column-${field.column}`).setAttribute("aria-invalid", "true");
      return part(`column-${field.column}`).focus();
    }
    answers.push(text ? Number(text) : NaN);
  }
  if (answers.every(Number.isNaN)) part("fault").textContent = "Give an answer, or choose Skip.";
  else goOn(answers);
});
part("skip").addEventListener("click", () => goOn(fieldsOf(question).map(() => NaN)));
part("back").addEventListener("click", () => show(replies.pop().answers));
part("again").addEventListener("click", () => {
  replies.length = 0;
  show();
});
part("form").hidden = false;
show();
