// Gives a script its functions. `host` takes one message and returns the answer, both as JSON.
(host, tools) => {
  const { parse, stringify } = JSON;
  const show = (value) => {
    if (typeof value === "string") return value;
    if (value instanceof Error) return `${value}\n${value.stack ?? ""}`.trim();
    const plain = (_, item) =>
      typeof item === "bigint" ? String(item) : item instanceof Map || item instanceof Set ? [...item] : item;
    try {
      return (typeof value === "object" && stringify(value, plain)) || String(value);
    } catch {
      return String(value);
    }
  };
  const send = (message) => {
    const wellFormed = (_, item) => (typeof item === "string" ? item.toWellFormed() : item);
    const answer = parse(host(stringify(message, wellFormed)));
    if ("error" in answer) throw new Error(answer.error);
    return answer.value;
  };
  const call = (name, args = {}) => send({ call: { name, arguments: args } });
  // Each takes its arguments in order, or as the one object that the tool of that name takes.
  const fileTool = (name, ...keys) => (...values) =>
    call(name, typeof values[0] === "object" && values[0] !== null ? values[0] : Object.fromEntries(keys.map((key, i) => [key, values[i]])));
  const log = (...values) => void send({ log: values.map(show).join(" ") });
  const list = fileTool("list_files", "path", "glob");

  Object.assign(globalThis, {
    read_file: fileTool("read_file", "path"),
    write_file: fileTool("write_file", "path", "content"),
    list_files: (...values) => parse(list(...values)),
    call_tool: call,
    console: { log, info: log, warn: log, error: log, debug: log },
  });
  for (const name of tools) globalThis[name] = (args) => call(name, args);
  return show;
};
