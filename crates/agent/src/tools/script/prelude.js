// @ts-check
/**
 * Gives a script its functions, and returns the one that turns a value into text.
 * @param {(message: string) => string} host takes a message and returns the answer, both as JSON
 * @param {string[]} tools the MCP tools that get a function of their own
 */
(host, tools) => {
  const { parse, stringify } = JSON;

  /** @type {(key: string, item: unknown) => unknown} */
  const plain = (_, item) => {
    if (typeof item === "bigint") return String(item);
    // Half a surrogate pair has no UTF-8.
    if (typeof item === "string") return item.toWellFormed();
    return item instanceof Map || item instanceof Set ? [...item] : item;
  };

  /** @type {(value: unknown) => string} */
  const describe = (value) => {
    if (value instanceof Error) return `${value}\n${value.stack ?? ""}`.trim();
    try {
      return (typeof value === "object" && stringify(value, plain)) || String(value);
    } catch {
      return String(value);
    }
  };

  /** @type {(message: object) => string} */
  const send = (message) => {
    const answer = parse(host(stringify(message, plain)));
    if ("error" in answer) throw new Error(answer.error);
    return answer.value;
  };

  /**
   * Refuses values past the first `count`, apart from the index and the list that `map` passes to its function.
   * @type {(name: string, values: unknown[], count: number, usage: string) => void}
   */
  const refuseMore = (name, values, count, usage) => {
    const isMapped = values.length === 3 && typeof values[1] === "number" && Array.isArray(values[2]);
    if (isMapped || values.slice(count).every((value) => value == null)) return;
    throw new Error(`${name} takes only (${usage}). Nothing was done.`);
  };

  /** @type {(name: string, ...values: unknown[]) => string} */
  const call = (name, ...values) => {
    refuseMore(name, values, 1, "one object of arguments");
    return send({ call: { name, arguments: values[0] ?? {} } });
  };

  /**
   * Its function takes the arguments in order, or as the one object that the model's tool takes.
   * @type {(name: string, ...keys: string[]) => (...values: unknown[]) => string}
   */
  const fileTool = (name, ...keys) => (...values) => {
    const isObject = typeof values[0] === "object" && values[0] !== null;
    refuseMore(name, values, isObject ? 1 : keys.length, keys.join(", "));
    return call(name, isObject ? values[0] : Object.fromEntries(keys.map((key, at) => [key, values[at]])));
  };

  /** @type {(...values: unknown[]) => string[]} */
  const list = (...values) => parse(fileTool("list_files", "path", "glob")(...values));

  /** @type {(...values: unknown[]) => void} */
  const log = (...values) => void send({ log: values.map(describe).join(" ") });

  Object.assign(globalThis, Object.fromEntries(tools.map((name) => [name, call.bind(null, name)])), {
    read_file: fileTool("read_file", "path"),
    write_file: fileTool("write_file", "path", "content"),
    list_files: list,
    call_tool: call,
    console: { log, info: log, warn: log, error: log, debug: log },
  });
  return (/** @type {unknown} */ value) => describe(value).toWellFormed();
};
