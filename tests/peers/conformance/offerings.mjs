// @ts-check
// What the fixture server offers: the tools, resources and prompts that the suite's scenarios call for.

/**
 * @typedef {Record<string, any>} Json
 * @typedef {{ method: string, params: Json }} Question
 *
 * @typedef {object} Call What a handler can do, in either era.
 * @property {(questions: Record<string, Question>) => Promise<Record<string, Json>>} ask
 * @property {(capability: string) => boolean} declares whether the client says that it has it
 * @property {(text: string) => void} log
 * @property {(progress: number, total: number) => void} progress
 * @property {(list: "tools" | "prompts") => void} changed
 *
 * @typedef {object} Offering
 * @property {string[]} [takes] its arguments, all of them required strings
 * @property {(args: Json, call: Call) => Json | Promise<Json>} run
 */

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
const WAV = "UklGRiYAAABXQVZFZm10IBAAAAABAAEAQB8AAIA+AAACABAAZGF0YQIAAAAAAA==";
const IMAGE = { type: "image", data: PNG, mimeType: "image/png" };

/** @type {(text: string) => Json} */
const text = (text) => ({ type: "text", text });

/** @type {(words: string) => Json} */
const says = (words) => ({ content: [text(words)] });

/** @type {(uri: string, text: string) => Json} */
const embedded = (uri, text) => ({ type: "resource", resource: { uri, mimeType: "text/plain", text } });

/** @type {(...contents: Json[]) => Json} */
const messages = (...contents) => ({ messages: contents.map((content) => ({ role: "user", content })) });

/** @type {(message: string, properties: Json, required?: string[]) => Question} */
const form = (message, properties, required = Object.keys(properties)) => ({
  method: "elicitation/create",
  params: { message, requestedSchema: { type: "object", properties, required } },
});

/** @type {(prompt: string) => Question} */
const sample = (prompt) => ({
  method: "sampling/createMessage",
  params: { ...messages(text(prompt)), maxTokens: 100 },
});

/** @type {(values: string[]) => Json[]} */
const titled = (values) => values.map((value) => ({ const: value, title: value.toUpperCase() }));

const STRING = { type: "string" };
const ROOTS = { method: "roots/list", params: {} };
const NAME = form("What is your name?", { name: STRING });
const CONFIRM = form("Go on?", { ok: { type: "boolean" } });
const OPTIONS = { type: "string", enum: ["option1", "option2", "option3"] };

/**
 * A tool that asks in rounds, and gives back every answer.
 * @param {Record<string, Question>[]} rounds
 * @returns {Offering}
 */
function asks(...rounds) {
  return {
    async run(_, call) {
      const answers = {};
      for (const round of rounds) Object.assign(answers, await call.ask(round));
      return says(`state-ok ${JSON.stringify(answers)}`);
    },
  };
}

/** @type {Offering} */
const logs = {
  run(_, call) {
    ["started", "working", "done"].forEach((step) => call.log(step));
    return says("logged");
  },
};

/**
 * A tool that adds an entry to a list, or takes it away again.
 * @param {"tools" | "prompts"} list
 * @param {Json} result what the entry gives
 * @returns {Offering}
 */
function toggles(list, result) {
  return {
    run(_, call) {
      const entries = list === "tools" ? tools : prompts;
      if (!entries.delete("passing")) entries.set("passing", { run: () => result });
      call.changed(list);
      return says("changed");
    },
  };
}

/** @type {(entries: Record<string, Offering>) => Map<string, Offering>} */
const byName = (entries) => new Map(Object.entries(entries));

export const tools = byName({
  test_simple_text: { run: () => says("Plain text.") },
  test_image_content: { run: () => ({ content: [IMAGE] }) },
  test_audio_content: { run: () => ({ content: [{ type: "audio", data: WAV, mimeType: "audio/wav" }] }) },
  test_embedded_resource: { run: () => ({ content: [embedded("test://embedded-resource", "Embedded.")] }) },
  test_multiple_content_types: {
    run: () => ({ content: [text("Three kinds."), IMAGE, embedded("test://mixed-content-resource", "Mixed.")] }),
  },
  test_error_handling: { run: () => ({ ...says("It failed on purpose."), isError: true }) },
  test_tool_with_logging: logs,
  test_logging_tool: logs,
  test_tool_with_progress: {
    run(_, call) {
      [0, 50, 100].forEach((done) => call.progress(done, 100));
      return says("finished");
    },
  },
  test_sampling: { takes: ["prompt"], run: (args, call) => asks({ reply: sample(args.prompt) }).run(args, call) },
  test_elicitation: {
    takes: ["message"],
    run: (args, call) => asks({ user: form(args.message, { username: STRING, email: STRING }) }).run(args, call),
  },
  test_elicitation_sep1034_defaults: asks({
    user: form(
      "Check these",
      {
        name: { type: "string", default: "John Doe" },
        age: { type: "integer", default: 30 },
        score: { type: "number", default: 95.5 },
        status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
        verified: { type: "boolean", default: true },
      },
      [],
    ),
  }),
  test_elicitation_sep1330_enums: asks({
    user: form("Choose", {
      untitledSingle: OPTIONS,
      titledSingle: { type: "string", oneOf: titled(["value1", "value2"]) },
      legacyEnum: { type: "string", enum: ["opt1", "opt2"], enumNames: ["One", "Two"] },
      untitledMulti: { type: "array", items: OPTIONS },
      titledMulti: { type: "array", items: { anyOf: titled(["value1", "value2"]) } },
    }),
  }),
  test_input_required_result_elicitation: asks({ user_name: NAME }),
  test_input_required_result_sampling: asks({ capital_question: sample("What is the capital of France?") }),
  test_input_required_result_list_roots: asks({ client_roots: ROOTS }),
  test_input_required_result_request_state: asks({ confirm: CONFIRM }),
  test_input_required_result_tampered_state: asks({ confirm: CONFIRM }),
  test_input_required_result_multiple_inputs: asks({ user_name: NAME, greeting: sample("Greet"), roots: ROOTS }),
  test_input_required_result_multi_round: asks({ step1: NAME }, { step2: form("Which colour?", { color: STRING }) }),
  test_input_required_result_capabilities: {
    async run(args, call) {
      const model = () => asks({ guess: sample("Guess a name") }).run(args, call);
      if (!call.declares("elicitation")) return model();
      // A legacy server is told Kitbag's capabilities and not the caller's. Only a refusal shows that the caller lacks one.
      return Promise.resolve(asks({ user_name: NAME }).run(args, call)).catch((thrown) => {
        if ("code" in thrown) return model();
        throw thrown;
      });
    },
  },
  test_missing_capability: asks({ reply: sample("Say anything") }),
  test_streaming_elicitation: asks({ confirm: CONFIRM }),
  test_trigger_tool_change: toggles("tools", says("here for now")),
  test_trigger_prompt_change: toggles("prompts", messages(text("here for now"))),
});

export const prompts = byName({
  test_simple_prompt: { run: () => messages(text("A plain prompt.")) },
  test_prompt_with_arguments: {
    takes: ["arg1", "arg2"],
    run: ({ arg1, arg2 }) => messages(text(`arg1='${arg1}', arg2='${arg2}'`)),
  },
  test_prompt_with_embedded_resource: {
    takes: ["resourceUri"],
    run: ({ resourceUri }) => messages(embedded(resourceUri, "Embedded."), text("Read it.")),
  },
  test_prompt_with_image: { run: () => messages(IMAGE, text("Describe it.")) },
  test_input_required_result_prompt: {
    async run(_, call) {
      const { user_context } = await call.ask({ user_context: form("In what context?", { context: STRING }) });
      return messages(text(JSON.stringify(user_context)));
    },
  },
});

/** @type {Json[]} */
export const resources = [
  { uri: "test://static-text", mimeType: "text/plain", text: "Static text." },
  { uri: "test://static-binary", mimeType: "image/png", blob: PNG },
  { uri: "test://watched-resource", mimeType: "text/plain", text: "Watched." },
];

export const template = { uriTemplate: "test://template/{id}/data", name: "data", description: "Data by id" };

/**
 * @param {string} uri
 * @returns {Json | undefined}
 */
export function read(uri) {
  const id = /^test:\/\/template\/([^/]+)\/data$/.exec(uri)?.[1];
  if (id !== undefined) return { uri, mimeType: "application/json", text: JSON.stringify({ id }) };
  return resources.find((resource) => resource.uri === uri);
}
