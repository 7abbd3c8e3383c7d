// The whole view of one or two traces. The saved page and the playground both use it.

const MOST_CALL_OUTS = 100;

/** The traces of a view, with the reasons and diagrams that their steps refer to by number. */
function unpack(view) {
  const faults = view.reasons.map(([reason, pointer, keyword]) => ({ reason, pointer, keyword }));
  return view.traces.map((trace) => ({
    ...trace,
    steps: trace.steps.map((step) => ({
      ...step,
      diagram: view.diagrams[step.diagram],
      candidates: step.candidates.map(([token, text, before, after, fault]) => ({ token, text, before, after, fault: faults[fault] })),
    })),
  }));
}

class Viewer {
  /** Options: `branch(trace, index, token)`, `selected(trace, index)`, and `extra`, shown under the candidates. */
  constructor(view, options = {}) {
    this.options = options;
    this.isSchema = view.kind === "schema";
    this.source = new Source(view.title, view.lines);
    this.outputsBox = h("div", { class: "outputs" });
    this.callOuts = h("section", { class: "call-outs" });
    this.heading = h("span", { class: "step-name", "aria-live": "polite" });
    this.details = h("div");
    this.automaton = h("section", { class: "card automaton" });
    const button = (name, text, by) => h("button", { "aria-label": name, title: name, onclick: () => this.move(by) }, text);
    const legend = h(
      "p",
      { class: "legend" },
      h("span", {}, h("span", { class: "token free" }, "free"), " the model chose"),
      h("span", {}, h("span", { class: "token forced" }, "forced"), " no other text fits"),
      h("span", {}, h("span", { class: "token overruled" }, "overruled"), " its first choice was masked"),
      h("span", {}, h("span", { class: "token value" }, "overruled"), " inside a value"),
      h("span", { class: "keys" }, h("kbd", {}, "←"), h("kbd", {}, "→"), " step ", h("kbd", {}, "N"), h("kbd", {}, "P"), " overruled"),
    );
    const step = h(
      "section",
      { class: "card step" },
      h("h2", {}, this.heading, h("span", { class: "moves" }, button("Previous step", "←", -1), button("Next step", "→", 1))),
      this.details,
      options.extra,
    );
    this.element = h(
      "div",
      { class: "viewer", tabindex: -1, onkeydown: (event) => this.onKey(event) },
      this.outputsBox,
      legend,
      this.callOuts,
      h("div", { class: "columns" }, step, this.source.element),
      this.automaton,
    );
  }

  /** Call it once the element is in the page, and again whenever a trace has changed. */
  draw(traces, trace, index) {
    const hadFocus = this.outputsBox.matches(":focus-within") || this.details.matches(":focus-within");
    this.outputs = traces.map((one) => {
      const heading = this.isSchema ? `Strict ${one.strict ? "on" : "off"}` : "Output";
      return new Output(one, heading, (at) => at >= 0 && this.select(one, at));
    });
    put(this.outputsBox, this.outputs.map((output) => output.element));
    this.drawCallOuts(traces.at(-1));
    this.select(trace, index);
    if (hadFocus) this.active().list.focus({ preventScroll: true });
  }

  active() {
    return this.outputs.find((output) => output.trace === this.trace);
  }

  drawCallOuts(trace) {
    const found = trace.steps.flatMap((step, index) => (step.kind === "value" ? [index] : []));
    const item = (index) => {
      const { candidates, text, token } = trace.steps[index];
      const [wanted] = candidates;
      const chosen = candidates.find((candidate) => candidate.token === token);
      return h(
        "button",
        { onclick: () => this.select(trace, index) },
        h("span", { class: "where" }, `Step ${index + 1}`),
        h(
          "span",
          { class: "swap" },
          "wanted ", h("s", { class: "text" }, tokenText(wanted.text)), ` ${percent(wanted.before)}, `,
          "wrote ", h("span", { class: "text" }, tokenText(text)), ` ${percent(chosen.before)}`,
        ),
        h("span", { class: "reason" }, visible(wanted.fault.reason)),
      );
    };
    this.callOuts.hidden = !found.length;
    put(
      this.callOuts,
      h(
        "h2",
        {},
        `Overruled inside a value at ${count(found.length)} step${found.length === 1 ? "" : "s"}`,
        h("small", {}, "This is where valid but wrong data comes from."),
      ),
      h(
        "div",
        { class: "items" },
        found.slice(0, MOST_CALL_OUTS).map(item),
        found.length > MOST_CALL_OUTS && h("p", {}, "Press N to go on to the others."),
      ),
    );
  }

  select(trace, index) {
    Object.assign(this, { trace, index });
    for (const output of this.outputs) output.highlight(output.trace === trace ? index : null);
    const step = trace.steps[index];
    this.automaton.hidden = !step;
    if (step) {
      const { branch } = this.options;
      put(
        this.heading,
        `Step ${count(index + 1)} of ${count(trace.steps.length)}`,
        step.path && h("code", {}, visible(step.path)),
        h("span", { class: `kind ${step.kind}` }, KINDS[step.kind]),
      );
      put(this.details, stepDetails(trace, index, branch && ((token) => branch(trace, index, token))));
      const departure = trace.departure?.step === index ? trace.departure : null;
      this.source.light(step.pointers, departure ?? (trace.strict ? step.candidates[0]?.fault : null));
      this.drawDiagram(step);
    } else {
      put(this.heading, "No step was taken");
      put(this.details);
    }
    this.options.selected?.(trace, index);
  }

  drawDiagram({ diagram, mark, path }) {
    const name = diagram.is_field ? ["Automaton of", h("code", {}, visible(path))] : "Automaton";
    const box = diagram.edges && h("div", { class: "picture", tabindex: 0, role: "group", "aria-label": "Automaton" }, drawAutomaton(diagram, mark));
    const where = !diagram.edges ? "" : mark ? "Minimised. The mark shows where it stands before this token. " : "Minimised. The output is not on it. ";
    put(this.automaton, h("h2", {}, name, h("small", {}, where + visible(diagram.note))), box);
    const current = box && box.querySelector(".current text");
    if (current) reveal(box, current);
  }

  move(by) {
    this.select(this.trace, Math.max(Math.min(this.index + by, this.trace.steps.length - 1), 0));
  }

  onKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey || event.target.closest?.("input, .picture, .source")) return;
    const { steps } = this.trace;
    const isOverruled = (step) => step.kind === "value" || step.kind === "overruled";
    const target = {
      ArrowLeft: () => this.index - 1,
      ArrowRight: () => this.index + 1,
      Home: () => 0,
      End: () => steps.length - 1,
      n: () => steps.findIndex((step, index) => index > this.index && isOverruled(step)),
      p: () => steps.findLastIndex((step, index) => index < this.index && isOverruled(step)),
    }[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!target) return;
    event.preventDefault();
    const hadFocus = this.details.matches(":focus-within");
    if (steps[target()]) this.select(this.trace, target());
    if (hadFocus) this.active().list.focus({ preventScroll: true });
  }
}

/** Open on the step that teaches most: the value that lost the most probability, else any overruled step. */
function firstToShow(steps) {
  const weight = (step) => ({ value: 2 + step.removed, overruled: 1 })[step.kind] ?? 0;
  return steps.reduce((best, step, index) => (weight(step) > weight(steps[best]) ? index : best), 0);
}

function show(element, view, header = null) {
  const traces = unpack(view);
  const viewer = new Viewer(view);
  shadowOf(element).append(h("div", { class: header ? "app page" : "app" }, header, viewer.element));
  viewer.draw(traces, traces.at(-1), firstToShow(traces.at(-1).steps));
  return viewer;
}

function showPage(element, view) {
  const { prompt, model, settings } = view.traces.at(-1);
  const sampling = settings.temperature ? `temperature ${settings.temperature}, seed ${settings.seed}` : "greedy";
  const header = h(
    "header",
    {},
    h("h1", {}, "Strict Simulator", h("small", {}, visible(`${model} · ${sampling}`))),
    prompt && h("blockquote", { tabindex: prompt.length > 400 && 0 }, visible(prompt)),
  );
  const viewer = show(element, view, header);
  // The keys work before anything has the focus.
  document.addEventListener("keydown", (event) => event.target === document.body && viewer.onKey(event));
}

const StrictSimulator = (globalThis.StrictSimulator = { show: (element, view) => void show(element, view), showPage });
