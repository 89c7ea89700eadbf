// What a person does in the console. Each scenario checks its effects with the command line.

export * from "./calls.mjs";
export * from "./frame.mjs";
export * from "./loadouts.mjs";
export * from "./team.mjs";
export * from "./tools.mjs";
